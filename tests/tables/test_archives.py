"""Compressed files, zip archives, and files that are not tables."""

import io
import random
import sqlite3
import tarfile
import zipfile
from compression import bz2, gzip, lzma, zstd
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from format_writers import build_zip, format_arrow, read_cells
from table_forms import build_workbook, save_file

from id3gen import Id3genError
from id3gen.tables import limits

CSV = b"x,y\n1,a\n2,b\n"
CELLS = {"x": ["1", "2"], "y": ["a", "b"]}
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_concatenated_streams_are_one_file(tmp_path, compress):
    assert read_cells(save_file(tmp_path, "t", compress(CSV[:8]) + compress(CSV[8:]))) == CELLS


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_truncated_stream_is_rejected(tmp_path, compress):
    content = compress(CSV + random.Random(0).randbytes(5000).hex().encode())
    with pytest.raises(Id3genError, match="t is a corrupt"):
        read_cells(save_file(tmp_path, "t", content[:-100]))


def test_archive_member_may_be_compressed_or_a_workbook(tmp_path):
    def read_archive(members):
        return read_cells(save_file(tmp_path, "t.zip", build_zip(members, zipfile.ZIP_ZSTANDARD)))

    assert read_archive({"../t.csv.xz": lzma.compress(CSV), "t.names": "x, y"}) == CELLS
    assert "Salary" in read_archive({"t.xlsx": build_workbook(), "~$t.xlsx": "lock"})


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        (
            build_zip({"train.csv": CSV, "test.txt": CSV, "README.md": ""}),
            "2 files that may be tables: 'train.csv' and 'test.txt'",
        ),
        (build_zip({"report.pdf": "", "data/": ""}), "contains no table"),
        (build_zip({}), "contains no table"),
        (build_zip({"t.csv": CSV})[:-30], "corrupt zip file"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))), "3 layers"),
    ],
    ids=["two tables", "documents", "empty", "truncated", "nested"],
)
def test_archive_without_one_table_is_rejected(tmp_path, content, error_pattern):
    with pytest.raises(Id3genError, match=error_pattern):
        read_cells(save_file(tmp_path, "t.zip", content))


def write_sparse_arff(path):
    attributes = "".join(f"@attribute c{index} real\n" for index in range(2000))
    path.write_text(f"@relation r\n{attributes}@data\n" + "{}\n" * 1500)


@pytest.mark.parametrize(
    "write_file",
    [
        *(
            lambda path, compress=compress: path.write_bytes(compress(b"1,2\n" * 10**6))
            for compress in (gzip.compress, lzma.compress, zstd.compress)
        ),
        lambda path: path.write_bytes(bz2.compress(b"1" * 10**6)),
        lambda path: path.write_bytes(build_zip({"t.csv": b"1,2\n" * 10**6})),
        # Neither layer exceeds the ratio alone.
        lambda path: path.write_bytes(
            zstd.compress(build_zip({"t.csv.gz": gzip.compress(b"1,2\n" * 10**6, 1)}, 0))
        ),
        lambda path: path.write_bytes(
            format_arrow(pd.DataFrame({"x": ["1" * 10**5] * 40}), pa.ipc.new_file, "zstd")
        ),
        lambda path: pyreadstat.write_sav(pd.DataFrame({"x": [0.0] * 10**5}), path, compress=True),
        write_sparse_arff,
    ],
    ids=["gzip", "xz", "zstd", "bz2", "zip", "nested", "feather", "zsav", "sparse arff"],
)
def test_expansion_is_limited(tmp_path, monkeypatch, write_file):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_EXPANDED_BYTES", 1000)
    write_file(tmp_path / "t")
    with pytest.raises(Id3genError, match="over 300 times its size"):
        read_cells(tmp_path / "t")


def test_docs_state_the_expansion_limit():
    page = (Path(__file__).parents[2] / "docs" / "tables.md").read_text("utf-8")
    megabytes = limits.MAX_UNCHECKED_EXPANDED_BYTES >> 20
    assert f"| {megabytes} MB, or {limits.MAX_EXPANSION_RATIO} times" in page


def build_database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 'ann@bank.org' AS x")
        return connection.serialize()


def build_tar():
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return output.getvalue()


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (b"%PDF-1.7\nann@bank.org", "a PDF document"),
        (b"\x89PNG\r\n\x1a\n", "an image"),
        (build_database(), "a SQLite database"),
        (build_tar(), "a tar archive"),
        (bytes(5000), "a binary file"),
        *((random.Random(seed).randbytes(3000), "a binary file") for seed in range(5)),
        (b"\n<!DOCTYPE html>\n<html><body>404, ann@bank.org</body></html>", "an HTML page"),
        ("<table><tr><td>x<td>ann@bank.org".encode("utf-16"), "an HTML page"),
        (b'<?xml version="1.0"?>\n<Workbook>ann@bank.org</Workbook>', "an XML document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_file_given_as_csv_is_named(tmp_path, content, description):
    with pytest.raises(Id3genError, match=rf"t\.csv is {description}") as error_info:
        read_cells(save_file(tmp_path, "t.csv", content))
    assert "bank.org" not in str(error_info.value)


@pytest.mark.parametrize("name", ["<id>", "<table>", "BZh9", "FEA1", "PK", "ARROW1", "Obj", "%x"])
def test_csv_that_starts_like_another_format_is_read(tmp_path, name):
    content = f"{name},y\n<b>1</b>,a\n" + "2,b\n" * 1200
    assert list(read_cells(save_file(tmp_path, "t.csv", content))) == [name, "y"]
