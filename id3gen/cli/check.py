"""`id3gen check`: lint a rule file."""

from typing import Annotated

import typer

from id3gen.cli.console import EXIT_FINDINGS, print_to_stderr
from id3gen.cli.option_binding import FlagGroups, FlagValues, RuleFileArgument
from id3gen.cli.result_output import JsonFlag, print_result
lazy from id3gen.analysis.options import SearchOptions
lazy from id3gen.api.rules import load


def run_check(
    rule_file: RuleFileArgument,
    flags: Annotated[FlagValues, FlagGroups(SearchOptions)],
    as_json: JsonFlag = False,
) -> None:
    """Find mistakes in a rule file.

    Reports rows that no rule covers, rules that can never match, typos and violated monotonic
    constraints. Exits with 1 if it finds a fault.
    """
    result = load(rule_file).check(**flags)
    print_result(result, as_json)
    print_to_stderr([result.summary()])
    if not result.passed:
        raise typer.Exit(EXIT_FINDINGS)
