"""Compare the time to read a table in each file format with that of its library's own read call."""

import argparse
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from compression import bz2, lzma, zstd
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyreadstat
import scipy.io.arff
from loan_data import TARGET, generate_loans
from timing import Job, Measurement, create_call_job, format_measurement, print_header, print_row

from id3gen.tables.options import ReadOptions
from id3gen.tables.table_reader import open_table

MAX_TIME_RATIO = 1.5
MAX_ROUND_COUNT, SECONDS_PER_FORMAT = 9, 3
WARM_UP_ROW_COUNT = 1_000


class FormatCase(NamedTuple):
    file_name: str
    write_file: Callable[[Path], object]
    library_call: str
    read_with_library: Callable[[Path], object]


def generate_table(row_count: int) -> pd.DataFrame:
    """Return decimals, integers with missing values, dates and text."""
    loans = generate_loans(row_count, seed=0)[["balance", "salary", TARGET]]
    days = np.random.default_rng(0).integers(15_000, 20_000, row_count)
    return loans.assign(opened=days.astype("datetime64[D]").astype(object))


def read_with_id3gen(path: Path) -> None:
    with open_table(path, ReadOptions()) as table:
        table.read_columns(range(len(table.names)))


def write_zip(content: bytes, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("loans.csv", content)


def read_zip(path: Path) -> object:
    with zipfile.ZipFile(path) as archive, archive.open("loans.csv") as file:
        return pyarrow.csv.read_csv(file)


def write_ipc(frame: pd.DataFrame, create_writer: Callable, path: Path) -> None:
    table, options = pa.table(frame), pa.ipc.IpcWriteOptions(compression="lz4")
    with create_writer(str(path), table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=2**16)


def format_arff(content: bytes) -> bytes:
    header = (
        f"@relation loans\n@attribute balance real\n@attribute salary real\n"
        f'@attribute {TARGET} {{good,bad}}\n@attribute opened date "yyyy-MM-dd"\n@data\n'
    )
    return header.encode() + content.partition(b"\n")[2].replace(b",,", b",?,")


def format_html(content: bytes) -> bytes:
    cells = content.strip().replace(b",", b"</td><td>").replace(b"\n", b"</td></tr>\n<tr><td>")
    return b"<html><table><tr><td>" + cells + b"</td></tr></table></html>"


def iter_cases(frame: pd.DataFrame) -> Iterator[FormatCase]:
    content = frame.to_csv(index=False).encode()
    for extension, name in (("sas7bdat",) * 2, ("xpt", "xport"), ("sav",) * 2, ("dta",) * 2):
        write, read = (getattr(pyreadstat, f"{action}_{name}") for action in ("write", "read"))
        yield FormatCase(f"t.{extension}", partial(write, frame), f"pyreadstat.read_{name}", read)
    for extension, module in (("bz2", bz2), ("xz", lzma), ("zst", zstd)):
        compress = partial(lzma.compress, preset=0) if module is lzma else module.compress
        yield FormatCase(
            f"t.csv.{extension}",
            lambda path, compress=compress: path.write_bytes(compress(content)),
            f"pyarrow.csv.read_csv({module.__name__.rpartition('.')[2]}.open)",
            lambda path, module=module: pyarrow.csv.read_csv(module.open(path)),
        )
    yield FormatCase(
        "t.zip", partial(write_zip, content), "pyarrow.csv.read_csv(ZipFile.open)", read_zip
    )
    for name, create_writer, open_reader in (
        ("t.feather", pa.ipc.new_file, pa.ipc.open_file),
        ("t.arrows", pa.ipc.new_stream, pa.ipc.open_stream),
    ):
        yield FormatCase(
            name,
            partial(write_ipc, frame, create_writer),
            f"pyarrow.ipc.{open_reader.__name__}().read_all",
            lambda path, open_reader=open_reader: open_reader(pa.OSFile(str(path))).read_all(),
        )
    yield FormatCase(
        "t.arff",
        lambda path: path.write_bytes(format_arff(content)),
        "scipy.io.arff.loadarff",
        scipy.io.arff.loadarff,
    )
    yield FormatCase(
        "html.xls",
        lambda path: path.write_bytes(format_html(content)),
        "HTMLParser.feed, which keeps no cells",
        lambda path: HTMLParser().feed(path.read_text("utf-8")),
    )


def measure_fastest(*jobs: Job) -> list[Measurement]:
    """Run interleaved rounds of `jobs` for about `SECONDS_PER_FORMAT`. Return each one's best."""
    rounds: list[list[Measurement]] = []
    elapsed_seconds = 0.0
    while len(rounds) < MAX_ROUND_COUNT and elapsed_seconds < SECONDS_PER_FORMAT:
        rounds.append([job() for job in jobs])
        elapsed_seconds += sum(measurement.seconds for measurement in rounds[-1])
    return list(map(min, zip(*rounds, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extensions", nargs="*", help="Default: all.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print_header(
        f"Reading {arguments.rows:,} rows of 4 columns",
        *("File", "id3gen", "Library", "Time ratio", "Library call"),
    )
    slow_names = []
    warm_up_cases = iter_cases(generate_table(WARM_UP_ROW_COUNT))
    cases = iter_cases(generate_table(arguments.rows))
    for warm_up_case, case in zip(warm_up_cases, cases, strict=True):
        if arguments.extensions and case.file_name.rpartition(".")[2] not in arguments.extensions:
            continue
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, case.file_name)
            readers = (read_with_id3gen, case.read_with_library)
            warm_up_case.write_file(path)
            for read in readers:
                read(path)
            case.write_file(path)
            result, baseline = measure_fastest(*(create_call_job(read, path) for read in readers))
        ratio = result.seconds / baseline.seconds
        measurements = map(format_measurement, (result, baseline))
        print_row(case.file_name, *measurements, f"{ratio:.2f}", case.library_call)
        if ratio > MAX_TIME_RATIO:
            slow_names.append(case.file_name)
    if slow_names:
        sys.exit(f"The time ratio exceeds {MAX_TIME_RATIO} for {', '.join(slow_names)}.")


if __name__ == "__main__":
    main()
