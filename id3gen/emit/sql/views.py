"""The statement that creates a view, or replaces it if it exists."""

from id3gen.base.errors import Id3genError
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.dialects import Dialect

_REPLACEMENT_BY_DIALECT = {
    "sqlite": "DROP VIEW IF EXISTS {view};\nCREATE VIEW {view} AS",
    "sqlserver": "CREATE OR ALTER VIEW {view} AS",
}


def format_view_opening(dialect: Dialect, view_sql: str, options: RenderOptions) -> str:
    """Return the SQL that precedes the query of the view named `view_sql`."""
    if options.replace_view and options.form != "view":
        raise Id3genError("--replace-view requires --form view.")
    if not options.replace_view:
        return f"CREATE VIEW {view_sql} AS"
    template = _REPLACEMENT_BY_DIALECT.get(dialect.name, "CREATE OR REPLACE VIEW {view} AS")
    return template.format(view=view_sql)
