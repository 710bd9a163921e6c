"""Released keys and values of the `--json` outputs, and of the rule file's JSON Schema."""

import json
from pathlib import Path

import pytest

SCHEMA_KEYS = {
    "RuleFile": """format fingerprint as_trained comments target classes positive ordered columns
        rules""",
    "ColumnEntry": "name type categories spellings missing_as unseen_as codes monotone",
    "RuleEntry": "id if then reason counts probabilities comments",
    "ConditionEntry": "column in not_in ranges missing",
    "RangeEntry": ">= > < <=",
}
FINDINGS = [
    ("uncovered", "fault", "IF x < 1 THEN y = a"),
    ("uncovered", "note", "IF x < 1 THEN y = a\nIF x >= 1 THEN y = b"),
    ("unreachable", "fault", "IF x < 2 THEN y = a\nIF x < 1 THEN y = b\nELSE y = b"),
    ("overlap", "fault", "IF x < 2 THEN y = a\nIF x >= 1 THEN y = b"),
    ("impossible", "fault", "IF x < 1 AND x > 2 THEN y = a\nELSE y = b"),
    ("unknown-category", "fault", "COLUMN x: text (p, q)\nIF x = r THEN y = a\nELSE y = b"),
    (
        "trend",
        "fault",
        "POSITIVE a\nCOLUMN x: number, increasing\nIF x < 1 THEN y = a\nELSE y = b",
    ),
    ("redundant-rule", "note", "IF x < 1 THEN y = a\nIF x > 2 THEN y = b\nELSE y = b"),
    (
        "redundant-condition",
        "note",
        "ORDERED\nIF x < 1 OR MISSING THEN y = a\nIF x >= 1 AND z < 1 THEN y = b\nELSE y = c",
    ),
    (
        "class-typo",
        "note",
        "IF x < 1 THEN y = declined\nIF x > 2 THEN y = declined\nELSE y = declinde",
    ),
    ("stale-counts", "note", "IF x < 1 THEN y = a [3 of 3]\nELSE y = b [2 of 2]"),
]


def assert_has_keys(mapping, keys):
    assert set(keys.split()) <= mapping.keys()


@pytest.mark.parametrize("definition", SCHEMA_KEYS)
def test_schema_keys(definition):
    schema = json.loads((Path(__file__).parents[2] / "docs/rules.schema.json").read_bytes())
    assert_has_keys(schema["$defs"][definition]["properties"], SCHEMA_KEYS[definition])


def test_evaluate_keys(run_command, loans_rules, loans_csv):
    result = json.loads(run_command("evaluate", loans_rules, loans_csv, "--json"))
    assert_has_keys(
        result,
        """basis rows unlabelled uncovered accuracy baseline majority balanced_accuracy log_loss
        positive psi auc gini ks gains curve classes confusion rules notes""",
    )
    assert_has_keys(result["gains"][0], "depth rows positives rate lift captured")
    assert_has_keys(result["classes"][0], "label rows uncovered precision recall")
    assert_has_keys(
        result["rules"][0],
        """id label rows hits hit_rate interval positive_rate lift share training_share
        training_hit_rate share_shift hit_rate_shift""",
    )
    assert result["basis"] == "training rows"


def test_evaluate_keys_without_counts(run_command, loans_csv):
    Path("typed.rules").write_text("IF income < 20 THEN risk = bad\nELSE risk = good\n")
    result = json.loads(run_command("evaluate", "typed.rules", loans_csv, "--json"))
    expected = {"basis": "rows", "auc": None, "gini": None, "ks": None, "gains": [], "curve": []}
    assert {key: result[key] for key in expected} == expected


@pytest.mark.parametrize(("kind", "severity", "text"), FINDINGS, ids=[row[0] for row in FINDINGS])
def test_check_keys_kinds_and_severities(run_command, kind, severity, text):
    Path("policy.rules").write_text(text)
    exit_code = 1 if severity == "fault" else 0
    result = json.loads(run_command("check", "policy.rules", "--json", exit_code=exit_code))
    assert_has_keys(result, "passed complete source rules findings")
    for finding in result["findings"]:
        assert_has_keys(finding, "kind severity message rule line example decisive contrast")
    assert (kind, severity) in {(each["kind"], each["severity"]) for each in result["findings"]}


def test_check_reports_the_step_limit(run_command, format_1_directory):
    path = format_1_directory / "monotonic_tree/model.rules"
    result = json.loads(run_command("check", path, "--json", "--max-steps", 0, exit_code=1))
    assert result["complete"] is False
    assert ("bound", "undecided") in {
        (each["kind"], each["severity"]) for each in result["findings"]
    }


def test_diff_keys(run_command, loans_rules, loans_csv):
    Path("new.rules").write_text("IF income < 30 THEN risk = bad\nELSE risk = good\n")
    arguments = [loans_rules, "new.rules", "--data", loans_csv, "--json"]
    result = json.loads(run_command("diff", *arguments, exit_code=1))
    assert_has_keys(
        result, "equivalent class_changes other_changes same_classes complete notes swaps"
    )
    for change in (result["class_changes"][0], result["other_changes"][0]):
        assert_has_keys(change, "conditions old new example decisive unless_old unless_new")
        for side in ("old", "new"):
            assert_has_keys(change[side], "label rules probabilities reason unreadable")
    assert_has_keys(result["swaps"], "rows moved moves old_accuracy new_accuracy")
    assert_has_keys(result["swaps"]["moves"][0], "old new rows actual")
