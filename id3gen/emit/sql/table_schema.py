"""The column types of the table that schema-aware SQL reads, and their lines in its header."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.emit.sql.dialects import Dialect

type StorageKind = Literal[
    "boolean", "bit", "integer", "decimal", "float32", "float64", "numeric",
    "text", "char", "enum", "date", "timestamp", "instant", "other",
]  # fmt: skip
"""A family of SQL types. An `instant` is a timestamp with a time zone, `numeric` is a SQLite column
that prefers numbers but holds any value, and `other` is read as if its type were unknown."""

_KIND_PATTERNS: dict[StorageKind, str] = {
    "boolean": "boolean",
    "bit": r"bit|bit\(1\)",
    "integer": r"u?(tiny|small|medium|big|huge)?int(eger)?(\(\d+\))?( unsigned)?( zerofill)?",
    "decimal": r"(decimal|numeric)(\(\d+, ?\d+\))?( unsigned)?",
    "float32": "float|real",
    "float64": "double( precision)?",
    "text": r"(tiny|medium|long)?text|string|(varchar|character varying)(\(\d+\))?",
    "char": r"(char|character|bpchar)(\(\d+\))?",
    "enum": "enum",
    "date": "date",
    "timestamp": r"(datetime|timestamp(_(s|ms|ns|ntz))?)(\(\d\))?( without time zone)?",
    "instant": r"timestamp(\(\d\))? with time zone",
}
# SQLite derives a column's affinity from these substrings, and enforces only STRICT types.
_SQLITE_KIND_PATTERNS: dict[StorageKind, str] = {
    "integer": "int(eger)? strict",
    "float64": "real strict",
    "text": "(?!.*int).*(char|clob|text).*",
    "other": "any.*|.*blob.*|",
    "numeric": ".*",
}
_HEADER_TITLE = "Column types:"
_HEADER_LINE_PATTERN = re.compile(r'-- +"([^"]*)" ?(.*?)(?: COLLATE (.*?))?( NOT NULL)?')
_UNSAFE_PATTERN = re.compile(r"""["'`\\%{}:$&;?]|<(?=U\+)""")


class StoredColumn(NamedTuple):
    name: str
    type_name: str
    """The engine's name for the type. An enum is `enum`, without its labels."""
    kind: StorageKind
    is_nullable: bool = True
    collation: str = ""
    """The collation, if it may consider different texts equal."""


@dataclass(frozen=True)
class TableSchema:
    dialect_name: str
    source: str
    """The name of the table in messages."""
    columns: tuple[StoredColumn, ...]
    rejects_incompatible_types: bool = True
    """If False, a column that cannot hold its input's values is read as if its type were unknown.

    A loader gives an arbitrary type to a column in which every value is missing.
    """

    def find_column(self, name: str, purpose: str) -> StoredColumn:
        """Return the column called `name` or, if there is none, the one that differs in case."""
        matches = [column for column in self.columns if column.name == name] or [
            column for column in self.columns if _fold_name(column.name) == _fold_name(name)
        ]
        if len(matches) == 1:
            return matches[0]
        hint = suggest_names(name, [column.name for column in matches or self.columns])
        problem = "several columns like" if matches else "no column"
        raise Id3genError(f"{self.source} has {problem} {name!r} {purpose}. {hint}".rstrip())


def build_stored_column(
    dialect: Dialect, name: str, type_name: str, is_nullable: bool = True, collation: str = ""
) -> StoredColumn:
    """Return the column with the kind of `type_name`."""
    if type_name.lower().startswith("enum(") and type_name.endswith(")"):
        type_name = "enum"
    patterns = _SQLITE_KIND_PATTERNS if dialect.name == "sqlite" else _KIND_PATTERNS
    kinds = (kind for kind, pattern in patterns.items() if re.fullmatch(pattern, type_name.lower()))
    return StoredColumn(name, type_name, next(kinds, "other"), is_nullable, collation)


def iter_header_lines(columns: Iterable[StoredColumn]) -> Iterator[str]:
    """Yield the comment text that records `columns`."""
    for index, column in enumerate(columns):
        if index == 0:
            yield _HEADER_TITLE
        parts = [f'    "{_escape_text(column.name)}"', _escape_text(column.type_name)]
        parts += [f"COLLATE {_escape_text(column.collation)}"] if column.collation else []
        parts += [] if column.is_nullable else ["NOT NULL"]
        yield " ".join(filter(None, parts))


def parse_schema_header(sql: str, dialect: Dialect) -> tuple[StoredColumn, ...]:
    """Return the columns that the header of `sql` records. Schema-less SQL has none."""
    lines = iter(sql.splitlines() if _HEADER_TITLE in sql else ())
    if f"-- {_HEADER_TITLE}" not in lines:
        return ()
    columns = []
    for line in lines:
        if not (match := _HEADER_LINE_PATTERN.fullmatch(line)):
            break
        name, type_name, collation, not_null = map(_unescape_text, match.groups(""))
        if type_name == "NOT NULL":  # A SQLite column need not have a type.
            type_name, not_null = "", type_name
        columns.append(build_stored_column(dialect, name, type_name, not not_null, collation))
    return tuple(columns)


def _fold_name(name: str) -> str:
    return name.strip().casefold()


def _escape_text(text: str) -> str:
    """Reversibly replace what would end the comment, or what a driver or Jinja would interpret."""

    def format_code_point(character: str) -> str:
        return f"<U+{ord(character):04X}>"

    text = _UNSAFE_PATTERN.sub(lambda match: format_code_point(match[0]), text)
    return "".join(
        character if character.isprintable() else format_code_point(character) for character in text
    )


def _unescape_text(text: str) -> str:
    return re.sub(r"<U\+((?:10|[0-9A-F])?[0-9A-F]{4})>", lambda match: chr(int(match[1], 16)), text)
