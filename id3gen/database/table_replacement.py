"""Replace an existing table with a query's rows, and lose neither the input nor a dependent."""

from collections.abc import Mapping, Sequence

from id3gen.database.connection import DatabaseError
from id3gen.database.output_table import OutputTable
from id3gen.database.output_table_duckdb import DuckdbOutputTable
from id3gen.database.output_table_mysql import MysqlOutputTable
from id3gen.database.output_table_postgres import PostgresOutputTable
from id3gen.database.output_table_spark import SparkOutputTable
from id3gen.database.output_table_sqlite import SqliteOutputTable
from id3gen.database.relation import Relation

_TABLE_CLASSES: dict[str, type[OutputTable]] = {
    "sqlite": SqliteOutputTable,
    "duckdb": DuckdbOutputTable,
    "postgres": PostgresOutputTable,
    "mysql": MysqlOutputTable,
    "spark": SparkOutputTable,
}


def replace_table(relation: Relation, table_name: str, query: str) -> None:
    """Store the rows of `query`, which reads `relation`, in the existing table `table_name`."""
    table = _TABLE_CLASSES[relation.dialect.name](relation.session, table_name)
    if table.is_read_by(relation.from_sql):
        raise table.build_input_error()
    if references := table.list_foreign_keys():
        raise table.build_refusal(
            f"it is referenced by {', '.join(references)}. Choose another name for --into."
        )
    with table.reserve_table_name() as staging_name:
        table.stage_rows(staging_name, query)
        old_types, new_types = map(table.fetch_column_types, (table.name, staging_name))
        obstacle = table.find_transaction_obstacle()
        has_same_columns = list(old_types.items()) == list(new_types.items())
        if has_same_columns and not obstacle:
            _replace_rows(table, staging_name, list(new_types))
            return
        column_changes = _describe_column_changes(old_types, new_types)
        dependents = table.list_dependents(staging_name)
        if column_changes:
            dependents += table.list_views()
        if not dependents:
            table.swap_table(staging_name)
        elif cause := column_changes or obstacle:
            raise table.build_refusal(
                f"{cause}, and recreating the table would lose or invalidate "
                f"{', '.join(dict.fromkeys(dependents))}. "
                "Alter or drop the table, or choose another name for --into."
            )
        else:
            table.widen_columns(new_types)
            _check_conversions(table, staging_name, new_types)
            _replace_rows(table, staging_name, list(new_types))


def _describe_column_changes(old_types: Mapping[str, str], new_types: Mapping[str, str]) -> str:
    """Return which column names differ, or the empty string if none does."""
    changes = [
        f"{verb} {', '.join(names)}"
        for verb, names in (
            ("add", [name for name in new_types if name not in old_types]),
            ("lack", [name for name in old_types if name not in new_types]),
        )
        if names
    ]
    return f"the new columns {' and '.join(changes)}" if changes else ""


def _check_conversions(table: OutputTable, staging_name: str, new_types: Mapping[str, str]) -> None:
    """Refuse if a column's type would change a value, as an integer type does by rounding."""
    staging_sql = table.qualify_name(staging_name)
    for name, old_type in table.fetch_column_types(table.name).items():
        if old_type == new_types[name]:
            continue
        select_sql = f"SELECT {table.quote_name(name)} FROM"
        with table.reserve_table_name() as copy_name:
            copy_sql = table.qualify_name(copy_name)
            table.create_table(copy_name, f"{select_sql} {table.sql} LIMIT 0")
            values_sql = f"SELECT {table.format_comparable(name, old_type)} AS v FROM"
            difference_sql = f"{values_sql} {staging_sql} EXCEPT {values_sql} {copy_sql}"
            refusal = table.build_refusal(
                f"its column {name} has the type {old_type}, which would change the new "
                "values. Alter or drop the table, or choose another name for --into."
            )
            try:
                table.execute(f"INSERT INTO {copy_sql} {select_sql} {staging_sql}")
                if table.execute(f"SELECT 1 FROM ({difference_sql}) d LIMIT 1").rows:
                    raise refusal
            except DatabaseError as error:  # The engine cannot convert or compare the two types.
                raise refusal from error


def _replace_rows(table: OutputTable, staging_name: str, column_names: Sequence[str]) -> None:
    columns_sql = ", ".join(map(table.quote_name, column_names))
    staging_sql = table.qualify_name(staging_name)
    with table.open_transaction():
        table.delete_rows()
        table.execute(
            f"INSERT INTO {table.sql} ({columns_sql}) SELECT {columns_sql} FROM {staging_sql}"
        )
        [expected_count], [stored_count] = (
            table.session.fetch_row(f"SELECT COUNT(*) FROM {table_sql}")
            for table_sql in (staging_sql, table.sql)
        )
        if stored_count != expected_count:
            raise table.build_refusal(
                f"its triggers or constraints would store {stored_count:,} rows "
                f"instead of {expected_count:,}."
            )
