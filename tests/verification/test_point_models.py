"""`verify` on point models, actions and reason codes."""

import math
import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice, product

import oracle
import pytest
from engines import parametrize_all_engines
from generated import render_sql
from loans import get_db_argument, parametrize_fast_engines
from point_models import build_credit_ruleset, generate_bag, iter_mutants
from random_rules import (
    add_strategy,
    generate_any_ruleset,
    generate_point_ruleset,
    generate_rows,
    list_sample_values,
)

import id3gen
from id3gen.emit.sql.dialects import DIALECTS
from id3gen.verification import boundary_rows
from id3gen.verification.boundary_rows import generate_boundary_rows
from id3gen.verification.comparison import verify_runner
from id3gen.verification.expected_outputs import compute_expected_outputs
from id3gen.verification.sql_runner import count_reason_codes, run_sql


def verify_edited_file(path, ruleset, old_text="", new_text="", **options):
    rules = id3gen.Rules(ruleset)
    source = rules.render(path.suffix[1:], **options)
    assert old_text in source
    path.write_text(source.replace(old_text, new_text, 1), encoding="utf-8")
    return rules.verify(path)


def list_differing_keys(ruleset, mutant, rows):
    pairs = zip(*(compute_expected_outputs(item, rows) for item in (ruleset, mutant)), strict=True)
    keys = ("class", "action", "score")
    return {key for first, second in pairs for key in keys if first[key] != second[key]}


def generate_small_models():
    for seed in range(10_000):
        ruleset = generate_any_ruleset(random.Random(seed))
        grid_size = math.prod(len(set(list_sample_values(column))) for column in ruleset.inputs)
        if (ruleset.points or ruleset.policy) and len(ruleset.inputs) > 1 and grid_size <= 500:
            yield ruleset


def test_each_output_alone_shows_every_mutant_that_changes_it():
    """Whether a mutant changes an output is decided on all combinations of sample values."""
    shown_mutations = set()
    for ruleset in islice(generate_small_models(), 10):
        names = [column.name for column in ruleset.inputs]
        domains = (dict.fromkeys(list_sample_values(column)) for column in ruleset.inputs)
        grid_rows = [dict(zip(names, row, strict=True)) for row in product(*domains)]
        rows = list(generate_boundary_rows(ruleset, random_row_count=0))
        for mutation_type, mutant in iter_mutants(ruleset):
            shown_keys = list_differing_keys(ruleset, mutant, rows)
            assert shown_keys >= list_differing_keys(ruleset, mutant, grid_rows), mutation_type
            shown_mutations |= {(mutation_type, key) for key in shown_keys}
    assert shown_mutations >= {
        *product(["points", "threshold"], ["class", "action", "score"]),
        *[("class cut-off", "class"), ("class offset", "class"), ("action cut-off", "action")],
    }


@pytest.mark.parametrize("extension", ["py", "json"])
def test_unmodified_file_passes(tmp_path, extension):
    for seed in range(8):
        rng = random.Random(seed)
        ruleset = generate_any_ruleset(rng, special_characters=True, imported_features=True)
        reasons = 0 if ruleset.positive is None else seed % 4
        result = verify_edited_file(tmp_path / f"a.{extension}", ruleset, reasons=reasons)
        assert result.passed, (seed, result.report_lines())
        rule_ids = {
            oracle.predict_row(ruleset, row).rule for row in generate_rows(rng, ruleset, 99)
        }
        assert rule_ids.isdisjoint(result.unreached)


@pytest.mark.parametrize(
    ("filename", "old_text", "new_text", "expected_key"),
    [
        ("a.py", "score -= 48", "score -= 47", "score"),
        ("a.py", '"S1", -48', '"S1", -47', "points"),
        ("a.py", "age >= 40.0", "age > 40.0", "score"),
        ("a.py", "age < 18.0", "age <= 18.0", "action"),
        ("a.py", "row_score < 600", "row_score < 599", "class"),
        ("a.py", "row_score < 617", "row_score <= 617", "action"),
        ("a.py", 'return "refer"', 'return "accept"', "action"),
        ("a.py", "/ 20.0", "/ 20.1", "probabilities"),
        ("a.py", '"Under age"', '"Too young"', "reason"),
        ("a.py", '"Income too low"', '"Income"', "reason codes"),
        ("a.sql", "-48", "-47", "score"),
        ("a.sql", "< 617", "<= 617", "action"),
        ("a.sql", "'refer'", "'accept'", "action"),
        ("a.sql", "'Income too low'", "'Income'", "reason codes"),
        ("a.json", "-48", "-47", "score"),
        ("a.json", "617", "618", "action"),
        ("a.json", '"Income too low"', '"Income"', "reason codes"),
    ],
)
def test_edit_is_caught(tmp_path, filename, old_text, new_text, expected_key):
    ruleset = build_credit_ruleset()
    result = verify_edited_file(tmp_path / filename, ruleset, old_text, new_text, reasons=2)
    assert any(expected_key in mismatch.expected for mismatch in result.differences)


@pytest.mark.parametrize("extension", ["py", "json"])
def test_file_from_before_the_strategy_fails(tmp_path, extension):
    ruleset, path = build_credit_ruleset(), tmp_path / f"a.{extension}"
    assert verify_edited_file(path, replace(ruleset, cutoffs=())).passed
    assert not id3gen.Rules(ruleset).verify(path).passed


