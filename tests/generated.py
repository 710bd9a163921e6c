"""Run generated code, and compare its outputs with the oracle's."""

import oracle
import pytest
from rendering import render_ruleset

from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.select_list import resolve_output_names

FORM_OPTIONS = [{}, {"keep": ["id"]}, {"form": "expression"}, {"form": "flat"}]


def load_python_module(ruleset, **options):
    """Execute the generated Python for `ruleset`, and return its global namespace."""
    namespace = {"__name__": __name__}
    source = render_ruleset(ruleset, "py", RenderOptions(**options))
    exec(compile(source, "<generated>", "exec"), namespace)
    return namespace


def render_sql(ruleset, dialect, **options):
    return render_ruleset(ruleset, "sql", RenderOptions(dialect=dialect, **options))


def load_rows(engine, ruleset, rows, **type_overrides):
    """Load `rows` into a new table, with each row's index in a column `id`. Return its name."""
    data_types = {"id": "integer"} | {column.name: column.data_type for column in ruleset.columns}
    rows_with_ids = [row | {"id": index} for index, row in enumerate(rows)]
    return engine.load_table(data_types | type_overrides, rows_with_ids)


def run_scoring_query(engine, ruleset, table, **options):
    """Run the generated SQL on `table`, and return the result rows in order of `id`."""
    sql = render_sql(ruleset, engine.name, table=table, **options)
    if options.get("form") == "expression":
        sql = f"SELECT id, {sql} AS expression_value FROM {table}"
    return sorted(engine.fetch_rows(sql), key=lambda row: row["id"])


def predict_outputs(ruleset, row, reason_count=0):
    """Return the oracle's outputs for `row`, under the keys that `explain` has."""
    expected = oracle.predict_row(ruleset, row)
    reason_by_rule_id = {rule.id: rule.reason for rule in (*ruleset.policy, *ruleset.rules)}
    reasons = oracle.list_reasons(ruleset, row, reason_count) if reason_count else []
    return {
        "prediction": expected.label,
        "action": expected.action,
        "scores": list(expected.scores),
        "rule": expected.rule,
        "probabilities": pytest.approx(list(expected.probabilities or ()), abs=1e-14),
        "assumed": expected.assumed,
        "reason": reason_by_rule_id.get(expected.rule),
        "reasons": [reason for reason in reasons if reason is not None],
    }


def assert_python_agrees(ruleset, rows, **options):
    namespace = load_python_module(ruleset, **options)
    for row in rows:
        expected = predict_outputs(ruleset, row, options.get("reasons", 0))
        explanation = {"action": None, "reasons": []} | namespace["explain"](row)
        scores = explanation.get("score")
        scores = [scores] if isinstance(scores, int) else list((scores or {}).values())
        explanation["scores"] = scores
        explanation["probabilities"] = list((explanation["probabilities"] or {}).values())
        assert {key: explanation[key] for key in expected} == expected, row
        if scores:
            lines = [line["points"] for line in explanation["points"]]
            lines = [[line] if isinstance(line, int) else list(line.values()) for line in lines]
            base_scores = [ruleset.points.scale.base] * len(scores)
            assert list(map(sum, zip(base_scores, *lines, strict=True))) == scores, row
        label = namespace["predict"](row)
        assert (label, type(label)) == (expected["prediction"], type(expected["prediction"]))


def assert_sql_agrees(engine, ruleset, rows, table=None, **options):
    """Assert that the SQL's outputs for `rows` match the oracle's, and return the result rows."""
    results = run_scoring_query(
        engine, ruleset, table or load_rows(engine, ruleset, rows), **options
    )
    reason_count = options.get("reasons", 0)
    names = resolve_output_names(ruleset, engine.dialect, [], reason_count)
    for row, result in zip(rows, results, strict=True):
        expected = predict_outputs(ruleset, row, reason_count)
        if options.get("form") == "expression":
            assert result["expression_value"] == expected["prediction"], row
            continue
        actual = {
            "prediction": result[names.prediction],
            "action": names.action and result[names.action],
            "scores": list_present_values(result, names.scores),
            "rule": names.rule and result[names.rule],
            "probabilities": list_present_values(result, names.probabilities),
            "assumed": result[names.assumed],
            "reason": names.reason and result[names.reason],
            "reasons": list_present_values(result, names.reason_codes),
        }
        assert actual == expected | {"assumed": ", ".join(expected["assumed"])}, row
    return results


def list_present_values(result, names):
    """Return the values of the columns `names`, without trailing nulls."""
    values = [result[name] for name in names]
    while values and values[-1] is None:
        values.pop()
    return values
