"""Decode text files, and write output files atomically without overwriting an input."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from id3gen.base.errors import Id3genError

STDIN_PATH = Path("-")


def decode_unicode(content: bytes, source: object) -> str:
    """Decode the `content` of a rule file or source file. An error names `source` and the line.

    Code pages are not detected: a misdetected one would yield a condition that never matches.
    """
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise Id3genError(
            f"{source}:{line_number}: the file is not UTF-8 or UTF-16 text. "
            "Save the file with UTF-8 encoding."
        ) from None


def check_outputs_are_not_inputs(output_paths: Iterable[Path], input_paths: Iterable[Path]) -> None:
    """Raise if an output is an input file. STDIN_PATH stands for the file redirected to stdin."""
    input_stats = [
        os.fstat(0) if path == STDIN_PATH else path.stat()
        for path in input_paths
        if path == STDIN_PATH or path.exists()
    ]
    for output in output_paths:
        if output.is_file() and any(os.path.samestat(output.stat(), stat) for stat in input_stats):
            raise Id3genError(f"{output} is an input of this command. Choose another output name.")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block raises no exception.

    A FIFO or a device must not be replaced, so for those `path` itself is yielded.
    """
    if path.is_dir():
        raise Id3genError(f"{path} is a directory. Specify a file inside it.")
    if path.exists() and not path.is_file():
        yield path
        return
    destination = path.resolve()  # Replace the target of a symbolic link, not the link.
    destination.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = destination.with_name(f".{secrets.token_hex(6)}.part")
    try:
        temporary_path.touch(exist_ok=False)
        if destination.exists():
            shutil.copymode(destination, temporary_path)
        yield temporary_path
        os.replace(temporary_path, destination)
    except OSError as error:
        if error.filename in (None, str(temporary_path)):
            raise Id3genError(f"cannot write {path}: {error.strerror or error}.") from error
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_files_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write all of `contents` to temporary files before replacing any destination."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stack.enter_context(replace_atomically(path)).write_bytes(content)
