"""`id3gen verify`: run a generated file, and compare its outputs with the rules'."""

from typing import Annotated

import typer

from id3gen.cli.console import EXIT_FINDINGS
from id3gen.cli.option_binding import FlagGroups, FlagValues, RuleFileArgument
lazy from id3gen.api.formats import format_extensions
lazy from id3gen.api.rules import load
lazy from id3gen.tables.options import ReadOptions
lazy from id3gen.verification.options import VerifyOptions


def run_verify(
    rule_file: RuleFileArgument,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help=f"A {format_extensions(runnable_only=True)} file to run."
        ),
    ],
    flags: Annotated[FlagValues, FlagGroups(VerifyOptions, ReadOptions)],
    data: Annotated[
        str | None,
        typer.Option("--data", metavar="DATA", help="Also run the file on this table file's rows."),
    ] = None,
) -> None:
    """Test that a generated file gives the same results as its rules.

    Runs the file on rows at every boundary of the rules. Exits with 1 if a result differs.
    """
    result = load(rule_file).verify(file, data, **flags)
    typer.echo("\n".join(result.report_lines()))
    if not result.passed:
        raise typer.Exit(EXIT_FINDINGS)
