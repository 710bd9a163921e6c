"""Points, policy rules, cut-offs, the training record and the baseline, in text and JSON."""

import cProfile
import json
import random
from dataclasses import replace

import jsonschema
import pytest
from recorded_rules import generate_recorded_ruleset
from rendering import render_ruleset

from id3gen.base.errors import Id3genError
from id3gen.rules.columns import Column
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.json_format import build_json_schema, parse_json, to_json_object
from id3gen.rules.ruleset import Cutoff, RuleSet
from id3gen.rules.score_scale import ScoreScale
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules

SCORECARD_TEMPLATE = """\
FORMAT 2
FINGERPRINT {fingerprint} as trained
TRAINED boost, rows 100, data sha256 9f2c, options (max_conditions = 3), held-out rows (AUC 0.83)
TARGET Status: bad, good
POSITIVE bad
COLUMN Income: number, missing counts as 120
COLUMN Records: text (no, yes)
REASON Income: "Income too low"
SCORE base 600 at odds 20, 20 points to double the odds  [90 rows: bad 30, good 60]

P1: IF Income < 1 THEN ACTION decline BECAUSE "No income"  [10 rows: bad 10]

S0: ALWAYS                -112 POINTS  [90 rows: bad 30, good 60]
S1: IF Records = yes THEN  -48 POINTS  [1 row: bad 1]

GROUP Income
S2: IF Income < 100 THEN -20 POINTS  [0 rows]
S3: ELSE                  +5 POINTS  [90 rows: bad 30, good 60]
END GROUP

PREDICT bad IF SCORE < 514
ACTION decline IF SCORE < 540
ACTION refer   IF PROBABILITY >= 0.1
ACTION accept  OTHERWISE

BASELINE SCORE: cuts (480), rows (40, 50)
BASELINE ACTION: values (decline, accept), rows (60, 40, 0)
BASELINE COLUMN Income: cuts (100, 200), rows (40, 35, 20), missing 5
"""
POLICY_LINE = "IF Age < 18 THEN ACTION decline"


