"""`id3gen compile`: write a rule file in other output formats."""

from pathlib import Path
from typing import Annotated

import typer

from id3gen.base.errors import Id3genError
from id3gen.cli.console import print_to_stderr
from id3gen.cli.option_binding import FlagGroups, FlagValues, RuleFileArgument
lazy from id3gen.analysis.check import find_unreachable_rules
lazy from id3gen.api.inputs import list_input_files
lazy from id3gen.api.messages import report_stale_counts
lazy from id3gen.api.options import SaveOptions
lazy from id3gen.api.output_files import check_outputs_replaceable
lazy from id3gen.api.rules import load
lazy from id3gen.cli.rule_output import (
    CheckFlag,
    OutputFlag,
    check_outputs_current,
    print_rules,
    print_written_paths,
)
lazy from id3gen.database.options import ConnectionOptions
lazy from id3gen.emit.options import RenderOptions
lazy from id3gen.evaluation.options import RecountOptions
lazy from id3gen.rules.ruleset import RuleSet
lazy from id3gen.rules.validation import check_runnable
lazy from id3gen.tables.options import ReadOptions


def run_compile(
    rule_file: RuleFileArgument,
    render_flags: Annotated[FlagValues, FlagGroups(RenderOptions)],
    recount_flags: Annotated[
        FlagValues, FlagGroups(RecountOptions, ReadOptions, ConnectionOptions)
    ],
    save_flags: Annotated[FlagValues, FlagGroups(SaveOptions)],
    output: OutputFlag = None,
    data: Annotated[
        str | None,
        typer.Option(
            "--data",
            metavar="DATA",
            help="Count the rules again on this labeled table, to update their probabilities.",
        ),
    ] = None,
    check: CheckFlag = False,
) -> None:
    """Compile a rule file to code, a report or another rule file.

    Without -o, prints the rules.
    """
    outputs, rules = list(map(Path, output or ())), load(rule_file)
    has_rows = data or recount_flags.get("db") or recount_flags.get("query")
    for name in ("refit", "baseline"):
        if recount_flags.get(name) and not has_rows:
            raise Id3genError(f"--{name} needs --data or --db.")
    check_runnable(rules.ruleset)
    check_outputs_replaceable(
        outputs,
        list_input_files(rule_file, data),
        RenderOptions(**render_flags),
        force=save_flags.get("force", False) or check,
        is_retraining=False,
        new_ruleset=rules.ruleset,
    )
    if not rules.ruleset.as_trained:
        _warn_unreachable_rules(rules.ruleset)
    if has_rows:
        rules = rules.recount(data, **recount_flags)
        print_to_stderr(rules.summary)
    if check:
        check_outputs_current(rules, outputs, render_flags)
    elif outputs:
        rules.save(*outputs, force=True, **render_flags)  # checked above, before any recount
        print_written_paths(outputs, RenderOptions(**render_flags).templates)
    else:
        report_stale_counts(rules.ruleset)
        print_rules(rules)


def _warn_unreachable_rules(ruleset: RuleSet) -> None:
    rules_by_id = {rule.id: rule for rule in ruleset.all_rules}
    for finding in find_unreachable_rules(ruleset):
        location = (
            ruleset.where(rules_by_id[finding.rule], finding.column)
            if finding.rule
            else ruleset.source
        )
        print_to_stderr([f"{location}: warning: {finding.message}"])
