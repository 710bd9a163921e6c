"""Collect the private functions and tables of a program, in the syntax of a `Language`.

Names are given in snake_case. An arithmetic expression has one operator and is never an index or
an argument, because gofmt spaces the operators of any other by their depth.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from id3gen.emit.code_layout import LINE_WIDTH, SOFT_BREAK, wrap_expression
from id3gen.emit.languages.language import Language, ValueType

NONE = -1
"""The index that stands for no rule, class or action."""

MAX_FUNCTION_SIZE = 250
"""In comparisons and results. The JVM does not compile a method of more than 8,000 bytes."""
_MAX_CHUNK_LENGTH = 1_000
"""The most table items that one static initializer of Java is given."""


class Array(NamedTuple):
    item_type: ValueType


class Table(NamedTuple):
    name: str
    item_type: str
    """A type of the language, or `rule`, `lookup` or `pattern`, which the template lays out."""
    comment: str
    length: int
    chunks: tuple[tuple[str, ...], ...]
    """The lines of the items, in runs that fit a static initializer."""
    is_inline: bool
    """Whether it fits the static initializer that the program's tables share."""

    @property
    def slot_count(self) -> int:
        return _count_slots(self.length)

    @property
    def lines(self) -> list[str]:
        return [line for chunk in self.chunks for line in chunk]


def _count_slots(key_count: int) -> int:
    """Return a power of two that leaves a hash table more than half empty."""
    return 2 << key_count.bit_length()


def _assign_slots(keys: Collection[str]) -> dict[str, int]:
    """Lay out a hash table for a language that has none: FNV-1a, with linear probing."""
    keys_by_slot, slot_count = dict[int, str](), _count_slots(len(keys))
    for key in keys:
        slot = 2_166_136_261
        for byte in key.encode(errors="surrogatepass"):
            slot = (slot ^ byte) * 16_777_619 % 2**32
        while (slot := slot % slot_count) in keys_by_slot:
            slot += 1
        keys_by_slot[slot] = key
    return {key: slot for slot, key in keys_by_slot.items()}


def split_by_size[T](items: Iterable[T], get_size: Callable[[T], int]) -> list[list[T]]:
    """Split `items` into at least one run, each of which fits a function."""
    runs, size = [list[T]()], 0
    for item in items:
        if runs[-1] and size + get_size(item) > MAX_FUNCTION_SIZE:
            runs.append([])
            size = 0
        runs[-1].append(item)
        size += get_size(item)
    return runs


