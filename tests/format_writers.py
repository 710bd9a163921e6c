"""Generate random tables, and write them in each file format that has its own reader."""

import datetime
import html
import io
import random
import zipfile
from compression import bz2, gzip, lzma, zstd

import pandas as pd
import pyarrow as pa
import pyarrow.ipc
import pyreadstat

from id3gen.tables.options import ReadOptions
from id3gen.tables.table_reader import open_table

TARGET = "outcome"
_CATEGORIES = ["own", "Köln", "a b", "a,b", "O'Neil", 'x"y', "a\\b", "<b>&", "50%", "{z}", "NA"]


def generate_frame(rng: random.Random, categories=_CATEGORIES) -> pd.DataFrame:
    """Return a table with each data type in a random order, and with missing values."""
    categories = [categories[0], *rng.sample(categories[1:], 3)]
    generators = {
        "quantity": lambda: rng.randrange(-50, 50),
        "ratio": lambda: rng.randrange(-9999, 9999) / 100,
        "opened": lambda: datetime.date(1955, 1, 1) + datetime.timedelta(rng.randrange(30_000)),
        "home": lambda: rng.choice(categories),
    }
    row_count = rng.randrange(30, 60)
    columns = {
        name: [None if rng.random() < 0.1 else generators[name]() for _ in range(row_count)]
        for name in rng.sample(list(generators), len(generators))
    }
    columns[TARGET] = [rng.choice(["good", "bad"]) for _ in range(row_count)]
    return pd.DataFrame(columns)


def format_csv(frame):
    return frame.to_csv(index=False).encode()


def build_zip(members, compression=zipfile.ZIP_DEFLATED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


def _iter_rows(frame):
    return frame.astype(object).where(frame.notna(), None).itertuples(index=False)


def format_html(frame, rng):
    end_tag = rng.choice(["</td>", "", "</TD>\n  "])
    rows = [
        "".join(
            f"<td class=x>{'&nbsp;' if cell is None else html.escape(str(cell))}{end_tag}"
            for cell in row
        )
        for row in (frame.columns, *_iter_rows(frame))
    ]
    return f"<html><style>td {{}}</style><table><tr>{'<tr>'.join(rows)}</table></html>".encode()


def format_arff(frame, rng):
    """Return ARFF with random quotes, separators, comments, date formats and sparse rows."""
    java_format, python_format = rng.choice(
        [("", "%Y-%m-%dT%H:%M:%S"), ('"MM/dd/yyyy"', "%m/%d/%Y"), ("'d MMM yyyy'", "%d %b %Y")]
    )

    def format_token(value):
        if isinstance(value, datetime.date):
            value = value.strftime(python_format)
        if not isinstance(value, str):
            return "?" if value is None else str(value)
        quote = rng.choice(["'", '"', ""] if value.isalnum() else ["'", '"'])
        escaped = value.replace("\\", "\\\\").replace("'", "\\'").replace('"', '\\"')
        return quote + escaped + quote

    def format_type(name):
        if name in ("home", TARGET):
            values = ", ".join(map(format_token, frame[name].dropna().unique()))
            return rng.choice([f"{{{values}}}", "STRING"])
        return f"date {java_format}" if name == "opened" else rng.choice(["real", "integer"])

    def format_row(row):
        if rng.random() < 0.3:
            pairs = (f"{index} {format_token(cell)}" for index, cell in enumerate(row) if cell != 0)
            return f"{{{', '.join(pairs)}}}"
        line = rng.choice([",", ", ", "\t", " , "]).join(map(format_token, row))
        return line + rng.choice(["", ",", " % it's a comment", "\n\n% a, b,"])

    attributes = [f"@Attribute {format_token(name)}\t{format_type(name)}" for name in frame]
    rows = map(format_row, _iter_rows(frame))
    return "\n".join(["% header,", "@RELATION 'a b'", *attributes, "@data", *rows]).encode()


def format_arrow(frame, create_writer, compression=None):
    table, output = pa.Table.from_pandas(frame), io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with create_writer(output, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=20)
    return output.getvalue()


def _write_bytes(format_frame):
    return lambda frame, path, rng: path.write_bytes(format_frame(frame))


def _write_with_pyreadstat(write, **keywords):
    return lambda frame, path, rng: write(frame, path, **keywords)


FORMAT_WRITERS = {
    "t.csv.gz": _write_bytes(lambda frame: gzip.compress(format_csv(frame))),
    "t.csv.bz2": _write_bytes(lambda frame: bz2.compress(format_csv(frame))),
    "t.csv.xz": _write_bytes(lambda frame: lzma.compress(format_csv(frame))),
    "t.csv.zst": _write_bytes(lambda frame: zstd.compress(format_csv(frame))),
    "t.zip": _write_bytes(
        lambda frame: build_zip(
            {"d/README": "Loans", "d/t.csv": format_csv(frame), "__MACOSX/d/._t.csv": "\0"}
        )
    ),
    "parquet.zip": _write_bytes(lambda frame: build_zip({"t.parquet": frame.to_parquet()})),
    "t.feather": _write_bytes(lambda frame: format_arrow(frame, pa.ipc.new_file, "lz4")),
    "t.arrows": _write_bytes(lambda frame: format_arrow(frame, pa.ipc.new_stream)),
    "html.xls": lambda frame, path, rng: path.write_bytes(format_html(frame, rng)),
    "t.arff": lambda frame, path, rng: path.write_bytes(format_arff(frame, rng)),
    "t.sas7bdat": _write_with_pyreadstat(pyreadstat.write_sas7bdat),
    "compressed.sas7bdat": _write_with_pyreadstat(pyreadstat.write_sas7bdat, row_compress=True),
    "t.xpt": _write_with_pyreadstat(pyreadstat.write_xport),
    "version_5.xpt": _write_with_pyreadstat(pyreadstat.write_xport, file_format_version=5),
    "t.sav": _write_with_pyreadstat(pyreadstat.write_sav, row_compress=True),
    "t.zsav": _write_with_pyreadstat(pyreadstat.write_sav, compress=True),
    "t.dta": _write_with_pyreadstat(pyreadstat.write_dta),
    "version_12.dta": _write_with_pyreadstat(pyreadstat.write_dta, version=12),
}
"""By file name, a function that takes a frame, a path and a random generator."""


def read_cells(path, expected_columns=(), **options):
    """Return the raw cells of each column of the table at `path`."""
    with open_table(path, ReadOptions(**options), dict(expected_columns)) as table:
        columns = table.read_columns(range(len(table.names))).values()
        return {column.name: column.values.to_pylist() for column in columns}


def list_rule_lines(rules):
    return [" ".join(line.split()) for line in str(rules).splitlines() if " THEN " in line]
