"""A thousands separator that a loader read as a decimal point."""

from io import StringIO

import pandas as pd
import pytest

import id3gen

RULES = id3gen.loads(
    'COLUMN pay: number, written as "1.234,5"\nIF pay < 38000 THEN y = low\nELSE y = high'
)
CSV_TEXT = "id;pay\n1;47.840\n2;950\n3;21.305\n4;\n"


@pytest.mark.parametrize("dtype", [None, "float32", "Float64"])
def test_fractions_far_below_the_thresholds_are_refused(dtype):
    frame = pd.read_csv(StringIO(CSV_TEXT), sep=";", dtype=dtype)
    with pytest.raises(id3gen.Id3genError, match=r"row 3, column 'pay'.*Load the column as text"):
        RULES.predict(frame)
    assert RULES.predict(frame, decimal="point").tolist()[:3] == ["low"] * 3


def test_a_file_that_the_loader_saved_is_refused(tmp_path):
    (tmp_path / "pay.csv").write_text("id,pay\n1,47.84\n2,950.0\n3,21.305\n")
    with pytest.raises(id3gen.Id3genError, match="Load the column as text"):
        RULES.predict(tmp_path / "pay.csv")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["47.840", "21.305"], ["high", "low"]),
        (["47,841", "21,305"], ["low", "low"]),
        ([47840.0, 21.305], ["high", "low"]),
        ([950.25, 21.3], ["low", "low"]),
    ],
)
def test_plausible_values_are_scored(values, expected):
    assert RULES.predict(pd.DataFrame({"pay": values})).tolist() == expected
