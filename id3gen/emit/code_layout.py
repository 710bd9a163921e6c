"""Code layout that the back ends share: branches, identifiers, line wrapping and header text."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from id3gen.rules.columns import Column
from id3gen.rules.formatting import describe_abstention, format_label, format_name
from id3gen.rules.output_columns import allocate_unique_name
from id3gen.rules.plan import Abstention, BranchTest, Decision, Leaf, TerminalNode, Uncovered
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_writer import format_column

LINE_WIDTH = 100
SOFT_BREAK = "\n"
"""In an expression, a space at which a long line may wrap. No literal contains a raw line feed."""
CLAUSE_BREAK = "\r"
"""In an expression, a space that becomes a line break unless the expression fits on one line."""

_MIN_WRAP_WIDTH = 40
_MAX_SUMMARY_CATEGORIES = 12
_MAX_IDENTIFIER_BYTES = 40


@dataclass(frozen=True)
class CodeBranch:
    """One branch of an else-if chain, as source code. It has either `steps` or a `result`."""

    condition: tuple[str, ...]
    """The lines of the condition. Empty in the last branch of a chain, which is the else branch."""
    steps: tuple[CodeBranch, ...]
    """The nested else-if chain. Empty in a leaf."""
    result: str
    """In a leaf, the expression to return."""
    comment: str
    """In a leaf, comment text that names the rule and its class, or says why there is none."""


def build_code_branches(
    decision: Decision,
    format_condition: Callable[[Sequence[BranchTest]], str],
    format_leaf: Callable[[TerminalNode], tuple[str, str]],
    width: int,
    indent_width: int,
) -> tuple[CodeBranch, ...]:
    """Convert `decision` to source code, with conditions wrapped at `width`.

    `format_leaf` returns the result and the comment for a terminal node. Each level of nesting
    reduces `width` by `indent_width`.
    """
    code_branches = []
    for branch in decision.branches:
        lines = wrap_expression(format_condition(branch.tests), width) if branch.tests else ()
        match branch.child:
            case Decision() as child:
                nested_branches = build_code_branches(
                    child, format_condition, format_leaf, width - indent_width, indent_width
                )
                code_branches.append(CodeBranch(lines, nested_branches, "", ""))
            case terminal_node:
                code_branches.append(CodeBranch(lines, (), *format_leaf(terminal_node)))
    return tuple(code_branches)


def wrap_expression(expression: str, width: int) -> tuple[str, ...]:
    """Split `expression` at its break markers into lines that fit `width` where possible."""
    width = max(width, _MIN_WRAP_WIDTH)
    if len(expression) <= width:
        return (remove_breaks(expression),)
    lines: list[str] = []
    hanging_indent = "  " if CLAUSE_BREAK in expression else ""
    for clause in expression.split(CLAUSE_BREAK):
        first_segment, *segments = clause.split(SOFT_BREAK)
        lines.append(first_segment)
        for segment in segments:
            if len(lines[-1]) + 1 + len(segment) <= width:
                lines[-1] += " " + segment
            else:
                lines.append(hanging_indent + segment)
    return tuple(lines)


def remove_breaks(expression: str) -> str:
    """Replace the break markers in `expression` with spaces."""
    return expression.replace(SOFT_BREAK, " ").replace(CLAUSE_BREAK, " ")


def join_with_commas(items: Iterable[str]) -> str:
    """Join `items` into a list that may wrap after any comma."""
    return f",{SOFT_BREAK}".join(items)


def allocate_identifiers(
    names: Iterable[str], reserved_names: Iterable[str], prefix: str = ""
) -> dict[str, str]:
    """Map each of `names` to a unique snake_case identifier that resembles it."""
    used_names = {name.casefold() for name in reserved_names}
    identifiers = {}
    for name in names:
        split_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
        folded_name = unicodedata.normalize("NFKC", split_name).casefold()
        sanitized_name = "".join(
            character if f"x{character}".isidentifier() and character <= "\uffff" else " "
            for character in unicodedata.normalize("NFKC", folded_name)
        )
        words = sanitized_name.replace("_", " ").split()
        stem_bytes = "_".join(words).encode()[:_MAX_IDENTIFIER_BYTES]
        stem = prefix + stem_bytes.decode(errors="ignore")
        stem = (stem if words and stem.isidentifier() else f"column_{stem}").rstrip("_")
        identifiers[name] = allocate_unique_name(stem, used_names)
    return identifiers


def format_leaf_comment(ruleset: RuleSet, node: TerminalNode) -> str:
    """Return the comment for `node`. `ruleset` must have its columns as they were declared."""
    match node:
        case Leaf(rule_index):
            rule = ruleset.rules[rule_index]
            return f"{rule.id}: {format_label(rule.label)}"
        case Abstention(name):
            return f"no class: {describe_abstention(ruleset.column[name])}"
        case Uncovered():
            return "no rule covers this"


def iter_summary_lines(ruleset: RuleSet) -> Iterator[str]:
    """Yield header lines that list the target, classes and inputs, in printable characters."""
    yield from _wrap_summary_line(f"Target: {format_name(ruleset.target)}", "")
    yield from _wrap_summary_line(f"Classes: {', '.join(map(format_label, ruleset.classes))}", "")
    yield "Inputs:" if ruleset.inputs else "Inputs: none"
    for column in ruleset.inputs:
        line = f"{format_name(column.name)}: {summarize_column(column)}"
        yield from _wrap_summary_line(line, "    ")


def summarize_column(column: Column) -> str:
    """Return the declaration of `column`, without long lists of categories or spellings."""
    spellings = column.spellings if len(column.spellings) <= _MAX_SUMMARY_CATEGORIES else ()
    if len(column.categories) <= _MAX_SUMMARY_CATEGORIES:
        return format_column(replace(column, spellings=spellings))
    declaration = format_column(replace(column, categories=(), spellings=spellings))
    data_type, separator, clauses = declaration.partition(",")
    return f"{data_type} ({len(column.categories):,} categories){separator}{clauses}"


def _wrap_summary_line(line: str, indent: str) -> list[str]:
    return textwrap.wrap(
        line,
        LINE_WIDTH - 12,
        initial_indent=indent,
        subsequent_indent=indent + "    ",
        break_on_hyphens=False,
    )
