"""Every mutated rule file gives a rule set that can be written and read again, or an error."""

import json
import math
import random
import re
from datetime import date

import pytest
from engines import SqlEngine
from generated import assert_python_agrees, assert_sql_agrees
from random_rules import generate_ruleset
from recorded_rules import generate_recorded_ruleset

from id3gen.api.rule_files import parse_ruleset
from id3gen.base.errors import Id3genError
from id3gen.rules import text_parser
from id3gen.rules.json_format import to_json_object
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.plan import build_plan
from id3gen.rules.text_writer import format_rules

SEED_COUNT = 4
FILES_PER_SEED = 25
MUTATIONS_PER_FILE = 12

TEXT_FRAGMENTS = [
    *"IF THEN ELSE ALWAYS AND OR NOT IN IS BETWEEN MISSING BECAUSE ORDERED COLUMN TARGET".split(),  # noqa: SIM905
    *"( ) [ ] , : = != < <= > ≥ # ' “ ” number text date boolean ordered true of".split(),  # noqa: SIM905
    *("0", "-0", "1e308", "1e9999", "1e-9999", "9" * 400, "1.5K", "nan", "inf", "٣", "²"),
    *("0001-01-01", "9999-12-31", "2024-02-30", "٢٠٢٤-٠١-٠١"),
    *('"', '""', r'"\ud800"', r'"\u0000"', r'"\x"', "\ud800", "\0", "\r", "\n", "\u2028", "\x1c"),
    *("\nFORMAT 2\n", "\nFORMAT ٢\n", "\nPOSITIVE ", "\nFINGERPRINT x as trained\n", "R1:"),
    *(", codes (1, 2)", ", increasing", ', "a" means ', ", missing counts as ", ", written as "),
    *(", anything else gets no class", "[1 of 2]", "[1e308 of 1, a 1e308]", "(" * 1500),
]
JSON_VALUES = [
    *(None, True, False, 0, -1, 1, 2, 0.5, -0.0, 1e308, 2**53 + 1, 10**400, [], {}, [[]], [{}]),
    *("", " ", "a", "1", "\0", "\n", "\ud800", "number", "date", "text", "boolean", "increasing"),
    *("0001-01-01", "9999-12-31", "2024-02-30", "20240101", [1e308, 1e308], ["a", True], [0]),
    *({">": "9999-12-31"}, {"<=": "9999-12-31"}, {"<": "0001-01-01"}, {">": 1, "<": 0}),
]
JSON_KEYS = ["in", "not_in", "ranges", "missing", "codes", "ordered", "missing_as", "unseen_as"]
JSON_KEYS += ["counts", "positive", "spellings", "categories", "monotone", ">", "<=", "written_as"]
NOTATIONS = [
    "1.234,5",
    "($1,234.5)",
    "12%",
    "DD.MM.YY from 1930",
    "MMM-YYYY",
    "H:MM:SS",
    "YY from 9999",
]
TEXT_FRAGMENTS += [f', written as "{notation}"' for notation in NOTATIONS]
JSON_VALUES += [[notation] for notation in NOTATIONS]
TEXT_FRAGMENTS += [
    *("POINTS", "FOR", "ACTION", "OTHERWISE", "SCORE", "PROBABILITY", "rows", "2147483647", "10%"),
    *("\nGROUP g\n", "\nEND GROUP\n", "\nPREDICT ", "\nSCORE base 0\n", "\nREASON ", "1e-300"),
    *("\nALWAYS 5 POINTS\n", "\nACTION a OTHERWISE\n", ", ACTION a", ", calibrated to odds "),
]
JSON_KEYS += ["action", "points", "name", "score", "class_cutoff", "class_offsets", "score_below"]


