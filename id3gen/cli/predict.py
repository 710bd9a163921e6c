"""`id3gen predict`: score a table."""

from typing import Annotated

import typer

from id3gen.base.errors import Id3genError
from id3gen.cli.option_binding import FlagGroups, FlagValues, RuleFileArgument
lazy from id3gen.api.options import FileScoreOptions, TableScoreOptions
lazy from id3gen.api.rules import load
lazy from id3gen.database.options import ConnectionOptions, DatabaseInput, resolve_input
lazy from id3gen.tables.options import ReadOptions


def run_predict(
    rule_file: RuleFileArgument,
    file_flags: Annotated[FlagValues, FlagGroups(FileScoreOptions, ReadOptions)],
    table_flags: Annotated[FlagValues, FlagGroups(TableScoreOptions)],
    connection_flags: Annotated[FlagValues, FlagGroups(ConnectionOptions)],
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="A table file, or - for stdin. Omit it with --db."),
    ] = None,
    output: Annotated[
        list[str] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .xlsx, .parquet or .jsonl file to write. Repeatable.",
        ),
    ] = None,
) -> None:
    """Add each row's class and probabilities to a table.

    Prints CSV, or writes the files that -o names. With --db, creates the table that --into names.
    """
    rows = resolve_input(data, ConnectionOptions(**connection_flags))
    is_database = isinstance(rows, DatabaseInput)
    if is_database != ("into" in table_flags) or (is_database and output):
        raise Id3genError("with --db, the scores go --into a table; for a file, they go to -o.")
    if is_database:
        load(rule_file).score_into(**table_flags, **connection_flags)
    else:
        load(rule_file).score_file(data, *output or (), **file_flags)
