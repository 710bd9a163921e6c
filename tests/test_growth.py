"""Large rule sets: operation counts and memory grow about linearly, and the outputs stay right."""

import cProfile
import random
import runpy
import tracemalloc
from dataclasses import replace
from pathlib import Path

import oracle
import pandas as pd
import pytest
from engines import SqlEngine
from generated import assert_python_agrees, assert_sql_agrees
from random_rules import generate_rows, generate_ruleset

import id3gen
from id3gen.analysis import region_search, space_cells, value_masks
from id3gen.analysis.check import check_ruleset, find_unreachable_rules
from id3gen.analysis.diff import diff_rulesets
from id3gen.base.errors import Id3genError
from id3gen.rules import validation
from id3gen.rules.plan import build_plan
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules
from id3gen.verification.boundary_rows import generate_boundary_rows

SHAPES = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "rule_shapes.py")["SHAPES"]

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen|missing) value")


def count_calls(function):
    with cProfile.Profile() as profile:
        function()
    return sum(entry.callcount for entry in profile.getstats())


def count_calls_by_stage(text):
    rules = id3gen.loads(text)
    json_text = rules.render("json")
    stages = {
        "parse": lambda: id3gen.loads(text),
        "parse JSON": lambda: id3gen.loads(json_text),
        "check": rules.check,
        "diff": lambda: rules.diff(rules),
        "py": lambda: rules.render("py"),
        "dot": lambda: rules.render("dot"),
    }
    return {name: count_calls(stage) for name, stage in stages.items()}


@pytest.mark.parametrize("shape_name", SHAPES)
def test_call_count_grows_about_linearly(shape_name):
    small, large = (count_calls_by_stage(SHAPES[shape_name].write_rules(n)) for n in (60, 300))
    assert {stage for stage in large if large[stage] > 10 * small[stage]} == set()


@pytest.mark.parametrize("stage", [build_plan, check_ruleset])
def test_peak_memory_grows_about_linearly(stage, monkeypatch):
    monkeypatch.setattr(region_search, "_MAX_CACHED_MASK_COUNT", 16)

    def measure_peak(size):
        ruleset = parse_rules(SHAPES["number equality"].write_rules(size))
        tracemalloc.start()
        stage(ruleset)
        peak_size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_size

    # tracemalloc sees the whole process, so one run may include a resize of a shared cache.
    limit = 6 * min(measure_peak(1000), measure_peak(1000))
    assert any(measure_peak(4000) < limit for _ in range(2))


def assert_predict_agrees(rules, rows):
    expected_ids = [oracle.predict_row(rules.ruleset, row).rule for row in rows]
    scored = rules.score(pd.DataFrame(rows))
    assert [None if pd.isna(rule_id) else rule_id for rule_id in scored["rule"]] == expected_ids


@pytest.mark.parametrize("shape_name", SHAPES)
def test_outputs_agree_with_the_oracle(shape_name):
    shape, size = SHAPES[shape_name], 150
    rules = id3gen.loads(shape.write_rules(size))
    rows = [shape.build_row(size, index) for index in range(0, size + 10, 3)]
    rows.append(dict.fromkeys(rows[0]))
    assert_predict_agrees(rules, rows)
    assert_python_agrees(rules.ruleset, rows)
    assert_sql_agrees(SqlEngine("sqlite"), rules.ruleset, rows)


def test_lookups_agree_with_the_oracle_on_random_rules(monkeypatch):
    for module_name in ("branch_lookup", "plan_executor"):
        monkeypatch.setattr(f"id3gen.scoring.{module_name}.MIN_LOOKUP_SIZE", 1)
    for seed in range(60):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng)
        rows = generate_rows(rng, ruleset, 40)
        assert_predict_agrees(id3gen.loads(format_rules(ruleset)), rows)


def analyze_ruleset(ruleset):
    rotated = replace(ruleset, rules=(*ruleset.rules[2:], *ruleset.rules[:2]))
    return check_ruleset(ruleset), find_unreachable_rules(rotated), diff_rulesets(ruleset, rotated)


def limit_cell_size(monkeypatch, rule_count):
    monkeypatch.setattr(space_cells, "_MIN_DIVIDED_RULE_COUNT", rule_count)
    monkeypatch.setattr(space_cells, "_MAX_CELL_RULE_COUNT", rule_count)


def test_run_length_masks_and_cells_do_not_change_results(monkeypatch):
    rulesets = [generate_ruleset(random.Random(seed)) for seed in range(80)]
    expected = list(map(analyze_ruleset, rulesets))
    with monkeypatch.context() as patch:
        limit_cell_size(patch, 2)
        assert list(map(analyze_ruleset, rulesets)) == expected
    monkeypatch.setattr(value_masks, "MAX_INT_MASK_WIDTH", 0)
    monkeypatch.setattr(region_search, "_FREE_LOOKUP_COUNT", 2)
    assert list(map(analyze_ruleset, rulesets)) == expected


