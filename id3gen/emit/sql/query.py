"""The context of the SQL template: every part of the statement, formatted for its dialect.

A query gives each input an alias, computes the matching rule's number in one CASE, and joins a
lookup table of outputs on that number. If only one output depends on the rule, the CASE returns
that output directly.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from id3gen.emit.code_layout import (
    CodeBranch,
    allocate_identifiers,
)
from id3gen.emit.lowering import inline_imputation
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.case_expression import build_case_branches, build_case_plan, has_in_list
from id3gen.emit.sql.case_inputs import (
    CaseInputs,
    alias_case_inputs,
    alias_whitespace,
    build_case_inputs,
)
from id3gen.emit.sql.column_case import build_case_fallback_join
from id3gen.emit.sql.conditions import Operand
from id3gen.emit.sql.dialects import Dialect, get_dialect
from id3gen.emit.sql.literals import (
    format_identifier,
)
from id3gen.emit.sql.output_lookup import OutputLookup, build_output_lookup
from id3gen.emit.sql.select_list import NULL_TEXT, build_output_values, select_outputs
from id3gen.emit.sql.source_table import (
    SourceTable,
    resolve_source_table,
)
from id3gen.emit.sql.statement import (
    SelectItem,
    StatementFrame,
    build_select_item,
    build_statement_frame,
    check_column_count,
    list_kept_columns,
)
from id3gen.rules.output_columns import allocate_unique_name
from id3gen.rules.ruleset import RuleSet

_MAX_PLAIN_RULE_COUNT = 40
"""With a schema, this many rules on unconverted columns need no lateral join on PostgreSQL."""
_MAX_LAZY_RULE_COUNT = 1_000
"""With more rules, SQLite takes much time and memory to copy a conversion into each condition."""
type InputPreparation = Literal["cte", "lateral", "subquery", "inline"]


@dataclass(frozen=True)
class SqlStatement(StatementFrame):
    """The `sql` variable of rules.sql.j2. Its SQL refers to the input rows by the alias `t`."""

    source_join: tuple[str, ...]
    """The lines of a join, directly after the table, that `prepared` depends on."""
    preparation: InputPreparation
    """Where `prepared` is computed: in a `cte`, a `lateral` join, or a scalar `subquery` around
    the CASE. With `inline` it is empty, and the conditions repeat each input's expression."""
    converts_lazily: bool
    """Whether a `subquery` converts an input in each condition that a row reaches, not once."""
    lateral: str | None
    """The dialect's keywords for a lateral join, or None if it does not use one."""
    decides_apart: bool
    """Whether the CASE is computed in lateral joins, for speed on PostgreSQL."""
    prepared_name: str
    """The name of the CTE or subquery that selects `prepared`."""
    prepared: list[SelectItem]
    """The converted inputs, under the aliases that `steps` uses. A CTE also selects the outputs
    that do not depend on the rule, and the table columns that the query returns."""
    outcomes: OutputLookup | None
    """The lookup table, or None if fewer than two output columns depend on the rule."""
    selected: list[SelectItem]
    """The outer select list: the table columns, then the outputs."""
    steps: tuple[CodeBranch, ...]
    """The branches of the CASE. Each result is a key of `outcomes` or, without a lookup table,
    the value of the one output that depends on the rule."""


def build_sql_context(ruleset: RuleSet, options: RenderOptions) -> SqlStatement:
    dialect = get_dialect(options.dialect)
    table = resolve_source_table(ruleset, dialect, options)
    used_names = table.collect_used_names()
    prepared = _prepare_inputs(ruleset, dialect, options, table, used_names)
    outputs = build_output_values(
        ruleset, dialect, options, prepared.output_operands, table.reserved_names
    )
    input_column_count = 0 if options.form == "expression" else len(table.source_names)
    check_column_count(dialect, len(outputs) + input_column_count)
    rule_outputs = {name: value for name, value in outputs.items() if isinstance(value, list)}
    if options.form == "expression" and not rule_outputs:  # The one output is always NULL.
        rule_outputs = {name: [NULL_TEXT] * (len(ruleset.rules) + 1) for name in outputs}
    row_outputs = {name: value for name, value in outputs.items() if isinstance(value, str)}
    selection = _build_rule_selection(ruleset, dialect, options, prepared, rule_outputs, used_names)
    prepared_items, passthrough_items, row_items = _build_select_lists(
        dialect, table, prepared, row_outputs, used_names
    )
    items_by_name = row_items | selection.items_by_name
    repeats_conversions = bool(selection.lookup) and prepared.preparation != "inline"
    return SqlStatement(
        **vars(build_statement_frame(ruleset, dialect, options, table)),
        source_join=build_case_fallback_join(dialect, table.foldable_names)
        + prepared.inputs.join_lines,
        preparation=prepared.preparation,
        converts_lazily=len(ruleset.rules) <= _MAX_LAZY_RULE_COUNT
        or not _reads_every_input(ruleset, options),
        lateral=dialect.lateral_join,
        decides_apart=dialect.isolates_case
        and bool(rule_outputs)
        and options.form != "expression"
        and (repeats_conversions or not _is_plain(ruleset, options)),
        prepared_name=allocate_unique_name("prepared", used_names),
        prepared=prepared_items,
        outcomes=selection.lookup,
        selected=[
            *passthrough_items,
            *(
                items_by_name[name]._replace(alias=format_identifier(dialect, name))
                for name in outputs
            ),
        ],
        steps=selection.steps,
    )


class _PreparedInputs(NamedTuple):
    preparation: InputPreparation
    case_ruleset: RuleSet
    """The equivalent of the rule set whose conditions apply to `inputs`."""
    inputs: CaseInputs
    output_operands: Mapping[str, Operand]
    """The inputs before imputation, for the outputs that do not depend on the rule."""
    outputs_read_aliases: bool


