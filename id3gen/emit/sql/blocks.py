"""Compose SQL that already has its line breaks and comments. No block ends in a comment."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import NamedTuple

from id3gen.emit.code_layout import LINE_WIDTH, CodeBranch, join_with_commas, wrap_expression
from id3gen.emit.sql.case_expression import format_case_lines
from id3gen.emit.sql.case_splitting import wrap_large_terms
from id3gen.emit.sql.dialects import Dialect

_MAX_OPERAND_COUNT = 100
"""Engines limit the arguments of a function, and the depth of an expression tree."""
_MAX_LINE_LENGTH = LINE_WIDTH - 12


class Term(NamedTuple):
    sql: str
    comment: str = ""


def wrap_block(expression: str) -> str:
    """Return the block for an `expression` that has break markers."""
    return "\n  ".join(wrap_expression(expression, _MAX_LINE_LENGTH))


def format_call(function: str, arguments: Sequence[str]) -> str:
    if not any("\n" in argument for argument in arguments):
        return wrap_block(f"{function}({join_with_commas(arguments)})")
    return f"{function}(\n{_indent_block(',\n'.join(arguments))}\n)"


def format_coalesce(arguments: Sequence[str]) -> str:
    return arguments[0] if len(arguments) == 1 else format_call("COALESCE", arguments)


def format_greatest(dialect: Dialect, arguments: Sequence[str]) -> str:
    if len(arguments) > _MAX_OPERAND_COUNT:
        batches = batched(arguments, _MAX_OPERAND_COUNT, strict=False)
        return format_greatest(dialect, [format_greatest(dialect, batch) for batch in batches])
    if len(arguments) == 1:
        return arguments[0]
    return format_call(dialect.greatest_function, _wrap_large_blocks(dialect, arguments))


def format_sum(dialect: Dialect, terms: Sequence[Term], is_64_bit: bool = False) -> str:
    """Return the sum of `terms` in parentheses, with one term per line.

    With `is_64_bit`, the first term is cast, so that no partial sum is a 32-bit integer.
    """
    if len(terms) > _MAX_OPERAND_COUNT:
        batches = batched(terms, _MAX_OPERAND_COUNT, strict=False)
        sums = [Term(format_sum(dialect, batch, is_64_bit)) for batch in batches]
        return format_sum(dialect, sums)
    if is_64_bit:
        first_sql = dialect.as_big_integer.format(x=terms[0].sql)
        terms = [terms[0]._replace(sql=first_sql), *terms[1:]]
    blocks, lines = _wrap_large_blocks(dialect, [term.sql for term in terms]), []
    for index, (block, term) in enumerate(zip(blocks, terms, strict=True)):
        term_lines = block.split("\n")
        comment_index = 0 if term_lines[0].endswith("CASE") else -1
        term_lines[comment_index] += f"  -- {term.comment}" if term.comment else ""
        if index:
            first_line = term_lines[0]
            term_lines[0] = f"- {first_line[1:]}" if first_line[0] == "-" else f"+ {first_line}"
        lines += term_lines
    return f"(\n{_indent_block('\n'.join(lines))}\n)"


def format_branches(branches: Sequence[CodeBranch]) -> str:
    return "\n".join(format_case_lines(branches, has_comments=True))


def format_searched_case(
    clauses: Iterable[tuple[str, str]], else_result: str, guards: Sequence[CodeBranch] = ()
) -> str:
    """Return a CASE of `guards`, and then of `clauses`: pairs of a condition and a result."""
    branches = [CodeBranch(tuple(test.split("\n")), (), result, "") for test, result in clauses]
    return format_branches([*guards, *branches, CodeBranch((), (), else_result, "")])


def format_simple_case(
    operand: str, results: Iterable[tuple[object, str]], else_result: str = ""
) -> str:
    """Return a CASE that compares `operand` with the first item of each of `results`."""
    clauses = [f"WHEN {value} THEN {result}" for value, result in results]
    clauses += [f"ELSE {else_result}"] if else_result else []
    if len(line := " ".join(["CASE", operand, *clauses, "END"])) <= _MAX_LINE_LENGTH:
        return line
    return f"CASE {operand}\n{_indent_block('\n'.join(clauses))}\nEND"


def format_offset(sql: str, offset: int) -> str:
    return f"{sql} {'-' if offset < 0 else '+'} {abs(offset)}" if offset else sql


def _wrap_large_blocks(dialect: Dialect, blocks: Sequence[str]) -> list[str]:
    return wrap_large_terms(list(blocks), dialect.case_part_function)


def _indent_block(block: str) -> str:
    return "\n".join(f"  {line}" for line in block.split("\n"))
