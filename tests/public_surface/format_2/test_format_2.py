"""Every release must load the files in this directory whole, with the same results."""

import csv
import json
from pathlib import Path

import pytest

import id3gen

DIRECTORY = Path(__file__).parent
FINGERPRINTS = json.loads((DIRECTORY / "fingerprints.json").read_bytes())
RULE_FILES = sorted([*DIRECTORY.glob("*/*.rules"), *DIRECTORY.glob("*/model.[jx]*")])

pytestmark = pytest.mark.parametrize(
    "path", RULE_FILES, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def test_fingerprint_is_unchanged(path):
    assert id3gen.load(path).fingerprint == FINGERPRINTS[path.parent.name]


def test_predictions_are_unchanged(path, run_command):
    expected = list(csv.DictReader(path.with_name("expected.csv").read_text("utf-8").splitlines()))
    actual = csv.DictReader(run_command("predict", path, path.with_name("inputs.csv")).splitlines())
    assert [{name: row[name] for name in expected[0]} for row in actual] == expected


def test_loading_loses_no_content(path):
    expected = json.loads(path.with_name("model.json").read_bytes())
    assert json.loads(id3gen.load(path).render("json")) == expected
