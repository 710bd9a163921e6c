"""What a row's matches mean: its class, probabilities and action."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.rules.ruleset import Label, PolicyRule, Rule, RuleSet
from id3gen.rules.score_scale import MAX_INT32, MAX_SCORE


class Outcome(NamedTuple):
    """All that a row's outputs depend on, apart from `assumed` and the reason codes."""

    rule_index: int | None = None
    """The first matching class rule."""
    policy_index: int | None = None
    """The first matching policy rule."""
    scores: tuple[int, ...] = ()
    """Empty if there is no point model, or the rules abstain."""


class ScoreBand(NamedTuple):
    action: str
    cutoff: int | None
    """The band takes the remaining scores below this. None takes all of them."""


@dataclass(frozen=True, eq=False)
class OutcomeResolver:
    """Resolves cut-offs to rules or integer scores, so that no output compares probabilities."""

    ruleset: RuleSet

    @property
    def lacks_probabilities(self) -> bool:
        """Whether the actions are undefined, because a cut-off needs counts that are missing."""
        ruleset = self.ruleset
        return not ruleset.has_probabilities and any(cutoff.measure for cutoff in ruleset.cutoffs)

    @cached_property
    def rule_actions(self) -> tuple[str | None, ...]:
        """Per class rule, its own action or, without points, that of its probability."""
        ruleset = self.ruleset
        if self.lacks_probabilities:
            raise Id3genError(
                f"{ruleset.source}: the cut-offs need probabilities, and the rules have no valid "
                "counts. Count them: id3gen compile RULES --data TABLE -o NEW.rules"
            )
        return tuple(
            rule.action or (None if ruleset.points else self._find_rule_cutoff_action(index))
            for index, rule in enumerate(ruleset.rules)
        )

    @cached_property
    def score_bands(self) -> tuple[ScoreBand, ...]:
        """A point model's cut-offs. The first band that takes a score gives the action."""
        if (points := self.ruleset.points) is None:
            return ()
        converters: dict[str, Callable[[float], int]] = {
            "score": math.ceil,
            "probability": points.scale.find_score_cutoff,
        }
        limit = MAX_INT32 if points.fits_32_bits else MAX_SCORE
        return tuple(
            ScoreBand(
                action, max(-limit, min(converters[measure](threshold), limit)) if measure else None
            )
            for action, measure, threshold in self.ruleset.cutoffs
        )

    def get_deciding_rule(self, outcome: Outcome) -> PolicyRule | Rule | None:
        """Return the rule that the outputs `rule` and `reason` are from."""
        if outcome.policy_index is not None:
            return self.ruleset.policy[outcome.policy_index]
        return None if outcome.rule_index is None else self.ruleset.rules[outcome.rule_index]

    def resolve_class(self, outcome: Outcome) -> Label | None:
        ruleset = self.ruleset
        if outcome.rule_index is not None:
            return ruleset.rules[outcome.rule_index].label
        if not outcome.scores:
            return None
        return ruleset.classes[ruleset.choose_class_index(outcome.scores)]

    def resolve_probabilities(self, outcome: Outcome) -> tuple[float, ...] | None:
        if outcome.scores:
            return self.ruleset.convert_scores(outcome.scores)
        if outcome.rule_index is None or self.ruleset.probabilities is None:
            return None
        return self.ruleset.probabilities[outcome.rule_index]

    def resolve_action(self, outcome: Outcome) -> str | None:
        if outcome.policy_index is not None:
            return self.ruleset.policy[outcome.policy_index].action
        if outcome.rule_index is not None and (action := self.rule_actions[outcome.rule_index]):
            return action
        for action, cutoff in self.score_bands if outcome.scores else ():
            if cutoff is None or self.ruleset.compute_cutoff_score(outcome.scores) < cutoff:
                return action
        return None

    def _find_rule_cutoff_action(self, rule_index: int) -> str | None:
        probabilities = self.ruleset.probabilities
        for action, measure, threshold in self.ruleset.cutoffs:
            if measure is None:
                return action
            assert probabilities is not None
            if probabilities[rule_index][self.ruleset.positive_index] >= threshold:
                return action
        return None
