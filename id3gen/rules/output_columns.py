"""The names of the columns that scoring adds to a table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from id3gen.rules.ruleset import Label, PolicyRule, Rule, RuleSet

MAX_REASON_COUNT = 10


@dataclass(frozen=True)
class OutputNames:
    """The fields are in the order of the output."""

    prediction: str
    action: str | None
    """None if the rules have no actions."""
    scores: tuple[str, ...]
    """Empty without points. One name for two classes, and otherwise one per class."""
    rule: str | None
    """None for a point model with no policy or class rule."""
    probabilities: tuple[str, ...]
    """One name per class. Empty if the rules give no probabilities."""
    assumed: str
    reason: str | None
    """None if no policy or class rule has a reason."""
    reason_codes: tuple[str, ...]
    fingerprint: str


def allocate_output_names(
    ruleset: RuleSet, reserved_names: Iterable[str] = (), reason_count: int = 0
) -> OutputNames:
    """Return names that differ from the columns and target of `ruleset` and `reserved_names`.

    A name that collides, ignoring case, gets a numeric suffix: `rule_2`.
    """
    used_names = {name.casefold() for name in (*reserved_names, *ruleset.column, ruleset.target)}
    allocate_name = partial(allocate_unique_name, used_names=used_names)
    deciding_rules: list[PolicyRule | Rule] = [*ruleset.policy, *ruleset.rules]
    has_reasons = any(rule.reason is not None for rule in deciding_rules)
    reason_codes = tuple(allocate_name(f"reason_{rank}") for rank in range(1, reason_count + 1))
    # Beside reason codes, `reason` with a numeric suffix would look like one of them.
    reason_name = "rule_reason" if reason_codes and "reason" in used_names else "reason"
    return OutputNames(
        prediction=allocate_name("prediction"),
        action=allocate_name("action") if ruleset.actions else None,
        scores=tuple(
            map(allocate_name, _list_score_names(ruleset.classes) if ruleset.points else ())
        ),
        rule=allocate_name("rule") if deciding_rules else None,
        probabilities=tuple(
            allocate_name(f"p_{label}") for label in ruleset.classes if ruleset.has_probabilities
        ),
        assumed=allocate_name("assumed"),
        reason=allocate_name(reason_name) if has_reasons else None,
        reason_codes=reason_codes,
        fingerprint=allocate_name("fingerprint"),
    )


def _list_score_names(classes: Sequence[Label]) -> list[str]:
    return ["score"] if len(classes) == 2 else [f"score_{label}" for label in classes]


def is_output_name(name: str, ruleset: RuleSet) -> bool:
    """Return whether `name` is an output column's name, ignoring case and a numeric suffix."""
    base_names = ["prediction", "action", "rule", "assumed", "reason", "fingerprint"]
    base_names += [f"p_{label}" for label in ruleset.classes]
    base_names += _list_score_names(ruleset.classes) if ruleset.points else []
    return any(
        re.fullmatch(rf"{re.escape(base_name)}(_\d+)?", name, re.IGNORECASE)
        for base_name in base_names
    )


def allocate_unique_name(base_name: str, used_names: set[str]) -> str:
    """Return `base_name`, with a numeric suffix if needed, and add the result to `used_names`.

    `used_names` holds case-folded names, so the comparison ignores case.
    """
    name, suffix = base_name, 1
    while name.casefold() in used_names:
        suffix += 1
        name = f"{base_name}_{suffix}"
    used_names.add(name.casefold())
    return name
