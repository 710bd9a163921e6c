"""Format the tables of actions, policy rules, calibration bands and groups as plain text."""

from collections.abc import Mapping, Sequence

from id3gen.base.text_format import format_list, format_number, format_percent, format_table
from id3gen.evaluation.action_metrics import ActionMetrics, WaterfallStep
from id3gen.evaluation.calibration import CalibrationBand
from id3gen.evaluation.group_metrics import GroupComparison
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.ruleset import Label
from id3gen.scoring.contingency_table import POOLED_GROUP

_FOUR_FIFTHS = 0.8


def format_columns(columns: Mapping[str, Sequence[str]], text_column_count: int = 1) -> list[str]:
    """Return a table with the keys of `columns` as its header, or no lines if it has no rows."""
    rows = list(zip(*columns.values(), strict=True))
    return format_table([list(columns), *rows], text_column_count) if rows else []


def join_sections(*sections: Sequence[str]) -> list[str]:
    """Join the non-empty `sections` with blank lines."""
    return [line for section in sections if section for line in ["", *section]][1:]


def format_interval(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(format_percent, interval or [None]))


def format_ratio(ratio: float | None, digit_count: int = 2) -> str:
    return "-" if ratio is None else f"{ratio:.{digit_count}f}"


def format_action_table(actions: Sequence[ActionMetrics], positive: Label | None) -> list[str]:
    columns = {
        "action": [
            "no action" if each.action is None else format_label(each.action) for each in actions
        ],
        "rows": [format_number(each.rows) for each in actions],
        "fraction": [format_percent(each.share) for each in actions],
    }
    if positive is not None:
        rates = [format_percent(each.positive_rate) for each in actions]
        columns[f"{format_label(positive)} rate"] = rates
        columns["95% interval"] = [format_interval(each.interval) for each in actions]
    return format_columns(columns)


def format_waterfall(steps: Sequence[WaterfallStep], positive: Label | None) -> list[str]:
    header = ["policy", "gives"]
    rows = [
        [step.id, format_label(step.action or ("" if step.label is None else step.label))]
        for step in steps
    ]
    for name in ("alone", "in_order", "remaining"):
        header.append(name.replace("_", " "))
        header += [] if positive is None else [f"{format_label(positive)} rate"]
        for row, step in zip(rows, steps, strict=True):
            part = getattr(step, name)
            row.append(f"{format_number(part.rows)} ({format_percent(part.share)})")
            if positive is not None:
                row.append(format_percent(part.positive_rate))
    return format_table([header, *rows], 2) if steps else []


def format_calibration_table(
    bands: Sequence[CalibrationBand], positive: Label | None, has_single_score: bool
) -> list[str]:
    def format_range(band: CalibrationBand) -> str:
        bounds = map(str if has_single_score else format_percent, (band.low, band.high))
        return " to ".join(dict.fromkeys(bounds))

    event = "correct" if positive is None else format_label(positive)
    return format_columns(
        {
            "score" if has_single_score else "probability": list(map(format_range, bands)),
            "rows": [format_number(band.rows) for band in bands],
            f"expected {event}": [format_percent(band.expected_rate) for band in bands],
            f"actual {event}": [format_percent(band.actual_rate) for band in bands],
            "95% interval": [format_interval(band.interval) for band in bands],
        }
    )


def format_group_tables(comparison: GroupComparison, positive: Label | None) -> list[str]:
    groups = comparison.groups
    names = [
        format_label(each.group) if not each.group.isprintable() else each.group for each in groups
    ]
    header = [format_name(comparison.column), "rows", "accuracy"]
    rows = [
        [name, format_number(each.rows), format_percent(each.accuracy)]
        for name, each in zip(names, groups, strict=True)
    ]
    if positive is not None:
        header += ["AUC", f"{format_label(positive)} rate", "95% interval", "expected"]
        for row, each in zip(rows, groups, strict=True):
            row += [format_ratio(each.auc, 3), format_percent(each.positive_rate)]
            row += [format_interval(each.positive_interval), format_percent(each.expected_rate)]
    lines = format_table([header, *rows])
    if POOLED_GROUP in names:
        lines.append(f"{POOLED_GROUP} has the values that are too rare to list, or identifying.")
    return join_sections(lines, _format_acceptance(comparison, names, positive))


def _format_acceptance(
    comparison: GroupComparison, names: Sequence[str], positive: Label | None
) -> list[str]:
    groups, column = comparison.groups, format_name(comparison.column)
    if comparison.accept_action is not None:
        notes = [
            f"Accepted rows are those with the action {format_label(comparison.accept_action)}."
        ]
    elif positive is not None:
        notes = [f"Accepted rows have no action and are not predicted {format_label(positive)}."]
    else:
        return ["For acceptance rates, name the unfavorable class with --positive."]
    rows = [
        [
            name,
            format_percent(each.accept_rate),
            format_interval(each.accept_interval),
            format_ratio(each.impact_ratio),
            "reference"
            if each.group == comparison.reference
            else " to ".join(map(format_ratio, each.impact_interval or [None])),
        ]
        for name, each in zip(names, groups, strict=True)
    ]
    if low_names := [
        name
        for name, each in zip(names, groups, strict=True)
        if each.impact_ratio is not None and each.impact_ratio < _FOUR_FIFTHS
    ]:
        notes.append(f"The impact ratio is below {_FOUR_FIFTHS} for {format_list(low_names)}.")
    header = [column, "accepted", "95% interval", "impact ratio", "95% interval"]
    return [*format_table([header, *rows]), *notes]
