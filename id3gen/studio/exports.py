"""Previews and downloads of every output format, with the bytes that the command line writes."""

import re
import sys
from keyword import iskeyword
from typing import NamedTuple
from unicodedata import normalize

from id3gen.api.formats import OUTPUT_FORMATS, get_format
from id3gen.emit.sql.dialects import DIALECTS
from id3gen.reports.context import ReportContext
from id3gen.reports.decision_table import build_decision_table
from id3gen.reports.formatting import format_display_text
from id3gen.reports.sheet_writer import SheetColumn
from id3gen.studio.editor_state import Draft
from id3gen.studio.forms import REASONS_FORM, SQL_FORM, FormData

DEFAULT_EXTENSION = "sql"
MENU_FORMATS = sorted(OUTPUT_FORMATS, key=lambda entry: entry.extension != DEFAULT_EXTENSION)
DIALECT_NAMES = tuple(DIALECTS)

_MAX_PREVIEW_LENGTH = 200_000


class ExportPreview(NamedTuple):
    """With neither `text` nor `sheet`, the browser displays the file itself."""

    text: str | None = None
    is_truncated: bool = False
    sheet: list[SheetColumn] | None = None


def parse_selection(form: FormData, previous: FormData) -> dict[str, str]:
    """Return `previous`, updated with the export fields of `form`, with a valid `format`."""
    controls = [*SQL_FORM.controls, *REASONS_FORM.controls]
    names = ["format", "dialect", *(control.name for control in controls)]
    selection = {name: value for name in names if (value := form.get(name, previous.get(name)))}
    is_known = any(entry.extension == selection.get("format") for entry in OUTPUT_FORMATS)
    return selection if is_known else selection | {"format": DEFAULT_EXTENSION}


def sanitize_stem(stem: str) -> str:
    return stem if format_display_text(stem) == stem else "rules"


def build_file_name(draft: Draft, selection: FormData) -> str:
    extension = selection["format"]
    stem = get_format(extension).default_stem or sanitize_stem(draft.original.stem)
    return f"{_convert_to_module_name(stem) if extension == 'py' else stem}.{extension}"


def _convert_to_module_name(stem: str) -> str:
    """Return a name that can be imported, and that shadows no module of the standard library."""
    name = re.sub(r"\W+", "_", normalize("NFKC", stem)).strip("_")
    if not name.isidentifier() or iskeyword(name) or name in sys.stdlib_module_names:
        name = f"rules_{name}"
    return name if name.isidentifier() else "rules"


def render_export(draft: Draft, selection: FormData) -> bytes:
    options = REASONS_FORM.parse_values(selection)
    if selection["format"] == "sql":
        options |= {"dialect": selection.get("dialect"), **SQL_FORM.parse_values(selection)}
    return draft.rules.render_bytes(selection["format"], **options)


def build_preview(draft: Draft, selection: FormData) -> ExportPreview:
    """Always render the file, so that an error appears in the preview and not in the download."""
    content = render_export(draft, selection)
    match get_format(selection["format"]).preview:
        case "sheet":
            context = ReportContext(draft.rules.ruleset, draft.rules.evaluation)
            return ExportPreview(sheet=list(build_decision_table(context)))
        case "page":
            return ExportPreview()
        case "text":
            text = content.decode()
            return ExportPreview(text[:_MAX_PREVIEW_LENGTH], len(text) > _MAX_PREVIEW_LENGTH)
