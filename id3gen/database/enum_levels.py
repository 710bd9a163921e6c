"""Fetch the values of enum columns from an engine's catalog, in their declared order."""

import re

import numpy as np

from id3gen.database.session import Session, decode_texts
from id3gen.tables.ordinal_levels import MAX_DECLARED_LEVELS, Levels, normalize_declared_levels

_FIRST_POSTGRES_USER_OID = 16_384
_ENUM_VALUE_PATTERN = re.compile(r"'((?:[^']|'')*)'")


def fetch_enum_levels(session: Session, from_sql: str, is_table: bool) -> dict[int, Levels]:
    """Return the levels of each enum column of `from_sql`, by column index. No row is read."""
    execute = session.database.execute
    match session.engine.dialect.name:
        case "duckdb":
            type_names = execute(f"SELECT * FROM {from_sql} t LIMIT 0").type_names
            value_lists = list(map(_parse_enum_type, type_names))
        case "mysql" if is_table:  # A query's result describes an enum as a plain string.
            rows = execute(f"SHOW COLUMNS FROM {from_sql}").rows
            type_column = np.array([type_name for _, type_name, *_ in rows], object)
            type_names = [name.replace("\\\\", "\\") for name in decode_texts(type_column)]
            value_lists = list(map(_parse_enum_type, type_names))
        case "postgres":
            type_names = execute(f"SELECT * FROM {from_sql} t LIMIT 0").type_names
            type_oids = (int(type_name.split()[0]) for type_name in type_names)
            value_lists = [_fetch_postgres_labels(session, type_oid) for type_oid in type_oids]
        case _:
            return {}
    return {
        index: levels
        for index, values in enumerate(value_lists)
        if (levels := normalize_declared_levels(values))
    }


def _parse_enum_type(type_name: str) -> list[str]:
    if not re.fullmatch(r"(?is)enum\(.*\)", type_name):
        return []
    return [value.replace("''", "'") for value in _ENUM_VALUE_PATTERN.findall(type_name)]


def _fetch_postgres_labels(session: Session, type_oid: int) -> list[str]:
    if type_oid < _FIRST_POSTGRES_USER_OID:
        return []
    labels_sql = f"FROM pg_enum WHERE enumtypid = {type_oid}"
    result = session.database.execute(
        f"SELECT enumlabel {labels_sql} "
        f"AND (SELECT COUNT(*) {labels_sql}) <= {MAX_DECLARED_LEVELS} ORDER BY enumsortorder"
    )
    return [label for [label] in result.rows]