def mutate_text(rng, text):
    tokens = re.findall(r'"[^"\n]*"|[\w.-]+|\s+|.', text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        index = rng.randrange(len(tokens))
        fragment = rng.choice(rng.choice([TEXT_FRAGMENTS, tokens]))
        tokens[index] = rng.choice([fragment, fragment, f"{tokens[index]} {fragment} ", ""])
    return "".join(tokens)


def iter_containers(node):
    if isinstance(node, dict | list) and node:
        yield node
        for child in node.values() if isinstance(node, dict) else node:
            yield from iter_containers(child)


def mutate_json(rng, text):
    document = json.loads(text)
    for _ in range(rng.choice([1, 1, 2])):
        container = rng.choice(list(iter_containers(document)))
        if isinstance(container, dict):
            key = rng.choice([*container, *container, rng.choice(JSON_KEYS)])
        else:
            key = rng.randrange(len(container))
        container[key] = json.loads(json.dumps(rng.choice(JSON_VALUES)))
    return json.dumps(document)


def assert_parses_or_refuses(text, source):
    """Return whether `text` was accepted."""
    try:
        ruleset = parse_ruleset(text, source)
    except Id3genError:
        return False
    build_plan(ruleset)
    for written_text in (format_rules(ruleset), json.dumps(to_json_object(ruleset))):
        assert len(parse_ruleset(written_text, "written").all_rules) == len(ruleset.all_rules)
    if ruleset.points:
        scores = [ruleset.points.scale.base + 1] * ruleset.points.score_count
        assert sum(ruleset.convert_scores(scores)) == pytest.approx(1)
        assert len(OutcomeResolver(ruleset).score_bands) == len(ruleset.cutoffs)
    return True


def iter_mutations(seed, generate):
    rng = random.Random(seed)
    for _ in range(FILES_PER_SEED):
        ruleset = generate(rng, special_characters=rng.random() < 0.3)
        text, json_text = format_rules(ruleset), json.dumps(to_json_object(ruleset))
        for _ in range(MUTATIONS_PER_FILE // 3):
            yield mutate_text(rng, text), "fuzz.rules"
            yield mutate_json(rng, json_text), "fuzz.json"
            yield mutate_text(rng, json_text), "fuzz.json"


@pytest.mark.parametrize("generate", [generate_ruleset, generate_recorded_ruleset])
@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_mutated_file_gives_rules_or_an_id3gen_error(seed, generate):
    outcomes = {assert_parses_or_refuses(*mutation) for mutation in iter_mutations(seed, generate)}
    assert outcomes == {True, False}


@pytest.mark.parametrize("symbol", ["<=", ">", "=", "!="])
def test_condition_on_the_last_date_is_written_and_runs(symbol):
    ruleset = parse_ruleset(f"IF d {symbol} 9999-12-31 THEN a\nELSE b", "last.rules")
    for text in (format_rules(ruleset), json.dumps(to_json_object(ruleset))):
        assert parse_ruleset(text, "written").rules == ruleset.rules
    rows = [{"d": day} for day in (date(9999, 12, 30), date.max, None)]
    assert_python_agrees(ruleset, rows)
    assert_sql_agrees(SqlEngine("sqlite"), ruleset, rows)


def test_class_may_be_an_integer_that_no_float_holds():
    assert parse_ruleset(f"ALWAYS {10**400}", "class.rules").classes == (10**400,)


def test_sharing_terms_changes_no_result_or_error(monkeypatch):
    def parse_text(text, min_sharing_rule_count):
        monkeypatch.setattr(text_parser, "_MIN_SHARING_RULE_COUNT", min_sharing_rule_count)
        try:
            ruleset = text_parser.parse_rules(text)
        except Id3genError as error:
            return str(error)
        return ruleset, [rule.line for rule in ruleset.all_rules]

    clauses = [
        *("a = 1 OR a = 2 AND b = 3", "a BETWEEN 1 AND 2", 'a = "x AND y" AND b = 1'),
        *("(a > 1 AND a < 3) AND b = 1", '(a = "(") OR (a = ")") AND a != c', "a = 1 # b"),
        *("a = 1 then b", 'a = "x THEN y"', "a = 'x AND y'", "a = 1 AND MISSING"),
    ]
    texts = [f"R1: IF {clause} THEN y = z" for clause in clauses]
    for seed in range(60):
        rng = random.Random(seed)
        text = format_rules(generate_recorded_ruleset(rng))
        texts += [text, mutate_text(rng, text), mutate_text(rng, text)]
    for text in texts:
        assert parse_text(text, 0) == parse_text(text, math.inf), text


def test_lone_surrogate_is_refused():
    with pytest.raises(Id3genError, match="1:15: this text has a lone surrogate"):
        parse_ruleset("IF x = 1 THEN \ud800", "surrogate.rules")