@dataclass
class ProgramWriter:
    language: Language
    functions: dict[str, list[str]] = field(default_factory=lambda: {"": []})
    """The source of each function after its callees, by the nested class that holds it, if any."""
    tables: list[Table] = field(default_factory=list)
    constants: dict[str, int] = field(default_factory=dict)
    _lines: list[str] = field(default_factory=list)
    _depth: int = 0
    _inline_item_count: int = 0
    _comparison_count: int = 0
    _qualified_names: dict[str, str] = field(default_factory=dict)

    def add_constant(self, name: str, value: int) -> str:
        identifier = self.language.name_constant(name)
        self.constants[identifier] = value
        return identifier

    def add_table(self, name: str, item_type: str, items: Sequence[str], comment: str) -> str:
        """Add a table of the expressions `items`, and return its identifier."""
        separator = SOFT_BREAK if item_type not in ("rule", "lookup") else None
        runs = (
            [f"{item}," for item in items[start : start + _MAX_CHUNK_LENGTH]]
            for start in range(0, len(items), _MAX_CHUNK_LENGTH)
        )
        chunks = tuple(
            wrap_expression(separator.join(run), LINE_WIDTH - 12) if separator else tuple(run)
            for run in runs
        )
        is_inline = len(items) <= max(_MAX_CHUNK_LENGTH - self._inline_item_count, 1)
        self._inline_item_count += len(items) * is_inline
        identifier = self.language.name_constant(name)
        self.tables.append(Table(identifier, item_type, comment, len(items), chunks, is_inline))
        return identifier

    def add_numbers(
        self, name: str, item_type: ValueType, values: Iterable[float], comment: str
    ) -> str:
        items = [self.language.format_number(item_type, value) for value in values]
        type_name = self.language.table_types.get(item_type) or self.language.types[item_type]
        return self.add_table(name, type_name, items, comment)

    def add_texts(self, name: str, texts: Iterable[str], comment: str) -> str:
        items = list(map(self.language.format_text, texts))
        return self.add_table(name, self.language.types["text"], items, comment)

    def add_lookup(self, name: str, codes: Mapping[str, int], comment: str) -> str:
        """Add a map from text to an integer."""
        entry, format_text = self.language.lookup_entry, self.language.format_text
        slots = _assign_slots(codes) if "{slot}" in entry else {}
        items = [
            entry.format(format_text(text), code, slot=slots.get(text))
            for text, code in codes.items()
        ]
        return self.add_table(name, "lookup", items, comment)

    @contextmanager
    def define(
        self,
        name: str,
        parameters: Mapping[str, ValueType | Array],
        result_type: ValueType | None,
        comment: str,
        comparison_count: int = 0,
        is_first: bool = False,
    ) -> Iterator[None]:
        """Define a function. One that the block defines precedes it, and with `is_first` none."""
        language, outer_state = self.language, (self._lines, self._depth)
        self._lines, self._depth = [], 1
        yield
        body = "\n".join(self._lines)
        self._lines = []
        for parameter in parameters if language.unused_parameter else ():
            if not re.search(rf"^(?:(?!//).)*\b{parameter}\b", body, re.MULTILINE):
                self.write(language.unused_parameter.format(parameter))
        declarations = (
            language.parameter.format(name=parameter, type=self._format_type(value_type))
            for parameter, value_type in parameters.items()
        )
        identifier = language.name_variable(name)
        signature = language.signature.format(
            name=identifier,
            parameters=", ".join(declarations).replace("* ", "*"),
            result=language.types[result_type] if result_type else language.no_result,
        )
        lines = [f"// {comment}", f"{signature.rstrip()} {{", *self._lines, body, "}"]
        owner = self._allocate_owner(comparison_count)
        functions = self.functions.setdefault(owner, [])
        functions.insert(0 if is_first else len(functions), "\n".join(filter(None, lines)))
        self._qualified_names[name] = f"{owner}.{identifier}" if owner else identifier
        self._lines, self._depth = outer_state

    def _format_type(self, value_type: ValueType | Array) -> str:
        if isinstance(value_type, Array):
            return self.language.array_type.format(self.language.types[value_type.item_type])
        return self.language.types[value_type]

    def _allocate_owner(self, comparison_count: int) -> str:
        if not comparison_count or not self.language.max_class_size:
            return ""
        self._comparison_count += comparison_count
        part_index = self._comparison_count // self.language.max_class_size
        return f"Part{part_index}" if part_index else ""

    def format_call(self, name: str, *arguments: object) -> str:
        identifier = self._qualified_names.get(name) or self.language.name_variable(name)
        return f"{identifier}({', '.join(map(str, arguments))})"

    def format_outcome_field(self, name: str) -> str:
        return self.language.member.format("outcome", self.language.name_variable(name))

    def write_line(self, line: str) -> None:
        self._lines.append(line and self.language.indent * self._depth + line)

    def write(self, statement: str, comment: str = "") -> None:
        self.write_line(f"{statement}{self.language.terminator}{comment and f' // {comment}'}")

    def declare(
        self, value_type: ValueType, name: str, value: object, is_mutable: bool = False
    ) -> None:
        language = self.language
        declaration = language.variable if is_mutable else language.immutable_variable
        self.write(declaration.format(type=language.types[value_type], name=name, value=value))

    def declare_array(self, item_type: ValueType, name: str, length: int) -> str:
        """Declare an uninitialized array, and return it as an argument."""
        language = self.language
        type_name = language.types[item_type]
        self.write(language.local_array.format(type=type_name, name=name, length=max(length, 1)))
        return language.array_argument.format(name)

    def open_if(self, condition: str, is_else: bool = False) -> AbstractContextManager[None]:
        """Open a branch, with `is_else` of the last one. An empty `condition` always holds."""
        if not condition and not is_else:
            return nullcontext()
        header = self.language.if_header.format(condition) if condition else ""
        if is_else:
            self._lines.pop()
            header = f"}} else {header}".rstrip()
        return self._open_block(header)

    def write_if(self, condition: str, statement: str) -> None:
        with self.open_if(condition):
            self.write(statement)

    def open_while(self, condition: str) -> AbstractContextManager[None]:
        return self._open_block(self.language.while_header.format(condition))

    def open_for(self, name: str, stop: object, start: object = 0) -> AbstractContextManager[None]:
        return self._open_block(self.language.for_header.format(name=name, start=start, stop=stop))

    @contextmanager
    def _open_block(self, header: str) -> Iterator[None]:
        width = LINE_WIDTH - 4 * (self._depth + 2)
        first_line, *other_lines = wrap_expression(f"{header} {{", width)
        self.write_line(first_line)
        self._depth += 1
        for line in other_lines:
            self.write_line(self.language.continuation_indent + line)
        yield
        self._depth -= 1
        self.write_line("}")
