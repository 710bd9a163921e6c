"""In an engine, missing and unseen values are reported as they are for a file."""

import logging
import warnings

import pytest
from engines import parametrize_engines
from loans import (
    build_frame,
    get_db_argument,
    parametrize_fast_engines,
)

import id3gen

RULES_TEXT = """TARGET y: bad, good
COLUMN age: number, missing counts as 30
COLUMN pay: number, missing gets no class
COLUMN job: text (clerk, cook), missing counts as cook, anything else counts as clerk
COLUMN city: text (Oslo, Rome), anything else gets no class
ORDERED
IF age < 18 THEN bad
IF pay < 100 AND job = cook AND city = Oslo THEN bad
ELSE good
"""
DATA_TYPES = {"age": "number", "pay": "number", "job": "text", "city": "text", "y": "text"}
DEFAULT_ROW = {"age": 40.0, "pay": 50.0, "job": "cook", "city": "Oslo", "y": "bad"}


def build_rows(**values_by_name):
    """Return one row for each value, in which the other columns have their defaults."""
    return [
        DEFAULT_ROW | {name: value} for name, values in values_by_name.items() for value in values
    ]


def load_rows(engine, rows, data_types=DATA_TYPES):
    return {"db": get_db_argument(engine), "table": engine.load_table(data_types, rows)}


@pytest.fixture
def capture_report(caplog):
    """A function that returns the logged messages about columns, and the warnings, of a call."""

    def capture(function, *arguments, **keywords):
        caplog.clear()
        with warnings.catch_warnings(record=True) as records, caplog.at_level(logging.INFO):
            warnings.simplefilter("always")
            function(*arguments, **keywords)
        warning_texts = [
            str(record.message)
            for record in records
            if record.category is id3gen.UnseenCategoryWarning
        ]
        return [message for message in caplog.messages if message[0] == "'"], warning_texts

    return capture


@parametrize_fast_engines
def test_every_command_reports_what_it_reports_for_a_frame(engine, capture_report):
    rows = build_rows(
        age=[None] * 2,
        pay=[None] * 3,
        job=["pilot"] * 4 + ["Cook"] * 3 + ["vet"] * 2 + ["maid", None, ""],
        city=["Paris", None],
    )
    rules, source = id3gen.loads(RULES_TEXT), load_rows(engine, rows)
    messages, warning_texts = expected = capture_report(
        rules.predict, build_frame(rows, DATA_TYPES)
    )
    assert len(messages) == 6
    assert warning_texts == [
        "'job': 10 unseen values ('pilot', 'Cook', 'vet', ...), imputed as 'clerk'.",
        "'city': 1 unseen value ('Paris'), given no class.",
    ]
    assert capture_report(rules.evaluate, **source) == expected
    assert capture_report(rules.score_into, f"{source['table']}_scored", **source) == expected
    new_rules = id3gen.loads(RULES_TEXT.replace("18", "21"))
    assert capture_report(rules.diff, new_rules, **source) == expected
    assert capture_report(rules.recount, **source)[1] == warning_texts


@parametrize_fast_engines
def test_rare_and_identifying_values_stay_in_the_engine(engine, capture_report, query_results):
    rare_jobs = [f"secret job {letter}" for letter in "abcdefghijklmnopqr"]
    rows = build_rows(
        job=[*rare_jobs, *["pilot"] * 5], city=["secret@example.org"] * 9 + ["Mr Secret"]
    )
    rules, source = id3gen.loads(RULES_TEXT), load_rows(engine, rows)
    for function, *arguments in [(rules.evaluate,), (rules.score_into, f"{source['table']}_out")]:
        assert capture_report(function, *arguments, **source)[1] == [
            "'job': 23 unseen values ('pilot', ...), imputed as 'clerk'.",
            "'city': 10 unseen values (not shown), given no class.",
        ]
    assert "pilot" in str(query_results)
    assert "secret" not in str(query_results).lower()


@parametrize_engines("sqlite")
def test_only_unseen_values_need_another_scan(engine, query_log):
    rules = id3gen.loads(RULES_TEXT)
    rules.evaluate(**load_rows(engine, build_rows(age=[None], job=[None])))
    assert len(query_log) == 2  # the classes, and the outcomes
    with pytest.warns(id3gen.UnseenCategoryWarning):
        rules.evaluate(**load_rows(engine, build_rows(job=["vet"], city=["Paris"])))
    assert len(query_log) == 2 + 3


@parametrize_engines("sqlite")
def test_predict_names_the_column_of_invalid_values(engine, cli, tmp_path):
    (tmp_path / "risk.rules").write_text(RULES_TEXT)
    rows = build_rows(age=["n.a.x", "12", None])
    table = engine.load_table(DATA_TYPES | {"age": "text"}, rows)
    result = cli("predict", "risk.rules", "--db", engine.url, "--table", table, "--into", "invalid")
    assert result.stderr.splitlines() == [
        "Scored 3 rows into invalid.",
        "'age': 1 missing value, imputed as 30.",
        "'age': 1 invalid value, given no class.",
        "1 row got no class: the rules abstain, no rule matches, "
        "or a value has the wrong data type.",
    ]


@parametrize_engines("sqlite")
def test_inputs_beyond_the_column_limit_are_reported(engine, capture_report, monkeypatch):
    rules = id3gen.loads(RULES_TEXT)
    source = load_rows(engine, build_rows(age=[None], pay=[None], job=[None], city=["Paris"]))
    expected = capture_report(rules.evaluate, **source)
    monkeypatch.setattr("id3gen.database.input_report._INPUTS_PER_QUERY", 1)
    assert len(expected[0]) == 4
    assert capture_report(rules.evaluate, **source) == expected


@parametrize_engines("sqlite")
def test_empty_table_has_no_report(engine, capture_report):
    source = load_rows(engine, [DEFAULT_ROW])
    query = f"SELECT * FROM {source['table']} WHERE age < 0"
    score_into = id3gen.loads(RULES_TEXT).score_into
    assert capture_report(score_into, "no_rows", source["db"], query=query) == ([], [])


@parametrize_engines("postgres")
def test_replaced_table_is_read_with_its_own_types(engine, capture_report):
    rules = id3gen.loads("COLUMN age: number, missing counts as 30\nIF age < 18 THEN y = bad")
    source = load_rows(engine, [{"age": None}, {"age": 7.0}], {"age": "number"})
    output_table = engine.create_table(
        "age BIGINT UNIQUE, prediction TEXT, rule TEXT, assumed TEXT"
    )
    messages, _ = capture_report(rules.score_into, output_table, **source, replace=True)
    assert messages == ["'age': 1 missing value, imputed as 30."]
