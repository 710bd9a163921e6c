"""Read a `.rules`, `.json` or `.xlsx` file."""

from pathlib import Path

from id3gen.base.errors import Id3genError
from id3gen.base.file_io import decode_unicode
from id3gen.base.gc_control import pause_gc
from id3gen.rules.ruleset import RuleSet
lazy from id3gen.reports.workbook_reader import parse_workbook
lazy from id3gen.rules.json_format import parse_json
lazy from id3gen.rules.text_parser import parse_rules

MAX_FILE_BYTES = 32 * 2**20
_ZIP_SIGNATURE = b"PK\x03\x04"


def read_ruleset(path: Path | str) -> RuleSet:
    with Path(path).open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise Id3genError(
            f"{path} exceeds the size limit for a rule file: {MAX_FILE_BYTES >> 20} MB."
        )
    if content.startswith(_ZIP_SIGNATURE) or str(path).lower().endswith(".xlsx"):
        with pause_gc():
            return parse_workbook(content, str(path))
    return parse_ruleset(decode_unicode(content, path), str(path))


@pause_gc()
def parse_ruleset(text: str, source: str) -> RuleSet:
    if source.lower().endswith(".json") or text.lstrip().startswith("{"):
        return parse_json(text, source)
    return parse_rules(text, source)
