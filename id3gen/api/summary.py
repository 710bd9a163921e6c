"""The summary of a trained or recounted rule set."""

from collections.abc import Sequence

from id3gen.base.text_format import format_count
from id3gen.evaluation.evaluator import evaluate_stored_counts
from id3gen.evaluation.report_tables import format_waterfall
from id3gen.evaluation.result import Evaluation
from id3gen.rules.formatting import format_label
from id3gen.rules.ruleset import RuleSet


class MetricMessage(str):
    """A message that the summary prints after the size of the rule set, as training metrics."""

    __slots__ = ()


def describe_training_rows(evaluation: Evaluation) -> list[MetricMessage]:
    """Return the metrics of `evaluation`, and what each typed rule removes."""
    lines = [
        *format_waterfall(evaluation.waterfall, evaluation.positive),
        *evaluation.format_summary(),
    ]
    return list(map(MetricMessage, lines))


def format_summary(
    ruleset: RuleSet, messages: Sequence[str], evaluation: Evaluation | None
) -> list[str]:
    """Return `messages`, the size of `ruleset`, its training metrics, and `evaluation`."""
    metric_lines: list[str] = [line for line in messages if isinstance(line, MetricMessage)]
    if not metric_lines and ruleset.as_trained and (stored := evaluate_stored_counts(ruleset)):
        metric_lines = stored.format_summary()
    return [
        *(line for line in messages if not isinstance(line, MetricMessage)),
        _describe_size(ruleset),
        *metric_lines,
        *(evaluation.format_summary() if evaluation else []),
    ]


def _describe_size(ruleset: RuleSet) -> str:
    size = format_count(len(ruleset.all_rules), "rule")
    groups = ruleset.points.groups if ruleset.points else ()
    if group_count := sum(group.name is not None for group in groups):
        size += f" in {format_count(group_count, 'group')}"
    size += f", {format_count(ruleset.condition_count, 'condition')}."
    if ruleset.positive is None:
        return size
    return f"{size} The positive class is {format_label(ruleset.positive)}."
