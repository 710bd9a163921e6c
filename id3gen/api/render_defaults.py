"""Complete the output options from the table that the rules were counted on, or from --schema."""

from collections.abc import Mapping

from msgspec import structs

from id3gen.base.errors import Id3genError
from id3gen.emit.options import RenderOptions
lazy from id3gen.database.table_schema import read_table_schema
lazy from id3gen.emit.sql.dialects import get_dialect
lazy from id3gen.emit.sql.table_schema import TableSchema


def resolve_render_options(
    options: RenderOptions, defaults: Mapping[str, str], training_schema: TableSchema | None
) -> RenderOptions:
    """Return `options` with `defaults`, and with the `TableSchema` of the table if it is known."""
    table = options.table or defaults.get("table")
    if options.schema is not None:
        if table is None:
            raise Id3genError("--schema needs --table NAME, the table whose column types to read.")
        schema = read_table_schema(options.schema, table)
        dialect = options.dialect or schema.dialect_name
        return structs.replace(options, table=table, dialect=dialect, schema=schema)
    options = structs.replace(
        options, table=table, dialect=options.dialect or defaults.get("dialect")
    )
    reads_training_table = (
        training_schema is not None
        and table == defaults.get("table")
        and get_dialect(options.dialect).name == training_schema.dialect_name
        and not options.rename
    )
    return structs.replace(options, schema=training_schema) if reads_training_table else options
