"""PMML and DMN output, scored by independent evaluators."""

import math
import random
from contextlib import nullcontext
from datetime import date
from functools import partial
from xml.etree import ElementTree

import pytest
from formatted_texts import FORMATTED_COLUMNS
from point_models import list_degenerate_rulesets
from random_rules import generate_rows
from rendering import render_ruleset
from standard_evaluators import (
    assert_standard_agrees,
    generate_case,
    get_evaluator,
    score_rows,
)
from unnormalized_texts import CASES, get_expected_classes

from id3gen.base.errors import Id3genError
from id3gen.emit.options import RenderOptions
from id3gen.rules.columns import Column, to_day_number
from id3gen.rules.ruleset import Condition, Rule, RuleSet
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.value_sets import Ranges

pytestmark = pytest.mark.parametrize("extension", ["pmml", "dmn"])

SCORECARD = """
TARGET Status: bad, good
POSITIVE bad
COLUMN Income: number
COLUMN Records: text (no, yes)
SCORE base 600 at odds 20, 20 points to double the odds
P1: IF Income < 0 THEN ACTION decline
S1: IF Records = yes THEN -48 POINTS
GROUP Income
S2: IF Income < 100 THEN -20 POINTS
S3: ELSE +5 POINTS
PREDICT bad IF SCORE < 560
ACTION refer IF SCORE < 590
ACTION accept OTHERWISE
"""


def test_random_rule_sets_agree_with_the_oracle(extension, tmp_path):
    for ruleset, rows, reason_count in map(generate_case, range(50)):
        assert_standard_agrees(extension, ruleset, rows, tmp_path, reason_count)


def test_rule_sets_that_lack_a_part(extension, tmp_path):
    for ruleset in [*list_degenerate_rulesets(), parse_rules("ALWAYS a")]:
        rows = generate_rows(random.Random(0), ruleset, 6)
        assert_standard_agrees(extension, ruleset, rows, tmp_path, 2 * bool(ruleset.positive))


def test_value_of_another_type_is_an_error(extension, tmp_path):
    ruleset = parse_rules(
        """
        IF n < 0 THEN ACTION decline
        IF n < 1 AND b = true AND d >= 2024-01-01 AND t = cook THEN y = first
        ELSE y = second
        """
    )
    valid_row = {"n": 0.5, "b": True, "d": date(2024, 2, 29), "t": "cook"}
    changes = [{"n": "-1 USD"}, {"b": "maybe"}, {"d": "2023-02-29"}, {"d": "1900-02-29"}]
    if extension == "dmn":  # A PMML evaluator converts these.
        changes += [{"n": "0.5"}, {"n": True}, {"b": 1.0}, {"d": "2024-02-29"}, {"t": 1.0}]
    rows = [valid_row | change for change in [{}, *changes]]
    valid_output, *outputs = score_rows(extension, ruleset, rows, tmp_path)
    assert valid_output["class"] == "first"
    assert [list(output) for output in outputs] == [["error"]] * len(changes)


def test_long_policy(extension, tmp_path):
    policy = "\n".join(f"IF x < {number} THEN ACTION a{number}" for number in range(400))
    ruleset = parse_rules(f"{policy}\nIF x < 500 THEN y = low\nELSE y = high")
    rows = [{"x": number} for number in (-1.0, 0.0, 199.0, 398.5, 399.0, 500.0, None)]
    assert_standard_agrees(extension, ruleset, rows, tmp_path)


def test_text_is_normalized_as_in_predict(extension, tmp_path):
    for case in CASES:
        expected = get_expected_classes(case)
        rows = [{"x": text} for text in expected]
        outputs = score_rows(extension, case.rules.ruleset, rows, tmp_path)
        assert dict(zip(expected, (item.get("class") for item in outputs), strict=True)) == expected


def test_notations_give_the_value_or_no_class(extension, tmp_path):
    for name, case in FORMATTED_COLUMNS.items():
        values = {
            text: to_day_number(value) if isinstance(value, date) else float(value)
            for text, value in case.values.items()
        }
        labels = {value: f"c{index}" for index, value in enumerate(values.values())}
        rules = [
            Rule(f"R{index}", (Condition("x", Ranges.from_points([value])),), label)
            for index, (value, label) in enumerate(labels.items())
        ]
        ruleset = RuleSet(
            "y",
            (*labels.values(), "other"),
            (Column("x", case.data_type, written_as=case.written_as),),
            (*rules, Rule("Last", (), "other")),
        )
        expected = {text: labels[value] for text, value in values.items()}
        expected |= dict.fromkeys(case.invalid_texts)
        rows = [{"x": text} for text in expected]
        if any(text.endswith(("with offset", "serial number")) for text in case.written_as):
            with pytest.raises(Id3genError, match=r"column 'x'.* cannot express the notation"):
                render_ruleset(ruleset, extension)
            continue
        classes = [output.get("class") for output in score_rows(extension, ruleset, rows, tmp_path)]
        assert dict(zip(expected, classes, strict=True)) == expected, name


