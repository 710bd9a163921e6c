"""SAS, SPSS and Stata files: value labels, dates and special missing values."""

import datetime
import random
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from format_writers import build_zip, list_rule_lines, read_cells
from table_forms import save_file

import id3gen
from id3gen.tables import statistical_reader
from id3gen.tables.options import ReadOptions
from id3gen.tables.training_reader import read_training_table

HOME_LABELS = {1: "own", 2: "rent", 3: "other"}
WRITERS = {
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "por": pyreadstat.write_por,
}


@pytest.fixture
def write_file(tmp_path):
    def write_columns(extension, columns, **keywords):
        path = tmp_path / f"t.{extension}"
        WRITERS[extension](pd.DataFrame(columns), path, **keywords)
        return path

    return write_columns


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_codes_become_labels_and_quantities_stay_numbers(write_file, extension):
    labels = {"home": HOME_LABELS, "income": {0: "none"}, "y": {0: "good", 1: "bad"}}
    columns = {"home": [1, 2, 3] * 10, "income": range(30), "y": [0, 1, 0] * 10}
    path = write_file(extension, columns, variable_value_labels=labels)
    rules = id3gen.train(path, "y")
    assert "IF home = rent THEN y = bad [10 of 10]" in " ".join(list_rule_lines(rules))
    assert read_cells(path)["income"] == list(range(30))
    assert rules.evaluate(path).accuracy == 1


@pytest.mark.parametrize("extension", ["sav", "dta"])
@pytest.mark.filterwarnings("ignore:.*unseen values")
def test_data_type_of_the_rules_selects_codes_or_labels(write_file, extension):
    labels = {"home": HOME_LABELS, "income": {0: "none"}, "y": {0: "good", 1: "bad"}}
    columns = {"home": [2, 7, 8], "income": [0, 0, 0], "y": [1, 0, 0]}
    path = write_file(extension, columns, variable_value_labels=labels)
    for text in (
        "IF home = rent AND income < 5 THEN y = bad\nELSE y = good",
        "IF home < 3 THEN y = 1\nELSE y = 0",
    ):
        assert id3gen.loads(text).evaluate(path).accuracy == 1
    assert id3gen.train(path, "y", types={"y": "number"}).classes == (0, 1)


def test_codes_that_share_a_label_stay_distinct(write_file):
    labels = {"x": {1: "a", 8: "other", 9: "other"}}
    path = write_file("dta", {"x": [1, 8, 9]}, variable_value_labels=labels)
    assert read_cells(path)["x"] == ["a", "other (8)", "other (9)"]


def test_ordinal_measure_orders_the_labels(write_file):
    labels = {"grade": {1: "poor", 2: "fair", 3: "good", 4: "best"}}
    columns = {"grade": [1, 2, 4] * 10, "y": ["bad", "ok", "ok"] * 10}
    path = write_file(
        "sav", columns, variable_value_labels=labels, variable_measure={"grade": "ordinal"}
    )
    [column] = id3gen.train(path, "y").ruleset.inputs
    assert (column.is_ordinal, column.categories) == (True, ("poor", "fair", "good", "best"))


@pytest.mark.parametrize("value_count", [10, 60])
def test_identifying_labels_reach_no_output(cli, write_file, value_count):
    labels = {"x": {code: f"person{code}@bank.org" for code in range(value_count)}}
    columns = {"x": [*range(value_count)] * 10, "y": ["bad", "good"] * 5 * value_count}
    path = write_file(
        "sav", columns, variable_value_labels=labels, variable_measure={"x": "ordinal"}
    )
    result = cli("train", path, "--target", "y")
    assert "Left out as identifying: x" in result.stderr
    assert "bank.org" not in result.stdout + result.stderr


