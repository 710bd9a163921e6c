"""Identify a file's format from its first bytes and its extension."""

import codecs
import re
from pathlib import Path
from typing import Literal
lazy import zipfile

from id3gen.base.errors import Id3genError

type Compression = Literal["gzip", "bz2", "xz", "zstd", "zip"]
type StatisticalFormat = Literal["sas7bdat", "xport", "sav", "por", "dta"]
type BinaryFormat = Literal["workbook", "parquet", "arrow"] | StatisticalFormat
type TextFormat = Literal["csv", "json", "arff", "html"]

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip")

_COMPRESSION_SIGNATURES: dict[Compression, bytes] = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
}
_FORMAT_SIGNATURES: dict[BinaryFormat, bytes] = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\0\0|\xff\xff\xff\xff...\0|FEA1.{0,255}\0",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sav": rb"\$FL[23]@\(#\)",
    "por": rb".{40}ASCII SPSS PORT FILE|.{456,480}SPSSPORT",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01.{1,5}\0",
}
_FORMATS_BY_SUFFIX: dict[str, BinaryFormat] = {".parquet": "parquet"}
_UNSUPPORTED_SIGNATURES = {
    "a PDF document": rb"%PDF-\d",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,64}\0",
    "a SQLite database, which --db sqlite:///FILE opens": rb"SQLite format 3\0",
    "a DuckDB database, which --db duckdb:///FILE opens": rb".{8}DUCK.\0",
    "an Access database": rb"\0\x01\0\0Standard ",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{256}\0ustar",
    "a SAS format catalog": rb"\0{12}\xc2\xea\x81\x63",
    "a SAS CPORT file": rb"\*\*COMPRESSED\*\* |LIB CONTROL ",
    "an R data file": rb"(?:RDX[23]\n)?X\n\0\0\0",
    "an HDF5 file": rb"\x89HDF",
    "an Avro file": rb"Obj\x01",
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "[content_types].xml", "content.xml"}
_HTML_SUFFIXES = (".xls", ".xlsx", ".html", ".htm")
_HTML_PATTERN = re.compile(
    rb"(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*){0,3}"
    rb"<(?:!doctype html|html|head|body|meta|style|script|title|link|table|div)(?:\s|>[^,;|\t])",
    re.DOTALL,
)
_XML_PATTERN = re.compile(rb"<\?xml\s|mime-version:.*multipart/related", re.DOTALL)
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0e-\x19]")
_MAX_TEXT_CONTROL_CHARACTERS = 3
"""Text may use a few distinct control characters, as separators or as padding."""


def read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def get_format_suffix(file_name: str) -> str:
    """Return the lower-case extension of `file_name`, before any compression extension."""
    path = Path(file_name.lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSION_SUFFIXES else path.suffix


def _match_signature[T](signatures: dict[T, bytes], path: Path) -> T | None:
    prefix = read_prefix(path)
    return next((key for key in signatures if re.match(signatures[key], prefix, re.DOTALL)), None)


def detect_compression(path: Path, suffix: str) -> Compression | None:
    """Return the compression of `path`, or None if it has none or is a workbook."""
    compression = _match_signature(_COMPRESSION_SIGNATURES, path)
    if compression != "zip":
        return compression
    try:
        with zipfile.ZipFile(path) as archive:
            is_workbook = any(name.lower() in _WORKBOOK_MEMBERS for name in archive.namelist())
    except zipfile.BadZipFile, NotImplementedError, ValueError, OSError:
        is_workbook = suffix.startswith((".xls", ".ods"))
    return None if is_workbook else compression


def detect_binary_format(path: Path, suffix: str) -> BinaryFormat | None:
    return _match_signature(_FORMAT_SIGNATURES, path) or _FORMATS_BY_SUFFIX.get(suffix)


def reject_binary_file(path: Path, source: str, encoding: str) -> None:
    """Raise an error that quotes none of its content, unless `path` is text in `encoding`."""
    description = _match_signature(_UNSUPPORTED_SIGNATURES, path)
    text = read_prefix(path).decode(encoding, "ignore")
    controls = _CONTROL_CHARACTER_PATTERN.findall(text)
    if description is None and (
        len(set(controls)) > _MAX_TEXT_CONTROL_CHARACTERS or 0 < len(text) == len(controls)
    ):
        description = "a binary file"
    if description:
        raise Id3genError(f"{source} is {description}. It is not a table file that id3gen reads.")


def detect_text_format(path: Path, source: str, suffix: str) -> TextFormat:
    """Return the format of the UTF-8 file at `path`. Raise an error for unexpected markup."""
    prefix = read_prefix(path).removeprefix(codecs.BOM_UTF8).lstrip().lower()
    is_html = _HTML_PATTERN.match(prefix)
    if is_html or (suffix in _HTML_SUFFIXES and re.match(rb"(?s)<(?!\?xml).*<t[dh][\s>]", prefix)):
        if suffix in _HTML_SUFFIXES:
            return "html"
        raise Id3genError(
            f"{source} is an HTML page, not CSV. If it was downloaded, check the address. "
            "To read a table in the page, give the file the extension .html."
        )
    if _XML_PATTERN.match(prefix):
        raise Id3genError(
            f"{source} is an XML document or a web archive, not CSV or a workbook. "
            "Open it in a spreadsheet application, and save it as .xlsx or .csv."
        )
    if suffix in (".jsonl", ".ndjson", ".json") or prefix.startswith((b'{"', b'[{"')):
        return "json"
    if suffix == ".arff" or re.match(rb"(?:%.*\n\s*)*+@relation", prefix):
        return "arff"
    return "csv"
