"""Score rows into a new table of the same database."""

from id3gen.base.errors import Id3genError
from id3gen.database.connection import DatabaseError
from id3gen.database.options import DatabaseInput
from id3gen.database.outcome_query import summarize_scored_table
from id3gen.database.relation import Relation, open_relation
from id3gen.database.rule_expressions import build_input_renames, quote_identifier
from id3gen.database.session import Session, generate_temporary_name
from id3gen.database.table_replacement import replace_table
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.literals import format_identifier, parse_table_name
from id3gen.emit.sql.renderer import render_sql
from id3gen.rules.ruleset import RuleSet


def score_into(
    ruleset: RuleSet,
    database_input: DatabaseInput,
    output_table: str,
    replace: bool,
    with_fingerprint: bool,
    reason_count: int = 0,
) -> tuple[int, list[str]]:
    """Score `database_input` into `output_table`, and return the row count and messages.

    With `replace`, an existing table changes only after the new rows are complete.
    """
    with open_relation(database_input, writable=True) as relation:
        session, dialect, input_table = relation.session, relation.dialect, database_input.table
        output_parts = parse_table_name(dialect, output_table)
        output_sql = session.format_table_name(output_table)
        if input_table and _is_same_name(output_parts, parse_table_name(dialect, input_table)):
            raise Id3genError(f"--into {output_table} would replace the table that is scored.")
        output_exists = _has_table(session, output_sql)
        if output_exists and not replace:
            raise Id3genError(
                f"{output_table} exists. Choose another name, or overwrite it with --replace."
            )
        query = _build_scoring_query(ruleset, relation, with_fingerprint, reason_count)
        if output_exists:
            replace_table(relation, output_table, query)
        else:
            session.database.execute(f"CREATE TABLE {output_sql} AS\n{query}")
            session.end_transaction("COMMIT")
        return summarize_scored_table(ruleset, relation, output_sql)


def _build_scoring_query(
    ruleset: RuleSet, relation: Relation, with_fingerprint: bool, reason_count: int
) -> str:
    placeholder_name = generate_temporary_name()
    options = RenderOptions(
        dialect=relation.dialect.name,
        table=placeholder_name,
        schema=relation.schema,
        keep=list(map(quote_identifier, relation.stored_names)),
        rename=build_input_renames(ruleset, relation),
        fingerprint_column=with_fingerprint,
        reasons=reason_count,
    )
    query = render_sql(ruleset, options)
    return query.replace(format_identifier(relation.dialect, placeholder_name), relation.from_sql)


def _is_same_name(first_parts: list[str], second_parts: list[str]) -> bool:
    return list(map(str.lower, first_parts)) == list(map(str.lower, second_parts))


def _has_table(session: Session, table_sql: str) -> bool:
    database = session.database
    if database.engine == "spark":  # PySpark would log the failed query with its stack trace.
        return bool(
            database.call_guarded(lambda: database.connection.catalog.tableExists(table_sql))
        )
    try:
        database.execute(f"SELECT 1 FROM {table_sql} LIMIT 0")
    except DatabaseError:
        session.end_transaction("ROLLBACK")
        return False  # if the table exists but is not readable, CREATE TABLE fails later
    return True
