"""Validate a point model and the cut-offs of a rule set."""

from collections.abc import Iterator

from id3gen.rules.ruleset import Cutoff, PointModel, PointRule, RuleSet
from id3gen.rules.score_scale import MAX_SCORE, ScoreScale

# Within these bounds, no conversion between a score and a probability overflows.
_MIN_SCALE_VALUE, _MAX_SCALE_VALUE = 1e-100, 1e100


def find_scale_error(scale: ScoreScale, class_count: int) -> str | None:
    if scale.total is not None and not 1 <= scale.total <= MAX_SCORE:
        return f"the total of a linear scale must be from 1 to {MAX_SCORE:,}."
    values = [scale.odds, scale.points_to_double]
    if scale.calibration:
        score_count = 1 if class_count == 2 else class_count
        if len(scale.calibration.odds) != score_count:
            return (
                f"the calibration has {len(scale.calibration.odds)} odds for {score_count} "
                "scores. Remove it, and recalibrate with compile --data."
            )
        values += [*scale.calibration.odds, scale.calibration.points_to_double]
    if not all(_MIN_SCALE_VALUE <= value <= _MAX_SCALE_VALUE for value in values):
        return "the odds and the points to double them must be positive, from 1e-100 to 1e100."
    if abs(scale.base) > MAX_SCORE:
        return f"the base score must be within ±{MAX_SCORE:,}."
    return None


def find_prediction_error(ruleset: RuleSet, model: PointModel) -> str | None:
    """Return why the scores of `model` do not determine a class, or None."""
    class_count = len(ruleset.classes)
    if class_count < 2:
        return "a point model needs two or more classes."
    if class_count == 2 and ruleset.positive is None:
        return "a point model with two classes needs the positive class, which has low scores."
    if class_count == 2 and (model.class_cutoff is None or model.class_offsets):
        return "a point model with two classes needs class_cutoff, and has no class_offsets."
    if class_count > 2 and (
        model.class_cutoff is not None or len(model.class_offsets) != class_count
    ):
        return f"a point model with {class_count} classes needs one class offset per class."
    if max(map(abs, (model.class_cutoff or 0, *model.class_offsets))) > MAX_SCORE:
        return f"the numbers that choose the class must be within ±{MAX_SCORE:,}."
    return None


def find_point_rule_errors(model: PointModel) -> Iterator[tuple[PointRule, str]]:
    for group in model.groups:
        for previous, rule in zip(group.rules, group.rules[1:], strict=False):
            if group.name is None:
                yield rule, "a group of several rules needs a name."
            if not previous.conditions:
                yield (
                    rule,
                    f"this rule never matches, because {previous.id} takes all remaining rows of "
                    f"the group {group.name!r}. Move it above {previous.id}, or below END GROUP.",
                )
        for rule in group.rules:
            if len(rule.points) != model.score_count:
                yield rule, f"expected {model.score_count} points values, one per score."
    if model.score_bound > MAX_SCORE:
        message = f"a score could exceed ±{MAX_SCORE:,}, which is the limit. Use smaller points."
        yield max(model.rules, key=_get_magnitude), message


def _get_magnitude(rule: PointRule) -> int:
    return max(map(abs, rule.points), default=0)


def find_cutoff_error(ruleset: RuleSet, cutoff: Cutoff) -> str | None:
    if not cutoff.action:
        return "an action cannot be the empty string."
    if ruleset.points and ruleset.points.score_count > 1:
        if cutoff.measure == "probability":
            return "with a score per class, a cut-off tests the margin, as in IF SCORE < -20."
        if ruleset.positive is None:
            return (
                "with a score per class, a cut-off needs the positive class. Add a line such as: "
                "POSITIVE bad"
            )
    if cutoff.measure == "score":
        if ruleset.points is None:
            return "no rule adds points, so there is no score. Use IF PROBABILITY >= 0.1 instead."
        if abs(cutoff.threshold) > MAX_SCORE:
            return f"a score cut-off must be within ±{MAX_SCORE:,}."
    if cutoff.measure == "probability":
        if ruleset.positive is None:
            return (
                "a probability cut-off needs the positive class. Add a line such as: POSITIVE bad"
            )
        if not 0 <= cutoff.threshold <= 1:
            return "a probability must be from 0 to 1, as in 0.1."
    return None
