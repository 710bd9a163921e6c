"""Exit codes, and output on standard error."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
lazy import logging

import typer

lazy from id3gen.api.messages import Id3genWarning, logger

EXIT_FINDINGS = 1
EXIT_BAD_INPUT = 2


def print_to_stderr(lines: Iterable[str]) -> None:
    """Print summary `lines` on standard error, so that standard output can be piped."""
    for line in lines:
        typer.echo(line, err=True)


@contextmanager
def print_library_messages() -> Iterator[None]:
    """Print the library's log records on standard error. Ignore its warnings, which repeat them."""
    handler, previous_level = logging.StreamHandler(sys.stderr), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(action="ignore", category=Id3genWarning):
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
