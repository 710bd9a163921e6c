"""Mutation testing of generated files: the boundary rows must detect every change of output.

Whether a mutant changes an output is decided on a grid of all combinations of sample values.
"""

import math
import random
import re
from collections import Counter
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice, product

import pytest
from generated import render_sql
from random_rules import generate_ruleset, list_sample_values
from rendering import render_ruleset

from id3gen.database.connection import open_embedded
from id3gen.emit.sql.dialects import SQLITE
from id3gen.verification.boundary_rows import generate_boundary_rows
from id3gen.verification.comparison import ExecutionError, compare_outputs, verify_runner
from id3gen.verification.expected_outputs import compute_expected_outputs
from id3gen.verification.file_verifier import run_json
from id3gen.verification.sql_runner import run_sql

THRESHOLD_PATTERN = r"(?:(?<=[<>=] )|(?<=[<>=]\": ))-?\d[\d.]*"
OPERATOR_REPLACEMENTS = {
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "=": "<>",
    "<>": "=",
    "!=": "==",
}
NULL_CHECK_REPLACEMENTS = {
    "IS NULL": "IS NOT NULL",
    "math.isnan": "not math.isnan",
    "is None": "is not None",
}
NULL_CHECK_REPLACEMENTS |= {'"missing": true': '"missing": false', ", ''": "", ', ""': ""}
MUTATIONS = [
    ("threshold", THRESHOLD_PATTERN, lambda text: repr(math.nextafter(float(text), math.inf))),
    ("threshold", THRESHOLD_PATTERN, lambda text: repr(math.nextafter(float(text), -math.inf))),
    ("operator", r"(?<=[ \"])(?:[<>=!]=|<>|[<>=])(?=[ \"])", OPERATOR_REPLACEMENTS.get),
    ("category", r"(?<=['\"])[a-e](?=['\"])", lambda text: "b" if text == "a" else "a"),
    ("category", r"(?<=['\"])[a-e](?=['\"])", str.upper),
    (
        "missing value",
        "|".join(map(re.escape, NULL_CHECK_REPLACEMENTS)),
        NULL_CHECK_REPLACEMENTS.get,
    ),
    ("class", r"good|bad", {"good": "bad", "bad": "good"}.get),
    ("class", r"(?:(?<=return )|(?<=THEN )|(?<=ELSE ))\d+", lambda text: str(int(text) ^ 1)),
]


def generate_mutants(source, start_marker):
    """Yield (mutation type, mutated source) for each mutation site after `start_marker`."""
    for mutation_type, pattern, mutate_text in MUTATIONS:
        for match in re.compile(pattern).finditer(source, source.index(start_marker)):
            mutant = source[: match.start()] + mutate_text(match[0]) + source[match.end() :]
            yield mutation_type, mutant


def generate_small_rulesets():
    for seed in range(10_000):
        ruleset = generate_ruleset(random.Random(seed))
        grid_size = math.prod(len(set(list_sample_values(column))) for column in ruleset.inputs)
        if ruleset.classes == ("good", "bad") and len(ruleset.inputs) > 1 and grid_size <= 300:
            yield ruleset


@cache
def list_small_rulesets():
    return list(islice(generate_small_rulesets(), 12))


@lru_cache(maxsize=100)
def compile_block(source):
    return compile(source, "<mutant>", "exec")


def run_python(source, rows):
    """Run `source` in this process. Of its top-level blocks, only the mutated one is compiled."""
    module = {"__name__": __name__}
    try:
        for block in re.split(r"\n\n\n(?=def |class |@)", source):
            exec(compile_block(block), module)
        return [
            {"class": module["predict"](row), "rule": module["explain"](row)["rule"]}
            for row in rows
        ]
    except Exception as error:
        return [{"error": repr(error)}] * len(rows)


def prepare_sql(ruleset, form, database):
    """Return the statement that `run_sql` executes, and a function that runs a mutant in its place.

    Parsing each mutant of the file would take most of the test's time.
    """
    source, statements = render_sql(ruleset, "sqlite", form=form), []

    def run_source(execute, rows):
        return run_sql(source, ruleset, SQLITE, replace(database, execute=execute), {}, rows)

    def run_mutant(mutant, rows):
        return run_source(lambda sql: database.execute(mutant if sql == statement else sql), rows)

    run_source(lambda sql: statements.append(sql) or database.execute(sql), [])
    [statement] = (sql for sql in statements if "CASE" in sql)
    return statement, run_mutant


def prepare_source(ruleset, output_format, database):
    """Return the source to mutate, and a function that runs a mutant of it on rows."""
    if output_format == "py":
        return render_ruleset(ruleset, "py"), run_python
    if output_format == "json":
        source = render_ruleset(ruleset, "json")
        return source, lambda mutant, rows: run_json(mutant, "mutant.json", ruleset, rows)
    return prepare_sql(ruleset, output_format, database)


def passes_verification(ruleset, run_source, rows, expected_outputs, source):
    try:
        comparisons = zip(rows, expected_outputs, run_source(source, rows), strict=True)
        return compare_outputs(ruleset, comparisons, max_mismatch_count=1).passed
    except ExecutionError:
        return False


@pytest.mark.parametrize("output_format", ["py", "json", "select", "flat", "expression"])
def test_boundary_rows_kill_every_non_equivalent_mutant(output_format):
    killed_counts = Counter()
    start_markers = {"py": "def _decide", "json": '"columns"', "expression": "CASE"}
    start_marker = start_markers.get(output_format, "WITH")
    with open_embedded("sqlite") as database:
        for ruleset in list_small_rulesets():
            names = [column.name for column in ruleset.inputs]
            domains = (dict.fromkeys(list_sample_values(column)) for column in ruleset.inputs)
            grid_rows = [dict(zip(names, row, strict=True)) for row in product(*domains)]
            boundary_rows = list(generate_boundary_rows(ruleset, random_row_count=0))
            source, run_source = prepare_source(ruleset, output_format, database)
            all_rows = boundary_rows + grid_rows
            assert verify_runner(ruleset, partial(run_source, source), all_rows).passed
            passes_boundary_rows, passes_grid = (
                partial(
                    passes_verification,
                    *(ruleset, run_source, rows, list(compute_expected_outputs(ruleset, rows))),
                )
                for rows in (boundary_rows, grid_rows)
            )
            for mutation_type, mutant in generate_mutants(source, start_marker):
                if passes_boundary_rows(mutant):
                    assert passes_grid(mutant), mutant
                else:
                    killed_counts[mutation_type] += 1
    assert set(killed_counts) == {mutation_type for mutation_type, _, _ in MUTATIONS}
