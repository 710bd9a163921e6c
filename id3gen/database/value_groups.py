"""Query the values of many columns, as rows of a column key `j`, a value `v` and a count `n`.

`from_sql` is the FROM item, and `expressions` maps column indexes to SQL over its alias `t`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import batched, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.database.engines import Engine
from id3gen.database.session import CachedValues, Session
from id3gen.database.sqlite_scan import insert_value_counts

_COLUMNS_PER_QUERY = 25

type _ValueQuery = tuple[dict[int, int], str]
"""The key `j` of some column indexes, and the query for the values of those columns."""


def fetch_per_column(
    session: Session,
    from_sql: str,
    expressions: Mapping[int, str],
    build_query: Callable[[str, int], str],
    *,
    is_text: bool,
    is_distinct: bool = True,
) -> Iterator[tuple[int, list[NDArray[Any]]]]:
    """Run a query over the values of `expressions`, and yield each column's index and result.

    `build_query` takes the query for `j`, `v` and `n`, and its column count. Its query must select
    `j` first. Unless `is_distinct`, a value may occur in several rows of its input.
    """
    if session.engine.groups_by_sorting:
        # One count of each column serves all queries, which then sort only its distinct values.
        is_distinct = True
        _cache_value_counts(session, from_sql, expressions, is_text)
    cached, uncached = _partition_by_cache(session, from_sql, expressions)
    for keys, value_query in chain(
        _iter_scan_queries(session.engine, from_sql, uncached, is_distinct),
        _iter_cache_queries(cached, is_distinct),
    ):
        result_keys, *arrays = session.fetch_columns(build_query(value_query, len(keys)))
        result_keys = result_keys.astype(np.int64)
        for index, key in keys.items():
            yield index, [array[result_keys == key] for array in arrays]


def iter_column_chunks(
    from_sql: str, expressions: Mapping[int, str]
) -> Iterator[tuple[dict[int, str], str]]:
    """Yield the aliases of up to `_COLUMNS_PER_QUERY` columns, and a query that selects them."""
    for indexes in batched(expressions, _COLUMNS_PER_QUERY, strict=False):
        aliases = {index: f"v{index}" for index in indexes}
        select_items = (f"{expressions[index]} AS {alias}" for index, alias in aliases.items())
        yield aliases, f"SELECT {', '.join(select_items)} FROM {from_sql} t"


def _partition_by_cache(
    session: Session, from_sql: str, expressions: Mapping[int, str]
) -> tuple[dict[int, CachedValues], dict[int, str]]:
    """Return the location of each cached expression, and the other expressions."""
    locations = session.value_cache.locations if session.value_cache else {}
    cached = {
        index: locations[from_sql, sql]
        for index, sql in expressions.items()
        if (from_sql, sql) in locations
    }
    return cached, {index: sql for index, sql in expressions.items() if index not in cached}


def _cache_value_counts(
    session: Session, from_sql: str, expressions: Mapping[int, str], is_text: bool
) -> None:
    """Add the distinct values of `expressions` to `session.value_cache`, if there is one."""
    if not (cache := session.value_cache):
        return

    def create_table(query: str) -> str:
        return cache.cleanup_stack.enter_context(session.materialize_query(query))

    def add_location(index: int, name: str, key: int) -> None:
        location = CachedValues(name, name, key, is_distinct=True)
        cache.locations[from_sql, expressions[index]] = location

    _, uncached = _partition_by_cache(session, from_sql, expressions)
    for indexes in batched(uncached, _COLUMNS_PER_QUERY, strict=False):
        name = create_table("SELECT NULL AS j, NULL AS v, NULL AS n LIMIT 0")
        chunk = [uncached[index] for index in indexes]
        for key in insert_value_counts(session, name, from_sql, chunk, is_text):
            add_location(indexes[key], name, key)
    _, uncached = _partition_by_cache(session, from_sql, expressions)
    for keys, query in _iter_scan_queries(session.engine, from_sql, uncached, is_distinct=True):
        name = create_table(query)
        for index, key in keys.items():
            add_location(index, name, key)


def _iter_cache_queries(
    locations: Mapping[int, CachedValues], is_distinct: bool
) -> Iterator[_ValueQuery]:
    """Yield one query for each cache table."""
    keys_by_table: dict[tuple[str, bool], dict[int, int]] = defaultdict(dict)
    for index, location in locations.items():
        keys_by_table[location.from_sql, location.is_distinct][index] = location.key
    for (from_sql, is_table_distinct), keys in keys_by_table.items():
        rows_sql = f"{from_sql} c WHERE j IN ({', '.join(map(str, keys.values()))})"
        if is_distinct and not is_table_distinct:
            yield keys, f"SELECT j, v, SUM(n) AS n FROM {rows_sql} GROUP BY j, v"
        else:
            yield keys, f"SELECT j, v, n FROM {rows_sql}"


def _iter_scan_queries(
    engine: Engine, from_sql: str, expressions: Mapping[int, str], is_distinct: bool
) -> Iterator[_ValueQuery]:
    """Yield one query of `from_sql` for each chunk of columns."""
    build_query = _build_union_query if engine.per_column_cte else _build_unpivot_query
    for aliases, query in iter_column_chunks(from_sql, expressions):
        keys = {index: key for key, index in enumerate(aliases)}
        yield keys, build_query(engine, query, list(aliases.values()), is_distinct)


def _build_union_query(engine: Engine, query: str, aliases: list[str], is_distinct: bool) -> str:
    selects = (
        f"SELECT {key} AS j, {alias} AS v, COUNT(*) AS n FROM id3gen_values GROUP BY {alias}"
        if is_distinct
        else f"SELECT {key} AS j, {alias} AS v, 1 AS n FROM id3gen_values"
        for key, alias in enumerate(aliases)
    )
    cte_sql = engine.per_column_cte.format(query=query)
    return f"WITH id3gen_values AS {cte_sql} {' UNION ALL '.join(selects)}"


def _build_unpivot_query(engine: Engine, query: str, aliases: list[str], is_distinct: bool) -> str:
    cells_sql = engine.build_unpivot_query(query, aliases)
    if is_distinct:
        return f"SELECT j, v, COUNT(*) AS n FROM ({cells_sql}) u GROUP BY j, v"
    return f"SELECT j, v, 1 AS n FROM ({cells_sql}) u"
