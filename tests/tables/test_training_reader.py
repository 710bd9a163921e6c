"""Type inference for columns, labels and weights, and the errors for ambiguous tables."""

import datetime
import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from table_forms import join_lines, save_file

import id3gen
from id3gen.base.errors import Id3genError
from id3gen.rules.columns import from_day_number
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.labels import read_labels
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.training_reader import read_training_table
from id3gen.tables.type_inference import convert_column
from id3gen.tables.typed_columns import CategoricalColumn

NUMBERS = [str(number * 37) for number in range(1, 201)]
"""More distinct values than `MAX_CATEGORY_COUNT`."""


def decode_column(column):
    if isinstance(column, CategoricalColumn):
        return [None if code < 0 else column.categories[code] for code in column.codes]
    decode = (lambda day: str(from_day_number(day))) if column.data_type == "date" else float
    return [None if math.isnan(value) else decode(value) for value in column.values]


@pytest.fixture
def read_values(tmp_path):
    """A function that reads a file with `values` in `column`: the input x or the target y."""

    def save_and_read(values, separator=",", column="x", types=None, **options):
        names = ["x", "y"] if column == "x" else ["y", "x"]
        rows = [separator.join(names), *(f'"{value}"{separator}k' for value in values)]
        path = save_file(tmp_path, "t.csv", join_lines(*rows))
        return read_training_table(path, "y", ReadOptions(**options), include=["x"], types=types)

    return save_and_read


@pytest.mark.parametrize(
    ("values", "data_type", "expected"),
    [
        (["01", "1"], "text", None),
        (["NA", "None"], "text", None),
        (["yes", "no"], "text", None),
        (["f", "t", "n"], "text", None),
        (["2", "3", "4", "5more"], "text", None),
        (["<=30", "31..40", ">40"], "text", None),
        (["1.2.10", "2.1.11"], "text", None),
        (["36 months", "60 months"], "text", None),
        (["a,a", "O'Brien", "a\\b", "50%", "{{x}}", "${x}", "a\nb", "a"], "text", None),
        (["02134", *map(str, range(10001, 10300))], "text", None),
        ([*NUMBERS, *(f"PC {number}" for number in NUMBERS[:60])], "text", None),
        (["9007199254740992", "9007199254740993"], "text", None),
        (["16777216", "16777217"], "number", [16777216, 16777217]),
        (["4.857", "1.334"], "number", [4.857, 1.334]),
        (["0,125", "1,250"], "number", [0.125, 1.25]),
        (["950", "1,200"], "number", [950, 1200]),
        (["$1,234", "-$5", "($2.50)", "7-"], "number", [1234, -5, -2.5, -7]),
        (["12,34,567", "1.1K", "2M"], "number", [1234567, 1100, 2e6]),
        (["1", "inf", "NA"], "number", [1, math.inf, None]),
        (["Yes", "no", "TRUE", "?"], "boolean", [True, False, True, None]),
        (["01/02/2024", "13/02/2024"], "date", ["2024-02-01", "2024-02-13"]),
        (["1st March 1965", "15-Mar-65", "2024年1月5日"], "date",
         ["1965-03-01", "1965-03-15", "2024-01-05"]),
    ],
)  # fmt: skip
def test_data_type_and_values_are_inferred(read_values, values, data_type, expected):
    [column] = read_values(values).columns
    assert (column.data_type, decode_column(column)) == (data_type, expected or values)


@pytest.mark.parametrize(
    ("values", "separator", "error_pattern", "options", "expected_first_value"),
    [
        (["01/02/2024", "03/04/2024"], ",", "row 2, .*--date-order", {"date_order": "mdy"},
         "2024-01-02"),
        (["1,234", "5,678"], ",", "row 2, .*--decimal", {"decimal": "point"}, 1234),
        (["1.234", "5.678"], ";", "row 2, .*--decimal", {"decimal": "comma"}, 1234),
        (["1.200", "950"], ",", "row 2, .*--decimal", {"decimal": "point"}, 1.2),
        (["low", "high"] * 150 + NUMBERS, ",", "row 2, .*--missing", {"missing": ["low", "high"]},
         None),
        (["n.k.", *NUMBERS], ",", "row 2, .*--missing 'n.k.'", {"missing": ["n.k."]}, None),
        (["12O0", *NUMBERS], ",", "row 2, .*--type x=text", {"types": {"x": "text"}}, "12O0"),
        (["0370", *NUMBERS], ",", "row 2, .*--type x=number", {"types": {"x": "number"}}, 370),
        (["1.5", "2.5", "3,5"], ",", "row 4, .*--skip-row 4", {"skip_row": ["4"]}, 1.5),
        (["37 kg", *NUMBERS], ",", "row 2, .*--unit 'kg'", {"unit": ["kg"]}, 37),
        (["7%", "0.12", "0.2"], ",", "row 2, .*--percent", {"percent": "fraction"}, 0.07),
        (["€5", "$6", "$7"], ",", "row 2, .*--unit '€'", {"unit": ["€"]}, 5),
        (["2024-02-30", *["2024-02-01"] * 30], ",", "row 2, .*not a date", {"skip_row": [2]},
         "2024-02-01"),
    ],
)  # fmt: skip
def test_ambiguity_error_names_location_and_option(
    read_values, values, separator, error_pattern, options, expected_first_value
):
    with pytest.raises(Id3genError, match=rf"t\.csv, {error_pattern}") as error:
        read_values(values, separator)
    assert "column 'x'" in str(error.value)
    assert (
        decode_column(read_values(values, separator, **options).columns[0])[0]
        == expected_first_value
    )