def test_spellings_of_numbers_booleans_and_dates(extension, tmp_path):
    ruleset = parse_rules(
        """
        COLUMN n: number, "n/a" means missing, "none" means 0, missing counts as 7
        COLUMN b: boolean, "?" means missing
        COLUMN d: date, "never" means missing
        IF n < 1 AND b = true THEN y = first
        IF d >= 2024-01-01 THEN y = second
        ELSE y = third
        """
    )
    rows = [
        {"n": n, "b": b, "d": d}
        for n in ("n/a", " none", 0.5, 1e-7, math.nan, "")
        for b in (True, False, "?")
        for d in ("never", date(2024, 1, 1), date(2023, 12, 31))
    ]
    assert_standard_agrees(extension, ruleset, rows, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('IF x = "a\\u0001" THEN y = b', r"column 'x'.* U\+0001"),
        ('R7: IF x = a THEN y = b BECAUSE "\\uffff"', r"R7.* U\+FFFF"),
        ('IF x = a THEN y = "\\u000b"', r"TARGET.* U\+000B"),
        ('IF x = "q' + "\u0301" * 6 + '" THEN y = b', "column 'x'.* more than 5 combining marks"),
        (SCORECARD.replace("-48", str(-(10**15))), r"--reasons.*Records.* 2\*\*53"),
    ],
)
def test_inexpressible_rules_are_refused(extension, text, message):
    options = RenderOptions(reasons=int("POINTS" in text))
    with pytest.raises(Id3genError, match=message):
        render_ruleset(parse_rules(text), extension, options)


def test_model_elements(extension):
    def list_elements(text):
        root = ElementTree.fromstring(render_ruleset(parse_rules(text), extension))
        if extension == "pmml":
            return root[-1].tag.partition("}")[2]
        return [table.get("hitPolicy") for table in root.iterfind(".//{*}decisionTable")]

    assert [list_elements("IF x < 1 THEN y = a"), list_elements(SCORECARD)] == {
        "pmml": ["TreeModel", "MiningModel"],
        "dmn": [["FIRST"], ["FIRST", "COLLECT", "FIRST", "FIRST"]],
    }[extension]


def test_verify_finds_an_edit_that_compile_protects(extension, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(
        f"id3gen.verification.{extension}_runner.open_{extension}_evaluator",
        partial(nullcontext, get_evaluator(extension)),
    )
    (tmp_path / "risk.rules").write_text(SCORECARD)
    path = tmp_path / f"risk.{extension}"
    assert cli("compile", "risk.rules", "--reasons", 2, "-o", path).exit_code == 0
    result = cli("verify", "risk.rules", path)
    assert result.exit_code == 0, result
    assert "Same class, action, score, rule, probabilities, reason codes on" in result.stdout

    text = path.read_text()
    path = path.with_stem("points")  # The shared evaluator caches a model by its path.
    path.write_text(text.replace('score="-48"', 'score="-47"').replace(">-48<", ">-47<"))
    result = cli("verify", "risk.rules", path)
    assert (result.exit_code, "score 558" in result.stdout) == (1, True), result
    path = path.with_stem("threshold")
    path.write_text(text.replace('value="100"', 'value="101"').replace("&lt; 100", "&lt;= 100"))
    assert cli("verify", "risk.rules", path).exit_code == 1
    assert "was edited after id3gen wrote it" in cli("compile", "risk.rules", "-o", path).stderr


def test_verify_names_the_missing_evaluator(extension, cli, tmp_path, monkeypatch):
    (tmp_path / "risk.rules").write_text(SCORECARD)
    (tmp_path / "jpype.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("NODE_PATH", raising=False)
    cli("compile", "risk.rules", "-o", f"risk.{extension}")
    result = cli("verify", "risk.rules", f"risk.{extension}")
    command = {"pmml": "pip install 'id3gen[pmml]'", "dmn": "npm install dmn-moddle feelin"}
    assert (result.exit_code, command[extension] in result.stderr) == (2, True), result


def test_a_template_replaces_the_built_in_writer(extension, tmp_path):
    (tmp_path / f"rules.{extension}.j2").write_text("custom")
    options = RenderOptions(templates=tmp_path)
    assert render_ruleset(parse_rules("IF x < 1 THEN y = a"), extension, options) == "custom"
