"""SQL for each row's group under --by. Rare values and identifiers stay in the engine."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from id3gen.database.number_lookup import build_index_lookup
from id3gen.database.session import decode_texts
from id3gen.database.sql_column import SqlColumn
from id3gen.database.type_inference import SqlTypeInferrer
from id3gen.database.value_counts import ValueCounts, count_categories
from id3gen.rules.text_matching import normalize_text
from id3gen.scoring.contingency_table import MISSING_GROUP, POOLED_GROUP
from id3gen.scoring.row_groups import (
    check_group_count,
    encode_months,
    name_groups,
    reject_identifier_groups,
)
from id3gen.tables.type_inference import infer_and_convert
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn


class SqlGroups(NamedTuple):
    value_sql: str
    """An expression over the relation's alias `t`."""
    build_code_sql: Callable[[str], str]
    """Maps SQL for that value to SQL for an index into `names`."""
    names: list[str]


def read_sql_groups(inferrer: SqlTypeInferrer, index: int) -> SqlGroups:
    from_sql, raw_column = inferrer.relation.from_sql, inferrer.build_raw_column(index)
    evidence = inferrer.collect_column_evidence(from_sql, index, None)
    if evidence:
        evidence = replace(evidence, is_only_column=False)
        reject_identifier_groups(raw_column, evidence.identifier_kind)
    storage_type = inferrer.storage_types[index]
    if storage_type == "date" or (storage_type == "text" and evidence and evidence.is_quantity):
        columns, counts = inferrer.infer_columns(from_sql, {index: None}, [raw_column.name])
        if columns[index].data_type == "date":
            return _group_months(inferrer, index, columns[index], counts[index])
    return _group_texts(inferrer, index)


def _group_months(
    inferrer: SqlTypeInferrer, index: int, column: SqlColumn, counts: ValueCounts
) -> SqlGroups:
    months, codes = encode_months(counts.values)
    check_group_count(inferrer.build_raw_column(index), len(months))
    row_counts = np.bincount(codes + 1, counts.row_counts, len(months) + 1)[1:].astype(np.float64)
    first_days = np.array(months, "datetime64[M]").astype("datetime64[D]").astype(float).tolist()

    def build_code_sql(value_sql: str) -> str:
        lookup_sql = inferrer.relation.session.engine.build_range_lookup(value_sql, first_days)
        return f"CASE WHEN {value_sql} IS NULL THEN 0 ELSE {lookup_sql} END"

    names = name_groups(months, row_counts, len(months), inferrer.format_detector.options)
    return SqlGroups(column.sql, build_code_sql, [MISSING_GROUP, *names])


def _group_texts(inferrer: SqlTypeInferrer, index: int) -> SqlGroups:
    relation, options = inferrer.relation, inferrer.format_detector.options
    text_sql, missing_texts = inferrer.build_text_sql(index), map(normalize_text, options.missing)
    counts = count_categories(
        relation.session, relation.from_sql, {index: text_sql}, {"", *missing_texts}
    )[index]
    raw_column = inferrer.build_raw_column(index, counts)
    column, _ = infer_and_convert(raw_column, inferrer.format_detector, "text")
    assert isinstance(column, CategoricalColumn)
    distinct_count = len(column.categories) + counts.unlisted_value_count
    check_group_count(raw_column, distinct_count)
    row_counts = np.bincount(column.codes + 1, counts.row_counts, len(column.categories) + 1)[1:]
    values = list(map(str, column.categories))
    names = name_groups(values, row_counts.astype(np.float64), distinct_count, options)
    texts = decode_texts(counts.values)
    return SqlGroups(
        text_sql,
        lambda value_sql: (
            build_index_lookup(relation.session, f"id3gen_group_{index}", value_sql, texts)
            if texts
            else "0"
        ),
        [
            POOLED_GROUP,
            *(MISSING_GROUP if code == MISSING_CODE else names[code] for code in column.codes),
        ],
    )
