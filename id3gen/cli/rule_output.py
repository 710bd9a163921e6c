"""The output flags of `train` and `compile`, and printing or checking their rules."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from id3gen.api.formats import format_extensions
from id3gen.api.output_files import add_companion_paths
from id3gen.api.rules import Rules
from id3gen.base.errors import Id3genError
from id3gen.cli.console import EXIT_FINDINGS, print_to_stderr
from id3gen.cli.option_binding import FlagValues
from id3gen.rules.text_writer import TokenType, format_rules, skip_highlighting

OutputFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help=f"Write a {format_extensions()} file. Repeatable."
    ),
]
CheckFlag = Annotated[
    bool,
    typer.Option(
        "--check", help="Write nothing, and exit with 1 if an -o file is missing or out of date."
    ),
]

_TOKEN_COLORS: dict[TokenType, str] = {
    "header": "bright_black",
    "id": "cyan",
    "keyword": "blue",
    "outcome": "green",
    "counts": "bright_black",
    "comment": "yellow",
}


def print_rules(rules: Rules) -> None:
    use_color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    highlight = _colorize_token if use_color else skip_highlighting
    typer.echo(format_rules(rules.ruleset, highlight), nl=False)


def check_outputs_current(rules: Rules, outputs: Sequence[Path], render_flags: FlagValues) -> None:
    """Exit with `EXIT_FINDINGS` if any of `outputs` is missing or out of date."""
    if not outputs:
        raise Id3genError("--check compares the files named by -o, and none is named.")
    if outdated := rules.find_outdated(*outputs, **render_flags):
        print_to_stderr(
            f"{path} is {'out of date' if path.exists() else 'missing'}." for path in outdated
        )
        raise typer.Exit(EXIT_FINDINGS)
    print_to_stderr([f"Up to date: {', '.join(map(str, outputs))}"])


def print_written_paths(outputs: Sequence[Path], templates: Path | None = None) -> None:
    if paths := add_companion_paths(outputs, templates):
        print_to_stderr([f"Wrote {', '.join(map(str, paths))}"])


def _colorize_token(token_type: TokenType, text: str) -> str:
    return typer.style(text, fg=_TOKEN_COLORS[token_type], bold=token_type == "outcome" or None)
