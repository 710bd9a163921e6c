"""Format a training trace as the text that `--steps` prints."""

from collections.abc import Iterator

from wcwidth import wcswidth

from id3gen.learn.trace import TraceStep, TrainingTrace
from id3gen.rules.columns import normalize_number
from id3gen.rules.formatting import abbreviate_condition, format_label, format_name


def format_trace(trace: TrainingTrace) -> Iterator[str]:
    column_by_name = {column.name: column for column in trace.columns}
    for node_number, step in enumerate(trace.steps, 1):
        path_text = " AND ".join(
            abbreviate_condition(column_by_name[name], values) for name, values in step.conditions
        )
        yield f"Node {node_number}: {path_text or 'all rows'}"
        yield from (f"  {line}" for line in _format_step(step, trace))
        yield ""


def _format_step(step: TraceStep, trace: TrainingTrace) -> Iterator[str]:
    distribution = ", ".join(
        f"{format_label(label)} {normalize_number(count)}"
        for label, count in zip(trace.classes, step.counts, strict=True)
        if count
    )
    row_count = normalize_number(sum(step.counts))
    rows_text = f"{row_count} {'row' if row_count == 1 else 'rows'}"
    if distribution:
        rows_text += f" ({distribution})"
    yield f"{rows_text}, entropy {step.entropy:.4f}"
    names = [format_name(name) for name, _ in step.gains]
    max_width = max(map(wcswidth, names), default=0)
    for name, (_, gain) in zip(names, step.gains, strict=True):
        yield f"{trace.measure} of {name}{' ' * (max_width - wcswidth(name))}  {gain:.4f}"
    outcome = (
        f"leaf {format_label(step.label)}"
        if step.chosen is None
        else f"split on {format_name(step.chosen)}"
    )
    yield f"-> {outcome}: {step.note}" if step.note else f"-> {outcome}"
