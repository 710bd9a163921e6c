"""The context of a point model in generated Python."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from id3gen.emit.code_layout import (
    LINE_WIDTH,
    CodeBranch,
    format_leaf_comment,
    join_with_commas,
    remove_breaks,
    wrap_expression,
)
from id3gen.emit.model_layout import GroupLayout, ModelLayout
from id3gen.emit.python_inputs import PythonInput
from id3gen.emit.python_syntax import (
    SourceLines,
    StepBuilder,
    escape_comment,
    format_condition_list,
    format_dict,
    format_literal,
)
from id3gen.rules.formatting import format_name
from id3gen.rules.plan import Decision, Leaf, TerminalNode, Uncovered
from id3gen.rules.ruleset import PointModel, PointRule, RuleSet

POINT_VARIABLES = ("score", "index", "indexes", "label", "points", "dict", "list")
"""The other names in the functions that read the inputs."""

_PARAMETER_TYPES = {"number": "float", "text": "str", "boolean": "bool | None", "date": "Any"}
_SEQUENTIAL_ID = re.compile(r"[A-Z][0-9]+")


@dataclass(frozen=True)
class PythonMatcher:
    """A function that returns the index in `PythonPoints.rules` of a group's first match."""

    name: str
    parameters: SourceLines
    arguments: SourceLines
    covers_every_row: bool
    steps: tuple[CodeBranch, ...]


@dataclass(frozen=True)
class PythonGroup:
    """A group has either a `matcher`, or two flat chains whose results are lines of statements."""

    comment: str
    """Empty for a single rule."""
    matcher: PythonMatcher | None = None
    score_steps: tuple[CodeBranch, ...] = ()
    """They add the matching rule's points to `score`."""
    match_steps: tuple[CodeBranch, ...] = ()
    """They append the matching rule's index to `indexes`."""


@dataclass(frozen=True)
class PythonPoints:
    """The `points` variable of rules.py.j2, which is none if the rules give no points."""

    base: int
    guards: tuple[CodeBranch, ...]
    groups: list[PythonGroup]
    matched_inputs: list[PythonInput]
    """The inputs that `groups` test."""
    rules: list[SourceLines]
    """The lines of the arguments of each `_PointRule`."""
    class_cutoff: int | None
    """With two classes, a score below this predicts `positive`, and any other `negative`."""
    positive: str
    negative: str
    is_positive_first: bool
    class_offsets: list[tuple[str, int]]
    """With more classes, each class literal whose offset is not 0, and that offset."""
    linear_total: int | None
    """If set, the probabilities are linear in the scores, and the fields below are unused."""
    points_to_double: float
    log_weights: list[str]
    """Per class, the logarithm of its weight as an expression of `row_score` and `slope`."""


def build_points_context(
    layout: ModelLayout, inputs: Mapping[str, PythonInput], build_steps: StepBuilder
) -> PythonPoints:
    ruleset, model = layout.ruleset, layout.ruleset.points
    assert model is not None
    labels = list(map(format_literal, ruleset.classes))
    positive_index = 0 if model.class_cutoff is None else ruleset.positive_index
    matched_names = {name for group in layout.groups for name in group.matcher.input_names}
    group_numbers = accumulate(int(group.name is not None) for group in layout.groups)
    return PythonPoints(
        base=model.scale.base,
        guards=build_steps(
            Decision(layout.guards),
            lambda node: ("None", escape_comment(format_leaf_comment(ruleset, node))),
        ),
        groups=[
            _build_group(ruleset, model, group, f"_match_group_{number}", inputs, build_steps)
            for number, group in zip(group_numbers, layout.groups, strict=True)
        ],
        matched_inputs=[item for name, item in inputs.items() if name in matched_names],
        rules=list(_iter_rule_arguments(layout, model)),
        class_cutoff=model.class_cutoff,
        positive=labels[positive_index],
        negative=labels[1 - positive_index],
        is_positive_first=positive_index == 0,
        class_offsets=[
            (labels[index], offset) for index, offset in enumerate(model.class_offsets) if offset
        ],
        linear_total=model.scale.linear_total,
        points_to_double=(model.scale.calibration or model.scale).points_to_double,
        log_weights=_list_log_weights(ruleset, model),
    )


