"""Estimate whether a text is the output of a user's template, from the template's literal text.

The template may have changed since it wrote the text, so a partial match is sufficient.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import jinja2
from jinja2 import nodes

from id3gen.emit.jinja_environment import create_environment

FINGERPRINT_PATTERN = "[0-9a-f]{10}-[0-9a-f]{6}"
# Shorter literals, such as `}` or `return`, occur in any file of the same language.
_MIN_DISTINCTIVE_LENGTH = 12


class _Scope(IntEnum):
    """Where a literal is, from the most to the least likely to be printed."""

    TOP_LEVEL = 0
    LOOP = 1
    CONDITIONAL = 2


class _TemplateLiteral(NamedTuple):
    text: str
    scope: _Scope
    precedes_fingerprint: bool = False


def matches_user_template(text: str, template_name: str, directory: Path) -> bool:
    """Return False if `directory` has no `template_name`, or `text` is clearly not its output."""
    environment = create_environment(directory)
    if not (directory / template_name).is_file():
        return False
    try:
        literals = list(_iter_file_literals(environment, template_name, _Scope.TOP_LEVEL))
    except jinja2.TemplateSyntaxError, UnicodeDecodeError:
        return True  # Rendering reports this error with its location, and nothing is written.
    return (
        not literals
        or _has_fingerprint_line(text, literals)
        or _has_expected_literals(text, literals)
        or _consists_of_literals(text, literals)
    )


def _has_fingerprint_line(text: str, literals: Sequence[_TemplateLiteral]) -> bool:
    """Whether `text` has a fingerprint after the same literal as in the template."""
    prefixes = [literal.text for literal in literals if literal.precedes_fingerprint]
    return any(
        re.search(rf"{re.escape(prefix)}\s*{FINGERPRINT_PATTERN}", text) for prefix in prefixes
    )


def _has_expected_literals(text: str, literals: Sequence[_TemplateLiteral]) -> bool:
    """Whether `text` has half, by length, of the literals that are most likely to be printed."""
    scope = min(literal.scope for literal in literals)
    expected = {literal.text for literal in literals if literal.scope is scope}
    found = [literal for literal in expected if literal in text]
    if scope is _Scope.CONDITIONAL:
        return bool(found)
    return 2 * sum(map(len, found)) >= sum(map(len, expected))


def _consists_of_literals(text: str, literals: Sequence[_TemplateLiteral]) -> bool:
    """Whether half of the lines have a distinctive literal, as when the template has grown."""
    distinctive = {
        literal.text for literal in literals if len(literal.text) >= _MIN_DISTINCTIVE_LENGTH
    }
    lines = [line for line in text.splitlines() if line.strip()]
    match_count = sum(any(literal in line for literal in distinctive) for line in lines)
    return 2 * match_count >= len(lines)


def _iter_file_literals(
    environment: jinja2.Environment,
    template_name: str,
    scope: _Scope,
    ancestors: frozenset[str] = frozenset(),
    overridden_blocks: frozenset[str] = frozenset(),
) -> Iterator[_TemplateLiteral]:
    """Yield the literals of a template, and of those that it extends, includes or imports."""
    if template_name in ancestors or environment.loader is None:
        return
    try:
        source, _, _ = environment.loader.get_source(environment, template_name)
    except jinja2.TemplateNotFound:  # An include can be optional.
        return
    root = environment.parse(source)
    block_names = overridden_blocks | {block.name for block in root.find_all(nodes.Block)}

    def visit_node(node: nodes.Node, scope: _Scope) -> Iterator[_TemplateLiteral]:
        match node:
            case nodes.Output():
                yield from _iter_output_literals(node, scope)
                return
            case nodes.Extends() | nodes.Include() | nodes.Import() | nodes.FromImport():
                if isinstance(node.template, nodes.Const):
                    yield from _iter_file_literals(
                        environment,
                        str(node.template.value),
                        scope
                        if isinstance(node, nodes.Extends | nodes.Include)
                        else _Scope.CONDITIONAL,
                        ancestors | {template_name},
                        block_names if isinstance(node, nodes.Extends) else frozenset(),
                    )
            case nodes.For():
                scope = max(scope, _Scope.LOOP)
            case nodes.Block(name=name) if name not in overridden_blocks:
                pass
            case _:
                scope = _Scope.CONDITIONAL
        for child in node.iter_child_nodes():
            yield from visit_node(child, scope)

    for node in root.body:
        yield from visit_node(node, scope)


def _iter_output_literals(output: nodes.Output, scope: _Scope) -> Iterator[_TemplateLiteral]:
    """Yield each line of literal text in `output`, stripped of whitespace."""
    for node, next_node in zip(output.nodes, [*output.nodes[1:], None], strict=True):
        if isinstance(node, nodes.TemplateData):
            lines = [line.strip() for line in node.data.splitlines() if line.strip()]
            is_fingerprint = isinstance(next_node, nodes.Name) and next_node.name == "fingerprint"
            for line_number, line in enumerate(lines, 1):
                yield _TemplateLiteral(line, scope, is_fingerprint and line_number == len(lines))
