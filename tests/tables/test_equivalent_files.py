"""Every variant of the reference table gives the same rules and predictions as the reference."""

import csv
import io
import runpy
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_forms import (
    COLUMN_NAMES,
    FILE_VARIANTS,
    REFERENCE_CSV,
    ROWS,
    build_frame,
    format_csv,
    save_file,
)

import id3gen


def extract_rule_lines(output):
    """Omit the header, whose recorded spellings differ between variants."""
    return [line for line in output.splitlines() if " THEN " in line]


def parse_predictions(output):
    header, *rows = csv.reader(io.StringIO(output, newline=""))
    return [row[header.index("prediction") :] for row in rows]


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    rules = id3gen.train(
        save_file(directory, "reference.csv", REFERENCE_CSV), target="Class", classic=True
    )
    rules.save(directory / "reference.rules")
    return directory


@pytest.fixture
def expected_predictions(cli, reference_directory):
    return parse_predictions(
        cli(
            "predict",
            reference_directory / "reference.rules",
            reference_directory / "reference.csv",
        ).stdout
    )


def test_reference_rules_depend_on_every_column(reference_directory, expected_predictions):
    ruleset = id3gen.load(reference_directory / "reference.rules").ruleset
    data_types = {column.name: column.data_type for column in ruleset.inputs}
    assert list(data_types) == COLUMN_NAMES[:-1]
    assert list(data_types.values()) == ["number", "number", "text", "date", "boolean", "text"]
    assert [row[0] for row in expected_predictions] == [row[-1] for row in ROWS]


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_file_variant_matches_reference(
    cli, tmp_path, reference_directory, expected_predictions, name
):
    path = save_file(tmp_path, name, FILE_VARIANTS[name]())
    result = cli("train", path, "--target", "Class", "--classic")
    assert result.exit_code == 0, result.stderr
    assert extract_rule_lines(result.stdout) == extract_rule_lines(
        (reference_directory / "reference.rules").read_text("utf-8")
    )
    assert (
        parse_predictions(cli("predict", reference_directory / "reference.rules", path).stdout)
        == expected_predictions
    )


@pytest.mark.parametrize(
    "name", ["semicolons.csv", "gzipped.jsonl.gz", "workbook.xlsx", "table.parquet"]
)
def test_standard_input_matches_reference(
    cli, tmp_path, monkeypatch, reference_directory, expected_predictions, name
):
    content = save_file(tmp_path, name, FILE_VARIANTS[name]()).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert (
        parse_predictions(cli("predict", reference_directory / "reference.rules", "-").stdout)
        == expected_predictions
    )
    sys.stdin.buffer.seek(0)
    result = cli("train", "-", "--target", "Class", "--classic")
    assert extract_rule_lines(result.stdout) == extract_rule_lines(
        (reference_directory / "reference.rules").read_text("utf-8")
    )


FRAME_VARIANTS = {
    "pandas": build_frame,
    "objects": lambda: build_frame().astype(object),
    "nullable": lambda: build_frame().convert_dtypes(),
    "arrow backed": lambda: build_frame().convert_dtypes(dtype_backend="pyarrow"),
    "categoricals": lambda: build_frame().astype(
        dict.fromkeys(["Città", "Code", "Class"], "category")
    ),
    "float32": lambda: build_frame().astype({"Salary": "float32"}),
    "all text": lambda: pd.read_csv(io.StringIO(REFERENCE_CSV), dtype=str, keep_default_na=False),
    "late evening": lambda: build_frame().assign(
        Since=lambda data: (pd.to_datetime(data.Since) + pd.Timedelta("23h")).dt.tz_localize(
            "-05:00"
        )
    ),
    "duplicate index": lambda: build_frame().set_axis([7] * len(ROWS)),
    "arrow": lambda: pa.Table.from_pandas(build_frame()),
    "polars": lambda: pl.DataFrame(ROWS, COLUMN_NAMES, orient="row"),
    "lazy polars": lambda: pl.LazyFrame(ROWS, COLUMN_NAMES, orient="row").cast(
        {"Città": pl.Categorical}
    ),
    "records": lambda: [dict(zip(COLUMN_NAMES, row, strict=True)) for row in ROWS],
}


@pytest.mark.parametrize("name", FRAME_VARIANTS)
def test_frame_matches_reference(reference_directory, expected_predictions, name):
    reference_rules = id3gen.load(reference_directory / "reference.rules")
    trained_rules = id3gen.train(FRAME_VARIANTS[name](), target="Class", classic=True)
    assert trained_rules.ruleset.rules == reference_rules.ruleset.rules
    assert reference_rules.predict(FRAME_VARIANTS[name]()).tolist() == [
        row[0] for row in expected_predictions
    ]


SCORING_VARIANTS = {
    "other case": lambda: format_csv(names=[name.upper() for name in COLUMN_NAMES]),
    "other order": lambda: build_frame()[COLUMN_NAMES[::-1]].to_csv(index=False),
    "extra columns": lambda: build_frame().assign(When="01/02/2024", Sum="1,234").to_csv(),
    "no target": lambda: build_frame().drop(columns="Class").to_csv(index=False),
    "excel dates": lambda: format_csv(Since=lambda date: str(date.toordinal() - 693594)),
    "compact dates": lambda: format_csv(Since=lambda date: f"{date:%Y%m%d}"),
    "ones and zeros": lambda: format_csv(Owner=lambda is_owner: str(int(is_owner))),
    "letters": lambda: format_csv(Owner=lambda is_owner: "Y" if is_owner else "N"),
    "zero-padded numbers": lambda: format_csv(Salary="{:08}".format),
}


@pytest.mark.parametrize("name", SCORING_VARIANTS)
def test_scoring_takes_data_types_from_the_rules(
    cli, tmp_path, reference_directory, expected_predictions, name
):
    path = save_file(tmp_path, "rows.csv", SCORING_VARIANTS[name]())
    assert (
        parse_predictions(cli("predict", reference_directory / "reference.rules", path).stdout)
        == expected_predictions
    )


@pytest.mark.parametrize(
    "name",
    [
        "half_decomposed.csv",
        "mixed_booleans.csv",
        "missing_marker_0.csv",
        "missing_marker_7.csv",
        "padded",
    ],
)
def test_generated_code_on_raw_cells_agrees_with_predict(cli, tmp_path, name):
    content = format_csv(Città=" {} ".format) if name == "padded" else FILE_VARIANTS[name]()
    path = save_file(tmp_path, "raw.csv", content)
    cli("train", path, "--target", "Class", "--classic", "-o", "raw.rules", "-o", "raw.py")
    assert " means " in (tmp_path / "raw.rules").read_text("utf-8")
    predict = runpy.run_path(str(tmp_path / "raw.py"))["predict"]
    generated_predictions = [predict(row) for row in csv.DictReader(io.StringIO(content))]
    assert generated_predictions == [
        row[0] for row in parse_predictions(cli("predict", "raw.rules", path).stdout)
    ]
    assert generated_predictions == [row[-1] for row in ROWS]
