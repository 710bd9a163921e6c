"""The SQL that counting needs from each engine, beyond its dialect."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Literal

from id3gen.base.errors import Id3genError
from id3gen.emit.sql import dialects, literals
from id3gen.emit.sql.dialects import Dialect

type StorageType = Literal["float", "exact", "boolean", "flag", "date", "other", "category", "text"]
"""How a column is stored. `exact` is an integer or decimal, `flag` is a small integer that was
declared as a boolean, and `other` is any unsupported type."""

_SEARCH_FAN_OUT = 4
"""The branches in each CASE of a search. SQLite can nest the 8 levels that 50,000 edges need."""


@dataclass(frozen=True, kw_only=True)
class Engine:
    """One engine's SQL templates. `{x}` is the operand, and an empty template is unsupported."""

    dialect: Dialect
    type_patterns: Mapping[StorageType, str]
    """Regular expressions for the start of the driver's type name. Other types are read as text."""
    days_since_epoch: str
    """A date operand of the dialect, as the number of days since 1970-01-01."""
    row_hash: str
    """A uniformly distributed integer hash of the comma-separated arguments."""
    hash_argument: str = "{x}"
    """One argument of `row_hash`."""
    regex_match: str
    """Whether the text contains a match of the string literal `{pattern}`."""
    parses_infinity: bool = False
    """Whether the dialect's `as_number` reads `inf` and `infinity`, in any case and with a sign."""
    decoded_text: str = "{x}"
    """A result of the dialect's `as_text`, in a character type."""
    text_length: str = "LENGTH({x})"
    """The number of characters in the text."""
    text_position: str = "instr({x}, {substring})"
    """The 1-based index of the first `{substring}` in the text."""

    list_position: str = ""
    """The 1-based index of the text in `{list}`; 0 or NULL if it is absent."""
    max_linear_search_length: float = 256
    """The longest list of texts for which a linear search is the fastest lookup."""
    joined_position: str = ""
    """`list_position` for any data type, as a hash join, which is faster on a long list."""
    bit_test: str = ""
    """Whether the string of 0s and 1s `{bits}` has a 1 at the 0-based index `{x}`."""
    bucket_index: str = ""
    """How many numbers of the ascending `{list}` are less than or equal to the operand."""
    json_lookup: str = ""
    """The float that the object `{json}` has as a string under the operand, or else NULL."""
    calls_python: bool = False
    """Whether the engine runs in this process, and can call a registered Python function."""
    unnest: str = ""
    """Select items that yield a row for each value `v` of `{list}`, with `j` from `{indexes}`."""
    optimization_fence: str = ""
    """A subquery suffix that prevents inlining, so that each column is evaluated once per row."""
    groups_by_sorting: bool = False
    """Whether the engine has no hash aggregation, so that every GROUP BY sorts its input."""
    per_column_cte: str = ""
    """The CTE body for `{query}`, if grouping each column alone is faster than unpivoting them."""

    begin_snapshot: tuple[str, ...] = ()
    """Statements that begin a read transaction. Empty if id3gen must not end transactions."""
    create_temporary: str = ""
    """A statement that stores the rows of `{query}` as `{name}`, and needs no write privilege."""
    drop_temporary: str = ""
    narrow_integer_types: tuple[tuple[int, str], ...] = ()
    """Unsigned integer types, narrowest first, each as its number of values and its name."""

    def classify_type(self, type_name: str) -> StorageType:
        """Return the storage type of a column that the driver reports as `type_name`."""
        for storage_type, pattern in self.type_patterns.items():
            if re.match(pattern, type_name):
                return storage_type
        return "text"

    def build_match_sql(self, text_sql: str, pattern: str) -> str:
        """Return SQL for whether `text_sql` contains a match of `pattern`."""
        pattern_sql = literals.format_string(self.dialect, pattern)
        return self.regex_match.format(x=text_sql, pattern=pattern_sql)

    def build_narrow_cast(self, value_sql: str, value_count: int) -> str:
        """Return `value_sql` cast to the narrowest type, if any, for `range(value_count)`."""
        for capacity, type_name in self.narrow_integer_types:
            if value_count <= capacity:
                return f"CAST({value_sql} AS {type_name})"
        return value_sql

    def build_text_lookup(self, value_sql: str, texts: Sequence[str]) -> str:
        """Return SQL for the 1-based index of `value_sql` in `texts`, or 0 if it is absent.

        For a long list, the engine must order text by code point.
        """
        text_literals = [literals.format_string(self.dialect, text) for text in texts]
        is_short = len(texts) <= self.max_linear_search_length
        if is_short and self.list_position:
            position_sql = self.list_position.format(x=value_sql, list=", ".join(text_literals))
            return f"COALESCE({position_sql}, 0)"
        if self.joined_position:
            return self.build_joined_lookup(value_sql, text_literals)
        indexes = sorted(range(len(texts)), key=texts.__getitem__)
        groups = (
            [range(len(texts))]
            if is_short
            else list(batched(indexes, _SEARCH_FAN_OUT, strict=False))
        )
        group_arms = (
            " ".join(f"WHEN {text_literals[index]} THEN {index + 1}" for index in group)
            for group in groups
        )
        return _build_search(
            value_sql,
            [text_literals[group[0]] for group in groups[1:]],
            [f"CASE {value_sql} {arms} ELSE 0 END" for arms in group_arms],
        )

    def build_joined_lookup(self, value_sql: str, literal_sqls: Iterable[str]) -> str:
        """Return SQL for the 1-based index of `value_sql` in `literal_sqls`, or else 0."""
        position_sql = self.joined_position.format(x=value_sql, list=", ".join(literal_sqls))
        return f"COALESCE({position_sql}, 0)"

    def build_range_lookup(self, value_sql: str, edges: Sequence[float]) -> str:
        """Return SQL for how many `edges` are at most `value_sql`, which must not be NULL."""
        edge_literals = [literals.format_exact_number(self.dialect, edge) for edge in edges]
        if self.bucket_index and edge_literals:
            return self.bucket_index.format(x=value_sql, list=", ".join(edge_literals))
        return _build_search(value_sql, edge_literals, list(map(str, range(len(edges) + 1))))

    def build_unpivot_query(
        self, query: str, expressions: Sequence[str], passthrough_columns: Sequence[str] = ()
    ) -> str:
        """Return a query with one row for each row of `query` and each of `expressions`.

        Its columns are the expression's index `j`, its value `v`, and `passthrough_columns`.
        """
        extra_columns = "".join(f", {name}" for name in passthrough_columns)
        indexes = list(map(str, range(len(expressions))))
        subquery = f"({query}{self.optimization_fence}) r"
        if self.unnest:
            unnest_sql = self.unnest.format(indexes=", ".join(indexes), list=", ".join(expressions))
            return f"SELECT {unnest_sql}{extra_columns} FROM {subquery}"
        prefix, index_rows, suffix = literals.format_constant_rows(
            self.dialect, ["j"], [[index] for index in indexes]
        )
        arms = " ".join(f"WHEN {index} THEN {sql}" for index, sql in enumerate(expressions))
        return (
            f"SELECT j, CASE j {arms} END AS v{extra_columns} FROM {subquery} "
            f"CROSS JOIN ({prefix} {' '.join(index_rows)} {suffix}) k"
        )