def test_sas_labels_come_from_the_catalog(tmp_path, monkeypatch, write_file):
    path = write_file("sas7bdat", {"home": [1.0, 2.0]}, variable_format={"home": "HOMEF5."})
    assert read_cells(path) == {"home": [1, 2]}
    catalog_path = save_file(tmp_path, "formats.sas7bcat", "corrupt")
    with pytest.raises(id3gen.Id3genError, match=r"the format catalog of .* is not a readable"):
        read_cells(path)
    # No Python library writes catalogs. pyreadstat ends their format names with a period.
    catalog = SimpleNamespace(value_labels={"HOMEF.": HOME_LABELS})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path, **keywords: ({}, catalog))
    assert read_cells(path) == {"home": ["own", "rent"]}
    archive = build_zip({"t.sas7bdat": path.read_bytes(), catalog_path.name: "catalog"})
    assert read_cells(save_file(tmp_path, "t.zip", archive)) == {"home": ["own", "rent"]}


@pytest.mark.parametrize(
    ("extension", "cells", "keywords"),
    [
        ("sav", [1, 99, -5], {"missing_ranges": {"x": [99, {"lo": -9, "hi": -1}]}}),
        ("dta", [1, "a", "z"], {"missing_user_values": {"x": ["a", "z"]}}),
        ("sas7bdat", [1, "A", "Z"], {"missing_user_values": {"x": ["A", "Z"]}}),
    ],
)
def test_special_missing_values_are_missing(write_file, extension, cells, keywords):
    path = write_file(extension, {"x": cells, "y": [1, 2, 3]}, **keywords)
    assert read_cells(path)["x"] == [1, None, None]
    [message] = read_training_table(path, "y", ReadOptions(), include=["x"]).messages
    assert "distinct missing values of 'x' (2 values)" in message


@pytest.mark.parametrize(
    ("extension", "cells", "keywords", "is_reported"),
    [
        ("sav", [1, 99, 1, 99], {"missing_ranges": {"x": [98, 99]}}, False),
        ("sav", [1, 99, 1, None], {"missing_ranges": {"x": [99]}}, True),
        ("sav", ["a", "DK", "a", "NR"], {"missing_ranges": {"x": ["DK", "NR"]}}, True),
        ("dta", [1, "a", 1, "a"], {"missing_user_values": {"x": ["a", "b"]}}, False),
        ("dta", [1, "a", 1, None], {"missing_user_values": {"x": ["a"]}}, True),
    ],
)
def test_summary_reports_merged_missing_values_across_batches(
    write_file, monkeypatch, extension, cells, keywords, is_reported
):
    monkeypatch.setattr(statistical_reader, "CELLS_PER_BATCH", 6)
    columns = {"x": cells, "z": [1, 1, 2, 2], "y": [0, 1, 0, 1]}
    path = write_file(extension, columns, **keywords)
    assert read_cells(path)["x"] == [cells[0], None] * 2
    for ignore, is_expected in (([], is_reported), (["x"], False)):
        messages = read_training_table(path, "y", ReadOptions(), ignore=ignore).messages
        assert any("distinct missing values" in message for message in messages) == is_expected


SPSS_SECONDS = (datetime.date(1959, 7, 1) - datetime.date(1582, 10, 14)).days * 86_400
JULY_1959 = datetime.date(1959, 7, 1)


@pytest.mark.parametrize(
    ("extension", "display_format", "number", "expected_value"),
    [
        *(
            (extension, display_format, -184, JULY_1959)
            for extension in ("sas7bdat", "xpt")
            for display_format in ("DATE9.", "MONYY7.", "DDMMYYP10.", "E8601DA10.")
        ),
        ("sas7bdat", "DATETIME20.", -1.5, datetime.datetime(1959, 12, 31, 23, 59, 58, 500_000)),
        ("sas7bdat", "TIME8.", 93_784, "26:03:04"),
        ("sas7bdat", "DOLLAR12.2", 1.5, 1.5),
        ("sav", "EDATE10", SPSS_SECONDS, JULY_1959),
        ("sav", "QYR8", SPSS_SECONDS, JULY_1959),
        ("por", "ADATE10", SPSS_SECONDS, JULY_1959),
        ("sav", "DATETIME20", SPSS_SECONDS + 60, datetime.datetime(1959, 7, 1, 0, 1)),
        ("dta", "%tdDD/NN/CCYY", -184, JULY_1959),
        ("dta", "%tm", -6, JULY_1959),
        ("dta", "%tq", -2, JULY_1959),
        ("dta", "%th", -1, JULY_1959),
        ("dta", "%tw", 53, datetime.date(1961, 1, 8)),
        ("dta", "%ty", 1959, 1959),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 60_000, datetime.datetime(1960, 1, 1, 0, 1)),
        ("dta", "%tcHH:MM", 47_100_000, "13:05:00"),
    ],
)
def test_display_format_gives_the_data_type(
    write_file, extension, display_format, number, expected_value
):
    columns = {"X": [float(number), None], "Y": [1, 2]}
    path = write_file(extension, columns, variable_format={"X": display_format})
    assert read_cells(path)["X"] == [expected_value, None]


