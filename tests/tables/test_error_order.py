"""Errors are reported in the order of the columns, whichever column is converted first."""

import pytest

import id3gen
from id3gen.tables import training_reader


def test_slow_column_does_not_move_its_error_forward(monkeypatch):
    monkeypatch.setattr(training_reader, "_MIN_SLOW_ROW_COUNT", 1)
    monkeypatch.setattr(training_reader, "_PREFIX_LENGTH", 20)
    table = {
        "few": ["1", "2"] * 19 + ["1", "oops"],
        "many": [f"{index}.5" for index in range(39)] + ["oops"],
        "y": ["a", "b"] * 20,
    }
    with pytest.raises(id3gen.Id3genError, match=r"(?s)'few'.*'many'"):
        id3gen.train(table, "y", types={"few": "number", "many": "number"})
