"""The columns that a query reads and returns: their names, and the SQL of the outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.emit.code_layout import CLAUSE_BREAK, LINE_WIDTH, remove_breaks
from id3gen.emit.lowering import inline_imputation
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.case_splitting import wrap_large_terms
from id3gen.emit.sql.conditions import Operand, format_sql_condition
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import (
    find_identifier_error,
    fold_identifier_case,
    format_concatenation,
    format_float,
    format_string,
    parse_identifier,
)
from id3gen.emit.sql.plan_restriction import restrict_tests
from id3gen.emit.sql.table_schema import TableSchema
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.output_columns import OutputNames, allocate_output_names, allocate_unique_name
from id3gen.rules.plan import BranchTest
from id3gen.rules.reason_codes import build_reason_codes
from id3gen.rules.ruleset import Condition, Label, Rule, RuleSet
from id3gen.rules.value_sets import ValueSet

NULL_TEXT = "NULLIF('-', '-')"
"""A NULL that has a text type in every dialect."""
_EXPRESSION_OUTPUTS = ("prediction", "action", "score", "rule", "reason")
_DEFAULT_OUTPUTS = ("prediction", "action", "score", "rule", "probabilities", "assumed", "reason")
_ALL_OUTPUTS = (*_DEFAULT_OUTPUTS, "fingerprint")
_CONCAT_WS_DIALECTS = ("duckdb", "postgres", "mysql", "spark")
_MAX_ARGUMENT_COUNT = 100


class _AssumedTest(NamedTuple):
    sql: str
    is_negated: bool
    """Whether `sql` holds where the value is not assumed."""


def resolve_source_names(
    ruleset: RuleSet, dialect: Dialect, rename: Mapping[str, str], schema: TableSchema | None = None
) -> dict[str, str]:
    """Map each input to the name of the table column that it is read from."""
    for name in rename:
        if name not in ruleset.column:
            suggestion = suggest_names(name, ruleset.column)
            raise Id3genError(f"--rename: the rules have no column {name!r}. {suggestion}")
    source_names = {
        name: parse_identifier(dialect, rename[name])
        if name in rename
        else fold_identifier_case(dialect, name)
        for name in (column.name for column in ruleset.inputs)
    }
    if schema:
        source_names = {
            name: schema.find_column(source_name, "for the rules to test").name
            for name, source_name in source_names.items()
        }
    input_by_source: dict[str, str] = {}
    for name, source_name in source_names.items():
        source_key = source_name if dialect.case_sensitive_names else source_name.lower()
        first_name = input_by_source.setdefault(source_key, name)
        if first_name != name and not {name, first_name} <= rename.keys():
            raise Id3genError(
                f"{dialect.name} would read the inputs {first_name!r} and {name!r} from the same "
                "column. Map each to a table column with --rename INPUT=COLUMN."
            )
    return source_names


def resolve_output_names(
    ruleset: RuleSet, dialect: Dialect, reserved_names: list[str], reason_count: int = 0
) -> OutputNames:
    """Return the output names that `predict` uses, adapted to `dialect`.

    If a class's column has no valid identifier, the class's position replaces its name.
    """
    output_names = allocate_output_names(ruleset, reserved_names, reason_count)
    probabilities, scores = output_names.probabilities, output_names.scores
    used_names = {
        name.casefold() for name in (*reserved_names, *ruleset.column, *probabilities, *scores)
    }

    def replace_invalid_names(names: Sequence[str], prefix: str) -> tuple[str, ...]:
        return tuple(
            allocate_unique_name(f"{prefix}_{position}", used_names)
            if find_identifier_error(dialect, name)
            else name
            for position, name in enumerate(names, 1)
        )

    return replace(
        output_names,
        probabilities=replace_invalid_names(probabilities, "p"),
        scores=replace_invalid_names(scores, "score"),
    )


def select_outputs(ruleset: RuleSet, options: RenderOptions) -> list[str]:
    """Return the validated outputs of `options.select`, or by default all available ones."""
    unavailable_reasons = {}
    if not ruleset.has_probabilities:
        unavailable_reasons["probabilities"] = (
            "the rules have no counts; compile with --data to count them"
        )
    names = allocate_output_names(ruleset)
    for output, name, explanation in (
        ("action", names.action, "the rules have no actions"),
        ("score", names.scores, "the rules have no points"),
        ("rule", names.rule, "the model has only points, of which many apply to a row"),
        ("reason", names.reason, "no rule has a reason"),
    ):
        if not name:
            unavailable_reasons[output] = explanation
    outputs = [output.strip() for argument in options.select for output in argument.split(",")]
    for output in outputs:
        if output not in _ALL_OUTPUTS:
            raise Id3genError(
                f"--select: there is no output {output!r}. {suggest_names(output, _ALL_OUTPUTS)}"
            )
        if output in unavailable_reasons:
            raise Id3genError(f"--select {output}: {unavailable_reasons[output]}.")
    if not outputs:
        defaults = ("prediction",) if options.form == "expression" else _DEFAULT_OUTPUTS
        outputs = [output for output in defaults if output not in unavailable_reasons]
    if options.reasons:
        outputs.append("reason_codes")
    if options.fingerprint_column:
        outputs.append("fingerprint")
    outputs = list(dict.fromkeys(outputs))
    is_one_value = len(outputs) == 1 and (outputs != ["score"] or len(names.scores) == 1)
    if options.form == "expression" and not (is_one_value and outputs[0] in _EXPRESSION_OUTPUTS):
        raise Id3genError(
            "an expression returns one value: --select prediction, rule or reason, action, or the "
            "score of two classes. For more, or for --reasons, use --form select."
        )
    return outputs


def build_output_values(
    ruleset: RuleSet,
    dialect: Dialect,
    options: RenderOptions,
    operands: Mapping[str, Operand],
    reserved_names: list[str],
) -> dict[str, str | list[str]]:
    """Return the SQL of each output column, by name.

    An output that depends on the matching rule is a list: a literal per rule, then one for no rule.
    `operands` have the inputs' values before imputation.
    """
    names = resolve_output_names(ruleset, dialect, reserved_names, options.reasons)
    output_values: dict[str, str | list[str]] = {}
    for output in select_outputs(ruleset, options):
        if output == "assumed":
            output_values[names.assumed] = build_assumed_output(ruleset, dialect, operands)
        elif output == "fingerprint":
            output_values[names.fingerprint] = format_string(dialect, compute_fingerprint(ruleset))
        else:
            output_values |= {
                name: [*literals, "NULL"] if literals else NULL_TEXT
                for name, literals in list_rule_literals(ruleset, dialect, names, output).items()
            }
    return {fold_identifier_case(dialect, name): value for name, value in output_values.items()}


def list_rule_literals(
    ruleset: RuleSet, dialect: Dialect, names: OutputNames, output: str
) -> dict[str, list[str]]:
    """Return each class rule's literal for each column of `output`, or none if all are NULL."""
    rules = ruleset.rules
    format_literals = partial(format_optional_texts, dialect)
    match output:
        case "prediction":
            literals = format_labels(dialect, ruleset.classes)
            literal_by_label = dict(zip(ruleset.classes, literals, strict=True))
            return {names.prediction: [literal_by_label[rule.label] for rule in rules]}
        case "action":
            return {str(names.action): format_literals(OutcomeResolver(ruleset).rule_actions)}
        case "rule":
            return {str(names.rule): format_literals([rule.id for rule in rules])}
        case "reason":
            return {str(names.reason): format_literals([rule.reason for rule in rules])}
        case "reason_codes":
            codes = build_reason_codes(ruleset)
            return {
                name: format_literals(
                    [codes.texts[row[rank]] if rank < len(row) else None for row in codes.rules]
                )
                for rank, name in enumerate(names.reason_codes)
            }
    literals_by_name = {}
    class_probabilities = zip(*ruleset.probabilities or (), strict=True)
    for name, values in zip(names.probabilities, class_probabilities, strict=True):
        literals = [format_float(dialect, value) for value in values]
        literals_by_name[name] = [dialect.double_literal.replace("{x}", literals[0]), *literals[1:]]
    return literals_by_name


