"""The features of ARFF that a random table does not exercise."""

import datetime

import pytest
from format_writers import list_rule_lines, read_cells
from table_forms import join_lines, save_file

import id3gen


@pytest.fixture
def write_arff(tmp_path):
    def write_lines(attributes, *rows):
        declarations = (f"@attribute {attribute}" for attribute in attributes)
        return save_file(
            tmp_path, "t.arff", join_lines("@relation r", *declarations, "@data", *rows)
        )

    return write_lines


def test_integer_attribute_keeps_fractions_and_large_integers(write_arff):
    path = write_arff(["x integer [0,9]", "n numeric"], "1.2,9007199254740993", "1.7,1")
    assert read_cells(path) == {"x": [1.2, 1.7], "n": [2**53 + 1, 1]}


@pytest.mark.parametrize("count_in", ["memory", "duckdb"])
def test_instance_weights_are_row_weights(tmp_path, write_arff, count_in):
    rows = ["1,bad,{5}", "1,good", "{0 2, 1 good}, {3}", "2,bad,{ 1 }, % comment"]
    path = write_arff(["x real", "y {bad,good}"], *rows)
    csv_path = save_file(tmp_path, "t.csv", "x,y,w\n1,bad,5\n1,good,1\n2,good,3\n2,bad,1\n")
    rules = id3gen.train(path, "y", classic=True, count_in=count_in)
    expected_rules = id3gen.train(csv_path, "y", classic=True, weight="w")
    assert list_rule_lines(rules) == list_rule_lines(expected_rules)
    assert rules.evaluate(path).accuracy == pytest.approx(0.8)
    unweighted_rules = id3gen.train(path, "y", ignore=["instance weight"], count_in=count_in)
    assert "[2 of 4" in str(unweighted_rules)


def test_sparse_row_omits_zeros_and_first_nominal_values(write_arff):
    path = write_arff(["x real", "y {a,b}"], "{}", "{1 b}", "{0 ?}", "{1 'b',0 2.5,}")
    assert read_cells(path) == {"x": [0, 0, None, 2.5], "y": ["a", "b", "a", "b"]}


def test_only_an_unquoted_question_mark_or_an_empty_cell_is_missing(write_arff):
    path = write_arff(
        ["a string", "b string", "c string"], "?,'?',50%", r",'\u00e9\t\101',x", "x,,"
    )
    assert read_cells(path) == {
        "a": [None, None, "x"],
        "b": ["?", "é\tA", None],
        "c": ["50%", "x", None],
    }


@pytest.mark.parametrize(
    ("date_format", "text", "expected_value"),
    [
        ("", "2024-03-01", datetime.datetime(2024, 3, 1)),
        ("", "2024-03-01T23:30:00-05:00", datetime.datetime(2024, 3, 1, 23, 30)),
        ("yyyyMMdd", "20240301", datetime.date(2024, 3, 1)),
        ("'MMMM yyyy'", "March 2024", datetime.date(2024, 3, 1)),
        ("MM/dd/yy", "03/01/40", "01 Mar 40"),
        ("'dd.MM.yyyy h:mm a'", "01.03.2024 1:05 PM", datetime.datetime(2024, 3, 1, 13, 5)),
        (
            "\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"",
            "2024-03-01T23:30:00.250+0900",
            datetime.datetime(2024, 3, 1, 23, 30, 0, 250_000),
        ),
        (
            "'EEE MMM dd HH:mm:ss zzz yyyy'",
            "Fri Mar 01 23:30:00 CET 2024",
            datetime.datetime(2024, 3, 1, 23, 30),
        ),
        ("HH:mm", "13:05", "13:05:00"),
    ],
)
def test_date_follows_its_declared_format(write_arff, date_format, text, expected_value):
    path = write_arff([f"d date {date_format}"], f"'{text}'", "?")
    assert read_cells(path)["d"] == [expected_value, None]


@pytest.mark.parametrize(
    ("attribute_type", "row", "error_pattern"),
    [
        ("real", "ann@bank.org,a", "row 5, column 'x': the value is not a number"),
        ("{a}", "ann@bank.org,a", "row 5, column 'x': the value is not among"),
        ("date yyyy-MM-dd", "2023-02-30,a", "row 5, column 'x': .*format 'yyyy-MM-dd'"),
        ("relational\n@attribute z real\n@end x", r"'1\n2',a", "row 7, .*nested table"),
        ("string", "ann@bank.org,a,a", "row 5: the row has 3 values"),
        ("string", "'ann@bank.org,a", "row 5: a quote"),
        ("string", "{2 ann@bank.org}", "row 5: .*indexes from 0 to 1"),
        ("string", "b,a,{ann@bank.org}", "row 5, column 'instance weight': .*not a number"),
        ("string", "b,a,{-1}", "row 5, .*non-negative"),
        ("{ann@bank.org", "b,a", "line 2: invalid ARFF header"),
    ],
)
def test_error_names_the_row_and_quotes_no_value(write_arff, attribute_type, row, error_pattern):
    path = write_arff([f"x {attribute_type}", "y {a}"], row)
    with pytest.raises(id3gen.Id3genError, match=error_pattern) as error_info:
        id3gen.train(path, "y")
    assert "bank.org" not in str(error_info.value)
    if "column 'x'" in str(error_info.value):
        assert id3gen.train(path, "y", ignore=["x"]).classes == ("a",)
