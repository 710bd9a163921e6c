"""What each group of a point model contributes, from the counts that the model stores."""

from collections.abc import Iterator

import numpy as np

from id3gen.base.text_format import format_count
from id3gen.learn.column_profile import Counts
from id3gen.learn.trace import compute_entropy
from id3gen.rules.formatting import format_name
from id3gen.rules.ruleset import PointGroup, PointModel


def collect_group_counts(group: PointGroup, model: PointModel) -> Counts:
    """Return [rule, class] counts, followed by those of the rows that match no rule."""
    assert model.counts is not None
    counts = np.array([rule.counts for rule in group.rules])
    return np.vstack([counts, np.maximum(model.counts - counts.sum(axis=0), 0)])


def compute_point_deviation(group: PointGroup, model: PointModel) -> float:
    """Return the mean absolute difference between a row's points from `group` and their mean."""
    row_counts = collect_group_counts(group, model).sum(axis=1)
    points = np.array([*(rule.points for rule in group.rules), (0,) * model.score_count])
    deviations = abs(points - np.average(points, axis=0, weights=row_counts))
    return float(np.average(deviations.mean(axis=1), weights=row_counts))


def format_point_steps(model: PointModel) -> Iterator[str]:
    """Yield the lines of `--steps`: the entropy of all rows, then the gain of each group alone."""
    assert model.counts is not None
    row_count, entropy = sum(model.counts), compute_entropy(model.counts)
    yield f"{format_count(row_count, 'row')}, entropy {entropy:.4f}"
    for group in model.groups:
        if not any(rule.conditions for rule in group.rules):
            continue
        counts = collect_group_counts(group, model).tolist()
        gain = entropy - sum(sum(each) * compute_entropy(each) for each in counts) / row_count
        title = group.rules[0].id
        if group.name is not None:
            title = f"{format_name(group.name)} ({format_count(len(group.rules), 'rule')})"
        deviation = compute_point_deviation(group, model)
        yield f"  {title}: gain {max(gain, 0):.4f}, mean deviation {deviation:.1f} points"
    yield ""
