"""The operand of each input, and the aliases under which a query computes it once per row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from id3gen.emit.code_layout import SOFT_BREAK, allocate_identifiers
from id3gen.emit.sql.case_splitting import wrap_large_terms
from id3gen.emit.sql.conditions import Operand
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import format_case
from id3gen.emit.sql.literals import format_identifier, join_terms
from id3gen.emit.sql.normalized_text import build_text_domain
from id3gen.emit.sql.operands import build_invalid_value_test, build_operand, build_presence_test
from id3gen.emit.sql.table_schema import TableSchema
from id3gen.emit.sql.text_operands import reads_unreadable_as_unseen
from id3gen.emit.sql.text_syntax import get_text_syntax
from id3gen.emit.sql.typed_operands import TypedOperandBuilder
from id3gen.rules.columns import Column
from id3gen.rules.output_columns import allocate_unique_name
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import KnownTexts, list_known_texts
from id3gen.rules.value_sets import Ranges, Value


class InputSource(NamedTuple):
    """The table column that an input is read from."""

    name: str
    sql: str


class CaseInputs(NamedTuple):
    operands: dict[str, Operand]
    invalid_value_tests: list[str]
    """Tests that hold where a value does not have the data type of its column."""
    sql_by_alias: dict[str, str]
    """The definition of each alias that `operands` and `invalid_value_tests` refer to."""
    join_lines: tuple[str, ...] = ()
    """A join with the constants that `sql_by_alias` refers to."""
    lazy_tests: Mapping[str, str] = frozendict()
    """By input, a test for unreadable text that only the paths which test that input evaluate."""


def build_case_inputs(
    ruleset: RuleSet,
    case_ruleset: RuleSet,
    dialect: Dialect,
    sources: Mapping[str, InputSource],
    schema: TableSchema | None,
    allows_lazy_tests: bool = False,
) -> CaseInputs:
    """Return inline operands for the conditions of `case_ruleset`, an equivalent of `ruleset`."""
    thresholds = _collect_thresholds(case_ruleset)
    stored_columns = {column.name: column for column in schema.columns} if schema else {}
    operands, lazy_tests = {}, {}
    for name, source in sources.items():
        known_texts = list_known_texts(ruleset, ruleset.column[name])
        arguments = case_ruleset.column[name], source.sql, thresholds.get(name, ()), known_texts
        operand, is_stored_as_text = None, False
        if schema:
            stored = stored_columns[source.name]
            operand = TypedOperandBuilder(dialect, schema, stored, *arguments).build_operand()
            is_stored_as_text = stored.kind in ("text", "char", "enum")
        operand = operand or _build_converting_operand(dialect, *arguments, is_stored_as_text)
        may_be_lazy = allows_lazy_tests and operand.column.data_type == "text"
        if (
            may_be_lazy
            and operand.invalid_test
            and reads_unreadable_as_unseen(dialect, known_texts)
        ):
            lazy_tests[name], operand = operand.invalid_test, replace(operand, invalid_test="")
        operands[name] = operand
    invalid_value_tests = _list_invalid_value_tests(operands.values())
    return CaseInputs(operands, invalid_value_tests, {}, lazy_tests=lazy_tests)


def alias_case_inputs(
    inputs: CaseInputs, dialect: Dialect, used_names: set[str], aliases_all: bool, prefix: str = ""
) -> CaseInputs:
    """Return `inputs` with an alias for each conversion or, with `aliases_all`, each operand."""
    aliased_operands = {
        name: operand
        for name, operand in inputs.operands.items()
        if aliases_all or operand.is_converted
    }
    aliases = allocate_sql_aliases(dialect, aliased_operands, used_names, f"{prefix}in_")
    sql_by_alias = {aliases[name]: operand.sql for name, operand in aliased_operands.items()}
    operands = inputs.operands | {
        name: replace(
            operand,
            sql=aliases[name],
            unguarded_sql="",
            nan_test="",
            presence_test="",
            invalid_test="",
        )
        for name, operand in aliased_operands.items()
    }
    invalid_value_tests = inputs.invalid_value_tests
    if any(operand.invalid_test for operand in aliased_operands.values()):
        flag_alias = allocate_unique_name(f"{prefix}unreadable", used_names)
        tests = wrap_large_terms(invalid_value_tests, dialect.case_part_function)
        sql_by_alias[flag_alias] = format_case([(test, "1") for test in tests], "0")
        invalid_value_tests = [f"{flag_alias} = 1"]
    lazy_aliases = allocate_sql_aliases(
        dialect, inputs.lazy_tests, used_names, f"{prefix}unreadable_"
    )
    sql_by_alias |= {lazy_aliases[name]: test for name, test in inputs.lazy_tests.items()}
    return CaseInputs(operands, invalid_value_tests, sql_by_alias, lazy_tests=lazy_aliases)


def alias_whitespace(
    inputs: CaseInputs, dialect: Dialect, used_names: set[str], can_join: bool
) -> CaseInputs:
    """Define the long list of whitespace once: as an alias or, if `can_join`, in a join."""
    whitespace_sql = get_text_syntax(dialect).whitespace
    reads_aliases = dialect.name == "duckdb"  # A select item can use an earlier one.
    is_used = whitespace_sql and any(whitespace_sql in sql for sql in inputs.sql_by_alias.values())
    if not is_used or not (reads_aliases or can_join):
        return inputs
    base_name = "trim_pattern" if reads_aliases else "in_whitespace"
    name = allocate_unique_name(base_name, used_names | set(inputs.sql_by_alias))
    sql_by_alias = {
        alias: sql.replace(SOFT_BREAK + whitespace_sql, f" {name}")
        for alias, sql in inputs.sql_by_alias.items()
    }
    if reads_aliases:
        return inputs._replace(sql_by_alias={name: whitespace_sql} | sql_by_alias)
    join_lines = "CROSS JOIN (", f"  SELECT {whitespace_sql}", f"    AS {name}", ") AS constants"
    return inputs._replace(sql_by_alias=sql_by_alias, join_lines=join_lines)


def allocate_sql_aliases(
    dialect: Dialect, names: Iterable[str], used_names: set[str], prefix: str
) -> dict[str, str]:
    """Map each of `names` to a unique alias, which is quoted only if it is not ASCII."""
    return {
        name: alias if alias.isascii() else format_identifier(dialect, alias)
        for name, alias in allocate_identifiers(names, used_names, prefix).items()
    }


def _collect_thresholds(ruleset: RuleSet) -> dict[str, list[float]]:
    thresholds: dict[str, set[float]] = {}
    tests = ((name, values) for name, value_sets in ruleset.tests.items() for values in value_sets)
    for name, values in chain(tests, ruleset.guards):
        if isinstance(values, Ranges):
            thresholds.setdefault(name, set()).update(dict(values.cuts))
    return {name: sorted(numbers) for name, numbers in thresholds.items()}


def _build_converting_operand(
    dialect: Dialect,
    column: Column,
    source_sql: str,
    thresholds: Sequence[Value],
    known_texts: KnownTexts,
    is_stored_as_text: bool,
) -> Operand:
    is_plain_text = column.data_type == "text" and not column.spellings and column.unseen_as is None
    return Operand(
        column,
        build_operand(dialect, column, source_sql, thresholds, known_texts, is_stored_as_text),
        invalid_test=build_invalid_value_test(
            dialect, column, source_sql, known_texts, is_stored_as_text
        )
        or "",
        presence_test=build_presence_test(dialect, column, source_sql),
        is_converted=True,
        # On other engines, a NULL in a boolean or number column takes the clause for its type.
        is_nullable=not (is_plain_text and dialect.name in ("sqlite", "duckdb")),
        possible_values=build_text_domain(known_texts) if is_plain_text else None,
    )


def _list_invalid_value_tests(operands: Iterable[Operand]) -> list[str]:
    """Return one test for all unconverted operands, whose tests are short, then one per other."""
    tests_by_is_converted: dict[bool, list[str]] = {False: [], True: []}
    for operand in operands:
        if operand.invalid_test:
            tests_by_is_converted[operand.is_converted].append(operand.invalid_test)
    short_tests, long_tests = tests_by_is_converted.values()
    return [join_terms(short_tests, "OR"), *long_tests] if short_tests else long_tests
