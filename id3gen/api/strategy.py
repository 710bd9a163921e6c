"""The keywords and the result of `Rules.cutoff`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from id3gen.api.keywords import InputKeywords
from id3gen.evaluation.cutoff_result import CutoffResult


class CutoffKeywords(InputKeywords, total=False):
    max_rate: float | str | None
    accept_rate: float | str | None
    refer_rate: float | str | None
    costs: Mapping[Any, float] | None
    profits: Mapping[Any, float | str] | None
    amount: Hashable | None
    accept_action: str
    refer_action: str
    decline_action: str
    positive: Hashable | None
    weight: Hashable | None


@dataclass(frozen=True)
class Strategy[Rules](CutoffResult):
    rules: Rules | None = None
    """The rules with the cut-offs. None if there is no target, or no cut-off meets it."""
