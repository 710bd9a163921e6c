"""LIST lines: parsing, writing, and the reports that show them."""

import random
import re
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from random_rules import generate_any_ruleset
from rendering import render_report

import id3gen
from id3gen.api.rule_files import MAX_FILE_BYTES
from id3gen.base.errors import Id3genError
from id3gen.reports.workbook_reader import parse_workbook
from id3gen.rules import condition_parser, fingerprint, formatting, list_naming
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "public_surface" / "format_1"
TYPED_RULES = """\
# About the file
TARGET y: a, b
COLUMN grade: ordered (low, mid, high)
# Members in 2027
LIST eu: (FR, DE, "IT")  # Not sorted
LIST watched: (FR, DE, IT)
LIST top: (mid, high)
LIST spare: (1, two words)
IF origin IN EU AND grade IN top AND market NOT IN eu THEN y = a
# About R2
IF origin IN watched THEN y = b
IF (market IN eu OR market = CH OR MISSING) AND market != DE THEN y = a
ELSE y = b
"""


def format_values(count, prefix="M"):
    return "(" + ", ".join(f"{prefix}{100 + number}" for number in range(count)) + ")"


def build_shared_list_text(rule_count, value_count, prefix="M"):
    lines = [
        f"R{index}: IF {index // 2} <= x < {index // 2 + 1} AND shop {'NOT ' * (index % 2)}IN big "
        f"THEN y = c{index % 3}"
        for index in range(rule_count)
    ]
    return "\n".join([*lines, "ELSE y = c0", f"LIST big: {format_values(value_count, prefix)}"])


def format_body(ruleset):
    """Return the lines below the header, without alignment."""
    return [
        " ".join(line.split())
        for line in format_rules(ruleset).split("\n\n", 1)[1].split("\n")
        if line
    ]


@pytest.fixture
def name_every_list(monkeypatch):
    for module in (formatting, list_naming):
        monkeypatch.setattr(module, "MAX_INLINE_VALUE_COUNT", 1)
    yield
    formatting.abbreviate_condition.cache_clear()


def test_random_rules_round_trip_with_generated_names(name_every_list):
    named_count = 0
    for seed in range(80):
        ruleset = generate_any_ruleset(random.Random(seed), special_characters=seed % 2)
        text = format_rules(ruleset)
        parsed = parse_rules(text)
        assert parsed == ruleset, seed
        assert format_rules(parsed) == text, seed
        if parsed.lists.definitions:
            named_count += 1
            if seed % 3 == 0:
                reloaded = parse_workbook(render_report(parsed, "xlsx"), "r.xlsx")
                assert format_rules(reloaded) == text, seed
    assert named_count > 15


def test_random_references_equal_their_expansion_and_keep_their_names():
    lists = {"few": "(1, 2)", "same": "(2, 1)", "more": "(2, 3, 5)"}
    header = "COLUMN n: number, codes (5)\nCOLUMN t: text\nCOLUMN o: ordered (5, 3, 2, 1)\n"
    definitions = "".join(f"LIST {name}: {values}\n" for name, values in lists.items())

    def generate_test(rng, column, depth):
        if depth and rng.random() < 0.6:
            first, second = (generate_test(rng, column, depth - 1) for _ in range(2))
            return rng.choice(
                [f"({first} OR {second})", f"{first} AND {second}", f"({first} OR MISSING)"]
            )
        tests = [f"{operator} {name}" for name in lists for operator in ("IN", "NOT IN")]
        tests += ["= 3", "!= 1", "IS MISSING", "= 2" if column == "t" else "> 2"]
        return f"{column} {rng.choice(tests)}"

    def list_references(text):
        pattern = r"\w (?:NOT )?IN [a-z]+"
        return [sorted(re.findall(pattern, line)) for line in text.split("\n") if " THEN " in line]

    rng = random.Random(0)
    for _ in range(10):
        antecedents = [
            " AND ".join(generate_test(rng, column, 2) for column in rng.choices("nto", k=2))
            for _ in range(15)
        ]
        body = "".join(f"IF {antecedent} THEN y = a\n" for antecedent in antecedents)
        expanded = parse_rules(header + re.sub("few|same|more", lambda name: lists[name[0]], body))
        named = parse_rules(header + body + definitions)
        text = format_rules(named)
        assert named == expanded == parse_rules(text)
        assert compute_fingerprint(named) == compute_fingerprint(expanded)
        assert list_references(text) == list_references(body)


