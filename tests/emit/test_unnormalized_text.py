"""For text that the rules do not list, each output gives the answer of `predict`, or no class."""

import random
from itertools import product

import pandas as pd
import pytest
from engines import parametrize_all_engines, parametrize_engines
from generated import load_python_module, load_rows, predict_outputs, run_scoring_query
from random_rules import generate_rows, generate_ruleset
from typed_tables import fetch_predictions, list_schemas
from unnormalized_texts import CASES, get_expected_classes

import id3gen

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_python_agrees_with_predict(case):
    predict = load_python_module(case.rules.ruleset)["predict"]
    actual = {text: predict({"x": text}) for text in get_expected_classes(case)}
    assert actual == get_expected_classes(case)


@parametrize_all_engines
def test_sql_agrees_with_predict_or_gives_no_class(engine):
    for case in CASES[:3] if engine.name in ("spark", "trino") else CASES:
        expected = get_expected_classes(case)
        texts = [text for text in expected if "\0" not in text or engine.name != "postgres"]
        rows = [{"id": index, "x": text} for index, text in enumerate(texts)]
        table = engine.load_table({"id": "integer", "x": "text"}, rows)
        selections = [(), ("prediction",)] if engine.name == "sqlite" else [()]
        for schema, select in product(list_schemas(engine, table), selections):
            predictions = fetch_predictions(
                engine, case.rules.ruleset, table, schema=schema, select=select
            )
            differences = {
                text: (expected[text], actual)
                for text, actual in zip(texts, predictions, strict=True)
                if actual != expected[text] and (actual is not None or text in case.common_texts)
            }
            assert not differences, (case.name, bool(schema), select)


@parametrize_engines("sqlite", "duckdb")
def test_quotes_and_nul_in_any_input_never_change_the_rule(engine):
    edits = ["{}", "{}", " {}", ' "{}"', ' " {}" ', "{}\0", "\0{}"]
    form_options = [{}, {"keep": ["id"]}, {"form": "expression"}]
    scored_count = 0
    for seed in range(60 if engine.name == "sqlite" else 12):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng)
        rows = generate_rows(rng, ruleset, 60)
        edited_rows = [row.copy() for row in rows]
        for row, column in product(edited_rows, ruleset.inputs):
            if column.data_type == "text" and row[column.name] in column.categories:
                row[column.name] = rng.choice(edits).format(row[column.name])
        table = load_rows(engine, ruleset, edited_rows)
        options = form_options[seed % 3] | {"schema": list_schemas(engine, table)[seed % 2]}
        results = run_scoring_query(engine, ruleset, table, select=["rule"], **options)
        for row, edited_row, result in zip(rows, edited_rows, results, strict=True):
            actual = result.get("expression_value", result.get("rule"))
            if actual is not None or row == edited_row:
                assert actual == predict_outputs(ruleset, row)["rule"], (seed, edited_row)
                scored_count += row != edited_row
    assert scored_count


@pytest.mark.parametrize(
    ("select", "expected"), [(["prediction"], ["a", None]), (["prediction,assumed"], [None, None])]
)
@parametrize_engines("sqlite")
def test_sqlite_ignores_unreadable_text_that_no_output_depends_on(engine, select, expected):
    rules = id3gen.loads("ORDERED\nIF x < 1 THEN y = a\nIF job = cook THEN y = b\nELSE y = c")
    table = load_rows(engine, rules.ruleset, [{"x": x, "job": ' "cook"'} for x in (0.0, 1.0)])
    assert fetch_predictions(engine, rules.ruleset, table, select=select) == expected


@parametrize_engines("duckdb")
@pytest.mark.parametrize(("category", "expected"), [("clerk", "acc"), ('"a\\"b"', [None] * 3)])
def test_duckdb_unquotes_cells_unless_a_category_has_a_quote(engine, category, expected):
    rules = id3gen.loads(f"IF job = cook THEN y = a\nIF job = {category} THEN y = b\nELSE y = c")
    rows = [{"job": text} for text in (' " cook" ', ' "cook', ' "a""b"')]
    table = load_rows(engine, rules.ruleset, rows)
    assert fetch_predictions(engine, rules.ruleset, table) == list(expected)


@pytest.mark.parametrize("condition", ["x >= 1", "x = true"])
def test_python_reads_boolean_words_in_a_flag(condition):
    rules = id3gen.loads(f"IF {condition} THEN y = a\nELSE y = b")
    texts = ["YES", "TRUE", "No", "false", " 1"]
    predict = load_python_module(rules.ruleset)["predict"]
    expected = list(rules.predict(pd.DataFrame({"x": texts})))
    assert [predict({"x": text}) for text in texts] == expected == list("aabba")


@pytest.mark.parametrize(
    ("extension", "function"), [("py", "strip(_WHITESPACE)"), ("sql", "TRIM(")]
)
def test_verify_finds_code_that_does_not_trim(tmp_path, extension, function):
    rules, path = id3gen.loads("IF x = cook THEN y = a\nELSE y = b"), tmp_path / f"a.{extension}"
    rules.save(path)
    assert rules.verify(path).passed
    path.write_text(path.read_text().replace(function, f"r{function}"))
    assert " cook" in [mismatch.row["x"] for mismatch in rules.verify(path).differences]
