"""The `written as` clause, and conditions in the notation of a month, quarter or clock time."""

import json
import random
import re
from contextlib import suppress

import jsonschema
import pytest
from formatted_texts import FORMATTED_COLUMNS, mutate_text
from random_rules import add_input_formats, generate_ruleset

import id3gen
from id3gen.base.errors import Id3genError
from id3gen.emit.generic_context import build_generic_context
from id3gen.emit.model_layout import build_model_layout
from id3gen.emit.sql.dialects import DIALECTS
from id3gen.emit.sql.formatted_text import build_parsed_value
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.formatting import format_conditions
from id3gen.rules.json_format import build_json_schema, parse_json, to_json_object
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules


def parse_column_rules(declaration, condition="x IS MISSING"):
    return parse_rules(f"COLUMN x: {declaration}\nIF {condition} THEN a\nELSE b")


def test_both_file_formats_round_trip():
    validator = jsonschema.Draft202012Validator(build_json_schema())
    for seed in range(25):
        rng = random.Random(seed)
        ruleset = add_input_formats(rng, generate_ruleset(rng))
        rule_file = to_json_object(ruleset)
        validator.validate(json.loads(json.dumps(rule_file)))
        for copy in (parse_rules(format_rules(ruleset)), parse_json(json.dumps(rule_file))):
            assert copy.columns == ruleset.columns
            assert compute_fingerprint(copy) == compute_fingerprint(ruleset)


def test_notations_change_the_first_fingerprint_part_and_need_format_2():
    declarations = ["date", 'date, written as "DD/MM/YYYY"', 'date, written as "MM/DD/YYYY"']
    rulesets = list(map(parse_column_rules, declarations))
    assert len({compute_fingerprint(ruleset)[:10] for ruleset in rulesets}) == 3
    assert [to_json_object(ruleset)["format"] for ruleset in rulesets] == [1, 2, 2]
    with pytest.raises(Id3genError, match="format 1 cannot declare"):
        parse_rules(format_rules(rulesets[1]).replace("FORMAT 2", "FORMAT 1"))


@pytest.mark.parametrize(
    ("declaration", "condition", "expected"),
    [
        ('date, written as "MMM-YYYY"', "x < 2015-12-01", "x < Dec-2015"),
        ('date, written as "MMM-YYYY"', "x <= dec-2015", "x < Jan-2016"),
        ('date, written as "MMM-YYYY"', "x < 2015-12-15", "x < 2015-12-15"),
        ('date, written as "MMMM YYYY"', "x > May 2015", 'x >= "June 2015"'),
        ('date, written as "MMM-YY"', "x < 1949-01-01", "x < 1949-01-01"),
        ('date, written as "YYYY-Qq"', "x = 2015-Q4", "2015-Q4 <= x < 2016-Q1"),
        ('date, written as "DD.MM.YYYY"', "x < 2015-12-01", "x < 2015-12-01"),
        ('number, written as "H:MM:SS"', "0:30:00 <= x < 113405", "0:30:00 <= x < 31:30:05"),
        ('number, written as "HH:MM"', "x BETWEEN 9:00 AND 17:30:15", "09:00 <= x <= 17:30:15"),
        ('number, written as "H:MM AM"', "x IN (300, 63000)", 'x IN ("12:05 AM", "5:30 PM")'),
        ('number, written as "M:SS"', "x > -1:23.5", "x > -1:23.5"),
    ],
)
def test_condition_is_written_in_the_notation(declaration, condition, expected):
    ruleset = parse_column_rules(declaration, condition)
    assert format_conditions(ruleset, ruleset.rules[0].conditions) == [expected]


def test_target_line_is_not_a_clock_time():
    ruleset = parse_rules("TARGET 1:10, 20\nALWAYS 10")
    assert (ruleset.target, ruleset.classes) == ("1", (10, 20))


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ('text, written as "1.234,5"', "only a number or date"),
        ('number, written as "1.234.5"', "expected a notation"),
        ('number, written as "(1,234.5"', "expected a notation"),
        ('number, written as "1.234,5" or "$1,234.5"', "different decimal marks"),
        ('number, written as "H:MM" or "M:SS"', "match the same text"),
        ('date, written as "DD.MM"', "expected a notation"),
        ('date, written as "DD/MM/YYYY" or "MM/DD/YY"', "different orders"),
        ('date, written as "DD/MM/YYYY" or "YYYY-MM"', "mix days, months or quarters"),
    ],
)
def test_invalid_notation_is_located(declaration, message):
    with pytest.raises(Id3genError, match=rf"<rules>:1:\d+: column 'x': .*{message}"):
        parse_column_rules(declaration)


def test_generic_context_has_the_notations():
    ruleset = parse_column_rules('number, written as "($1.234,5K)"')
    [input_context] = build_generic_context(build_model_layout(ruleset, 0))["inputs"]
    notation = input_context["notations"][0]
    assert input_context["written_as"] == ['"($1.234,5K)"']
    assert (notation["is_negative"], notation["exponent"]) == (True, 3)
    assert notation["replacements"][-1] == ('","', '"."')


def test_fuzzed_notations_and_literals_give_rules_or_an_error():
    rng, valid_count = random.Random(0), 0
    for _ in range(600):
        data_type, written_as, values, *_ = rng.choice(list(FORMATTED_COLUMNS.values()))
        notation = json.dumps(mutate_text(rng, rng.choice(written_as)))
        literal = mutate_text(rng, rng.choice(list(values)))
        condition = rng.choice(["x IS MISSING", f"x <= {literal}", f"x = {json.dumps(literal)}"])
        with suppress(Id3genError):
            ruleset = parse_column_rules(f"{data_type}, written as {notation}", condition)
            valid_count += 1
            assert parse_rules(format_rules(ruleset)).columns == ruleset.columns
            for context in build_generic_context(build_model_layout(ruleset, 0))["inputs"][0][
                "notations"
            ]:
                re.compile(json.loads(context["pattern"]).replace("(?<", "(?P<"))
            build_parsed_value(DIALECTS[rng.choice(list(DIALECTS))], ruleset.columns[0], "x")
    assert valid_count > 80


@pytest.mark.parametrize(
    ("notation", "condition", "expected"),
    [
        ("$1,234.5", "x < $30,000", "x < 30000"),
        ("$1,234.5", "$1,000 <= x < 1,250,000.5", "1000 <= x < 1250000.5"),
        ("1234.5%", "x >= 98%", "x >= 98"),
        ("1234.5% as a fraction", "x >= 98%", "x >= 0.98"),
    ],
)
def test_a_condition_may_use_the_notation_of_its_column(notation, condition, expected):
    rules = id3gen.loads(f'COLUMN x: number, written as "{notation}"\nIF {condition} THEN y = a')
    assert f"IF {expected} THEN" in repr(rules)


def test_a_condition_has_no_decimal_comma():
    with pytest.raises(Id3genError, match="expected a number"):
        id3gen.loads('COLUMN x: number, written as "1.234,5"\nIF x < 30,000 THEN y = a')