def test_typed_names_and_comments_are_written_again():
    ruleset = parse_rules(TYPED_RULES)
    assert ruleset.comments == ("About the file",)
    assert format_body(ruleset) == [
        "R1: IF origin IN eu AND grade IN top AND market NOT IN eu THEN y = a",
        "# About R2",
        "R2: IF origin IN watched THEN y = b",
        "R3: IF (market IN eu OR market = CH OR MISSING) AND market != DE THEN y = a",
        "R4: ELSE y = b",
        "# Members in 2027",
        "# Not sorted",
        'LIST eu: (FR, DE, "IT")',
        "LIST watched: (FR, DE, IT)",
        "LIST top: (mid, high)",
        "LIST spare: (1, two words)",
    ]
    text = format_rules(ruleset)
    assert format_rules(parse_rules(text)) == text
    assert format_rules(parse_workbook(render_report(ruleset, "xlsx"), "r.xlsx")) == text


def test_recount_keeps_typed_names():
    rules = id3gen.loads("LIST eu: (DE, FR)\nIF country IN eu THEN y = a\nELSE y = b")
    table = pd.DataFrame({"country": ["DE", "US", "FR"], "y": ["a", "b", "a"]})
    assert (
        format_body(rules.recount(table).ruleset)[0] == "R1: IF country IN eu THEN y = a [2 of 2]"
    )


def test_changed_condition_loses_its_reference():
    ruleset = parse_rules("LIST eu: (DE, FR)\nIF country IN eu THEN y = a")
    changed = ruleset.map_conditions(
        lambda test: test._replace(values=test.values.with_missing(True))
    )
    assert parse_rules(format_rules(changed)) == changed


def test_writer_names_only_lists_of_over_20_values():
    short_text = format_rules(parse_rules(f"IF shop IN {format_values(20)} THEN y = a"))
    assert short_text.startswith("FORMAT 1\n")
    assert f"IF shop IN {format_values(20)} THEN" in short_text
    values, numbers = format_values(21), format_values(21, "")
    ruleset = parse_rules(
        f'LIST SHOP_ID_1: (x)\nIF shop id IN {values} AND "2nd" IN {numbers} THEN y = a\n'
        f"IF shop id NOT IN {values} THEN y = b"
    )
    assert format_rules(ruleset).startswith("FORMAT 2\n")
    assert format_body(ruleset) == [
        'R1: IF shop id IN shop_id_2 AND "2nd" IN list_1 THEN y = a',
        "R2: IF shop id NOT IN shop_id_2 THEN y = b",
        "LIST SHOP_ID_1: (x)",
        f"LIST shop_id_2: {values}",
        f"LIST list_1: {numbers}",
    ]


def test_json_does_not_depend_on_list_names():
    named = id3gen.loads("LIST eu: (DE, FR)\nIF country IN eu THEN y = a")
    assert named.render("json") == id3gen.loads("IF country IN (DE, FR) THEN y = a").render("json")


@pytest.mark.parametrize(
    ("old", "new", "is_as_trained"),
    [
        ("", "", True),
        ("shop_1", "risky", False),
        ("LIST", "# Reviewed\nLIST", False),
        ("LIST", "LIST shop_2: (M1)\nLIST", False),
    ],
)
def test_typed_name_or_comment_protects_a_trained_file(old, new, is_as_trained):
    ruleset = replace(parse_rules(f"IF shop IN {format_values(21)} THEN y = a"), as_trained=True)
    assert parse_rules(format_rules(ruleset).replace(old, new)).as_trained == is_as_trained


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "LIST europe: (DE)\nIF c IN europa THEN a",
            "2:9: there is no list 'europa'. Did you mean 'europe'?",
        ),
        (
            "IF c IN DE THEN a",
            "1:9: there is no list 'DE'. Add a LIST line, or for a value, write IN (DE).",
        ),
        ("LIST eu: (DE)\nALWAYS a\nlist EU: (FR)", "3:6: line 1 already defines the list 'EU'."),
        (
            "COLUMN n: number\nIF n IN ids THEN a\nLIST ids: (1, x)",
            "3:15: expected a number such as",
        ),
        (
            "LIST 1st: (DE)\nALWAYS a",
            "1:6: expected a list name such as eu_members, but found '1st'",
        ),
        ("LIST eu: ()\nALWAYS a", "1:11: expected a name or value"),
        (
            "FORMAT 1\nLIST eu: (DE)\nALWAYS a",
            "2:6: this is a LIST line, which format 1 cannot declare.",
        ),
        (
            build_shared_list_text(120, 3) + "\nR: IF shop IN bog THEN y = a",
            "123:15: there is no list 'bog'.",
        ),
    ],
    ids=[
        "misspelled",
        "undefined",
        "duplicate",
        "type",
        "name",
        "empty",
        "format 1",
        "shared terms",
    ],
)
def test_error_has_its_position(text, message):
    with pytest.raises(Id3genError, match=re.escape(f"r.rules:{message}")):
        parse_rules(text, "r.rules")