class _RuleSelection(NamedTuple):
    steps: tuple[CodeBranch, ...]
    items_by_name: dict[str, SelectItem]
    """The outputs that depend on the rule."""
    lookup: OutputLookup | None = None


def _is_plain(ruleset: RuleSet, options: RenderOptions) -> bool:
    return options.schema is not None and len(ruleset.rules) <= _MAX_PLAIN_RULE_COUNT


def _reads_every_input(ruleset: RuleSet, options: RenderOptions) -> bool:
    return "assumed" in select_outputs(ruleset, options)


def _allows_lazy_tests(ruleset: RuleSet, dialect: Dialect, options: RenderOptions) -> bool:
    """Return whether to test for unreadable text only on the paths that read it.

    SQLite evaluates an alias where it is used, so a row then skips the other text inputs.
    """
    return (
        dialect.name == "sqlite"
        and options.form != "flat"
        and not _reads_every_input(ruleset, options)
        and len(ruleset.inputs) < dialect.max_column_count // 4  # Each test needs an alias.
    )


def _prepare_inputs(
    ruleset: RuleSet,
    dialect: Dialect,
    options: RenderOptions,
    table: SourceTable,
    used_names: set[str],
) -> _PreparedInputs:
    case_ruleset = inline_imputation(ruleset)
    allows_lazy_tests = _allows_lazy_tests(ruleset, dialect, options)
    inputs = build_case_inputs(
        ruleset, case_ruleset, dialect, table.sources, table.schema, allows_lazy_tests
    )
    unimputed_operands = inputs.operands
    # The flat form imputes in the operands, so that each rule appears as it is in the rule file.
    imputes_in_operands = options.form == "flat" and not table.schema
    if imputes_in_operands:
        case_ruleset = ruleset
        inputs = build_case_inputs(ruleset, ruleset, dialect, table.sources, None)
    preparation = _choose_preparation(inputs, dialect, options, table)
    if preparation != "inline":
        # With --keep, the CTE hides the table's other columns from the CASE.
        inputs = alias_case_inputs(inputs, dialect, used_names, aliases_all=bool(table.keep_names))
        inputs = alias_whitespace(inputs, dialect, used_names, can_join=bool(table.schema))
    reads_aliases = preparation in ("cte", "lateral") and not imputes_in_operands
    output_operands = inputs.operands if reads_aliases else unimputed_operands
    return _PreparedInputs(preparation, case_ruleset, inputs, output_operands, reads_aliases)


def _build_rule_selection(
    ruleset: RuleSet,
    dialect: Dialect,
    options: RenderOptions,
    prepared: _PreparedInputs,
    rule_outputs: Mapping[str, list[str]],
    used_names: set[str],
) -> _RuleSelection:
    """Return the CASE of the only output, or one whose result is the key of a lookup table."""
    build_branches = partial(
        build_case_branches, ruleset, prepared.case_ruleset, dialect, options.form, prepared.inputs
    )
    if len(rule_outputs) == 1:
        [(name, results)] = rule_outputs.items()
        return _RuleSelection(build_branches(results), {name: SelectItem((), None)})
    lookup_name = allocate_unique_name("outcomes", used_names)
    lookup, references = build_output_lookup(dialect, rule_outputs, lookup_name)
    plan = build_case_plan(prepared.case_ruleset, dialect, options.form)
    steps = build_branches([*map(str, range(1, len(ruleset.rules) + 1)), "0"], plan)
    if lookup and dialect.name == "duckdb" and has_in_list(plan, dialect, prepared.inputs.operands):
        # With IN in its condition, an inner join becomes a cross product of the rows and the rules.
        lookup = lookup._replace(join="LEFT JOIN")
    items_by_name = {name: build_select_item(sql) for name, sql in references.items()}
    return _RuleSelection(steps, items_by_name, lookup)


def _build_select_lists(
    dialect: Dialect,
    table: SourceTable,
    prepared: _PreparedInputs,
    row_outputs: Mapping[str, str],
    used_names: set[str],
) -> tuple[list[SelectItem], list[SelectItem], dict[str, SelectItem]]:
    """Return the items that are prepared, the table columns to return, and `row_outputs`."""
    sql_by_alias = dict(prepared.inputs.sql_by_alias)
    columns, cte_columns = list_kept_columns(dialect, table), []
    if prepared.preparation == "cte":
        if not prepared.outputs_read_aliases:
            # The CTE may omit the table columns that `row_outputs` read, so it computes them.
            aliases = allocate_identifiers(row_outputs, used_names, "row_")
            sql_by_alias |= {aliases[name]: sql for name, sql in row_outputs.items()}
            row_outputs = {name: f"t.{alias}" for name, alias in aliases.items()}
        cte_columns, columns = columns, list_kept_columns(dialect, table, list(sql_by_alias))
    return (
        [
            *(build_select_item(sql, alias) for alias, sql in sql_by_alias.items()),
            *map(build_select_item, cte_columns),
        ],
        list(map(build_select_item, columns)),
        {name: build_select_item(sql) for name, sql in row_outputs.items()},
    )


def _choose_preparation(
    inputs: CaseInputs, dialect: Dialect, options: RenderOptions, table: SourceTable
) -> InputPreparation:
    """Choose where to compute the input aliases so that `*` does not add them to the result."""
    if options.form == "expression" or not any(
        operand.is_converted for operand in inputs.operands.values()
    ):
        return "inline"
    if options.keep or dialect.star_exclude_keyword:
        return "cte"
    if dialect.lateral_join:
        return "lateral"
    if table.can_list_columns(dialect):
        return "cte"
    return "subquery" if dialect.supports_correlated_from else "inline"
