"""Read a relation for training: its classes, its weights and the data types of its inputs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from id3gen.database.outcome_query import count_relation_outcomes
from id3gen.database.relation import Relation
from id3gen.database.session import ValueCache, decode_texts
from id3gen.database.spark_dictionaries import cache_dictionaries
from id3gen.database.split_keys import read_group_column, read_time_column
from id3gen.database.sql_source import SqlSource
from id3gen.database.type_inference import SqlTypeInferrer
from id3gen.database.value_counts import count_frequent_values
from id3gen.emit.sql.expressions import build_membership_test
from id3gen.emit.sql.literals import format_string
from id3gen.learn.options import LearnOptions
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.labels import (
    check_class_count,
    check_has_positive_weight,
    read_training_labels,
    reject_identifier_target,
)
from id3gen.tables.options import ReadOptions
from id3gen.tables.training_reader import resolve_column_roles
from id3gen.tables.typed_columns import MISSING_CODE


@contextmanager
def open_sql_source(
    relation: Relation,
    target: str,
    read_options: ReadOptions,
    learn_options: LearnOptions,
    group: str | None = None,
    time: str | None = None,
) -> Iterator[tuple[SqlSource, list[str]]]:
    """Yield the training source, and the summary lines that say how `relation` was read."""
    table = relation.table
    roles = resolve_column_roles(
        table, target, learn_options.ignore, learn_options.types, learn_options.weight, group, time
    )
    (
        target_index,
        weight_indexes,
        input_indexes,
        requested_types,
        levels,
        group_index,
        time_index,
        _,
    ) = roles
    used_indexes = roles.used_indexes
    messages = list(table.messages.values())
    storage_types = relation.detect_storage_types(used_indexes)
    format_detector = FormatDetector(read_options, table)
    with ExitStack() as cleanup_stack:
        session = replace(relation.session, value_cache=ValueCache(cleanup_stack, {}))
        inferrer = SqlTypeInferrer(
            replace(relation, session=session),
            storage_types,
            format_detector,
            messages,
            levels.keys(),
            roles.ignored_indexes,
            group_index,
        )
        stored_names = [
            name if index in used_indexes else ""
            for index, name in enumerate(relation.stored_names)
        ]
        relation = replace(relation, stored_names=stored_names)
        classes, class_index_sql, row_count, label_filter = _read_target_column(
            inferrer, target_index, requested_types.get(target_index)
        )
        relation = _filter_relation(relation, label_filter)
        group_column = time_column = None
        if group_index is not None:
            group_column = read_group_column(inferrer, relation.from_sql, group_index)
        if time_index is not None:
            time_type = requested_types.get(time_index)
            time_column = read_time_column(inferrer, relation.from_sql, time_index, time_type)
        input_types = {index: requested_types.get(index) for index in input_indexes}
        if relation.dialect.name == "spark":
            numbers, texts = inferrer.list_expressions(input_types)
            cache_dictionaries(session, relation.from_sql, [class_index_sql, *numbers], texts)
            relation = replace(relation, session=session)  # Binning reads the dictionaries too.
        columns, counts_by_index = inferrer.infer_columns(
            relation.from_sql, input_types, learn_options.requested_columns
        )
        weight_sql, value_counts = None, [counts_by_index[index] for index in input_indexes]
        if weight_indexes:
            weight_sql, positive_count = inferrer.read_weights(relation.from_sql, weight_indexes[0])
            check_has_positive_weight(inferrer.build_raw_column(weight_indexes[0]), positive_count)
            if positive_count < row_count:
                relation = _filter_relation(relation, f"{weight_sql} > 0")
                row_count, value_counts = positive_count, []

        def count_outcomes(rows: Relation, ruleset: RuleSet) -> ContingencyTable:
            weight = table.names[weight_indexes[0]] if weight_indexes else None
            return count_relation_outcomes(
                [ruleset], rows, read_options, weight, reports_inputs=False
            )

        source = SqlSource(
            relation,
            [replace(columns[index], levels=levels.get(index, ())) for index in columns],
            table.names[target_index],
            classes,
            class_index_sql,
            weight_sql,
            row_count,
            count_outcomes,
            cleanup_stack,
            value_counts,
            group_column=group_column,
            time_column=time_column,
        )
        yield source, messages


def _read_target_column(
    inferrer: SqlTypeInferrer, index: int, requested_type: str | None
) -> tuple[tuple[Label, ...], str, int, str]:
    """Return the classes, SQL for the class index, and the labeled rows' count and filter.

    The filter is the empty string if every row is labeled.
    """
    relation, text_sql = inferrer.relation, inferrer.build_text_sql(index)
    dialect, table = relation.dialect, relation.table
    evidence = inferrer.collect_column_evidence(relation.from_sql, index, requested_type)
    reject_identifier_target(inferrer.build_raw_column(index), evidence, requested_type)
    counts = count_frequent_values(relation.session, relation.from_sql, {index: text_sql})[index]
    raw_column, format_detector = inferrer.build_raw_column(index, counts), inferrer.format_detector
    if inferrer.storage_types[index] in ("float", "exact"):
        # The numbers were fetched as text, which a table with declared types would keep as text.
        format_detector = replace(format_detector, table=replace(table, has_types=False))
    classes, codes, messages = read_training_labels(raw_column, format_detector, requested_type)
    if counts.unlisted_value_count:
        distinct_count = len(counts.values) + counts.unlisted_value_count
        check_class_count(raw_column, distinct_count)
    inferrer.messages.extend(messages)

    code_by_text = dict(sorted(zip(decode_texts(counts.values), codes.tolist(), strict=True)))
    arms = " ".join(
        f"WHEN {format_string(dialect, text)} THEN {code}"
        for text, code in code_by_text.items()
        if code != MISSING_CODE
    )
    label_filter = ""
    if missing_texts := [text for text, code in code_by_text.items() if code == MISSING_CODE]:
        label_filter = build_membership_test(
            dialect, Column("", "text"), text_sql, missing_texts, negated=True
        )
    labeled_count = int(counts.row_counts[codes != MISSING_CODE].sum())
    return classes, f"CASE {text_sql} {arms} END", labeled_count, label_filter


def _filter_relation(relation: Relation, condition: str) -> Relation:
    if not condition:
        return relation
    return replace(relation, from_sql=f"(SELECT * FROM {relation.from_sql} t WHERE {condition})")
