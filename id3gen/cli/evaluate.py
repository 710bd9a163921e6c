"""`id3gen evaluate`: compute a rule file's metrics on labelled rows."""

from typing import Annotated

import typer

from id3gen.cli.option_binding import FlagGroups, FlagValues, RuleFileArgument
from id3gen.cli.result_output import JsonFlag, print_result
lazy from id3gen.api.rules import load
lazy from id3gen.database.options import ConnectionOptions
lazy from id3gen.evaluation.options import GroupOptions
lazy from id3gen.tables.options import ReadOptions


def run_evaluate(
    rule_file: RuleFileArgument,
    flags: Annotated[FlagValues, FlagGroups(GroupOptions, ReadOptions, ConnectionOptions)],
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="A table file with the target column, or - for stdin."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure how well the rules predict a labeled table."""
    print_result(load(rule_file).evaluate(data, **flags), as_json)
