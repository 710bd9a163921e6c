"""Cache dictionary-encoded columns on Spark, so that one scan serves profiling and binning.

Spark spends several hundred nanoseconds on each cell that it groups, and a dictionary has far fewer
entries than its column has cells.
"""

from collections.abc import Sequence
from functools import partial

from id3gen.database import executor_tasks
from id3gen.database.session import CachedValues, Session, generate_temporary_name
from id3gen.database.spark_tasks import BatchTask, persist_task_result

_SCHEMA = "j int, numbers array<double>, texts array<string>, counts array<int>, codes binary"


def cache_dictionaries(
    session: Session, from_sql: str, numbers: Sequence[str], texts: Sequence[str]
) -> None:
    """Add the expressions `numbers` and `texts` over `from_sql` to `session.value_cache`."""
    assert session.value_cache is not None
    stack, locations = session.value_cache
    view_name, expressions = generate_temporary_name(), [*numbers, *texts]
    select_list = ", ".join(f"{sql} AS v{key}" for key, sql in enumerate(expressions))

    query = f"SELECT {select_list} FROM {from_sql} t"
    dictionaries = stack.enter_context(
        persist_task_result(session, query, executor_tasks.encode_batches, _SCHEMA)
    )
    session.database.call_guarded(partial(dictionaries.createTempView, view_name))
    stack.callback(session.execute_cleanup, session.engine.drop_temporary.format(name=view_name))
    for key, sql in enumerate(expressions):
        field = "numbers" if key < len(numbers) else "texts"
        entries_sql = f"(SELECT j, inline(arrays_zip({field}, counts)) AS (v, n) FROM {view_name})"
        # Each block has its own dictionary, so a value may occur in several rows.
        locations[from_sql, sql] = CachedValues(view_name, entries_sql, key, is_distinct=False)


def build_dictionary_query(
    session: Session, from_sql: str, expressions: Sequence[str]
) -> tuple[str, BatchTask] | None:
    """Return a query for the cached `expressions`, and the task that decodes its batches.

    Return None unless all of them are cached.
    """
    locations = session.value_cache.locations if session.value_cache else {}
    if not all((from_sql, sql) in locations for sql in expressions):
        return None
    keys = [locations[from_sql, sql].key for sql in expressions]
    view_name = locations[from_sql, expressions[0]].table_name
    key_list = ", ".join(map(str, keys))
    query = f"SELECT j, numbers, texts, codes FROM {view_name} WHERE j IN ({key_list})"
    return query, partial(executor_tasks.decode_batches, keys=keys)
