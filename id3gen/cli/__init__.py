"""The command line. Each command is `run_<name>` in the module `<name>`, and calls the library."""

import io
import os
import signal
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated
lazy from importlib.metadata import version

import typer

from id3gen.base.errors import CombinedError, Id3genError
from id3gen.base.gc_control import reduce_gc
from id3gen.cli.console import EXIT_BAD_INPUT, print_to_stderr
from id3gen.cli.option_binding import bind_option_groups
from id3gen.cli.typer_classes import TextParameterCommand, TextParameterGroup
lazy from id3gen.cli.windows_pipe import open_pipe_writer

COMMANDS = (
    "train",
    "import",
    "compile",
    "predict",
    "evaluate",
    "cutoff",
    "monitor",
    "check",
    "diff",
    "verify",
    "studio",
)
_MODULE_NAMES = {"import": "import_model"}
"""For the commands whose names are Python keywords."""


def build_app(
    bound_commands: Collection[str] = COMMANDS, *, rich_help: bool = False
) -> typer.Typer:
    """Build the application. Commands outside `bound_commands` are only listed in the help."""
    app = typer.Typer(
        cls=TextParameterGroup,
        callback=_declare_global_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode="markdown" if rich_help else None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in COMMANDS:
        module = import_module(f"id3gen.cli.{_MODULE_NAMES.get(name, name)}")
        command = getattr(module, f"run_{name}")
        # Without short_help, typer truncates the summary to one terminal line.
        summary = (command.__doc__ or "").partition("\n")[0]
        callback: Callable[..., None] = (
            bind_option_groups(command) if name in bound_commands else lambda: None
        )
        app.command(name, cls=TextParameterCommand, short_help=summary)(callback)
    return app


@reduce_gc()
def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    _configure_streams()
    # Binding a command imports its option groups, and rich is slow to import, so both are done
    # only for the requested command. No global option takes a value.
    requested = [argument for argument in arguments if not argument.startswith("-")][:1]
    is_command_help = bool(requested) and not {"-h", "--help"}.isdisjoint(arguments)
    app = build_app(requested, rich_help=is_command_help)
    try:
        try:
            with _exit_on_termination_signals():
                app(arguments, prog_name="id3gen")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except CombinedError as error:
        # A URL can hold a password, and flags cannot follow `--`.
        is_printable = not any("://" in argument or argument == "--" for argument in arguments)
        _exit_with_error(error.format_message(["id3gen", *arguments] if is_printable else []))
    except Id3genError as error:
        _exit_with_error(str(error))
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _exit_with_error("out of memory.")


@contextmanager
def _exit_on_termination_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into SystemExit, so that temporary files and tables are removed."""
    signals = [
        number
        for number in signal.Signals
        # A signal that the parent process ignores, as nohup does, stays ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in signals:
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"id3gen {version('id3gen')}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn IF-THEN rules from a table, review them, and compile them to standalone code.

    To start: id3gen train loans.csv --target Status -o risk.rules -o risk.py

    For a command's options: id3gen COMMAND --help
    """


def _configure_streams() -> None:
    """Write piped output as UTF-8, like files. Escape what a console's encoding lacks."""
    if sys.platform == "win32" and sys.stdout is sys.__stdout__ and not sys.stdout.isatty():
        sys.stdout = open_pipe_writer(sys.stdout.fileno())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_piped = stream is sys.stdout and not stream.isatty()
            encoding = "utf-8" if is_piped else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _exit_with_error(message: str) -> None:
    print_to_stderr([f"error: {message}"])
    sys.exit(EXIT_BAD_INPUT)
