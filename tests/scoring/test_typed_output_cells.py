"""Typed input columns keep their values in every output table format."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import id3gen
from id3gen.tables import csv_reader

RULES = id3gen.loads("IF x < 5 THEN y = low\nELSE y = high")
LONG_DECIMAL = Decimal("12345678901234567890.12")


def score_column(directory, values, extension):
    pyarrow.parquet.write_table(pa.table({"x": [1, 7], "v": values}), directory / "t.parquet")
    RULES.score_file(directory / "t.parquet", output_path := directory / f"o.{extension}")
    return output_path


def read_json_values(path):
    lines = path.read_text().splitlines()
    return [
        json.loads(line, parse_float=Decimal, parse_constant=pytest.fail)["v"] for line in lines
    ]


def test_decimals_are_exact_json_numbers(tmp_path):
    values = [Decimal("12.50"), LONG_DECIMAL]
    assert read_json_values(score_column(tmp_path, values, "jsonl")) == values


def test_decimals_are_worksheet_numbers_unless_digits_would_be_lost(tmp_path):
    path = score_column(tmp_path, [Decimal("12.50"), LONG_DECIMAL], "xlsx")
    cells = openpyxl.load_workbook(path).active["B"]
    assert [cell.value for cell in cells] == ["v", 12.5, str(LONG_DECIMAL)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([date(1899, 1, 2), date(2024, 2, 29)], ["1899-01-02", datetime(2024, 2, 29)]),
        ([None, datetime(2024, 1, 2, 3, 4, 5, 600_000)], None),
        ([None, datetime(2024, 1, 2, 3, tzinfo=UTC)], [None, "2024-01-02 03:00:00+00:00"]),
        ([float("nan"), float("-inf")], [None, "-inf"]),
        ([10**15, 7], ["1000000000000000", 7]),
        ([None, False], None),
        ([0.1 + 0.2, 1e300], None),
        (["12", " padded "], None),
        (["<r><t>a</t></r>", "{=A1}"], None),
    ],
)
def test_worksheet_cells_keep_their_type_and_value(tmp_path, values, expected):
    _, *cells = openpyxl.load_workbook(score_column(tmp_path, values, "xlsx")).active["B"]
    assert [cell.value for cell in cells] == (expected or values)
    assert all(cell.data_type != "f" for cell in cells)


def test_worksheet_keeps_repeated_headers_and_mixed_cells_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_reader, "BLOCKS_PER_BATCH", 1)
    texts, filler = ["007", "1.5", "", "=A1", "1.50"], "b" * 1000
    rows = [f"{index},{texts[index % 5]},{filler}\n" for index in range(3000)]
    (tmp_path / "t.csv").write_text("x,v,v\n" + "".join(rows))
    RULES.score_file(tmp_path / "t.csv", tmp_path / "o.xlsx")
    sheet = pd.read_excel(
        tmp_path / "o.xlsx", header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    cells = ["007", 1.5, "", "=A1", "1.50"]
    expected = [["x", "v", "v"], *([index, cells[index % 5], filler] for index in range(len(rows)))]
    assert sheet.iloc[:, :3].to_numpy().tolist() == expected


def test_empty_worksheet_has_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("x,v\n")
    RULES.score_file(tmp_path / "t.csv", tmp_path / "o.xlsx")
    [header] = openpyxl.load_workbook(tmp_path / "o.xlsx").active.values
    assert header[:2] == ("x", "v")


def test_overlong_text_is_an_error_that_names_the_cell(tmp_path):
    with pytest.raises(id3gen.Id3genError, match="row 3, column 2 of the sheet has 40,000"):
        score_column(tmp_path, ["a", "b" * 40_000], "xlsx")


def test_nested_nan_and_infinity_are_valid_json(tmp_path):
    values = [{"a": [1.5, float("nan")]}, {"a": [float("inf")]}]
    expected = [{"a": [Decimal("1.5"), None]}, {"a": ["inf"]}]
    assert read_json_values(score_column(tmp_path, values, "jsonl")) == expected


@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx"])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([3 * 10**14, 1], pa.timestamp("ms")),
        pa.array([[3_000_000], [1]], pa.list_(pa.date32())),
    ],
    ids=["timestamp", "nested"],
)
def test_date_past_9999_is_an_error_that_names_the_column(tmp_path, values, extension):
    with pytest.raises(id3gen.Id3genError, match="column 'v': a date is outside the years"):
        score_column(tmp_path, values, extension)
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]


@pytest.mark.parametrize(
    "options", [{"target": "v"}, {"target": "x"}, {"target": "x", "types": {"v": "text"}}]
)
def test_training_on_dates_past_9999_is_an_error_that_names_the_column(options):
    table = pa.table({"x": [1, 7], "v": pa.array([3_000_000, 4_000_000], pa.date32())})
    with pytest.raises(id3gen.Id3genError, match=r"column 'v'.* outside the years 1 to 9999"):
        str(id3gen.train(table, **options))