def test_list_is_no_reserved_word():
    text = (
        "FORMAT 1\nTARGET list: list, LIST\nCOLUMN list price: text (list, price list)\n"
        "list: IF list price IN (list, price list) AND list = list THEN list = list\nELSE LIST"
    )
    ruleset = parse_rules(text)
    assert format_body(ruleset) == [
        'list: IF list price IN (list, "price list") AND list = list THEN list = list',
        "R1: ELSE list = LIST",
    ]
    assert format_rules(ruleset).startswith("FORMAT 1\n")


def test_stored_format_1_files_are_written_unchanged():
    paths = list(FORMAT_1_DIRECTORY.glob("*/model.rules"))
    assert paths
    for path in paths:
        assert str(id3gen.load(path)) == path.read_text("utf-8"), path


@pytest.mark.parametrize("rule_count", [10, 120])
@pytest.mark.parametrize("prefix", ["M", ""])
def test_rules_share_one_set_per_test(rule_count, prefix):
    ruleset = parse_rules(build_shared_list_text(rule_count, 30, prefix))
    assert len({id(rule.conditions[1].values) for rule in ruleset.rules[:-1]}) == 2


def test_expansion_of_combined_lists_is_limited(monkeypatch):
    monkeypatch.setattr(condition_parser, "MAX_EXPANDED_VALUES", 200)
    parse_rules(build_shared_list_text(20, 30))
    lines = [f"IF shop IN big AND shop != M{100 + index} THEN a" for index in range(20)]
    with pytest.raises(Id3genError, match="expand to more than 200 values"):
        parse_rules("\n".join([*lines, f"LIST big: {format_values(30)}"]))


@pytest.mark.parametrize("extension", ["html", "md", "svg", "dot"])
def test_report_does_not_repeat_a_list_for_each_rule(extension):
    small, large = (
        render_report(parse_rules(build_shared_list_text(rule_count, 30)), extension).decode()
        for rule_count in (4, 12)
    )
    assert "shop IN big" in large
    assert large.count("M117") == small.count("M117")
    assert ("M117" in large) == (extension in ("html", "md"))


def test_abbreviation_counts_quoted_values_and_skips_quoted_text():
    def abbreviate_text(text):
        ruleset = parse_rules(f"IF {text} THEN y = a")
        [(name, values)] = ruleset.rules[0].conditions
        return formatting.abbreviate_condition(ruleset.column[name], values)

    values = format_values(19)[1:-1]
    for unchanged in (f'a IN ("A, y)", {values})', f'b = "IN {format_values(30)}"'):
        assert abbreviate_text(unchanged) == unchanged
    assert (
        abbreviate_text(f'(a NOT IN ("A, y)", B, {values}) OR MISSING)')
        == '(a NOT IN ("A, y)", B, M100, M101, M102, ... 16 more) OR MISSING)'
    )


def test_fingerprint_hashes_a_shared_list_once_above_the_size_of_format_1(monkeypatch):
    def count_hashed_bytes(rule_count, value_count):
        ruleset = parse_rules(build_shared_list_text(rule_count, value_count))
        with monkeypatch.context() as patch:
            sha256 = Mock(return_value=Mock(hexdigest=str, digest=lambda: bytes(32)))
            patch.setattr(fingerprint.hashlib, "sha256", sha256)
            compute_fingerprint(ruleset)
        calls = [*sha256.call_args_list, *sha256.return_value.update.call_args_list]
        return sum(len(content) for call in calls for content in call.args)

    assert fingerprint.MAX_FORMAT_1_VALUE_COUNT * len("a,") >= MAX_FILE_BYTES
    monkeypatch.setattr(fingerprint, "MAX_FORMAT_1_VALUE_COUNT", 1000)
    assert count_hashed_bytes(100, 1000) < 10 * count_hashed_bytes(10, 100)
    text = build_shared_list_text(20, 100)
    ruleset = parse_rules(text)
    assert compute_fingerprint(parse_rules(format_rules(ruleset))) == compute_fingerprint(ruleset)
    assert compute_fingerprint(parse_rules(text.replace("M150", "N"))) != compute_fingerprint(
        ruleset
    )


def test_list_over_the_cell_limit_round_trips_through_a_workbook():
    ruleset = parse_rules(f"IF code IN {format_values(3000, 'category')} THEN y = a\nELSE y = b")
    assert format_rules(parse_workbook(render_report(ruleset, "xlsx"), "r.xlsx")) == format_rules(
        ruleset
    )
