"""Ordered columns, abstention clauses, and format versions, in text and JSON."""

import json
from dataclasses import replace

import pytest

import id3gen
from id3gen.base.errors import Id3genError
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.formatting import format_conditions
from id3gen.rules.json_format import parse_json, to_json_object
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_column, format_rules
from id3gen.rules.validation import check_runnable

RATING = "COLUMN Rating: ordered (poor, fair, good, very good, top)\n"
COUNTED_RULESET = parse_rules("COLUMN x: text (a, b)\nIF x = a THEN c = p\nELSE c = q")
COUNTED_RULESET = replace(
    COUNTED_RULESET,
    rules=tuple(replace(rule, counts=(4.0, 0.0)) for rule in COUNTED_RULESET.rules),
)


@pytest.mark.parametrize(
    ("condition", "expected", "condition_count"),
    [
        ("Rating >= fair", "Rating >= fair", 1),
        ("rating > good", 'Rating >= "very good"', 1),
        ("Rating < good", "Rating <= fair", 1),
        ("good > Rating", "Rating <= fair", 1),
        ("Rating < fair", "Rating = poor", 1),
        ("Rating <= top", "Rating >= poor", 1),
        ("poor < Rating <= good", "fair <= Rating <= good", 2),
        ("very good >= Rating > fair", 'good <= Rating <= "very good"', 2),
        ("Rating BETWEEN fair AND very good", 'fair <= Rating <= "very good"', 2),
        ("Rating IN (good, fair)", "fair <= Rating <= good", 2),
        ("Rating IN (top, poor, good)", "Rating IN (poor, good, top)", 1),
        ("Rating < fair OR Rating >= top", "Rating IN (poor, top)", 1),
        ("Rating NOT IN (fair, poor)", "Rating NOT IN (poor, fair)", 1),
        ("Rating >= good OR MISSING", "(Rating >= good OR MISSING)", 1),
    ],
)
def test_level_conditions_are_formatted_canonically(condition, expected, condition_count):
    ruleset = parse_rules(f"{RATING}IF {condition} THEN c = a")
    assert format_conditions(ruleset, ruleset.rules[0].conditions) == [expected]
    assert ruleset.condition_count == condition_count
    assert parse_rules(format_rules(ruleset)) == ruleset


@pytest.mark.parametrize("condition", ["x >= 2", "10 < x", '"10" < x', "x BETWEEN 2 AND 1"])
def test_numeric_levels_compare_in_the_declared_order(condition):
    ruleset = parse_rules(f"COLUMN x: ordered (10, 2, 1)\nIF {condition} THEN c = a")
    assert ruleset.rules[0].conditions[0].values.members == {"2", "1"}


def test_column_name_takes_precedence_over_an_equal_level():
    header = "COLUMN a: ordered (b, c)\nCOLUMN b: ordered (z, a)\n"
    [condition] = parse_rules(f"{header}IF b < a THEN y = 1").rules[0].conditions
    assert (condition.column, condition.values.members) == ("b", {"z"})


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("MISSING GETS NO CLASS", "missing gets no class"),
        ("anything else gets no class", None),
        (
            "anything else gets no class, missing gets no class",
            "missing or anything else gets no class",
        ),
        ("missing counts as a, anything else gets no class", None),
        ("anything else counts as a, missing gets no class", None),
    ],
)
def test_abstention_clauses_are_formatted_canonically(clauses, expected):
    [column] = parse_rules(f"COLUMN x: text (a, b), {clauses}\nALWAYS c").columns
    assert format_column(column) == f"text (a, b), {expected or clauses}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{RATING}IF Rating >= fiar THEN a", "2:14: .*no level 'fiar'. Did you mean 'fair'"),
        (f"{RATING}IF Rating > top THEN a", "no value of 'Rating'"),
        ("COLUMN x: ordered\nALWAYS a", "must list its levels"),
        ("COLUMN x: ordered (a, b, a)\nALWAYS a", "a level is listed twice"),
        ("COLUMN x: ordered (a, b), missing counts as c\nALWAYS a", "one of the listed"),
        ("COLUMN x: text (a, b)\nIF x > a THEN a", r"COLUMN x: ordered \("),
        ("COLUMN x: text (a, b), increasing\nALWAYS a", "only a number, date or ordered"),
        ("COLUMN x: number, anything else gets no class\nALWAYS a", "lists its categories"),
        ("COLUMN x: number, missing counts as 1, missing gets no class\nALWAYS a", "cannot both"),
        ("COLUMN x: number, missing gets no class\nIF x IS MISSING THEN a", "gets no class"),
        ("COLUMN x: text (a), anything else gets no class\nIF x = b THEN a", "no category 'b'"),
        (f"FORMAT 1\n{RATING}ALWAYS a", "2:8: .*Change the line FORMAT 1 to FORMAT 2"),
        ("COLUMN x: date, missing gets no class\nformat 1\nALWAYS a", "to FORMAT 2"),
    ],
)
def test_invalid_declarations_and_conditions_give_the_cause(text, message):
    with pytest.raises(Id3genError, match=message):
        check_runnable(parse_rules(text))


