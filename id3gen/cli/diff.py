"""`id3gen diff`: compare the predictions of two rule files."""

from typing import Annotated

import typer

from id3gen.cli.console import EXIT_FINDINGS
from id3gen.cli.option_binding import FlagGroups, FlagValues
from id3gen.cli.result_output import JsonFlag, print_result
lazy from id3gen.analysis.options import SearchOptions
lazy from id3gen.api.rules import load
lazy from id3gen.database.options import ConnectionOptions
lazy from id3gen.evaluation.options import WeightOptions
lazy from id3gen.tables.options import ReadOptions


def run_diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A rule file: .rules, .json or .xlsx.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The rule file to compare it with.")],
    flags: Annotated[
        FlagValues, FlagGroups(WeightOptions, SearchOptions, ReadOptions, ConnectionOptions)
    ],
    data: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="Count this table's rows that change class or action."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="With --data: write those rows to this file."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two rule files.

    Lists the changed lines, and the input values whose prediction changes. Exits with 1 unless
    the files give every row the same results.
    """
    result = load(old).diff(load(new), data, output=output, **flags)
    print_result(result, as_json)
    if not result.equivalent:
        raise typer.Exit(EXIT_FINDINGS)
