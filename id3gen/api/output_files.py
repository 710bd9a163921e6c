"""Write or compare output files, and protect the files that they would replace."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from id3gen.api.formats import OutputFormat, RenderRequest, get_format_for_path, render_output
from id3gen.api.rule_files import MAX_FILE_BYTES, read_ruleset
from id3gen.base.errors import Id3genError
from id3gen.base.file_io import check_outputs_are_not_inputs, write_files_atomically
from id3gen.emit.options import RenderOptions
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.list_naming import find_custom_lists
from id3gen.rules.named_lists import ListDefinition
from id3gen.rules.ruleset import AnyRule, RuleSet
lazy from id3gen.api.output_origin import FileOrigin, detect_origin


def check_outputs_replaceable(
    outputs: Sequence[Path],
    inputs: Iterable[Path],
    options: RenderOptions,
    *,
    force: bool,
    is_retraining: bool,
    new_ruleset: RuleSet | None = None,
) -> None:
    """Raise if an output is an input, has an unknown extension or, unless `force`, would be lost.

    A file would be lost if it was edited, or if id3gen did not write it. Commands call this before
    any long work. `new_ruleset` is the rules to write, if known.
    """
    check_outputs_are_not_inputs(outputs, inputs)
    outputs = add_companion_paths(outputs, options.templates)
    for path in outputs:
        output_format = get_format_for_path(path, options.templates)
        if force or not path.is_file() or not path.stat().st_size:
            continue
        if not output_format.is_rule_file:
            _check_generated_file(path, output_format, options.templates)
            if is_retraining and output_format.is_binary and _holds_edited_rules(path, new_ruleset):
                raise _build_overwrite_error(path, "holds rules that are not as trained")
        elif _has_manual_edits(path, output_format, options, is_retraining, new_ruleset):
            raise _build_overwrite_error(path, "was written or edited by hand")


def add_companion_paths(outputs: Sequence[Path], templates: Path | None) -> list[Path]:
    """Return `outputs` with the files that are written beside them, such as a C header."""
    paths = []
    for path in outputs:
        extension = get_format_for_path(path, templates).companion_extension
        paths += [path, path.with_suffix(f".{extension}")] if extension else [path]
    return list(dict.fromkeys(paths))


def write_outputs(outputs: Sequence[Path], request: RenderRequest) -> None:
    outputs = add_companion_paths(outputs, request.options.templates)
    write_files_atomically({path: _render_for_path(path, request) for path in outputs})


def find_outdated_outputs(outputs: Sequence[Path], request: RenderRequest) -> list[Path]:
    outputs = add_companion_paths(outputs, request.options.templates)
    return [path for path in outputs if not _has_content(path, _render_for_path(path, request))]


def _render_for_path(path: Path, request: RenderRequest) -> bytes:
    output_format = get_format_for_path(path, request.options.templates)
    content = render_output(output_format, replace(request, file_stem=path.stem))
    if output_format.is_rule_file and len(content) > MAX_FILE_BYTES:
        raise Id3genError(
            f"{path} would have {len(content) >> 20} MB, and id3gen reads rule files of up to "
            f"{MAX_FILE_BYTES >> 20} MB. Use fewer rules, or .rules, which is smaller than .json."
        )
    return content


def _has_content(path: Path, expected: bytes) -> bool:
    """Compare without line endings, which version control may change."""
    return path.is_file() and path.read_bytes().splitlines() == expected.splitlines()


def _check_generated_file(path: Path, output_format: OutputFormat, templates: Path | None) -> None:
    match detect_origin(path.read_bytes(), output_format, templates):
        case FileOrigin.EDITED:
            raise _build_overwrite_error(path, "was edited after id3gen wrote it")
        case FileOrigin.FOREIGN:
            raise _build_overwrite_error(path, "is not recognized as id3gen's output")


def _holds_edited_rules(workbook_path: Path, new_ruleset: RuleSet | None) -> bool:
    """A compiled workbook may be the only copy of typed rules. A released one is only a report."""
    try:
        existing = read_ruleset(workbook_path)
    except Id3genError:
        return False
    return not (existing.as_trained or _has_only_policy_comments(existing, new_ruleset))


def _build_overwrite_error(path: Path, reason: str) -> Id3genError:
    return Id3genError(
        f"{path} {reason}, and would be lost. Choose another name, or overwrite it with --force."
    )


def _has_manual_edits(
    path: Path,
    output_format: OutputFormat,
    options: RenderOptions,
    is_retraining: bool,
    new_ruleset: RuleSet | None,
) -> bool:
    """Training may replace only trained rules; compiling, also a file that is as it was written."""
    try:
        existing = read_ruleset(path)
    except Id3genError:
        return True
    if existing.as_trained or is_retraining:
        return not (existing.as_trained or _has_only_policy_comments(existing, new_ruleset))
    # Comments in rule text survive re-rendering, so the comparison below misses an added one.
    if (
        output_format.extension == "rules"
        and new_ruleset
        and not _collect_comments(existing) <= _collect_comments(new_ruleset)
    ):
        return True
    return not _has_content(path, render_output(output_format, RenderRequest(existing, options)))


def _has_only_policy_comments(existing: RuleSet, new_ruleset: RuleSet | None) -> bool:
    """Return whether `existing` is as trained, apart from comments that `new_ruleset` keeps."""
    if existing.training is None or new_ruleset is None:
        return False
    is_unedited = existing.training.fingerprint == compute_fingerprint(existing)
    comments = _collect_comments(existing)
    return is_unedited and bool(comments) and comments <= _collect_comments(new_ruleset)


def _collect_comments(ruleset: RuleSet) -> set[str]:
    """Return the comments and the typed list names, which the fingerprint does not cover."""
    lists = find_custom_lists(ruleset)
    parts: list[AnyRule | ListDefinition] = [*ruleset.all_rules, *lists]
    comments = (comment for part in parts for comment in part.comments)
    return {*ruleset.comments, *comments, *(f"LIST {item.name}" for item in lists)}
