"""`id3gen monitor`: compare new rows with the baseline in a rule file."""

from typing import Annotated

import typer

from id3gen.cli.console import EXIT_FINDINGS
from id3gen.cli.option_binding import FlagGroups, FlagValues, RuleFileArgument
from id3gen.cli.result_output import JsonFlag, print_result
lazy from id3gen.api.options import SaveOptions
lazy from id3gen.api.rules import load
lazy from id3gen.database.options import ConnectionOptions
lazy from id3gen.evaluation.options import MonitorOptions
lazy from id3gen.tables.options import ReadOptions


def run_monitor(
    rule_file: RuleFileArgument,
    flags: Annotated[
        FlagValues, FlagGroups(MonitorOptions, SaveOptions, ReadOptions, ConnectionOptions)
    ],
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="DATA", help="A table file, with or without labels, or - for stdin."
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write an .html page with charts."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Test whether new rows still resemble the training rows.

    Exits with 1 if the scores, rules, actions or inputs have drifted.
    """
    result = load(rule_file).monitor(data, output=output, **flags)
    print_result(result, as_json)
    if result.drifted:
        raise typer.Exit(EXIT_FINDINGS)
