"""The training trace: one step per tree node, for `--steps`, the report and the studio."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, Label


@dataclass(frozen=True)
class TraceStep:
    """One node of the final tree."""

    parent: int | None
    """The index of the parent in `TrainingTrace.steps`, or None for the root."""
    branch: Condition | None
    """The condition on the edge from the parent."""
    conditions: tuple[Condition, ...]
    """The conditions that the node's rows satisfy, one per column."""
    counts: tuple[float, ...]
    entropy: float
    """In bits, like the gains."""
    gains: tuple[tuple[str, float], ...]
    """The name and gain of each column that can split the node, highest first. Empty at a leaf."""
    chosen: str | None
    """The name of the split column, or None at a leaf."""
    label: Label
    note: str = ""
    """Why the node is a leaf, or why its split is not the one with the highest gain."""


@dataclass(frozen=True)
class TrainingTrace:
    classes: tuple[Label, ...]
    columns: tuple[Column, ...]
    """The columns that the steps' conditions test."""
    measure: str
    """The split criterion: "gain" or "gain ratio"."""
    steps: tuple[TraceStep, ...]
    """In depth-first preorder, starting with the root."""


def compute_entropy(counts: Iterable[float]) -> float:
    """Return the entropy of the class `counts` in bits. Zero and negative counts are skipped."""
    positive_counts = [count for count in counts if count > 0]
    total = sum(positive_counts)
    return sum((count / total * math.log2(total / count) for count in positive_counts), 0.0)