@pytest.mark.parametrize(
    ("declaration", "expected_version"),
    [("text (a, b)", 1), ("ordered (a, b)", 2), ("text, missing gets no class", 2)],
)
def test_lowest_sufficient_version_is_written(declaration, expected_version):
    ruleset = parse_rules(f"FORMAT 2\nCOLUMN x: {declaration}\nIF x = a THEN b")
    assert format_rules(ruleset).startswith(f"FORMAT {expected_version}\n")
    assert to_json_object(ruleset)["format"] == expected_version


def test_format_1_json_rejects_format_2_keys():
    rule_file = to_json_object(parse_rules(f"{RATING}ALWAYS a")) | {"format": 1}
    with pytest.raises(Id3genError, match='Change "format" to 2'):
        parse_json(json.dumps(rule_file))


def test_abstention_makes_counts_stale_and_level_order_does_not():
    text = format_rules(COUNTED_RULESET).replace("FORMAT 1", "FORMAT 2")
    declarations = {
        "text (a, b)": False,
        "ordered (a, b)": False,
        "ordered (b, a)": False,
        "text (a, b), missing gets no class": True,
        "text (a, b), anything else gets no class": True,
        "text (a, b, c), anything else gets no class": True,
    }
    rulesets = [parse_rules(text.replace("text (a, b)", new)) for new in declarations]
    assert [ruleset.stale_counts for ruleset in rulesets] == list(declarations.values())
    assert len(set(map(compute_fingerprint, rulesets))) == len(declarations)


@pytest.mark.parametrize("header", ["", "FORMAT 1\n"])
@pytest.mark.parametrize(
    "word",
    "ordered action points score group trained reason baseline written gets no class".split(),  # noqa: SIM905
)
def test_format_2_words_are_ordinary_names_in_format_1(header, word):
    ruleset = parse_rules(
        f"{header}{word}: IF {word} = {word} THEN {word}\n"
        f"IF {word} IN (a, {word} b) THEN {word} decline\nELSE 10 {word}"
    )
    assert ruleset.classes == (word, f"{word} decline", f"10 {word}")
    assert ruleset.column[word].categories == ("a", word, f"{word} b")
    ruleset = replace(ruleset, target=f"{word} taken")
    assert parse_rules(format_rules(ruleset).replace("FORMAT 1", "FORMAT 2")) == ruleset


@pytest.mark.parametrize("line", ["score < 600 THEN c = a", "IF points > 1 THEN points, b"])
def test_syntax_error_near_a_format_2_keyword_is_reported_as_such(line):
    with pytest.raises(Id3genError, match="expected"):
        parse_rules(line)


@pytest.mark.parametrize("counts", [[], [4], [4, 0, 0], [4, 0, 9]])
def test_json_counts_of_the_wrong_length_are_stale(counts):
    rule_file = to_json_object(COUNTED_RULESET)
    assert parse_json(json.dumps(rule_file)).probabilities
    rule_file["rules"][0]["counts"] = counts
    ruleset = parse_json(json.dumps(rule_file))
    assert (ruleset.stale_counts, ruleset.probabilities) == (True, None)


def test_policy_rules_do_not_list_the_categories_of_an_undeclared_column():
    rules = id3gen.loads(
        "P1: IF grade IN (F, G) AND home = rent THEN ACTION refer\n"
        "IF home = own THEN y = good\nELSE y = bad"
    )
    categories = {column.name: column.categories for column in rules.ruleset.columns}
    assert categories == {"grade": (), "home": ("own", "rent")}
    assert id3gen.loads(repr(rules)).ruleset.columns == rules.ruleset.columns
