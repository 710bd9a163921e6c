"""Decide whether an input needs an engine. Commands import this at start-up, so keep it light."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from id3gen.database.options import DatabaseInput
lazy from id3gen.database.duckdb_files import open_parquet_directory
lazy from id3gen.database.relation import Relation, open_relation


def resolve_relation(data: Any) -> AbstractContextManager[Relation] | None:
    """Return a context that opens `data` if it is a database input or a directory, or else None."""
    match data:
        case DatabaseInput():
            return open_relation(data)
        case str() | os.PathLike() if os.path.isdir(data):
            return open_parquet_directory(Path(data))
        case _:
            return None
