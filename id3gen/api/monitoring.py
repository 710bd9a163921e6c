"""Count a table's rows for `monitor`, and write its page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from id3gen.api.labeled_rows import count_rows
from id3gen.api.messages import report_messages
from id3gen.api.output_checksum import embed_text_checksum
from id3gen.api.output_files import check_outputs_replaceable
from id3gen.base.errors import Id3genError
from id3gen.base.file_io import write_files_atomically
from id3gen.emit.options import RenderOptions
from id3gen.evaluation.drift import measure_drift
from id3gen.evaluation.drift_result import DriftResult
from id3gen.evaluation.options import MonitorOptions
from id3gen.rules.ruleset import RuleSet
from id3gen.tables.options import ReadOptions
lazy from id3gen.reports.drift_page import render_drift_page


def check_page_replaceable(path: Path, inputs: Sequence[Path], force: bool) -> None:
    if path.suffix.lower() != ".html":
        raise Id3genError(f"monitor writes an .html page, not {path.name}. --json prints the data.")
    check_outputs_replaceable([path], inputs, RenderOptions(), force=force, is_retraining=False)


def monitor_rows(
    ruleset: RuleSet,
    rows: Any,
    read_options: ReadOptions,
    options: MonitorOptions,
    page_path: Path | None,
) -> DriftResult:
    counts = count_rows(
        ruleset,
        rows,
        read_options,
        is_labeled=None,
        weight=options.weight,
        by=options.by,
        counts_inputs=True,
    )
    report_messages(counts.messages)
    result = measure_drift(ruleset, counts, options.by, options.max_psi)
    if page_path:
        write_files_atomically({page_path: embed_text_checksum(render_drift_page(result).encode())})
        report_messages([f"Wrote {page_path}"])
    return result
