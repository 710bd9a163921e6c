"""Expressions for a rule set's matches in a relation, with the SQL that `compile` generates."""

from id3gen.database.relation import Relation
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.outcome_expressions import OutcomeExpressions
from id3gen.emit.sql.renderer import render_sql
from id3gen.rules.ruleset import RuleSet


def build_outcome_expressions(
    ruleset: RuleSet, relation: Relation, alias_prefix: str | None = None
) -> OutcomeExpressions:
    return OutcomeExpressions(ruleset, _build_render_options(ruleset, relation), alias_prefix)


def build_rule_id_sql(ruleset: RuleSet, relation: Relation) -> str:
    """Return SQL for the id of a row's matching class rule, or '' if no rule matches."""
    return f"COALESCE({render_sql(ruleset, _build_render_options(ruleset, relation))}\n, '')"


def build_input_renames(ruleset: RuleSet, relation: Relation) -> dict[str, str]:
    """Return a `RenderOptions.rename` that maps each input to its stored name in `relation`.

    The stored names are quoted, so that they are used verbatim.
    """
    index_by_name = {
        column.name: relation.table.find_column(column.name, "for the rules to test")
        for column in ruleset.inputs
    }
    return {
        name: quote_identifier(relation.stored_names[index])
        for name, index in index_by_name.items()
    }


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _build_render_options(ruleset: RuleSet, relation: Relation) -> RenderOptions:
    return RenderOptions(
        dialect=relation.dialect.name,
        form="expression",
        schema=relation.schema,
        select=["rule"],
        rename=build_input_renames(ruleset, relation),
    )
