"""`check` and `diff` on ordered and abstaining columns, and the notes on imputation and counts."""

from dataclasses import replace

import pytest

from id3gen.analysis.check import check_ruleset
from id3gen.analysis.diff import diff_rulesets
from id3gen.rules.text_parser import parse_rules

RULES = "IF x < 1 AND job = cook THEN a\nIF x >= 1 AND job = cook THEN b\nIF job = clerk THEN c"
IMPUTING = f"""COLUMN x: number, missing counts as 0
COLUMN job: text (clerk, cook), missing or anything else counts as cook
{RULES}"""
ABSTAINING = f"""COLUMN x: number, missing gets no class
COLUMN job: text (clerk, cook), missing or anything else gets no class
{RULES}"""


def list_findings(text):
    return check_ruleset(parse_rules(text)).findings


def test_abstained_rows_are_not_uncovered():
    assert list_findings(ABSTAINING) == ()
    [finding] = list_findings(ABSTAINING.replace("missing or anything", "anything"))
    assert "some rows with a missing job." in finding.message


def test_uncovered_levels_are_reported_as_a_band():
    [finding] = list_findings(
        "COLUMN r: ordered (d, c, b, a), missing or anything else gets no class\n"
        "IF r < c THEN no\nIF r > b THEN yes"
    )
    assert "rows where c <= r <= b." in finding.message


def test_monotonicity_follows_the_order_of_the_levels():
    text = "POSITIVE bad\nCOLUMN r: ordered (poor, fair, good), {}\nIF r >= fair THEN ok\nELSE bad"
    assert list_findings(text.format("decreasing")) == ()
    [finding] = list_findings(text.format("increasing"))
    assert "from bad at poor (R2) to ok at fair (R1)" in finding.message


def test_excluded_imputation_is_noted_once_with_an_equivalent_condition():
    text = (
        "COLUMN g: text (A, B, C, D), anything else counts as A\n"
        "COLUMN x: number, missing counts as 0\n"
        "IF g NOT IN (A, B) AND x < 1 THEN bad\nIF g NOT IN (A, B) AND x > 2 THEN bad\nELSE good"
    )
    [finding] = list_findings(text)
    assert (finding.kind, finding.severity, finding.rule) == ("excluded-imputation", "note", "R1")
    assert "Write g IN (C, D), " in finding.message
    assert finding.message.endswith("The same condition is in R2.")
    fixed_text = text.replace("NOT IN (A, B)", "IN (C, D)")
    assert diff_rulesets(parse_rules(text), parse_rules(fixed_text)).equivalent
    assert list_findings(fixed_text) == list_findings(text.replace("as A", "as C")) == ()


def test_rule_with_zero_counts_is_noted():
    ruleset = parse_rules("IF x < 1 THEN a\nELSE b")
    first, second = ruleset.rules
    rules = (replace(first, counts=(0.0, 0.0)), replace(second, counts=(0.0, 3.0)))
    [finding] = check_ruleset(replace(ruleset, rules=rules)).findings
    assert (finding.kind, finding.severity, finding.rule) == ("zero-counts", "note", "R1")


@pytest.mark.parametrize(
    ("old", "new", "note_words", "transition"),
    [
        (IMPUTING, ABSTAINING, "now", "a (R1) -> no class (abstains on x)"),
        (ABSTAINING, IMPUTING, "no longer", "no class (abstains on x) -> a (R1)"),
    ],
)
def test_diff_reports_added_and_removed_abstention(old, new, note_words, transition):
    result = diff_rulesets(parse_rules(old), parse_rules(new))
    assert result.notes == (
        f"The rules {note_words} abstain if x is missing, or job is missing or unseen.",
    )
    assert f"    {transition}" in result.report_lines()


def test_diff_omits_the_values_on_which_both_files_abstain():
    result = diff_rulesets(parse_rules(ABSTAINING), parse_rules(ABSTAINING.replace(" 1 ", " 2 ")))
    assert [change.conditions for change in result.class_changes] == [("1 <= x < 2", "job = cook")]
    assert result.notes == ()


def test_diff_reports_abstention_that_ends_with_the_last_test_of_a_column():
    header = "COLUMN x: number, missing gets no class\n"
    old, new = parse_rules(f"{header}IF x < 1 THEN a\nELSE a"), parse_rules(f"{header}ALWAYS a")
    [change] = diff_rulesets(old, new).class_changes
    assert (change.conditions, change.old.abstains_on) == (("x IS MISSING",), "x")
