"""Scoring does not report, or offer to change, a format that the rule file records."""

from pathlib import Path

RULES = """
COLUMN rate: number, written as "1234,5%"
COLUMN due: date, written as "DD.MM.YYYY"
IF rate < 50 AND due < 2024-02-01 THEN y = a
ELSE y = b
"""


def test_recorded_formats_give_no_message(cli):
    Path("a.rules").write_text(RULES)
    Path("a.csv").write_text("rate;due\n12,5%;05.01.2024\n70,5%;25.03.2024\n")
    result = cli("predict", "a.rules", "a.csv")
    assert (result.exit_code, result.stderr) == (0, "Scored 2 rows with 2 rules.\n")
