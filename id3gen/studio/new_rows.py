"""Apply the rules to a second table: score its rows, and measure its drift."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from id3gen.api.labeled_rows import count_rows
from id3gen.base.errors import Id3genError
from id3gen.evaluation.drift import measure_drift
from id3gen.evaluation.options import MonitorOptions
from id3gen.reports.drift_page import render_drift_page
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.file_scoring import score_file
from id3gen.scoring.output_values import OutputBuilder
from id3gen.studio.dataset import Dataset, TablePage
from id3gen.studio.forms import MONITOR_FORM, SCORE_FORM, FormData

SCORED_EXTENSIONS = ("csv", "xlsx", "parquet")


class ScoredPreview(NamedTuple):
    column_names: list[str]
    """The outputs, and then the table's own columns."""
    page: TablePage
    messages: list[str]


class DriftPage(NamedTuple):
    html: str
    messages: list[str]


def preview_scores(
    ruleset: RuleSet, dataset: Dataset, form: FormData, page_number: int
) -> ScoredPreview:
    reason_count = SCORE_FORM.parse_values(form).get("reasons", 0)
    matches, messages = dataset.score_rows(ruleset)
    names = allocate_output_names(ruleset, dataset.column_names, reason_count)
    columns, page = (
        OutputBuilder(ruleset, matches).build_columns(names),
        dataset.get_page(page_number),
    )
    rows = [
        (
            index,
            [
                _format_output(None if codes[index] < 0 else values[codes[index]])
                for values, codes in columns.values()
            ]
            + cells,
        )
        for index, cells in page.rows
    ]
    return ScoredPreview([*columns, *dataset.column_names], page._replace(rows=rows), messages)


def render_scored_file(ruleset: RuleSet, dataset: Dataset, form: FormData) -> bytes:
    """Return what `id3gen predict` writes."""
    if (extension := form.get("format")) not in SCORED_EXTENSIONS:
        raise Id3genError(f"format must be one of {', '.join(SCORED_EXTENSIONS)}.")
    reason_count = SCORE_FORM.parse_values(form).get("reasons", 0)
    with TemporaryDirectory(dir=dataset.path.parent) as directory:
        path = Path(directory, f"scored.{extension}")
        score_file(ruleset, dataset.path, [path], dataset.options, reason_count=reason_count)
        return path.read_bytes()


def build_drift_page(ruleset: RuleSet, dataset: Dataset, form: FormData) -> DriftPage:
    options = MonitorOptions(**MONITOR_FORM.parse_values(form))
    counts = count_rows(
        ruleset, dataset.path, dataset.options, is_labeled=None, by=options.by, counts_inputs=True
    )
    html = render_drift_page(measure_drift(ruleset, counts, options.by, options.max_psi))
    return DriftPage(html, list(map(dataset.restore_file_name, counts.messages)))


def _format_output(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4f}" if isinstance(value, float) else str(value)