def test_stata_float_is_the_decimal_that_stata_displays(tmp_path):
    pd.DataFrame({"x": np.float32([0.1, 1234.56])}).to_stata(tmp_path / "t.dta", write_index=False)
    assert read_cells(tmp_path / "t.dta") == {"x": [0.1, 1234.56]}


@pytest.mark.parametrize("row_count", [0, 19, 20, 45])
@pytest.mark.parametrize("extension", WRITERS)
def test_batches_cover_every_row_once(monkeypatch, write_file, extension, row_count):
    monkeypatch.setattr(statistical_reader, "CELLS_PER_BATCH", 40)
    rng = random.Random(row_count)
    numbers = [index + (index > 30) / 2 for index in range(row_count)]
    columns = {"X": numbers, "Y": [float(rng.randrange(9)) for _ in numbers]}
    assert read_cells(write_file(extension, columns)) == columns


def test_missing_library_is_named(cli, monkeypatch, write_file):
    path = write_file("dta", {"x": [1]})
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    result = cli("train", path, "--target", "x")
    assert result.exit_code == 2
    assert "is a Stata file, which needs pyreadstat" in result.stderr
    assert "pip install 'id3gen[readstat]'" in result.stderr


def test_transport_file_must_be_one_whole_data_set(write_file):
    path = write_file("xpt", {"x": range(30)})
    content = path.read_bytes()
    for invalid_content, reason in [(content + content[240:], "several"), (content[:-9], "trunc")]:
        path.write_bytes(invalid_content)
        with pytest.raises(id3gen.Id3genError, match=reason):
            read_cells(path)


def test_undeclared_encoding_is_an_error_that_names_the_option(write_file):
    path = write_file("xpt", {"x": ["K_ln"]})
    path.write_bytes(path.read_bytes().replace(b"K_ln", "Köln".encode("cp1252")))
    with pytest.raises(id3gen.Id3genError, match="--encoding"):
        read_cells(path)
    assert read_cells(path, encoding="cp1252") == {"x": ["Köln"]}


def test_sas_percent_format_is_scored_like_percent_text(write_file):
    labels = ["good"] * 15 + ["bad"] * 15
    rules = id3gen.train({"x": [f"{rate}%" for rate in range(30)], "y": labels}, "y")
    path = write_file("sas7bdat", {"x": np.arange(30) / 100}, variable_format={"x": "PERCENT8.1"})
    assert list(rules.predict(path)) == labels


def test_labels_in_batches_give_the_same_rules_in_duckdb(monkeypatch, write_file):
    columns = {"home": [1] * 30 + [2, 3] * 15, "y": ["good"] * 30 + ["bad", "good"] * 15}
    path = write_file("sav", columns, variable_value_labels={"home": HOME_LABELS})
    expected_lines = list_rule_lines(id3gen.train(path, "y"))
    monkeypatch.setattr(statistical_reader, "CELLS_PER_BATCH", 40)
    for count_in in ("memory", "duckdb"):
        assert list_rule_lines(id3gen.train(path, "y", count_in=count_in)) == expected_lines


def test_old_stata_file_with_any_unused_header_byte(tmp_path):
    path = tmp_path / "t.dta"
    pd.DataFrame({"age": [20, 30]}).to_stata(path, version=114, write_index=False)
    content = path.read_bytes()
    path.write_bytes(content[:3] + b"\x1c" + content[4:])
    assert read_cells(path) == {"age": [20, 30]}
