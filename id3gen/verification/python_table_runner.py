"""Run a generated Python file on a table's rows, with the values that the driver returns."""

from collections.abc import Generator, Mapping
from datetime import datetime, timezone
from typing import Any, cast

from id3gen.database.row_stream import iter_row_batches
from id3gen.verification.comparison import BATCH_ROW_COUNT, Runner, transpose_columns
from id3gen.verification.expected_outputs import RowOutput
from id3gen.verification.stored_table import SourceColumn, StoredTable
from id3gen.verification.table_verifier import ScoredBatch


def iter_python_batches(
    run_rows: Runner, table: StoredTable, sources: Mapping[str, SourceColumn]
) -> Generator[ScoredBatch]:
    templates = list(
        dict.fromkeys(sql for source in sources.values() for sql in (source.sql, source.exact_sql))
    )
    select_list = ", ".join(template.replace("{table}", "t", 1) for template in templates)
    query = f"SELECT {select_list or 1} FROM {table.from_sql} t"
    for rows in iter_row_batches(table.database, query, BATCH_ROW_COUNT):
        columns = dict(zip(templates, zip(*rows, strict=True), strict=False))
        driver_values = {
            name: list(map(_make_portable, columns[source.sql])) for name, source in sources.items()
        }
        outputs = run_rows(transpose_columns(driver_values, len(rows)))
        exact_values = [columns[source.exact_sql] for source in sources.values()]
        yield ScoredBatch(exact_values, cast(list[RowOutput], outputs))


def _make_portable(value: Any) -> Any:
    """Replace a time zone with its offset: the file's process cannot import pytz or tzdata."""
    if isinstance(value, datetime) and (offset := value.utcoffset()) is not None:
        return value.replace(tzinfo=timezone(offset))
    return value