@pytest.mark.parametrize(
    "shape_name", ["number equality", "overlapping thresholds", "two-column lookup", "deep tree"]
)
def test_cells_replace_most_searches_of_the_whole_list(shape_name, monkeypatch):
    ruleset = parse_rules(SHAPES[shape_name].write_rules(300))
    expected = analyze_ruleset(ruleset)
    limit_cell_size(monkeypatch, 64)
    assert analyze_ruleset(ruleset) == expected
    rule_counts, iter_regions = [], region_search.RegionSearch.iter_regions

    def record_search(search, *arguments):
        rule_counts.append(len(search.rule_regions))
        return iter_regions(search, *arguments)

    monkeypatch.setattr(region_search.RegionSearch, "iter_regions", record_search)
    check_ruleset(ruleset)
    assert sum(rule_count > 300 for rule_count in rule_counts) < len(rule_counts) / 5


@pytest.mark.parametrize("shape_name", ["text equality", "overlapping thresholds", "deep tree"])
def test_cells_do_not_change_boundary_rows(shape_name, monkeypatch):
    ruleset = parse_rules(SHAPES[shape_name].write_rules(150))
    expected = set(map(repr, generate_boundary_rows(ruleset, random_row_count=0)))
    limit_cell_size(monkeypatch, 32)
    assert set(map(repr, generate_boundary_rows(ruleset, random_row_count=0))) == expected


@pytest.mark.parametrize("operator", ["=", "!="])
def test_boundary_rows_of_categories_take_linear_time(operator, monkeypatch):
    monkeypatch.setattr("id3gen.verification.boundary_values._MAX_UNNAMED_CATEGORIES", 100)

    def count_row_calls(size):
        ruleset = parse_rules("\n".join(f"IF t {operator} v{key} THEN a" for key in range(size)))
        return count_calls(lambda: list(generate_boundary_rows(ruleset)))

    assert count_row_calls(200) < 6 * count_row_calls(40)


def test_boundary_rows_are_refused_for_too_many_rules_and_columns(monkeypatch):
    monkeypatch.setattr("id3gen.verification.boundary_rows._MAX_BASE_ROW_VALUES", 100)
    ruleset = parse_rules(SHAPES["many columns"].write_rules(10))
    with pytest.raises(Id3genError, match="11 rules on 10 columns"):
        generate_boundary_rows(ruleset)


def test_check_finds_the_one_duplicate_in_a_long_list_with_one_class():
    lines = [f"IF x = {key} THEN blocked" for key in [*range(2000), 700]]
    result = check_ruleset(parse_rules("\n".join([*lines, "ELSE allowed"])), max_steps=5000)
    assert result.complete
    assert [(finding.rule, finding.kind) for finding in result.findings] == [
        ("R2001", "unreachable"),
        ("R701", "redundant-rule"),
    ]


def test_too_many_rules_are_refused_before_parsing():
    text = "IF x = 1 THEN a\n" * 50_001 + "a syntax error"
    with pytest.raises(Id3genError, match="has 50,001 rules; the limit is 50,000"):
        parse_rules(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("COLUMN g: ordered (a, b, c, d)\nIF g < c THEN p\nIF g < d THEN q", "expand to more"),
        (
            "COLUMN g: text (a, b, c), anything else counts as a\n"
            "IF g != b THEN p\nIF g = a THEN q",
            "expand to more",
        ),
        (
            "IF x = 1 THEN a [1 of 1]\nIF x = 2 THEN b [1 of 1]\nELSE c [1 of 1]",
            "for their product",
        ),
    ],
)
def test_implied_values_and_counts_have_limits(text, message, monkeypatch):
    parse_rules(text)
    monkeypatch.setattr(validation, "MAX_EXPANDED_VALUES", 5)
    monkeypatch.setattr(validation, "MAX_CLASS_COUNTS", 5)
    with pytest.raises(Id3genError, match=message):
        parse_rules(text)


def test_workbook_summarizes_a_declaration_that_exceeds_a_cell():
    categories = ", ".join(f"category{key}" for key in range(3000))
    rules = id3gen.loads(f"COLUMN t: text ({categories})\nIF t = category1 THEN a\nELSE b")
    assert rules.render_bytes("xlsx").startswith(b"PK")


def test_workbook_truncates_a_finding_that_exceeds_a_cell():
    rules = id3gen.loads(
        "\n".join(f"IF {key}.123456789012 <= x < {key}.5 THEN c{key}" for key in range(1900))
    )
    assert max(len(finding.message) for finding in rules.check().findings) > 32_767
    assert rules.render_bytes("xlsx").startswith(b"PK")


def test_workbook_refuses_too_many_cells():
    rules = id3gen.loads(SHAPES["many columns"].write_rules(1600))
    with pytest.raises(Id3genError, match="1,601 rules by 1,600 columns"):
        rules.render_bytes("xlsx")


def test_sql_refuses_a_condition_with_too_many_ranges(monkeypatch):
    monkeypatch.setattr("id3gen.emit.sql.conditions.MAX_RANGE_COUNT", 10)
    assert id3gen.loads(SHAPES["OR terms"].write_rules(10)).render("sql")
    with pytest.raises(Id3genError, match="'x' has 11 ranges; the limit in SQL is 10"):
        id3gen.loads(SHAPES["OR terms"].write_rules(11)).render("sql")
