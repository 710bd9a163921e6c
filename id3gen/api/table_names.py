"""The name by which a report refers to the table that it was measured on."""

from os import PathLike
from pathlib import Path

from id3gen.base.file_io import STDIN_PATH
from id3gen.database.options import DatabaseInput


def get_table_name(rows: object) -> str | None:
    """Return a file's name without its directory, or a database table's. Other `rows` have none."""
    if isinstance(rows, DatabaseInput):
        return rows.table
    if isinstance(rows, str | PathLike) and Path(rows) != STDIN_PATH:
        return Path(rows).name
    return None
