"""Properties that hold for every file format: equivalence to CSV, privacy and clean failure."""

import io
import random
import sys

import pandas as pd
import pytest
from format_writers import (
    FORMAT_WRITERS,
    TARGET,
    format_csv,
    generate_frame,
    list_rule_lines,
    read_cells,
)
from table_forms import save_file

import id3gen
from id3gen.studio.dataset import Dataset
from id3gen.tables import table_reader
from id3gen.tables.options import ReadOptions
from id3gen.tables.training_reader import read_training_table

pytestmark = pytest.mark.parametrize("name", FORMAT_WRITERS)


def write_random_table(directory, name, seed):
    rng = random.Random(f"{name} {seed}")
    frame = generate_frame(rng)
    FORMAT_WRITERS[name](frame, directory / name, rng)
    return frame, directory / name


@pytest.mark.parametrize("seed", range(3))
def test_random_table_gives_the_rules_and_predictions_of_its_csv_twin(tmp_path, name, seed):
    frame, path = write_random_table(tmp_path, name, seed)
    csv_path = save_file(tmp_path, "twin.csv", format_csv(frame))
    expected_rules = id3gen.train(csv_path, TARGET, classic=True)
    assert len(expected_rules) > 3
    rules = id3gen.train(path, TARGET, classic=True)
    assert list_rule_lines(rules) == list_rule_lines(expected_rules)
    pd.testing.assert_frame_equal(expected_rules.score(path), expected_rules.score(csv_path))


def test_studio_upload_and_standard_input_read_the_same_cells(tmp_path, monkeypatch, name):
    frame, path = write_random_table(tmp_path, name, 0)
    dataset = Dataset(tmp_path, name, io.BytesIO(path.read_bytes()), ReadOptions())
    expected_cells = read_cells(path)
    assert (read_cells(dataset.path), dataset.row_count) == (expected_cells, len(frame))
    dataset.close()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    if name == "html.xls":
        with pytest.raises(id3gen.Id3genError, match="standard input is an HTML page"):
            read_cells("-")
    else:
        assert read_cells("-") == expected_cells


def test_predict_copies_every_row(cli, tmp_path, name):
    frame, path = write_random_table(tmp_path, name, 0)
    save_file(tmp_path, "r.rules", f"IF quantity < 0 THEN {TARGET} = bad\nELSE {TARGET} = good")
    assert cli("predict", "r.rules", path, "-o", "o.csv", "-o", "o.xlsx").exit_code == 0
    scored = pd.read_csv("o.csv", keep_default_na=False)
    assert list(scored["home"]) == list(frame["home"].fillna(""))
    assert list(scored["prediction"] == "bad") == list(frame["quantity"] < 0)


def test_column_limit_applies(tmp_path, monkeypatch, name):
    _, path = write_random_table(tmp_path, name, 0)
    monkeypatch.setattr(table_reader, "MAX_COLUMNS", 4)
    with pytest.raises(id3gen.Id3genError, match="5 columns; the limit is 4"):
        read_cells(path)


def test_identifiers_reach_no_output_or_error(cli, tmp_path, name):
    rng = random.Random(name)
    frame = generate_frame(rng)
    frame["home"] = [f"person{index}@bank.org" for index in range(len(frame))]
    FORMAT_WRITERS[name](frame, path := tmp_path / name, rng)
    result = cli("train", path, "--target", TARGET, "--classic")
    assert "Left out as identifying: home" in result.stderr
    outputs, errors, content = [result.stdout, result.stderr], [], path.read_bytes()
    for _ in range(15):
        start = rng.randrange(len(content))
        replacement = rng.choice([b"", b"'", b"\n", b",", b"{", b"\0", rng.randbytes(3)])
        stop = start + rng.choice([len(replacement), 40, len(content)])
        path.write_bytes(content[:start] + replacement + content[stop:])
        try:
            outputs += read_training_table(path, TARGET, ReadOptions()).messages
        except id3gen.Id3genError as error:
            errors.append(str(error))
    assert errors
    assert all(name in message for message in errors)
    assert [text for text in outputs + errors if "@bank" in text] == []
