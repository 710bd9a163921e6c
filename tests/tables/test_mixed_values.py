"""Codes among numbers, and null markers among classes."""

import pandas as pd
import pytest
from identifier_tables import generate_signal, load_columns

import id3gen


@pytest.mark.parametrize("source", ["frame", "file", "large file"])
@pytest.mark.parametrize(
    ("name", "code"), [("zip_code", "98115-4820"), ("diagnosis", "V58"), ("ward", "12A")]
)
def test_code_among_numbers_makes_a_column_of_codes_text(tmp_path, source, name, code):
    values = [code] + [str(98100 + index % 30) for index in range(299)]
    data = load_columns(source, {name: values} | generate_signal(300), tmp_path)
    assert f"Read as text: {name} (31 values)." in id3gen.train(**data).summary


def test_code_among_quantities_is_an_error():
    values = ["V58"] + [str(98100 + index % 30) for index in range(299)]
    with pytest.raises(id3gen.Id3genError, match="'V58' is not a number"):
        id3gen.train({"balance": values} | generate_signal(300), "y")


def test_null_marker_in_a_text_target(tmp_path):
    path = tmp_path / "birds.csv"
    path.write_text("mass,y\n" + "3,F\n5,M\n" * 20 + "4,NA\n" * 5)
    assert "Read 'NA' as a class of 'y'. If it marks" in " ".join(id3gen.train(path, "y").summary)
    evaluation = id3gen.train(pd.read_csv(path), "y").evaluate(path)
    assert (evaluation.accuracy, evaluation.unlabelled) == (1, 5)


def test_repeated_dates_in_a_categorical_are_dates():
    days = pd.date_range("2024-01-01", periods=30).strftime("%Y-%m-%d").repeat(10)
    frame = pd.DataFrame({"opened": pd.Categorical(days), "y": ["a"] * 150 + ["b"] * 150})
    assert id3gen.train(frame, "y").predict({"opened": ["2025-06-01"]}).tolist() == ["b"]


@pytest.mark.parametrize("source", ["frame", "file", "large file"])
def test_word_beside_a_few_repeated_numbers_is_a_category(tmp_path, source):
    grades = ["other"] + [str(9 + index % 4) for index in range(299)]
    summary = id3gen.train(
        **load_columns(source, {"grade": grades} | generate_signal(300), tmp_path)
    ).summary
    assert "Read as text: grade (5 values)." in summary
    assert any("because it has 'other' beside a few numbers" in line for line in summary)


@pytest.mark.parametrize("source", ["frame", "file", "large file"])
@pytest.mark.parametrize(
    ("values", "stray_text", "stray_count"),
    [
        ([f"0.{index:03}5" for index in range(100)], "T", 10),
        ([f"{8 + index // 10}:{index % 10 * 5:02}" for index in range(100)], "9.12", 1),
    ],
    ids=["recurring word", "malformed time"],
)
def test_stray_text_is_a_missing_value(tmp_path, source, values, stray_text, stray_count):
    cells = [*values * 3, *[stray_text] * stray_count]
    labels = (["low"] * 50 + ["high"] * 50) * 3 + ["low"] * stray_count
    rules = id3gen.train(**load_columns(source, {"x": cells, "y": labels}, tmp_path))
    assert f"In 'x', read {stray_text!r} as a missing value." in rules.summary
    assert rules.ruleset.column["x"].data_type == "number"
    assert rules.predict({"x": cells}).tolist() == labels


@pytest.mark.parametrize("source", ["file", "large file"])
def test_open_intervals_are_not_negative_numbers(tmp_path, source):
    columns = {"band": ["50-", "60-", "70+"] * 100, "balance": ["50-", "60-", "70"] * 100}
    summary = id3gen.train(**load_columns(source, columns | generate_signal(300), tmp_path)).summary
    assert "Read as text: band (3 values)." in summary


def test_marker_beside_numeric_classes_that_are_stored_as_text_is_no_class():
    frame = pd.DataFrame({"x": [1, 2, 3] * 20, "y": ["0", "1", "NA"] * 20})
    assert id3gen.train(frame, "y").classes == ("0", "1")


def test_classes_that_lost_their_leading_zeros_are_evaluated():
    rules = id3gen.train({"x": [1, 2] * 20, "y": ["01", "02"] * 20}, "y")
    assert rules.evaluate({"x": [1, 2], "y": [1, 2]}).accuracy == 1


def test_flag_that_was_trained_as_a_number_reads_the_booleans_of_postgres():
    rules = id3gen.train({"flag": [1, 0] * 20, "y": ["a", "b"] * 20}, "y")
    assert rules.predict({"flag": ["t", "f"]}).tolist() == ["a", "b"]


@pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")
@pytest.mark.parametrize("text", ["1651", "1651.0"])
def test_codes_that_lost_their_leading_zeros_are_an_error(text):
    rules = id3gen.train({"zip": ["01651", "10001", "10001"] * 20, "y": ["a", "b", "b"] * 20}, "y")
    with pytest.raises(
        id3gen.Id3genError, match=r"row 2, .* the category '01651' without"
    ) as error:
        rules.predict({"zip": ["10001", text]})
    assert rules.predict({"zip": ["01651", text]}).tolist() == ["a", "b"]
    assert rules.predict({"zip": [10001, 1651]}).tolist() == ["b", "a"]
    clause = str(error.value).partition("COLUMN line: ")[2]
    edited_rules = id3gen.loads(repr(rules).replace(", missing or", f", {clause}, missing or"))
    assert edited_rules.predict({"zip": ["99999", text]}).tolist() == ["b", "a"]
