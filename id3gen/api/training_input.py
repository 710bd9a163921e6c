"""Open the training table, in memory or in an engine, together with the typed rules for it."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from id3gen.api.config import TrainConfig
from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.database.relation_resolver import resolve_relation
from id3gen.emit.sql.table_schema import TableSchema
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.nominal_numbers import list_abstaining_codes
from id3gen.learn.options import LearnOptions
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.formatting import format_name
from id3gen.rules.ruleset import RuleSet
from id3gen.tables.file_size import is_large_file
from id3gen.tables.text_normalization import fold_text
from id3gen.tables.training_reader import read_training_table
from id3gen.tables.typed_columns import NumericColumn
lazy from id3gen.api.policy_input import (
    describe_unknown_categories,
    parse_policy,
    read_policy_text,
)
lazy from id3gen.database.duckdb_files import open_large_file
lazy from id3gen.database.training_reader import open_sql_source


@dataclass(frozen=True)
class TrainingInput:
    source: TrainingSource
    options: LearnOptions
    """Its `ignore` also has the columns of `source` that only `policy` may test."""
    messages: Sequence[str]
    schema: TableSchema | None
    policy: RuleSet | None = None
    private_columns: Sequence[str] = ()
    """The identifiers that were read because `policy` tests them."""


def is_standard_input(data: Any) -> bool:
    return isinstance(data, str) and data == "-"


@contextmanager
def open_training_input(data: Any, config: TrainConfig) -> Iterator[TrainingInput]:
    learn, split_columns = config.learn, config.validation.split_columns
    split_messages = [
        f"Left out as the --{option_name} column: {format_name(column_name)}."
        for option_name, column_name in split_columns.items()
    ]
    # The learner declares an ignored column whose name collides with an output.
    ignored_names = [*learn.ignore, *split_columns.values()]
    if learn.policy is None:
        with _open_source(data, config, learn) as (source, messages, schema):
            options = copy.replace(learn, ignore=ignored_names)
            yield TrainingInput(source, options, messages + split_messages, schema)
        return

    policy_text = read_policy_text(learn.policy)
    unread_names = [name for name in learn.ignore if not policy_text.mentions_column(name)]
    read_options = copy.replace(learn, ignore=unread_names)
    with ExitStack() as stack:
        source, messages, schema = stack.enter_context(_open_source(data, config, read_options))
        private_names = [
            profile.name
            for profile in source.profile_columns()
            if profile.identifier_kind and policy_text.mentions_column(profile.name)
        ]
        if private_names:
            if is_standard_input(data):
                raise Id3genError(
                    f"the policy tests the identifier {private_names[0]!r}, for which the table "
                    "must be read twice. Pass a file instead of standard input."
                )
            stack.close()
            read_options = copy.replace(read_options, include=[*learn.include, *private_names])
            source, messages, schema = stack.enter_context(_open_source(data, config, read_options))
        profiles, folded_names = source.profile_columns(), set(map(fold_text, learn.ignore))
        ignored_names += [each.name for each in profiles if fold_text(each.name) in folded_names]
        options = copy.replace(learn, ignore=list(dict.fromkeys(ignored_names + private_names)))
        policy = parse_policy(policy_text, source, options, private_names)
        messages += [*split_messages, *describe_unknown_categories(policy)]
        yield TrainingInput(source, options, messages, schema, policy, private_names)


@contextmanager
def _open_source(
    data: Any, config: TrainConfig, learn: LearnOptions
) -> Iterator[tuple[TrainingSource, list[str], TableSchema | None]]:
    """Yield the training rows, their messages and their schema."""
    target, read, count_in = config.target, config.read, config.database.count_in
    relation_context, messages = resolve_relation(data), []
    split_columns = config.validation.split_columns
    path = Path(data) if relation_context is None and isinstance(data, str | PathLike) else None
    if path and (count_in == "duckdb" or (count_in == "auto" and is_large_file(path))):
        relation_context = open_large_file(path, target, read, learn, **split_columns)
        messages = [
            "Counted in DuckDB, where --lookahead defaults to 0. --count-in memory loads the file."
        ]
    if relation_context is None:
        table = read_training_table(
            data,
            target,
            read,
            ignore=learn.ignore,
            include=learn.requested_columns,
            types=learn.types,
            weight=learn.weight,
            **split_columns,
        )
        names, code_messages = _select_text_codes(MemorySource(table), learn)
        columns = tuple(
            column.convert_to_text()
            if isinstance(column, NumericColumn) and column.name in names
            else column
            for column in table.columns
        )
        yield MemorySource(replace(table, columns=columns)), [*table.messages, *code_messages], None
        return

    with (
        relation_context as relation,
        open_sql_source(relation, target, read, learn, **split_columns) as (source, lines),
    ):
        names, code_messages = _select_text_codes(source, learn)
        if names:
            source.value_counts, source.columns = (
                (),
                [
                    column.convert_to_text(relation.dialect) if column.name in names else column
                    for column in source.columns
                ],
            )
        yield source, messages + lines + code_messages, relation.schema


def _select_text_codes(source: TrainingSource, learn: LearnOptions) -> tuple[list[str], list[str]]:
    """Return the number columns that --on-unknown abstain reads as text, and a summary line."""
    if learn.on_unknown != "abstain" or not (
        names := list_abstaining_codes(source.profile_columns(), learn)
    ):
        return [], []
    return names, [
        "Read as categories, so that an unseen code gets no class: "
        f"{format_list(list(map(format_name, names)), 20)}. --type NAME=number keeps the numbers."
    ]