def _build_search(value_sql: str, edge_sqls: Sequence[str], result_sqls: Sequence[str]) -> str:
    """Return nested CASEs for result i, where i of the ascending edges are at most `value_sql`."""
    if not edge_sqls:
        return result_sqls[0]
    step = math.ceil(len(result_sqls) / _SEARCH_FAN_OUT)
    *parts, last_part = (
        _build_search(
            value_sql, edge_sqls[start : start + step - 1], result_sqls[start : start + step]
        )
        for start in range(0, len(result_sqls), step)
    )
    arms = (
        f"WHEN {value_sql} < {edge_sql} THEN {part}"
        for edge_sql, part in zip(edge_sqls[step - 1 :: step], parts, strict=True)
    )
    return f"CASE {' '.join(arms)} ELSE {last_part} END"


_UNNEST = "unnest(ARRAY[{indexes}]) AS j, unnest(ARRAY[{list}]) AS v"
_CREATE_TEMPORARY_TABLE = "CREATE TEMP TABLE {name} AS {query}"
_DROP_TEMPORARY_TABLE = "DROP TABLE IF EXISTS temp.{name}"

_ENGINES = (
    Engine(
        dialect=dialects.SQLITE,
        type_patterns={"flag": "(?i)BOOL"},
        days_since_epoch="julianday({x}) - 2440587.5",
        row_hash="id3gen_hash({x})",
        regex_match="id3gen_matches({x}, {pattern})",
        optimization_fence=" LIMIT -1 OFFSET 0",
        calls_python=True,
        groups_by_sorting=True,
        per_column_cte="({query})",
        begin_snapshot=("BEGIN",),
        create_temporary=_CREATE_TEMPORARY_TABLE,
        drop_temporary=_DROP_TEMPORARY_TABLE,
    ),
    Engine(
        dialect=dialects.DUCKDB,
        type_patterns={
            "other": r"STRUCT|MAP|UNION|.*\]$",
            "float": "DOUBLE|FLOAT",
            "exact": r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?\b|DECIMAL",
            "boolean": "BOOLEAN",
            "date": "DATE|TIMESTAMP",
            "category": "ENUM",
        },
        days_since_epoch="CAST({x} - DATE '1970-01-01' AS DOUBLE)",
        row_hash="CAST(hash({x}) >> 1 AS BIGINT)",
        regex_match="regexp_matches({x}, {pattern})",
        parses_infinity=True,
        list_position="list_position([{list}], {x})",
        max_linear_search_length=32,
        joined_position="(SELECT i FROM unnest([{list}]) WITH ORDINALITY l(e, i) WHERE e = {x})",
        bit_test="get_bit('{bits}'::BIT, {x}) = 1",
        unnest=_UNNEST,
        create_temporary=_CREATE_TEMPORARY_TABLE,
        drop_temporary=_DROP_TEMPORARY_TABLE,
        narrow_integer_types=((2**8, "UTINYINT"), (2**16, "USMALLINT")),
    ),
    Engine(
        dialect=dialects.POSTGRES,
        type_patterns={
            "float": r"70[01]\b",
            "exact": r"(2[013]|1700)\b",
            "boolean": r"16\b",
            "date": r"(1082|1114|1184)\b",
            # Geometric types and bit strings can look like numbers, but have no cast to one.
            "category": r"(60[0-4]|156[02])\b",
        },
        days_since_epoch="CAST({x} - DATE '1970-01-01' AS DOUBLE PRECISION)",
        row_hash="hashtextextended(CAST(ROW({x}) AS TEXT), 0)",
        regex_match="({x} ~ {pattern})",
        parses_infinity=True,
        text_position="strpos({x}, {substring})",
        list_position="array_position(ARRAY[{list}], {x})",
        bucket_index="width_bucket({x}, CAST(ARRAY[{list}] AS DOUBLE PRECISION[]))",
        json_lookup="CAST(CAST({json} AS JSONB) ->> ({x}) AS DOUBLE PRECISION)",
        unnest=_UNNEST,
        optimization_fence=" OFFSET 0",
        begin_snapshot=(
            "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            # JIT compilation of a large CASE takes longer than running it.
            "SET LOCAL jit = off",
            # With the default of 4 MB, a histogram of over 100,000 cells spills to disk.
            "SELECT set_config('work_mem', '64MB', true) "
            "WHERE pg_size_bytes(current_setting('work_mem')) < pg_size_bytes('64MB')",
        ),
    ),
    Engine(
        dialect=dialects.MYSQL,
        type_patterns={
            "flag": "(1|16) 1$",
            "float": r"[45]\b",
            "exact": r"([012389]|13|16|246)\b",
            "date": r"(7|10|12|14)\b",
        },
        # MySQL's DATEDIFF returns NULL for any NULLIF, unless CONCAT converts it to text first.
        days_since_epoch="(DATEDIFF(CONCAT({x}), '1970-01-01') + 0e0)",
        row_hash="CAST(CONV(LEFT(SHA2(CONCAT_WS(',', {x}), 256), 15), 16, 10) AS SIGNED)",
        hash_argument="QUOTE({x})",
        regex_match="(CONVERT({x} USING utf8mb4) REGEXP {pattern})",
        decoded_text="CONVERT({x} USING utf8mb4)",
        text_length="CHAR_LENGTH({x})",
        list_position="FIELD({x}, {list})",
        bucket_index="INTERVAL({x}, {list})",
        optimization_fence=" LIMIT 18446744073709551615",
        begin_snapshot=(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
        ),
    ),
    Engine(
        dialect=dialects.SPARK,
        type_patterns={
            "other": "array|struct|map",
            "float": "double|float",
            "exact": "(tiny|small|big)?int$|decimal",
            "boolean": "boolean",
            "date": "date|timestamp",
        },
        days_since_epoch="CAST(unix_date({x}) AS DOUBLE)",
        row_hash="xxhash64({x})",
        regex_match="({x} RLIKE {pattern})",
        unnest="posexplode(array({list})) AS (j, v)",
        create_temporary="CACHE LAZY TABLE {name} AS {query}",
        drop_temporary="DROP VIEW IF EXISTS {name}",
    ),
)


def get_engine(engine_name: str) -> Engine:
    """Return the engine whose SQLAlchemy backend name is `engine_name`."""
    for engine in _ENGINES:
        if engine.dialect is dialects.DIALECTS_BY_ENGINE.get(engine_name):
            return engine
    raise Id3genError(
        "--db supports SQLite, DuckDB, PostgreSQL, MySQL, MariaDB and Spark, "
        f"but not {engine_name}. "
        "Export the table to Parquet, and compile the rules to SQL with --dialect."
    )
