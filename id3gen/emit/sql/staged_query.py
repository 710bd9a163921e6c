"""The context of the SQL template for a rule set that has points or policy rules.

Stages compute the inputs, and then the matching rules and scores that the outputs follow from.
"""

from dataclasses import dataclass

from id3gen.emit.lowering import inline_imputation
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.case_inputs import alias_case_inputs, alias_whitespace, build_case_inputs
from id3gen.emit.sql.column_case import build_case_fallback_join
from id3gen.emit.sql.dialects import get_dialect
from id3gen.emit.sql.literals import fold_identifier_case, format_identifier, format_string
from id3gen.emit.sql.model_cases import ModelCases
from id3gen.emit.sql.output_lookup import OutputLookup
from id3gen.emit.sql.select_list import build_assumed_output, resolve_output_names
from id3gen.emit.sql.source_table import resolve_source_table
from id3gen.emit.sql.staged_outputs import StagedOutputs
from id3gen.emit.sql.stages import Stage, StageBuilder, Staging, build_block_item, choose_staging
from id3gen.emit.sql.statement import (
    SelectItem,
    StatementFrame,
    build_select_item,
    build_statement_frame,
    check_column_count,
    list_kept_columns,
)
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.output_columns import OutputNames, allocate_unique_name
from id3gen.rules.ruleset import RuleSet


@dataclass(frozen=True)
class StagedStatement(StatementFrame):
    """The `sql` variable of rules.sql.j2. Its SQL refers to the input rows by the alias `t`.

    It lacks the fields of `SqlStatement`, so that a template which knows only those fails.
    """

    staging: Staging
    """How `stages` are joined."""
    stages: list[Stage]
    source_join: tuple[str, ...]
    """The lines of a join, directly after the table, that the stages depend on."""
    lateral: str
    """The dialect's keywords for a lateral join."""
    packed: SelectItem
    """For `json_each`, the SELECT of the values that `result_items` read."""
    lookup: OutputLookup | None
    """The outputs of each class rule, or None if `result_items` list them."""
    lookup_key: str
    result_items: list[SelectItem]
    """The outer select list: the table columns, then the outputs. An expression has one item."""


def build_staged_context(ruleset: RuleSet, options: RenderOptions) -> StagedStatement:
    dialect = get_dialect(options.dialect)
    table = resolve_source_table(ruleset, dialect, options)
    frame = build_statement_frame(ruleset, dialect, options, table)
    staging = choose_staging(dialect, options, table)
    used_names = table.collect_used_names()
    case_ruleset = inline_imputation(ruleset)
    inputs = build_case_inputs(ruleset, case_ruleset, dialect, table.sources, table.schema)
    if staging not in ("inline", "json_table"):  # JSON would not keep the inputs' types.
        inputs = alias_case_inputs(inputs, dialect, used_names, aliases_all=True)
        can_join = bool(table.schema) and staging != "json_each"
        inputs = alias_whitespace(inputs, dialect, used_names, can_join)
    cases = ModelCases(ruleset, case_ruleset, dialect, inputs, is_flat=options.form == "flat")
    builder = StageBuilder(dialect, staging, used_names)
    names = resolve_output_names(ruleset, dialect, table.reserved_names, options.reasons)
    outputs = StagedOutputs(cases, names, builder)
    items: dict[str, SelectItem] = {}
    for output in frame.outputs:
        items |= _build_items(output, cases, names, outputs, builder)
    lookup_name = allocate_unique_name("outcomes", used_names)
    lookup = outputs.build_lookup(lookup_name)
    lookup_key = builder.export_value(outputs.rule_number) if lookup else ""

    stages, source_join = [], build_case_fallback_join(dialect, table.foldable_names)
    if inputs.sql_by_alias:
        prepared = [build_select_item(sql, alias) for alias, sql in inputs.sql_by_alias.items()]
        stage = builder.create_stage("prepared", prepared)
        if staging == "cte":
            stage = stage._replace(closing=(*inputs.join_lines, *stage.closing))
        else:
            source_join += inputs.join_lines
        stages.append(stage)
    stages += builder.iter_stages()
    aliases = [*inputs.sql_by_alias, *builder.list_aliases()]
    result_items = list(items.values())
    if staging != "inline":
        check_column_count(dialect, len(table.source_names) + len(aliases) + len(items))
        columns = list_kept_columns(dialect, table, aliases if staging == "cte" else ())
        result_items = [
            *map(build_select_item, columns),
            *(
                item._replace(alias=format_identifier(dialect, fold_identifier_case(dialect, name)))
                for name, item in items.items()
            ),
        ]
    return StagedStatement(
        **vars(frame),
        staging=staging,
        stages=stages,
        source_join=source_join,
        lateral=dialect.lateral_join or "CROSS APPLY",
        packed=builder.build_packed_item(),
        lookup=lookup,
        lookup_key=lookup_key,
        result_items=result_items,
    )


def _build_items(
    output: str,
    cases: ModelCases,
    names: OutputNames,
    outputs: StagedOutputs,
    builder: StageBuilder,
) -> dict[str, SelectItem]:
    ruleset, dialect = cases.ruleset, cases.dialect
    if output == "fingerprint":
        literal = format_string(dialect, compute_fingerprint(ruleset))
        return {names.fingerprint: build_select_item(literal)}
    if output != "assumed":
        return {name: build_block_item(sql) for name, sql in outputs.build_columns(output).items()}
    item = build_select_item(build_assumed_output(ruleset, dialect, cases.inputs.operands))
    if builder.staging == "json_each":  # The outer select list cannot see the inputs' aliases.
        reference = builder.add_value("scored", "assumed", "\n  ".join(item.lines))
        item = build_select_item(builder.export_value(reference))
    return {names.assumed: item}
