"""`id3gen train`: learn rules from a table."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from id3gen.cli.console import print_to_stderr
from id3gen.cli.option_binding import FlagGroups, FlagValues
lazy from id3gen.api.config import TRAIN_OPTION_GROUPS, parse_train_config
lazy from id3gen.api.inputs import list_input_files
lazy from id3gen.api.options import SaveOptions
lazy from id3gen.api.output_files import check_outputs_replaceable
lazy from id3gen.api.training import train_from_config
lazy from id3gen.base.progress import show_progress
lazy from id3gen.cli.rule_output import (
    CheckFlag,
    OutputFlag,
    check_outputs_current,
    print_rules,
    print_written_paths,
)
lazy from id3gen.emit.options import RenderOptions


def run_train(
    train_flags: Annotated[FlagValues, FlagGroups(*TRAIN_OPTION_GROUPS, is_negatable=True)],
    render_flags: Annotated[FlagValues, FlagGroups(RenderOptions)],
    save_flags: Annotated[FlagValues, FlagGroups(SaveOptions)],
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="DATA",
            help="A table file, a directory of Parquet files, or - for stdin. Omit it with --db.",
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            "--target",
            "-t",
            metavar="COL",
            help="The column to predict. Required, here or in --config.",
        ),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(
            "--config",
            metavar="FILE",
            help="A TOML file of training options, which flags override.",
        ),
    ] = None,
    output: OutputFlag = None,
    steps: Annotated[
        bool,
        typer.Option("--steps", help="Show why each split was chosen, with its gains."),
    ] = False,
    check: CheckFlag = False,
) -> None:
    """Learn rules from a table.

    Prints the rules and a summary, and writes the files that -o names.
    """
    outputs = list(map(Path, output or ()))
    arguments = {"data": data, "target": target, "config": config}
    train_config = parse_train_config(
        {name: value for name, value in arguments.items() if value is not None} | train_flags
    )
    # Whether a file's comments were copied from the policy is known only after training.
    is_forced, has_policy = save_flags.get("force", False), train_config.learn.policy is not None
    check_outputs_replaceable(
        outputs,
        list_input_files(*train_config.inputs),
        RenderOptions(**render_flags),
        force=is_forced or check or has_policy,
        is_retraining=True,
    )
    # The learner cannot know its number of steps in advance, so the bar has no total.
    with show_progress("Learning", unit="steps") as advance:

        def count_step(_stage: str, _fraction: float) -> None:
            advance(1)

        rules = train_from_config(train_config, count_step)
    if check:
        check_outputs_current(rules, outputs, render_flags)
        return
    rules.save(*outputs, force=is_forced or not has_policy, **render_flags)
    if steps and (step_lines := rules.format_steps()):
        # In a pipe the steps are comments, so that the output is still a rule file.
        prefix = "" if sys.stdout.isatty() else "# "
        typer.echo("\n".join((prefix + line).rstrip() for line in step_lines))
    print_rules(rules)
    print_to_stderr(["", *rules.summary] if sys.stdout.isatty() else rules.summary)
    print_written_paths(outputs, RenderOptions(**render_flags).templates)
