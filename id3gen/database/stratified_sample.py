"""SQL that selects rows by a hash of their content, in the class distribution of the whole."""

from collections.abc import Sequence

from id3gen.database.relation import Relation
from id3gen.emit.sql.literals import format_float

ROWS_PER_SHARD = 100_000

_MAX_HASH_ARGUMENTS = 100
"""Some engines limit the number of arguments of a function."""


def build_sample_query(
    relation: Relation,
    select_list: str,
    class_index_sql: str,
    hashed_expressions: Sequence[str],
    sample_size: int,
    row_count: int,
) -> str:
    """Return a query for `select_list` in at most `sample_size` of the `row_count` rows.

    `hashed_expressions` are everything that the learner reads from a row, except its class. Rows
    with equal hashes are then interchangeable, so the sample does not depend on the row order.
    """
    partition_keys = class_index_sql
    if (shard_count := row_count // ROWS_PER_SHARD) > 1:  # Shards are sorted in parallel.
        partition_keys += f", t.id3gen_hash % {shard_count}"
    sample_filter = build_fraction_filter(relation, "id3gen_row_number", sample_size / row_count)
    return (
        f"SELECT {select_list} FROM (SELECT t.*, ROW_NUMBER() OVER "
        f"(PARTITION BY {partition_keys} ORDER BY t.id3gen_hash) AS id3gen_row_number "
        f"FROM (SELECT {format_used_columns(relation)}, "
        f"{build_hash_sql(relation, hashed_expressions)} AS id3gen_hash "
        f"FROM {relation.from_sql} t) t) t "
        f"WHERE {sample_filter} ORDER BY t.id3gen_hash LIMIT {sample_size}"
    )


def build_fraction_filter(relation: Relation, number_sql: str, fraction: float) -> str:
    """Return a condition that holds for an evenly spaced `fraction` of the numbers from 1."""
    fraction_sql = format_float(relation.dialect, fraction)
    return (
        f"FLOOR({number_sql} * {fraction_sql} + 0.5) > "
        f"FLOOR(({number_sql} - 1) * {fraction_sql} + 0.5)"
    )


def build_hash_sql(relation: Relation, expressions: Sequence[str]) -> str:
    if len(expressions) > _MAX_HASH_ARGUMENTS:
        chunk_hashes = [
            build_hash_sql(relation, expressions[start : start + _MAX_HASH_ARGUMENTS])
            for start in range(0, len(expressions), _MAX_HASH_ARGUMENTS)
        ]
        return build_hash_sql(relation, chunk_hashes)
    engine = relation.session.engine
    arguments = (engine.hash_argument.format(x=expression) for expression in expressions)
    return engine.row_hash.format(x=", ".join(arguments))


def format_used_columns(relation: Relation) -> str:
    used_indexes = (index for index, name in enumerate(relation.stored_names) if name)
    return ", ".join(map(relation.format_column, used_indexes))
