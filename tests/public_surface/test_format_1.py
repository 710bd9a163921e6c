"""Every release must load the files in format_1/ whole, with the same results."""

import csv
import io
import json
from pathlib import Path

import pytest

import id3gen

DIRECTORY = Path(__file__).parent / "format_1"
FINGERPRINTS = json.loads((DIRECTORY / "fingerprints.json").read_bytes())
RULE_FILES = [
    *(
        DIRECTORY / name / f"model.{suffix}"
        for name in FINGERPRINTS
        for suffix in ("rules", "json")
    ),
    *sorted(DIRECTORY.glob("*/typed.rules")),
]

pytestmark = pytest.mark.parametrize(
    "path", RULE_FILES, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_fingerprint_is_unchanged(path):
    assert id3gen.load(path).fingerprint == FINGERPRINTS[path.parent.name]


def test_predictions_are_unchanged(path, run_command):
    expected = parse_csv(path.with_name("expected.csv").read_text("utf-8"))
    actual = parse_csv(run_command("predict", path, path.with_name("inputs.csv")))
    assert [{name: row[name] for name in expected[0]} for row in actual] == expected


def test_loading_loses_no_content(path):
    """The JSON form also holds what the fingerprint omits, such as comments and `as_trained`."""
    expected = json.loads(path.with_name("model.json").read_bytes())
    rules = id3gen.load(path)
    assert json.loads(rules.render("json")) == expected
    # `==` does not distinguish 1 from True or 1.0.
    assert list(map(type, rules.classes)) == list(map(type, expected["classes"]))
