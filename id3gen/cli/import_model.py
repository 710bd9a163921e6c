"""`id3gen import`: convert a LightGBM or XGBoost model file to rules."""

from pathlib import Path
from typing import Annotated

import typer

from id3gen.cli.console import print_to_stderr
from id3gen.cli.option_binding import FlagGroups, FlagValues
lazy from id3gen.api.model_import import from_model
lazy from id3gen.api.options import SaveOptions
lazy from id3gen.api.output_files import check_outputs_replaceable
lazy from id3gen.cli.rule_output import (
    CheckFlag,
    OutputFlag,
    check_outputs_current,
    print_rules,
    print_written_paths,
)
lazy from id3gen.emit.options import RenderOptions
lazy from id3gen.importers.options import ImportOptions


def run_import(
    model_file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A LightGBM text or JSON file, or an XGBoost JSON file."
        ),
    ],
    import_flags: Annotated[FlagValues, FlagGroups(ImportOptions)],
    render_flags: Annotated[FlagValues, FlagGroups(RenderOptions)],
    save_flags: Annotated[FlagValues, FlagGroups(SaveOptions)],
    output: OutputFlag = None,
    check: CheckFlag = False,
) -> None:
    """Convert a LightGBM or XGBoost model to rules.

    Without -o, prints the rules. For scikit-learn, call id3gen.from_model in Python.
    """
    outputs, rules = list(map(Path, output or ())), from_model(model_file, **import_flags)
    check_outputs_replaceable(
        outputs,
        rules.provenance.input_files,
        RenderOptions(**render_flags),
        force=save_flags.get("force", False) or check,
        is_retraining=True,
    )
    print_to_stderr(rules.summary)
    if check:
        check_outputs_current(rules, outputs, render_flags)
    elif outputs:
        rules.save(*outputs, force=True, **render_flags)
        print_written_paths(outputs, RenderOptions(**render_flags).templates)
    else:
        print_rules(rules)