def test_rows_of_a_bag_reach_both_sides_of_the_cutoff_and_every_threshold(monkeypatch):
    monkeypatch.setattr(boundary_rows, "_MAX_UNPACKED_SIZE", 0)
    ruleset = generate_bag(tree_count=6, depth=4)
    rows = list(generate_boundary_rows(ruleset, random_row_count=0))
    outputs = list(compute_expected_outputs(ruleset, rows))
    assert {599, 600} <= {output["score"] for output in outputs}
    monkeypatch.setattr(boundary_rows, "search_outcome_rows", lambda *_: [])
    rows = list(generate_boundary_rows(ruleset, random_row_count=0))
    # A rule has a base row, and a split has 3 adjacent floats and 4 special values.
    assert len(rows) <= 8 * len(ruleset.all_rules)
    rows = [{key: 50.0 if value is None else value for key, value in row.items()} for row in rows]
    for group in ruleset.points.groups:
        # Each split is tested under the conditions above it, with a value on its threshold.
        for *path, (name, values) in {r.conditions[:n] for r in group.rules for n in range(1, 5)}:
            assert any(
                row[name] == values.cuts[0][0] and all(row[key] in test for key, test in path)
                for row in rows
            )


@parametrize_all_engines
def test_unmodified_sql_passes(engine):
    forms = [{"reasons": 2}, {"keep": ["id"]}, {"form": "expression"}, {"form": "view"}]
    for seed in range({"sqlite": 8, "spark": 1, "trino": 2}.get(engine.name, 3)):
        rng = random.Random(seed)
        ruleset = add_strategy(rng, generate_point_ruleset(rng, True), True)
        options = forms[seed % len(forms)]
        sql = render_sql(ruleset, engine.name, table="risk.loans", **options)
        runner = partial(run_sql, sql, ruleset, engine.dialect, engine.database, {})
        rows = generate_boundary_rows(ruleset, random_row_count=0)
        result = verify_runner(ruleset, runner, rows, options.get("reasons", 0))
        assert result.passed, (seed, result.report_lines())
        assert ("score" in result.compared) == (options.get("form") != "expression")


@pytest.mark.parametrize("options", [{"form": "expression"}, {"select": "prediction"}])
def test_class_alone_shows_an_edit_and_the_report_names_the_unchecked_outputs(tmp_path, options):
    ruleset, path = build_credit_ruleset(), tmp_path / "a.sql"
    ruleset = replace(ruleset, reason_texts=())
    assert verify_edited_file(path, ruleset, **options).report_lines()[1:3] == [
        "Not checked: action, score, rule, probabilities and reason, "
        "which the file does not return.",
        "Without a score, a wrong point value shows only where it changes another output.",
    ]
    for edit in [("THEN 7", "THEN 8"), (">= 40", "> 40"), ("< 600", "< 599")]:
        assert not verify_edited_file(path, ruleset, *edit, **options).passed


@parametrize_fast_engines
def test_table_rows(engine, tmp_path):
    ruleset = build_credit_ruleset()
    rules, rows = id3gen.Rules(ruleset), generate_rows(random.Random(0), ruleset, 100)
    table = engine.load_table({column.name: column.data_type for column in ruleset.columns}, rows)
    source = {"db": get_db_argument(engine), "table": table}
    for filename, options in [("a.py", {}), ("a.sql", {}), ("b.sql", {"schema": source["db"]})]:
        path = tmp_path / filename
        code = rules.render(path.suffix[1:], dialect=engine.name, table=table, reasons=2, **options)
        path.write_text(code)
        result = rules.verify(path, **source)
        assert result.passed, result.report_lines()
        assert {"action", "score", "reason codes"} <= set(result.table_result.compared)
    path.write_text(code.replace("Past arrears", "Arrears"))
    assert not rules.verify(path, **source).table_result.passed


def test_rejected_value_gets_no_action_but_that_of_a_policy_rule(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (Age, Income, Records, Fraud)")
        connection.execute("INSERT INTO t VALUES (17, 'abc', 'no', 0), (30, 'abc', 'no', 0)")
        connection.execute("INSERT INTO t VALUES (30, 250, 'no', 0)")
    rules = id3gen.Rules(build_credit_ruleset())
    for path in (tmp_path / "a.py", tmp_path / "a.sql"):
        path.write_text(rules.render(path.suffix[1:], reasons=2))
        result = rules.verify(path, db=f"sqlite:///{tmp_path / 'a.db'}", table="t")
        assert result.passed, result.report_lines()


def test_reason_with_a_suffix_is_not_read_as_a_reason_code(tmp_path):
    rules = id3gen.loads("""TARGET y: bad, good
POSITIVE bad
IF reason < 1 THEN bad BECAUSE "low"
ELSE good BECAUSE "high"
""")
    for reason_count in range(3):
        result = verify_edited_file(tmp_path / "a.sql", rules.ruleset, reasons=reason_count)
        assert result.passed, result.report_lines()
        assert ("reason codes" in result.compared) == (reason_count > 0)


@pytest.mark.parametrize("name", ["bigquery", "oracle", "snowflake", "sqlserver"])
def test_sql_of_dialects_without_a_test_engine_is_accepted(name):
    ruleset = build_credit_ruleset()
    sql = render_sql(ruleset, name, reasons=2)
    assert count_reason_codes(sql, ruleset, DIALECTS[name], {}) == 2


def test_search_finds_the_scores_beside_the_cutoff_among_53_bit_scores():
    bag = generate_bag(tree_count=4, depth=2)
    groups = tuple(
        replace(group, rules=tuple(replace(r, points=(r.points[0] << 47,)) for r in group.rules))
        for group in bag.points.groups
    )

    def find_nearest_offsets(ruleset):
        outputs = compute_expected_outputs(ruleset, list(generate_boundary_rows(ruleset, 0)))
        offsets = {output["score"] - 600 for output in outputs}
        return [max(x for x in offsets if x < 0), min(x for x in offsets if x >= 0)]

    scaled_bag = replace(bag, points=replace(bag.points, groups=groups))
    assert find_nearest_offsets(scaled_bag) == [x << 47 for x in find_nearest_offsets(bag)]
