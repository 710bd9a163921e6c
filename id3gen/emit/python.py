"""The context of the Python template: the module, its class rules and its strategy."""

import keyword
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from id3gen.emit.code_layout import (
    LINE_WIDTH,
    CodeBranch,
    allocate_identifiers,
    format_leaf_comment,
    iter_summary_lines,
    join_with_commas,
    wrap_expression,
)
from id3gen.emit.model_layout import ModelLayout, ReasonLayout
from id3gen.emit.python_batch import build_batch_context
from id3gen.emit.python_inputs import PythonInput, build_input
from id3gen.emit.python_notations import NOTATION_KINDS, list_notations
from id3gen.emit.python_points import POINT_VARIABLES, build_points_context
from id3gen.emit.python_syntax import (
    SourceLines,
    StepBuilder,
    create_step_builder,
    escape_comment,
    format_condition_list,
    format_list,
    format_literal,
    format_tuple,
)
from id3gen.rules.formatting import format_label
from id3gen.rules.number_notation import NumberNotation
from id3gen.rules.plan import Leaf, TerminalNode
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_matching import BOOLEAN_WORDS, MISSING_MARKERS, WHITESPACE

# Keywords, names that the generated module uses, and `l`, which linters report as ambiguous.
_RESERVED_NAMES = [
    *keyword.kwlist,
    *("row", "error", "math", "datetime", "difflib", "type", "float", "int", "str", "bool", "l"),
]
_TABLE_WIDTH = LINE_WIDTH - 14


@dataclass(frozen=True)
class PythonRule:
    """The values that `predict` and `explain` return for one rule."""

    id: str
    """The rule id, as a string literal."""
    label: str
    """The predicted class, as a literal."""
    probabilities: SourceLines
    """A tuple literal in the order of the classes. Empty if the rules have no counts."""
    conditions: SourceLines
    """A list literal of the conditions, in the syntax of the rule file."""
    reason: str | None
    """The BECAUSE text as a string literal, or None if the rule has none."""
    action: str
    """The action as a string literal, or `None`."""
    reason_codes: SourceLines
    """A tuple literal of indexes into `PythonReasons.texts`. Empty if there are none."""


@dataclass(frozen=True)
class PythonPolicyRule:
    """The fields are as in `PythonRule`."""

    id: str
    conditions: SourceLines
    reason: str | None
    action: str
    reason_codes: SourceLines


@dataclass(frozen=True)
class PythonModule:
    """The `python` variable of rules.py.j2."""

    summary: list[str]
    """Lines that list the target, classes and inputs, escaped for a docstring."""
    label_type: str
    """The type annotation of a class, such as `str` or `int | str`."""
    covers_every_row: bool
    """Whether every possible row gets a class. Without points, no result in `steps` is `None`."""
    abstains: bool
    """Whether some input abstains, so that `steps`, or else the score, starts with guards."""
    classes: SourceLines
    """A tuple literal of the classes."""
    kinds: set[str]
    """The data types of `inputs`, which determine the converter functions that the module needs."""
    notation_kinds: set[str]
    """Those of `number`, `date` and `clock` for which some input has `written as` notations."""
    notation_fields: set[str]
    """The fields of the date and clock notations, such as `month_name`."""
    input_fields: set[str]
    """The names of the keyword arguments in `inputs`."""
    whitespace: str
    """The characters that are stripped from text, as a string literal."""
    missing_markers: SourceLines
    """The set of the case-folded texts that are missing values outside text columns."""
    boolean_words: SourceLines
    """The dict entries of the case-folded words for True and False."""
    inputs: list[PythonInput]
    """The columns that the rules test."""
    rules: list[PythonRule]
    """The class rules, in the order of the rule file."""
    steps: tuple[CodeBranch, ...]
    """The body of `_decide`. Each result is an index into `rules`, or `None` for no rule."""

    decision_inputs: list[PythonInput]
    """The inputs that `_decide` reads: with points only those that it tests, and otherwise all."""
    rule_count: int
    """The number of policy, class and point rules."""


@dataclass(frozen=True)
class PythonStrategy:
    """The `strategy` variable of rules.py.j2, which is none if the rules have no actions."""

    actions: SourceLines
    """A tuple literal of the actions."""
    covers_every_row: bool
    """Whether every possible row gets an action."""
    rules_have_actions: bool
    """Whether every class rule has an action."""
    policy: list[PythonPolicyRule]
    policy_inputs: list[PythonInput]
    policy_steps: tuple[CodeBranch, ...]
    """The body of `_match_policy`. Each result is an index into `policy`, or `None`."""
    bands: list[tuple[str, int | None]]
    """Each action as a literal, and the score below which it applies. None takes every score."""
    margin: str | None
    """With a score per class, an expression on `row_score` for the value that `bands` test."""


@dataclass(frozen=True)
class PythonReasons:
    """The `reasons` variable of rules.py.j2, which is none without --reasons."""

    count: int
    texts: list[str]
    """String literals."""
    initial_losses: SourceLines
    """A list literal of the loss per text, for a row that matches no point rule."""


def build_python_context(layout: ModelLayout) -> dict[str, object]:
    """Return the variables of rules.py.j2."""
    ruleset = layout.ruleset
    variables = allocate_identifiers(
        (column.name for column in ruleset.inputs),
        [*_RESERVED_NAMES, *(POINT_VARIABLES if ruleset.points else ())],
    )
    inputs = {
        column.name: build_input(ruleset, column, variables[column.name])
        for column in ruleset.inputs
    }
    build_steps = create_step_builder(ruleset, variables)
    return {
        "python": _build_module(layout, inputs, build_steps),
        "points": ruleset.points and build_points_context(layout, inputs, build_steps),
        "strategy": _build_strategy(layout, inputs, build_steps) if ruleset.actions else None,
        "reasons": layout.reasons and _build_reasons(layout.reasons),
        "batch": build_batch_context(layout),
    }