def build_scorecard_text():
    """Return the template with the fingerprint that its counts have."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("id3gen.rules.text_parser.drop_stale_metadata", lambda ruleset, _: ruleset)
        ruleset = parse_rules(SCORECARD_TEMPLATE)
    return SCORECARD_TEMPLATE.format(fingerprint=compute_fingerprint(ruleset))


SCORECARD_TEXT = build_scorecard_text()
SCORECARD = parse_rules(SCORECARD_TEXT)


def edit_scorecard(old, new):
    assert old in SCORECARD_TEXT
    return parse_rules(SCORECARD_TEXT.replace(old, new, 1), "p.rules")


@pytest.mark.parametrize("special_characters", [False, True])
def test_text_and_json_round_trip(special_characters):
    validator = jsonschema.Draft202012Validator(build_json_schema())
    for seed in range(80):
        ruleset = generate_recorded_ruleset(random.Random(seed), special_characters)
        json_text = render_ruleset(ruleset, "json")
        for loaded in (parse_rules(format_rules(ruleset)), parse_json(json_text)):
            assert loaded == ruleset, seed
            assert (loaded.training, loaded.baseline) == (ruleset.training, ruleset.baseline), seed
        if seed < 8:
            validator.validate(json.loads(json_text))


def test_written_layout():
    assert format_rules(SCORECARD) == SCORECARD_TEXT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("-48 POINTS", "-50 POINTS"),
        ("S1:", "IF Age < 25 THEN -5 points\nS1:"),
        ("S1:", "# S1:"),
        ("base 600", "base 500"),
        ("the odds", "the odds, calibrated to odds 17.3 and 21.4 points"),
        ("SCORE < 514", "SCORE < 515"),
        ("[1 row: bad 1]", "[2 rows: bad 2]"),
        ("S1: IF", "GROUP Records\nS1: IF Income > 0 AND"),
    ],
)
def test_model_edit_drops_all_counts(old, new):
    edited = edit_scorecard(old, new)
    assert (edited.stale_counts, edited.as_trained, edited.points.counts) == (True, False, None)
    assert {rule.counts for rule in edited.all_rules} == {None}
    assert edited.baseline == replace(SCORECARD.baseline, score=None, actions=None)
    assert edited.training == SCORECARD.training


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Income < 1 ", "Income < 2 "),
        ("THEN ACTION decline", "THEN ACTION refer"),
        ("SCORE < 540", "SCORE < 541"),
        ("too low", "low"),
        ("GROUP Income", "GROUP Earnings"),
        *(
            (line, f"{POLICY_LINE}\n{line}")
            for line in ["FORMAT 2", "P1:", "S1:", "S3:", "END GROUP", "ACTION accept"]
        ),
        ("missing 5\n", f"missing 5\n{POLICY_LINE}"),
    ],
)
def test_strategy_edit_keeps_the_model_counts(old, new):
    edited = edit_scorecard(old, new)
    assert (edited.stale_counts, edited.as_trained) == (False, False)
    assert edited.points.rules == SCORECARD.points.rules
    assert {rule.counts for rule in edited.policy} == {None}
    assert edited.baseline == replace(SCORECARD.baseline, actions=None)
    assert parse_rules(format_rules(edited)) == edited


def test_training_record_and_baseline_are_in_no_fingerprint():
    assert edit_scorecard("rows 100", "rows 5").as_trained
    assert edit_scorecard("missing 5", "missing 6").as_trained


def test_comments_are_kept():
    edited = edit_scorecard("ACTION refer", "# approved\nACTION refer")
    assert edited.comments == ("approved",)
    edited = edit_scorecard("GROUP Income", "# monthly\nGROUP Income")
    assert edited.points.rules[2].comments == ("monthly",)
    assert parse_rules(format_rules(edited)) == edited


def test_typed_scorecard_gets_defaults():
    ruleset = parse_rules("POSITIVE bad\nIF Age < 25 THEN −48 POINTS\nIF Job = cook THEN 5 POINTS")
    assert (ruleset.classes, ruleset.points.scale) == (("bad", "good"), ScoreScale())
    assert [(rule.id, rule.points) for rule in ruleset.all_rules] == [("S1", (-48,)), ("S2", (5,))]
    cutoff = ruleset.points.class_cutoff
    assert ruleset.convert_scores([cutoff - 1])[0] >= 0.5 > ruleset.convert_scores([cutoff])[0]


def test_predict_line_gives_the_positive_class():
    ruleset = parse_rules("if Age < 25 then -48 points\npredict 1 if score <= 560")
    assert (ruleset.classes, ruleset.positive, ruleset.points.class_cutoff) == ((1, 0), 1, 561)


def test_classes_are_inferred_from_points():
    ruleset = parse_rules('IF x < 1 THEN 2 POINTS FOR a, -3 POINTS FOR "b c"\nALWAYS 1 POINT FOR d')
    assert ruleset.classes == ("a", "b c", "d")
    assert [rule.points for rule in ruleset.all_rules] == [(2, -3, 0), (0, 0, 1)]


def test_typed_policy_has_no_classes():
    ruleset = parse_rules(f"{POLICY_LINE}\nIF Job IS MISSING THEN ACTION ask again\nELSE ACTION ok")
    assert (ruleset.classes, ruleset.actions) == ((), ("decline", "ask again", "ok"))
    assert parse_rules(format_rules(ruleset)) == ruleset
    assert parse_json(render_ruleset(ruleset, "json")) == ruleset


def test_short_forms_of_header_lines():
    ruleset = parse_rules(
        "TRAINED boost, rows 4454, data sha256 9f2c..., held-out AUC 0.83\nPOSITIVE bad\n"
        "COLUMN Income: number, written as 1.234,5, increasing\nSCORE base 500 at odds 50:1\n"
        "IF Age < 25 THEN -48 POINTS\nACTION refer IF PROBABILITY >= 7%"
    )
    assert ruleset.training.metrics == (("AUC", 0.83),)
    assert ruleset.column["Income"].written_as == ("1.234,5",)
    assert ruleset.points.scale == ScoreScale(500, 50.0)
    assert ruleset.cutoffs == (Cutoff("refer", "probability", 0.07),)


@pytest.mark.parametrize(
    "text",
    [
        "IF x < 1 THEN ACTION NEEDED\nELSE NO ACTION",
        "IF x < 1 THEN Action A\nELSE Action B",
        "IF x < 1 THEN 10 POINTS\nELSE 0 POINTS",
        "IF x < 1 THEN y = ACTION A\nELSE y = 10 POINTS",
        "TARGET y: ACTION A, ACTION B\nIF x < 1 THEN ACTION A\nELSE ACTION B",
    ],
)
def test_format_1_classes_that_contain_keywords_stay_classes(text):
    ruleset = parse_rules(text)
    assert (len(ruleset.classes), to_json_object(ruleset)["format"]) == (2, 1)


@pytest.mark.parametrize(
    ("name", "is_misspelling"),
    [("Incme", True), ("Inocme", True), ("record", True), ("Age", False), ("Income2", False)],
)
def test_undeclared_column_is_inferred_unless_misspelled(name, is_misspelling):
    line = f"IF {name} < 18 THEN ACTION decline\nP1:"
    if is_misspelling:
        with pytest.raises(Id3genError, match=r"p\.rules:11:4: .*Did you mean"):
            edit_scorecard("P1:", line)
    else:
        assert edit_scorecard("P1:", line).column[name].data_type == "number"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-48 POINTS", "-4.5 POINTS", "14:28: points must be an integer.*Round"),
        ("-48 POINTS", "-9007199254740900 POINTS", "14: S1: a score could exceed"),
        ("-48 POINTS", "-48", "14:28: there is no class '-48'.*THEN -48 POINTS"),
        ("-48 POINTS", "add 48 POINTS", "14:28: expected points"),
        ("-48 POINTS", "48 POINTS FOR bad", "14:28: two classes have one score"),
        ("-48 POINTS", "-48 POINTS, ACTION refer", "14:40: .*Write two rules"),
        ("-48 POINTS", 'ACTION ""', "14: S1: an action cannot be"),
        ("ALWAYS", "ELSE", "13:5: ELSE with points needs a GROUP"),
        ("END GROUP", "IF Income > 5 THEN 1 POINTS", "19: S4: .*Move it above S3"),
        ("GROUP Income", "END GROUP", "16:1: no GROUP is open"),
        ("PREDICT bad", "PREDICT good", "21:1: .*PREDICT bad IF SCORE < 514"),
        ("PREDICT bad", "PREDICT bda", "21:9: there is no class"),
        ("POSITIVE bad", "POSITIVE baad", "5:10: .*Did you mean 'bad'"),
        ("SCORE < 540", "SCORE >= 540", "22:25: expected < or <="),
        ("SCORE < 540", "Age < 18", "22:16: .*write a rule: IF Age"),
        (">= 0.1", ">= 10", "23: a probability must be from 0 to 1"),
        ("odds 20", "odds 0", "9:1: .*must be positive"),
        ("base 600", "base 600.5", "9:12: expected an integer"),
        ("REASON Income", "REASON Incme", "8:8: .*Did you mean 'Income'"),
        ("(40, 50)", "(40)", "26:17: .*one row count more"),
        ("FORMAT 2", "FORMAT 1", "3:1: .*FORMAT 1 to FORMAT 2"),
    ],
)
def test_invalid_edit_gives_the_line_and_remedy(old, new, message):
    with pytest.raises(Id3genError, match=rf"p\.rules:{message}"):
        edit_scorecard(old, new)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IF x < 1 THEN -48 POINTS", ":1:1: .*POSITIVE bad"),
        ("POSITIVE fraud\nIF x < 1 THEN -48 POINTS", ":2:1: .*TARGET Status: fraud, other"),
        ("TARGET y: a, b, c\nIF x < 1 THEN -48 POINTS", ":2:15: .*-48 POINTS FOR a"),
        ("TARGET y: a, b, c\nALWAYS 1 POINTS FOR a\nACTION z OTHERWISE", ":3: .*POSITIVE"),
        (
            "TARGET y: a, b, c\nALWAYS 1 POINTS FOR a\nACTION z IF PROBABILITY >= 0.1",
            ":3: .*margin",
        ),
        ("ALWAYS y = a\nACTION z IF SCORE < 5", ":2: .*no score"),
        ("ALWAYS y = a\nACTION z IF PROBABILITY >= 0.5", ":2: .*POSITIVE"),
        ("ALWAYS y = a\nSCORE base 5", ":2:1: SCORE needs a rule with points"),
        (f"FORMAT 1\n{POLICY_LINE}\nELSE y = a", ":2:1: .*FORMAT 1 to FORMAT 2"),
    ],
)
def test_ambiguous_typed_file_gives_the_line_and_remedy(text, message):
    with pytest.raises(Id3genError, match=message):
        parse_rules(text)


def test_format_1_json_rejects_points():
    with pytest.raises(Id3genError, match='Change "format" to 2'):
        parse_json(json.dumps(to_json_object(SCORECARD) | {"format": 1}))


def test_table_header_supplies_the_declarations_of_a_policy():
    header = RuleSet("y", (0, 1), (Column("Zip", "text"),), (), positive=1)
    ruleset = parse_rules("if zip = 10115 then action refer", table_header=header)
    assert replace(ruleset, policy=()) == header
    assert ruleset.policy[0].conditions[0].values.members == {"10115"}
    with pytest.raises(Id3genError, match="1:4: the table has no input column 'Age'"):
        parse_rules(POLICY_LINE, table_header=header)


def test_call_count_grows_linearly_with_the_groups():
    call_counts = []
    for group_count in (50, 250):
        text = "POSITIVE bad\nCOLUMN y: number\n" + "".join(
            f"GROUP g{index}\nIF x < {index} THEN 1 POINTS\nELSE 2 POINTS\n"
            for index in range(group_count)
        )
        with cProfile.Profile() as profile:
            ruleset = parse_rules(format_rules(parse_rules(text)))
            parse_json(json.dumps(to_json_object(ruleset)))
        call_counts.append(sum(entry.callcount for entry in profile.getstats()))
    assert call_counts[1] < 6 * call_counts[0]
