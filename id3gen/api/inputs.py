"""Resolve the library's path and data arguments."""

from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from id3gen.base.file_io import STDIN_PATH
from id3gen.base.option_fields import build_value_error
from id3gen.database.options import ConnectionOptions, DatabaseInput, resolve_input


def convert_path(name: str, value: object) -> Path:
    """Return the argument `name` as a Path, or raise if `value` is not a path."""
    if not isinstance(value, str | PathLike):
        raise build_value_error(name, "a path", value)
    return Path(value)


def list_input_files(*inputs: object) -> tuple[Path, ...]:
    """Return the `inputs` that are paths, made absolute in case the working directory changes."""
    paths = (Path(item) for item in inputs if isinstance(item, str | PathLike))
    return tuple(path if path == STDIN_PATH else path.absolute() for path in paths)


def resolve_counted_input(data: Any, options: ConnectionOptions) -> tuple[Any, dict[str, str]]:
    """Return the rows to train or recount on, and the default SQL options of the resulting rules.

    With a file or a query, `options.table` only names the table that the generated SQL reads.
    """
    rows = resolve_input(data, replace(options, table=None) if options.query else options)
    render_defaults = {"table": options.table} if options.table else {}
    if isinstance(rows, DatabaseInput):
        render_defaults["dialect"] = rows.dialect_name
    return rows, render_defaults
