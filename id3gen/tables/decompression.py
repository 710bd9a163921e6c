"""Extract a table from a compressed file or a zip archive, within the size limit."""

import errno
import re
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any
lazy from compression import bz2, gzip, lzma, zlib, zstd

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.tables.file_formats import Compression
from id3gen.tables.limits import ExpansionLimit
from id3gen.tables.sas_catalogs import CATALOG_SUFFIX, list_catalog_names

_CHUNK_BYTES = 2**20
_DOCUMENT_PATTERN = re.compile(
    r"(?:readme|licen[cs]e|notice|citation|changelog)(?:\.txt)?|thumbs\.db|desktop\.ini"
    r"|.*\.(?:md|rst|pdf|docx?|rtf|names|png|jpe?g|py|r|sas|do|sps|sas7bcat)",
    re.IGNORECASE,
)
"""Matches the names of the files that accompany a table in an archive."""


def decompress_stream(
    path: Path, compression: Compression, output_path: Path, limit: ExpansionLimit
) -> bool:
    """Write the content of `path` to `output_path`, and return whether it is ASCII."""
    openers: dict[Compression, Callable[[Path], Any]] = {
        "gzip": gzip.open,
        "bz2": bz2.open,
        "xz": lzma.open,
        "zstd": zstd.open,
    }
    with _translate_errors(limit.source, compression), openers[compression](path) as stream:
        return _copy_stream(stream, output_path, limit)


def extract_table(path: Path, output_path: Path, limit: ExpansionLimit) -> tuple[str, bool]:
    """Write the only table in the zip archive `path`. Return its name and whether it is ASCII."""
    with _translate_errors(limit.source, "zip"), zipfile.ZipFile(path) as archive:
        member = _select_member(archive, limit.source)
        output_paths = {member.filename: output_path}
        catalog_names = list_catalog_names(PurePosixPath(member.filename))
        if name := next((name for name in catalog_names if name in archive.namelist()), None):
            output_paths[name] = output_path.with_suffix(CATALOG_SUFFIX)
        if member.flag_bits & 1:
            raise Id3genError(f"{limit.source} is an encrypted zip archive. Extract it first.")
        is_ascii = True
        for name, member_path in output_paths.items():
            with archive.open(name) as stream:
                is_ascii &= _copy_stream(stream, member_path, limit)
    return member.filename, is_ascii


def _select_member(archive: zipfile.ZipFile, source: str) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and not re.search(r"(?:^|/)(?:\.[^./]|__MACOSX/|~\$)", member.filename)
        and not _DOCUMENT_PATTERN.fullmatch(PurePosixPath(member.filename).name)
    ]
    if not members:
        raise Id3genError(f"{source} is a zip archive that contains no table.")
    if len(members) > 1:
        names = format_list([repr(member.filename) for member in members])
        raise Id3genError(
            f"{source} is a zip archive with {len(members):,} files that may be tables: {names}. "
            "Extract the one to read."
        )
    return members[0]


def _copy_stream(stream: IO[bytes], output_path: Path, limit: ExpansionLimit) -> bool:
    """Decompress `stream` while another thread writes the previous chunk.

    Return whether the content is ASCII, which spares encoding detection a second pass.
    """
    byte_count, is_ascii = 0, True
    with output_path.open("wb") as output_file, ThreadPoolExecutor(1) as executor:
        pending_write = executor.submit(output_file.write, b"")
        while chunk := stream.read(_CHUNK_BYTES):
            limit.check_size(byte_count := byte_count + len(chunk))
            is_ascii = is_ascii and chunk.isascii()
            pending_write.result()
            pending_write = executor.submit(output_file.write, chunk)
        pending_write.result()
    return is_ascii


@contextmanager
def _translate_errors(source: str, compression: Compression) -> Iterator[None]:
    try:
        yield
    except Id3genError:
        raise
    except NotImplementedError as error:
        raise Id3genError(f"{source} cannot be extracted: {error}. Extract it first.") from None
    except (
        *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
        *(EOFError, OSError, ValueError, RuntimeError),
    ) as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise  # The file system failed, as when the disk is full.
        # Some messages quote bytes of the file.
        reason = re.split(r" \(?b['\"]", str(error))[0]
        raise Id3genError(f"{source} is a corrupt {compression} file: {reason}.") from None
