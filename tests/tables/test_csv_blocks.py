"""Parsing a delimited file in parallel gives the same rows as parsing it sequentially."""

import random

import pytest

from id3gen.tables import csv_blocks
from id3gen.tables.csv_dialect import CsvDialect

CELLS = ["a", "", "1.5", '""', '"x,y"', '5" pipe', '"say ""hi"""', "é", "a\\,b"]
MULTILINE_CELLS = ['"x\ny"', '"\n,,,\n"', '"x\r\n"', "x\\\ny"]


def generate_content(generator):
    cells = CELLS * 20 + MULTILINE_CELLS * generator.randrange(2)
    lines = [
        ",".join(generator.choices(cells, k=generator.choice([3] * 12 + [0, 1, 4])))
        for _ in range(120)
    ]
    line_ending = generator.choice(["\n", "\n", "\r\n", "\r"])
    return line_ending.join(lines) + generator.choice(["", line_ending, '\n1,2,"unclosed\n'])


@pytest.mark.parametrize("has_escapes", [False, True])
def test_parallel_parsing_equals_sequential_parsing(tmp_path, monkeypatch, has_escapes):
    path, dialect = tmp_path / "t.csv", CsvDialect(",", has_escapes=has_escapes)

    def parse_rows(thread_count, block_size):
        monkeypatch.setattr(csv_blocks, "THREAD_COUNT", thread_count)
        parser, ragged_rows = csv_blocks.CsvBlockParser(path, dialect, 3, block_size, True), {}
        blocks = parser.iter_blocks(0, 1, ragged_rows)
        return [row for block in blocks for row in block.to_pylist()], ragged_rows

    for seed in range(100):
        generator = random.Random(seed)
        path.write_bytes(generate_content(generator).encode())
        block_size = generator.randrange(100, 300)
        assert parse_rows(2, block_size) == parse_rows(1, 2**20), seed
