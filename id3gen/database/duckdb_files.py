"""Open files that are too large to load, and Parquet directories, in embedded DuckDB."""

import copy
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from id3gen.base.errors import Id3genError
from id3gen.database.connection import open_embedded
from id3gen.database.engines import StorageType, get_engine
from id3gen.database.parquet_staging import stage_table
from id3gen.database.relation import Relation, build_empty_table, fetch_schema
from id3gen.database.session import Session
from id3gen.database.training_reader import open_sql_source
from id3gen.emit.sql.dialects import DUCKDB
from id3gen.emit.sql.literals import format_string
from id3gen.learn.options import LearnOptions
from id3gen.tables.file_size import read_parquet_metadata
from id3gen.tables.options import ReadOptions
from id3gen.tables.remedies import report_all_problems
from id3gen.tables.schema_readers import open_parquet
from id3gen.tables.table_reader import open_table
from id3gen.tables.training_reader import resolve_column_roles

_MIN_MEMORY_MEGABYTES = 1_000
_MEGABYTES_PER_THREAD = 200


@contextmanager
def open_parquet_directory(directory: Path) -> Iterator[Relation]:
    """Open the Parquet files under `directory` as one relation.

    Columns are matched by name, and Hive partitions such as `year=2024` become columns too.
    """
    paths = sorted(
        path
        for path in directory.rglob("*")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(directory).parts)
    )
    if not paths:
        raise Id3genError(f"{directory} is a directory, and it contains no Parquet files.")
    for path in paths:
        if not read_parquet_metadata(path):
            raise Id3genError(
                f"a directory must contain only Parquet files, and {path} is not one."
            )
    with _open_duckdb_session() as (session, _):
        is_partitioned = any("=" in str(path.parent.relative_to(directory)) for path in paths)
        scan_options = f"union_by_name = true, hive_partitioning = {is_partitioned}"
        relation = _build_relation(session, paths, scan_options, str(directory))
        # The first file's columns come first in the relation, so their indexes are the same.
        levels = open_parquet(paths[0], str(paths[0])).declared_levels
        yield replace(relation, table=replace(relation.table, declared_levels=levels))


@contextmanager
def open_large_file(
    path: Path,
    target: str,
    read_options: ReadOptions,
    learn_options: LearnOptions,
    group: str | None = None,
    time: str | None = None,
) -> Iterator[Relation]:
    """Open the file at `path` as a relation.

    DuckDB scans Parquet directly. Any other format is first copied to Parquet in batches.
    """

    def infer_columns(options: ReadOptions, added_types: Mapping[str, str]) -> None:
        types = {**added_types, **(learn_options.types or {})}
        arguments = (target, options, copy.replace(learn_options, types=types), group, time)
        with (
            _open_file_relation(path, *arguments) as relation,
            open_sql_source(relation, *arguments),
        ):
            pass

    with (
        report_all_problems(path, read_options, infer_columns),
        _open_file_relation(path, target, read_options, learn_options, group, time) as relation,
    ):
        yield relation


@contextmanager
def _open_file_relation(
    path: Path,
    target: str,
    read_options: ReadOptions,
    learn_options: LearnOptions,
    group: str | None,
    time: str | None,
) -> Iterator[Relation]:
    scan_options = "hive_partitioning = false"
    with (
        _open_duckdb_session() as (session, temporary_directory),
        open_table(path, read_options, {target: None, **(learn_options.types or {})}) as table,
    ):
        if read_parquet_metadata(path):
            relation = _build_relation(session, [path], scan_options, table.source)
            yield replace(
                relation,
                table=replace(
                    relation.table, names=table.names, declared_levels=table.declared_levels
                ),
            )
            return
        staging_path = temporary_directory / "table.parquet"
        roles = resolve_column_roles(
            table,
            target,
            learn_options.ignore,
            learn_options.types,
            learn_options.weight,
            group,
            time,
        )
        spellings, written_as = stage_table(table, roles, read_options, staging_path)
        relation = _build_relation(session, [staging_path], scan_options, table.source)
        # The copy has no row numbers, so later messages must not suggest --skip-row.
        yield replace(
            relation,
            table=replace(table, header_candidates={}),
            spellings=spellings,
            written_as=written_as,
        )


@contextmanager
def _open_duckdb_session() -> Iterator[tuple[Session, Path]]:
    """Yield a session with a memory limit, and the temporary directory that it spills to."""
    memory_megabytes = max(_MIN_MEMORY_MEGABYTES, _MEGABYTES_PER_THREAD * (os.cpu_count() or 1))
    with (
        tempfile.TemporaryDirectory(prefix="id3gen-") as temporary_directory,
        open_embedded("duckdb") as database,
    ):
        database.execute(f"SET memory_limit = '{memory_megabytes}MB'")
        database.execute(f"SET temp_directory = {format_string(DUCKDB, temporary_directory)}")
        database.execute("SET preserve_insertion_order = false")
        yield Session(database, get_engine("duckdb")), Path(temporary_directory)


def _build_relation(
    session: Session, paths: Sequence[Path], scan_options: str, source_name: str
) -> Relation:
    """Return a relation that scans the Parquet files at `paths`.

    DuckDB ignores the categoricals in a file's Arrow schema, so they are read here.
    """
    path_list = ", ".join(format_string(DUCKDB, _escape_glob(path)) for path in paths)
    scan_sql = f"read_parquet([{path_list}], {scan_options})"
    names, declared_types = fetch_schema(session, scan_sql)
    arrow_fields = list(pyarrow.parquet.read_schema(paths[0]))
    name_pairs, select_items, storage_types = [], [], list[StorageType]()
    for index, (name, storage_type) in enumerate(zip(names, declared_types, strict=True)):
        if name.startswith("__index_level_"):
            continue
        value_sql = f"p.c{index}"
        arrow_type = arrow_fields[index].type if index < len(arrow_fields) else None
        if getattr(arrow_type, "tz", None):
            value_sql = f"timezone('UTC', {value_sql})"
        select_items.append(f"{value_sql} AS c{index}")
        name_pairs.append((name, f"c{index}"))
        storage_types.append(
            storage_type if arrow_type is None else _refine_storage_type(storage_type, arrow_type)
        )
    aliases = ", ".join(f"c{index}" for index in range(len(names)))
    from_sql = f"(SELECT {', '.join(select_items)} FROM {scan_sql} p ({aliases}))"
    display_names, stored_names = zip(*name_pairs, strict=True)
    table = build_empty_table(source_name, display_names)
    # A scan of Parquet costs only the columns that it reads, and grouping each column alone is
    # three times as fast. But each scan opens every file, which is slow for many small files.
    if len(paths) == 1:
        engine = replace(session.engine, per_column_cte="NOT MATERIALIZED ({query})")
        session = replace(session, engine=engine)
    return Relation(session, from_sql, table, stored_names, storage_types)


def _escape_glob(path: Path) -> str:
    """Return the absolute `path` with its wildcards in brackets: DuckDB reads a path as a glob."""
    return "".join(f"[{char}]" if char in "*?[" else char for char in str(path.absolute()))


def _refine_storage_type(declared_type: StorageType, arrow_type: Any) -> StorageType:
    if pa.types.is_duration(arrow_type) or "binary" in str(arrow_type):
        return "other"
    is_categorical = pa.types.is_dictionary(arrow_type) and declared_type == "text"
    return "category" if is_categorical else declared_type