def test_one_typo_does_not_decide_the_decimal_mark(read_values):
    with pytest.raises(Id3genError, match="--decimal"):
        read_values([*(f"{number},250" for number in range(1, 99)), "45,25"], ";")


def test_other_columns_resolve_an_ambiguous_format(tmp_path):
    content = join_lines("a;b;c;d;y", "1.234;0,5;01/02/2024;25/12/2023;k")
    table = read_training_table(save_file(tmp_path, "t.csv", content), "y", ReadOptions())
    number_column, _, date_column, _ = table.columns
    assert (decode_column(number_column), decode_column(date_column)) == ([1234], ["2024-02-01"])


def test_ignored_column_may_be_ambiguous_or_duplicated(tmp_path):
    path = save_file(tmp_path, "t.csv", join_lines("a,d,n,n,y", "1,01/02/2024,1,2,k"))
    table = read_training_table(path, "y", ReadOptions(), ignore=["d", "n"])
    assert [column.name for column in table.columns] == ["a"]


def test_merged_spellings_are_recorded_and_confusable_categories_are_reported(read_values):
    table = read_values(["car", " car ", "Car", "  "])
    assert table.columns[0].spellings == (("  ", None), (" car ", "car"))
    assert decode_column(table.columns[0]) == ["car", "car", "Car", None]
    assert any("'Car' and 'car'" in message for message in table.messages)


def test_large_integers_are_never_merged(read_values):
    values = [2**53, 2**53 + 1]
    table = read_training_table(pd.DataFrame({"x": values, "y": "k"}), "y", ReadOptions())
    assert decode_column(table.columns[0]) == list(map(str, values))
    assert "as text" in table.messages[0]
    with pytest.raises(Id3genError, match="row 3, column 'x': it has more digits"):
        read_values(values, types={"x": "number"})


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["1", "0", "?", "NA"], (0, 1)),
        (["10", "9.0", "10.0"], (9, 10)),
        (["0.5", "1"] * 2, (0.5, 1.0)),
        (["TRUE", "false"], (False, True)),
        (["yes", "no ", "?", ""], ("no", "yes")),
        (["NA", "EU"], ("EU", "NA")),
        (["01", "1"], ("01", "1")),
        (["10K", "50K"], ("10K", "50K")),
        (list(range(50)) * 2, tuple(range(50))),
    ],
)
def test_labels_keep_their_type(read_values, values, classes):
    assert repr(read_values(values, column="y").classes) == repr(classes)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([1.0, np.nan, 0.0], (0, 1)),
        ([True, None, False], (False, True)),
        (["1", "0", None], ("0", "1")),
        (pd.Categorical([2, 1, None], [3, 2, 1]), (1, 2)),
    ],
)
def test_labels_in_a_frame_keep_their_type(labels, classes):
    table = read_training_table(pd.DataFrame({0: [1, 2, 3], 1: labels}), 1, ReadOptions())
    assert repr(table.classes) == repr(classes)
    assert (table.target, table.columns[0].name, len(table)) == ("1", "0", 2)
    assert table.messages == ("Left out 1 row with no '1'.",)


@pytest.mark.parametrize("values", [NUMBERS, ["0.1", "2.7", "3.14"], list(range(18, 80)) * 30])
def test_continuous_target_is_rejected(read_values, values):
    with pytest.raises(Id3genError, match=r"column 'y': this target is continuous.*--type y=text"):
        read_values(values, column="y")
    assert len(read_values(values, column="y", types={"y": "text"}).classes) == len(set(values))


def test_typo_in_numeric_target_is_reported(read_values):
    with pytest.raises(Id3genError, match="row 62, column 'y': 'l' is not a number"):
        read_values([*"01" * 30, "l"], column="y")