def format_optional_texts(dialect: Dialect, texts: Sequence[str | None]) -> list[str]:
    """Return a literal for each of `texts`, or none if all are None: NULL alone has no type."""
    if all(text is None for text in texts):
        return []
    return [
        dialect.null_text_literal if text is None else format_string(dialect, text)
        for text in texts
    ]


def format_labels(dialect: Dialect, classes: Sequence[Label]) -> list[str]:
    """Return a literal for each class. A column has one type, so mixed types become text."""
    label_types = set(map(type, classes))
    if label_types == {bool}:
        return [dialect.boolean_literals[bool(label)] for label in classes]
    if label_types == {int}:
        return list(map(str, classes))
    if label_types <= {int, float}:
        return [
            dialect.double_literal.replace("{x}", format_float(dialect, float(label)))
            for label in classes
        ]
    return [format_string(dialect, str(label)) for label in classes]


def build_assumed_output(
    ruleset: RuleSet, dialect: Dialect, operands: Mapping[str, Operand]
) -> str:
    """Return SQL for the comma-separated names of the inputs that impute or abstain."""
    tests_by_name = {
        name: test
        for name, values in _list_unassumed_values(ruleset)
        if (test := _build_assumed_test(dialect, operands, name, values))
    }
    if not tests_by_name:
        return "''"
    if len(tests_by_name) == 1:
        [(name, test)] = tests_by_name.items()
        return _format_assumed_term(test, format_string(dialect, name), "''")
    uses_separator = (
        dialect.name in _CONCAT_WS_DIALECTS and len(tests_by_name) < _MAX_ARGUMENT_COUNT
    )
    prefix, other_result = ("", "NULL") if uses_separator else (", ", "''")
    terms = [
        _format_assumed_term(test, format_string(dialect, prefix + name), other_result)
        for name, test in tests_by_name.items()
    ]
    if uses_separator:
        return f"CONCAT_WS({f',{CLAUSE_BREAK}'.join(["', '", *terms])})"
    terms = wrap_large_terms(terms, dialect.case_part_function)
    concatenation = CLAUSE_BREAK + format_concatenation(dialect, terms)
    return dialect.substring_from_third.replace("{x}", concatenation)


