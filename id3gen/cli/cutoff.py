"""`id3gen cutoff`: print the strategy table, and write the cut-offs that meet a target."""

from pathlib import Path
from typing import Annotated

import typer

from id3gen.base.errors import Id3genError
from id3gen.cli.console import EXIT_FINDINGS
from id3gen.cli.option_binding import FlagGroups, FlagValues, RuleFileArgument
from id3gen.cli.result_output import JsonFlag, print_result
lazy from id3gen.api.inputs import list_input_files
lazy from id3gen.api.options import SaveOptions
lazy from id3gen.api.output_files import check_outputs_replaceable
lazy from id3gen.api.rules import load
lazy from id3gen.cli.rule_output import OutputFlag, print_written_paths
lazy from id3gen.database.options import ConnectionOptions
lazy from id3gen.emit.options import RenderOptions
lazy from id3gen.evaluation.options import CutoffOptions
lazy from id3gen.tables.options import ReadOptions


def run_cutoff(
    rule_file: RuleFileArgument,
    cutoff_flags: Annotated[FlagValues, FlagGroups(CutoffOptions)],
    input_flags: Annotated[FlagValues, FlagGroups(ReadOptions, ConnectionOptions)],
    save_flags: Annotated[FlagValues, FlagGroups(SaveOptions)],
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="DATA",
            help="A labeled table file that the rules were not trained on, or - for stdin.",
        ),
    ] = None,
    output: OutputFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Choose the cut-offs at which rows are accepted, referred or declined.

    Prints the acceptance rate and the bad rate of each cut-off. To select one, give a target:
    --max-rate, --accept-rate, --cost or --profit. -o then writes the rules with that cut-off.
    Exits with 1 if no cut-off meets the target.
    """
    outputs, rules = list(map(Path, output or ())), load(rule_file)
    if outputs and not CutoffOptions(**cutoff_flags).has_target:
        raise Id3genError("-o needs a target: --max-rate, --accept-rate, --cost or --profit.")
    check_outputs_replaceable(
        outputs,
        list_input_files(rule_file, data),
        RenderOptions(),
        force=save_flags.get("force", False),
        is_retraining=False,
        new_ruleset=rules.ruleset,
    )
    result = rules.cutoff(data, **cutoff_flags, **input_flags)
    print_result(result, as_json)
    if result.target_met is False:
        raise typer.Exit(EXIT_FINDINGS)
    if outputs and result.rules is not None:
        result.rules.save(*outputs, force=True)  # checked above, before the table was read
        print_written_paths(outputs)