@pytest.mark.parametrize(
    "arguments",
    [{"target": "Salry"}, {"ignore": ["Salry"]}, {"types": {"Salry": "text"}}, {"weight": "Salry"}],
)
def test_misspelled_column_name_gets_suggestions(cases, arguments):
    with pytest.raises(Id3genError, match=r"no column 'Salry'.*Did you mean 'Salary'"):
        read_training_table(
            cases / "credit_risk.csv", **{"target": "Class", **arguments}, options=ReadOptions()
        )


@pytest.mark.parametrize("invalid_weight", [-1, None, math.inf])
def test_weights_must_be_finite_and_non_negative(invalid_weight):
    data = pd.DataFrame({"x": [1, 2], "w": [0.5, 2], "y": ["a", "b"]})
    table = read_training_table(data, "y", ReadOptions(), weight="w")
    assert (table.weights.tolist(), len(table.columns)) == ([0.5, 2], 1)
    with pytest.raises(Id3genError, match="row 2, column 'w': a weight"):
        read_training_table(data.assign(w=[1, invalid_weight]), "y", ReadOptions(), weight="w")


@pytest.mark.parametrize(
    ("values", "data_type", "expected"),
    [
        ([1, "2.5", None], "number", [1, 2.5, None]),
        ([1, "a", 1.0], "text", ["1", "a", "1"]),
        ([Decimal("1.100"), Decimal("2.000"), None], "number", [1.1, 2, None]),
        ([np.int64(1), np.float32(0.5), pd.NA], "number", [1, 0.5, None]),
        (np.array([0.1, 1, 2], "float32"), "number", [float(np.float32(0.1)), 1, 2]),
        (pd.Categorical([1, 2, None]), "text", ["1", "2", None]),
        (pd.cut([1, 5, 9], [0, 4, 10]), "text", ["(0, 4]", "(4, 10]", "(4, 10]"]),
        (pd.period_range("2024-01", periods=2, freq="M"), "date", ["2024-01-01", "2024-02-01"]),
        (pd.to_datetime(["1969-12-31 23:00", "2024-01-01 23:00", None]), "date",
         ["1969-12-31", "2024-01-01", None]),
        ([datetime.date(2024, 1, 1), pd.Timestamp("2024-01-02 03:00"), pd.NaT], "date",
         ["2024-01-01", "2024-01-02", None]),
        (pd.to_timedelta(["1D", "90s", None]), "number", [86400, 90, None]),
        (pd.arrays.SparseArray([0.0, 1.5, np.nan]), "number", [0, 1.5, None]),
        ([None, None, None], "text", [None, None, None]),
    ],
)  # fmt: skip
def test_frame_column_is_converted(values, data_type, expected):
    [column] = read_training_table(
        pd.DataFrame({"x": values, "y": "k"}), "y", ReadOptions()
    ).columns
    assert (column.data_type, decode_column(column)) == (data_type, expected)


def test_unsupported_column_type_is_rejected():
    with pytest.raises(Id3genError, match=r"column 'x': .*lists.*--ignore"):
        read_training_table(pa.table({"x": [[1]], "y": ["k"]}), "y", ReadOptions())


def test_float_column_is_not_copied():
    data = pd.DataFrame({"x": np.arange(9.0), "y": "k"})
    [column] = read_training_table(data, "y", ReadOptions()).columns
    assert np.shares_memory(column.values, data["x"].to_numpy())


def test_type_is_inferred_from_distinct_values_and_multiplicities():
    format_detector, values = FormatDetector(ReadOptions()), pa.array(["1", "2", "3more"])
    column, _ = convert_column(
        RawColumn("x", values, multiplicities=np.array([5.0, 5, 5])), format_detector
    )
    assert column.data_type == "text"
    with pytest.raises(Id3genError, match="'3more' is not a number"):
        convert_column(
            RawColumn("x", values, multiplicities=np.array([500.0, 500, 2])), format_detector
        )
    classes, codes, _ = read_labels(RawColumn("y", pa.array(["1", "?", "0"])), format_detector)
    assert (classes, codes.tolist()) == ((0, 1), [1, -1, 0])


def test_csv_file_is_read_without_pandas(cases):
    code = (
        "import sys; from id3gen.tables.training_reader import *;"
        "read_training_table(sys.argv[1], 'Class', ReadOptions());"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, cases / "credit_risk.csv"], check=True)


def test_a_list_of_column_names_in_one_option_is_explained():
    with pytest.raises(Id3genError, match=r"no column 'a, B' to ignore.*repeat the option"):
        id3gen.train({"a": [1, 2], "b": [3, 4], "y": ["p", "q"]}, "y", ignore="a, B")