def _build_assumed_test(
    dialect: Dialect, operands: Mapping[str, Operand], name: str, unassumed_values: ValueSet
) -> _AssumedTest | None:
    """Return the shortest test for an assumed value, or None if the column cannot hold one."""
    operand, domain = operands[name], operands[name].column.domain
    assumed_tests, unassumed_tests = (
        restrict_tests([BranchTest(name, values, domain)], operands)
        for values in (domain - unassumed_values, unassumed_values)
    )
    if assumed_tests is None or unassumed_tests == ():
        return None
    if not assumed_tests or not unassumed_tests:
        return _AssumedTest("1 = 1", is_negated=False)
    if operand.presence_test:
        return _AssumedTest(operand.presence_test, is_negated=True)
    return min(
        _AssumedTest(format_sql_condition(dialect, operands, assumed_tests), is_negated=False),
        _AssumedTest(format_sql_condition(dialect, operands, unassumed_tests), is_negated=True),
        key=lambda test: len(test.sql),
    )


def _format_assumed_term(test: _AssumedTest, name_result: str, other_result: str) -> str:
    """Return a CASE on one line or, if that is too long, with its results on a second line."""
    results = (other_result, name_result) if test.is_negated else (name_result, other_result)
    else_clause = "" if results[1] == "NULL" else f" ELSE {results[1]}"
    ending = f"THEN {results[0]}{else_clause} END"
    term = f"CASE WHEN {test.sql} {ending}"
    if len(term) <= LINE_WIDTH - 12:
        return remove_breaks(term)
    test_sql = test.sql.replace(CLAUSE_BREAK, f"{CLAUSE_BREAK}  ")
    return f"CASE WHEN {test_sql}{CLAUSE_BREAK}  {ending}"


def _list_unassumed_values(ruleset: RuleSet) -> tuple[Condition, ...]:
    """Return, for each input that imputes or abstains, the raw values for which it does neither."""
    columns = [
        column for column in ruleset.inputs if column.intercepts_missing or column.intercepts_unseen
    ]
    rule = Rule("", tuple(Condition(column.name, column.domain) for column in columns), "")
    unimputed_columns = tuple(
        replace(column, missing_as=None, unseen_as=None) for column in columns
    )
    [inlined_rule] = inline_imputation(RuleSet("", (), unimputed_columns, (rule,))).rules
    return inlined_rule.conditions
