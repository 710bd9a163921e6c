import json
import random
from dataclasses import replace

import jsonschema
import oracle
import pytest
from random_rules import generate_ruleset

import id3gen
from id3gen.base.errors import Id3genError
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.formatting import format_conditions
from id3gen.rules.json_format import build_json_schema, parse_json, to_json_object
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules
from id3gen.rules.validation import check_runnable


@pytest.mark.parametrize("special_characters", [False, True])
def test_text_and_json_round_trip(special_characters):
    validator = jsonschema.Draft202012Validator(build_json_schema())
    for seed in range(200):
        ruleset = replace(
            generate_ruleset(random.Random(seed), special_characters), as_trained=seed % 2 == 0
        )
        assert parse_rules(format_rules(ruleset)) == ruleset, seed
        text = json.dumps(to_json_object(ruleset), allow_nan=False)
        assert parse_json(text) == ruleset, seed
        if seed < 20:
            validator.validate(json.loads(text))


def test_columns_and_classes_are_inferred_without_a_header(cases):
    ruleset = parse_rules((cases / "credit_policy.rules").read_text())
    assert {column.name: column.data_type for column in ruleset.columns} == {
        "Married": "text",
        "Salary": "number",
        "Acct Balance": "number",
        "Age": "number",
    }
    assert ruleset.classes == ("poor risk", "fair risk", "good risk")
    assert format_conditions(ruleset, ruleset.rules[1].conditions)[1] == "20000 <= Salary < 50000"
    assert ruleset.condition_count == 15
    assert ruleset.probabilities is None


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x between 1 and 2.5M", "1 <= x <= 2500000"),
        ("20K > x", "x < 20000"),
        ("x ≥ 1 and X <> 3", "(1 <= x < 3 OR x > 3)"),
        ("x < 2 or x is missing", "(x < 2 OR MISSING)"),
        ("x is not missing", "x IS NOT MISSING"),
        ("state = OR", 'state = "OR"'),
        (
            "state in (IN, 'it''s', “a b”, food and drink)",
            'state IN ("IN", "a b", "food and drink", "it\'s")',
        ),
        ("cafe\u0301 = the\u0301", "café = thé"),
        (r'drink = "the\u0301"', r'drink = "the\u0301"'),
        ("code = 01", 'code = "01"'),
        ("job is not clerk", "job != clerk"),
        ("owner = TRUE", "owner = true"),
        ("opened <= 2024-01-31", "opened < 2024-02-01"),
        ("x > 1\n  # why\n  AND x < 2\n", "1 < x < 2"),
    ],
)
def test_alternative_syntax_is_formatted_canonically(condition, expected):
    ruleset = parse_rules(f"if {condition} then c = a")
    assert format_conditions(ruleset, ruleset.rules[0].conditions) == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IF x < 1 THEN c = a\nIF x >= THEN", r"p\.rules:2:13: expected "),
        ("IF (x < 1 THEN c = a", r"p\.rules:1:11: expected \), .*found 'THEN'"),
        ("x < 1 THEN c = a", "1:1: expected a rule that starts with IF"),
        ('IF x = "a THEN c = a', "1:8: .*unclosed quote"),
        ("IF x < ten THEN c = a", "1:8: expected a number"),
        ("IF x < 20,000 THEN c = a", "1:8: expected a number"),
        ("IF x = 20,000 THEN c = a", "1:8: expected a number"),
        ("IF x < 1 OR y < 1 THEN c = a", "Write a rule for each"),
        ("IF 1 < x > 5 THEN c = a", "both operators in one direction"),
        ("IF x < 9007199254740993 THEN c = a", "more digits"),
        ("COLUMN Salary: number\nIF Salry < 1 THEN c = a", "2:4: .*Did you mean 'Salary'"),
        ("IF x < 1 THEN c = a\nIF x > 1 THEN d = a", "expected the target 'c'"),
        ("R1: IF x < 1 THEN c = a\nR1: ELSE c = b", ":2: R1: an earlier rule has this id"),
        ("FORMAT 3\nwhatever comes next", "is in format 3.*Upgrade"),
        ("# nothing\n", "has no rules"),
    ],
)
def test_parse_errors_give_location_and_cause(text, message):
    with pytest.raises(Id3genError, match=message):
        parse_rules(text, "p.rules")