def _build_module(
    layout: ModelLayout, inputs: Mapping[str, PythonInput], build_steps: StepBuilder
) -> PythonModule:
    ruleset = layout.ruleset

    def format_leaf(node: TerminalNode) -> tuple[str, str]:
        comment = escape_comment(format_leaf_comment(ruleset, node))
        if isinstance(node, Leaf):
            return str(node.rule_index), f"rule {comment}"
        return "None", comment

    notations = [notation for column in ruleset.inputs for notation in list_notations(column)]
    return PythonModule(
        summary=[
            line.replace("\\", "\\\\").replace('""', '"\\"') for line in iter_summary_lines(ruleset)
        ],
        label_type=" | ".join(sorted({type(label).__name__ for label in ruleset.classes})) or "str",
        covers_every_row=layout.classifies_every_row,
        abstains=bool(ruleset.guards),
        classes=wrap_expression(
            format_tuple(map(format_literal, ruleset.classes)), LINE_WIDTH - 10
        ),
        kinds={column.data_type for column in ruleset.inputs},
        notation_kinds={NOTATION_KINDS[type(notation)] for notation in notations},
        notation_fields={
            field
            for notation in notations
            if not isinstance(notation, NumberNotation)
            for field in notation.fields
        },
        input_fields={
            lines[0].partition("=")[0] for item in inputs.values() for lines in item.arguments
        },
        whitespace=format_literal(WHITESPACE),
        missing_markers=wrap_expression(
            f"{{{join_with_commas(map(format_literal, sorted(MISSING_MARKERS)))}}}", LINE_WIDTH - 20
        ),
        boolean_words=tuple(
            f"{format_literal(word)}: {value}" for word, value in BOOLEAN_WORDS.items()
        ),
        inputs=list(inputs.values()),
        rules=[_build_rule(layout, index) for index in range(len(ruleset.rules))],
        steps=build_steps(layout.rules.plan, format_leaf),
        decision_inputs=[
            inputs[name] for name in (layout.rules.input_names if ruleset.points else inputs)
        ],
        rule_count=len(ruleset.all_rules),
    )


def _build_rule(layout: ModelLayout, rule_index: int) -> PythonRule:
    ruleset = layout.ruleset
    rule = ruleset.rules[rule_index]
    return PythonRule(
        id=format_literal(rule.id),
        label=format_literal(rule.label),
        probabilities=_wrap_numbers(
            ruleset.probabilities[rule_index] if ruleset.probabilities else ()
        ),
        conditions=wrap_expression(format_condition_list(ruleset, rule), _TABLE_WIDTH),
        reason=None if rule.reason is None else format_literal(rule.reason),
        action=format_literal(layout.rule_actions[rule_index]),
        reason_codes=_wrap_numbers(
            layout.reasons.codes.rules[rule_index][: layout.reasons.reason_count]
            if layout.reasons
            else ()
        ),
    )


def _wrap_numbers(numbers: Sequence[float]) -> SourceLines:
    return wrap_expression(format_tuple(map(repr, numbers)), _TABLE_WIDTH) if numbers else ()


def _build_strategy(
    layout: ModelLayout, inputs: Mapping[str, PythonInput], build_steps: StepBuilder
) -> PythonStrategy:
    ruleset = layout.ruleset

    def format_leaf(node: TerminalNode) -> tuple[str, str]:
        if not isinstance(node, Leaf):
            return "None", "no policy rule matches"
        rule = ruleset.policy[node.rule_index]
        return str(node.rule_index), escape_comment(f"rule {rule.id}: {format_label(rule.action)}")

    return PythonStrategy(
        actions=wrap_expression(
            format_tuple(map(format_literal, ruleset.actions)), LINE_WIDTH - 10
        ),
        covers_every_row=layout.acts_on_every_row,
        rules_have_actions=all(layout.rule_actions),
        policy=[
            PythonPolicyRule(
                id=format_literal(rule.id),
                conditions=wrap_expression(format_condition_list(ruleset, rule), _TABLE_WIDTH),
                reason=None if rule.reason is None else format_literal(rule.reason),
                action=format_literal(rule.action),
                reason_codes=_wrap_numbers(
                    [layout.reasons.codes.policy[index]] if layout.reasons else ()
                ),
            )
            for index, rule in enumerate(ruleset.policy)
        ],
        policy_inputs=[inputs[name] for name in layout.policy.input_names],
        policy_steps=build_steps(layout.policy.plan, format_leaf),
        bands=[(format_literal(action), cutoff) for action, cutoff in layout.score_bands],
        margin=_format_margin(ruleset),
    )


def _format_margin(ruleset: RuleSet) -> str | None:
    if not ruleset.margin_pairs:
        return None
    positive = f"CLASSES[{ruleset.positive_index}]"
    others = f"row_score[label] for label in CLASSES if label != {positive}"
    return f"max({others}) - row_score[{positive}]"


def _build_reasons(reasons: ReasonLayout) -> PythonReasons:
    return PythonReasons(
        count=reasons.reason_count,
        texts=list(map(format_literal, reasons.codes.texts)),
        initial_losses=wrap_expression(
            format_list(map(str, reasons.initial_losses)), LINE_WIDTH - 30
        ),
    )