def _build_group(
    ruleset: RuleSet,
    model: PointModel,
    group: GroupLayout,
    function_name: str,
    inputs: Mapping[str, PythonInput],
    build_steps: StepBuilder,
) -> PythonGroup:
    comment = "" if group.name is None else escape_comment(f"GROUP {format_name(group.name)}")

    def format_return(node: TerminalNode) -> tuple[str, str]:
        if not isinstance(node, Leaf):
            return "None", "no rule matches"
        index = group.first_index + node.rule_index
        rule = model.rules[index]
        points = ", ".join(f"{value:+}" for value in rule.points)
        return str(index), f"{_format_rule_comment(rule)}: {points}"

    def format_addition(node: TerminalNode) -> tuple[str, str]:
        assert isinstance(node, Leaf)
        rule = model.rules[group.first_index + node.rule_index]
        return _format_additions(ruleset, rule), _format_rule_comment(rule)

    def format_append(node: TerminalNode) -> tuple[str, str]:
        assert isinstance(node, Leaf)
        index = group.first_index + node.rule_index
        return f"indexes.append({index})", _format_rule_comment(model.rules[index])

    plan, input_names, covers_every_row = group.matcher
    if group.is_inline:
        chain = Decision(tuple(branch for branch in plan.branches if branch.child != Uncovered()))
        score_steps = build_steps(chain, format_addition)
        return PythonGroup(comment, None, score_steps, build_steps(chain, format_append))
    tested_inputs = [inputs[name] for name in input_names]
    parameters = (f"{item.variable}: {_PARAMETER_TYPES[item.kind]}" for item in tested_inputs)
    arguments = (item.variable for item in tested_inputs)
    matcher = PythonMatcher(
        function_name,
        wrap_expression(join_with_commas(parameters), LINE_WIDTH - 8),
        wrap_expression(join_with_commas(arguments), LINE_WIDTH - 12),
        covers_every_row,
        build_steps(plan, format_return),
    )
    return PythonGroup(comment, matcher)


def _format_rule_comment(rule: PointRule) -> str:
    """Any other id gets a prefix, because it could be a directive such as noqa."""
    return rule.id if _SEQUENTIAL_ID.fullmatch(rule.id) else f"rule {rule.id}"


def _format_additions(ruleset: RuleSet, rule: PointRule) -> str:
    """Return a statement for each score that `rule` changes, and at least one."""
    targets = [f"score[{format_literal(label)}]" for label in ruleset.classes]
    pairs = list(zip(targets if len(rule.points) > 1 else ["score"], rule.points, strict=True))
    return "\n".join(
        f"{target} {'-' if points < 0 else '+'}= {abs(points)}"
        for target, points in [pair for pair in pairs if pair[1]] or pairs[:1]
    )


def _iter_rule_arguments(layout: ModelLayout, model: PointModel) -> Iterator[SourceLines]:
    ruleset = layout.ruleset
    group_names = (group.name for group in model.groups for _ in group.rules)
    for index, (rule, group_name) in enumerate(zip(model.rules, group_names, strict=True)):
        points = str(rule.points[0])
        if model.score_count > 1:
            points = format_dict(dict(zip(ruleset.classes, rule.points, strict=True)))
        keywords = {"group": group_name, "reason": rule.reason}
        arguments = [
            format_literal(rule.id),
            points,
            format_condition_list(ruleset, rule),
            *(
                f"{key}={format_literal(text)}"
                for key, text in keywords.items()
                if text is not None
            ),
        ]
        if layout.reasons and (changes := layout.reasons.loss_changes[index]):
            arguments.append(f"losses={format_dict(dict(changes))}")
        if len(line := remove_breaks(", ".join(arguments))) <= LINE_WIDTH - len(
            "    _PointRule(),"
        ):
            yield (line,)
            continue
        yield tuple(
            "    " * (line_index > 0) + line
            for argument in arguments
            for line_index, line in enumerate(wrap_expression(f"{argument},", LINE_WIDTH - 12))
        )


def _list_log_weights(ruleset: RuleSet, model: PointModel) -> list[str]:
    scores = [f"row_score[{format_literal(label)}]" for label in ruleset.classes]
    base = model.scale.base
    shift = f"{'+' if base < 0 else '-'} {abs(base)}"
    log_weights = [
        f"math.log({odds!r}) + ({score} {shift}) * slope"
        for score, odds in zip(
            scores if model.score_count > 1 else ["row_score"],
            model.scale.get_base_odds(model.score_count),
            strict=True,
        )
    ]
    if model.score_count == 1:
        log_weights.insert(ruleset.positive_index, "0.0")
    return log_weights