def test_newer_json_format_is_rejected_with_its_version():
    with pytest.raises(Id3genError, match="is in format 7"):
        parse_json('{"format": 7, "new": true}')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IF x < 1 AND x > 2 THEN c = a", "no value of 'x'"),
        ("COLUMN x: number, missing counts as 1\nIF x IS MISSING THEN c = a", "counts as 1"),
        (
            "COLUMN p: text (boat, car), anything else counts as car\n"
            "IF p IN (car, baot) THEN c = a",
            "'boat'",
        ),
    ],
)
def test_unsatisfiable_conditions_load_but_are_not_runnable(text, message):
    ruleset = parse_rules(text)
    assert parse_rules(format_rules(ruleset)) == ruleset
    with pytest.raises(Id3genError, match=message):
        check_runnable(ruleset)


def test_ranges_exclude_codes():
    ruleset = parse_rules(
        "COLUMN x: number, codes (-999)\nIF x < 5 THEN c = low\nIF x = -999 THEN c = code"
    )
    assert [oracle.predict_row(ruleset, {"x": x}).label for x in (-1000, -999, 0)] == [
        "low",
        "code",
        "low",
    ]
    assert "IF x < 5 " in format_rules(ruleset)


@pytest.fixture
def trained_text():
    ruleset = parse_rules("IF x < 5 THEN c = a\nELSE c = b")
    rules_with_counts = (
        replace(ruleset.rules[0], counts=(9.0, 1.0)),
        replace(ruleset.rules[1], counts=(0.0, 10.0)),
    )
    return format_rules(replace(ruleset, rules=rules_with_counts, as_trained=True))


def test_probabilities_are_smoothed_with_class_priors(trained_text):
    assert parse_rules(trained_text).probabilities[0] == pytest.approx((9.45 / 11, 1.55 / 11))


@pytest.mark.parametrize(("old", "new"), [("< 5", "< 6"), ("c = a", "c = b"), ("[9 of", "[8 of")])
def test_editing_a_condition_label_or_count_drops_the_counts(trained_text, old, new):
    edited = parse_rules(trained_text.replace(old, new))
    assert (edited.stale_counts, edited.as_trained, edited.probabilities) == (True, False, None)


def test_comments_and_reasons_preserve_counts_and_round_trip(trained_text):
    text = "# top\n" + trained_text.replace("R2:", "# why\nR2:").replace("[9", 'BECAUSE "low" [9')
    edited = parse_rules(text.replace("b 1]", "b 1] # aside"))
    assert edited.probabilities == parse_rules(trained_text).probabilities
    assert not edited.as_trained
    assert compute_fingerprint(edited) != compute_fingerprint(parse_rules(trained_text))
    assert [edited.comments, *(rule.comments for rule in edited.rules)] == [
        ("top",),
        ("aside",),
        ("why",),
    ]
    assert (
        parse_rules(format_rules(edited))
        == edited
        == parse_json(json.dumps(to_json_object(edited)))
    )


def corrupt_text(rng, text):
    """Return `text` with one to three random insertions, deletions or replacements."""
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text))
        copy_start = rng.randrange(len(text))
        replacements = [
            "",
            text[copy_start : copy_start + rng.randint(1, 12)],
            *'()[]{}",:\\\n#<=\0',
            "1e999",
            "-1",
            "null",
        ]
        text = text[:start] + rng.choice(replacements) + text[start + rng.randint(0, 6) :]
    return text


@pytest.mark.parametrize(
    ("serialize", "parse"),
    [
        (format_rules, parse_rules),
        (lambda ruleset: json.dumps(to_json_object(ruleset)), parse_json),
    ],
)
def test_corrupted_files_parse_or_raise_id3gen_error(serialize, parse):
    error_count = 0
    for seed in range(60):
        rng = random.Random(seed)
        text = serialize(generate_ruleset(rng, special_characters=seed % 2 == 0))
        for _ in range(15):
            try:
                loaded = parse(corrupt_text(rng, text))
            except Id3genError:
                error_count += 1
            else:
                assert isinstance(parse_rules(format_rules(loaded)), RuleSet)
    assert 0 < error_count < 900


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r", "\r\r\n"], ids=repr)
def test_error_counts_blank_lines_with_any_line_ending(line_ending):
    text = line_ending.join(["IF a < 1 THEN y = x", "", "", "IF a >= THEN y = z"])
    with pytest.raises(id3gen.Id3genError, match=":4:"):
        id3gen.loads(text)
