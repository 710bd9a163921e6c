"""The facts in which the generated languages differ. Fields with braces are format strings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from id3gen.emit.languages.source_text import (
    escape_bytes,
    escape_code_point,
    escape_comment,
    escape_utf16,
    format_string,
    to_camel_case,
    to_pascal_case,
)

type ValueType = Literal["int", "long", "loss", "double", "bool", "text", "row", "outcome"]
"""`long` holds a score, and `loss` a sum of hundredths of a point, which can exceed 2**53."""


@dataclass(frozen=True, kw_only=True)
class Language:
    extension: str
    template_name: str
    types: Mapping[ValueType, str]
    table_types: Mapping[ValueType, str] = frozendict()
    """The typed arrays that hold tables of numbers, where they are faster."""
    literal_suffixes: Mapping[ValueType, str] = frozendict()
    escape_character: Callable[[str], str]
    is_ascii_only: bool = False
    """Whether the compiler's default source encoding depends on the platform."""
    max_string_length: int | None = None
    normalizes_unicode: bool = True
    """Whether the standard library has NFC."""
    defers_text_lookups: bool = False
    """Whether a map lookup is so slow that text is encoded only when a rule tests it."""
    shares_masks: bool = False
    """Whether the trees' masks are one module-level array, which is safe with a single thread."""
    null: str = "null"
    nan: str
    long_zero: str = "0"
    """The initial value of a sum of points."""

    # Each converts a snake_case name.
    name_variable: Callable[[str], str] = to_camel_case
    name_field: Callable[[str], str] = to_camel_case
    name_constant: Callable[[str], str] = str.upper
    reserved_words: frozenset[str] = frozenset()

    indent: str = "    "
    continuation_indent: str = "    "
    terminator: str = ";"
    equals: str = "=="
    not_equals: str = "!="
    member: str = "{}.{}"
    signature: str
    no_result: str = "void"
    parameter: str = "{type} {name}"
    unused_parameter: str = ""
    array_type: str = "{}[]"
    array_argument: str = "{}"
    variable: str = "{type} {name} = {value}"
    immutable_variable: str = "{type} {name} = {value}"
    local_array: str
    if_header: str = "if ({})"
    while_header: str = "while ({})"
    for_header: str = "for (int {name} = {start}; {name} < {stop}; {name}++)"
    lookup_entry: str
    rule_entry: str
    function_reference: str = "{}"

    is_nan: str
    exp: str = "Math.exp({})"
    floor: str = "Math.floor({})"
    to_int: str = "(int) {}"
    to_double: str = "(double) {}"
    max_class_size: int | None = None
    """The most comparisons in one class, whose constant pool is limited."""

    def format_text(self, text: str | None) -> str:
        if text is None:
            return self.null
        if (limit := self.max_string_length) and len(text) > limit:
            return f"{self.format_text(text[:limit])}.concat({self.format_text(text[limit:])})"
        return format_string(text, self.escape_character, self.is_ascii_only)

    def format_comment(self, text: str) -> str:
        return escape_comment(text, self.is_ascii_only)

    def format_number(self, value_type: ValueType, value: float) -> str:
        if value_type == "double":
            return self.nan if value != value else repr(float(value))
        return f"{value}{self.literal_suffixes.get(value_type, '')}"


# Java's keywords, and those of C and of C++, which can include the header.
_COMMON_WORDS = """break case catch char class const continue default do double else enum false
float for goto if int long new private protected public return short static switch this throw true
try void volatile while assert"""
_JAVA_WORDS = """abstract boolean byte extends final finally implements import instanceof interface
native null package strictfp super synchronized throws transient"""
_C_WORDS = """alignas alignof and and_eq asm auto bitand bitor bool compl complex concept const_cast
consteval constexpr constinit decltype delete dynamic_cast errno explicit export extern friend i386
inline linux math_errhandling mutable namespace noexcept not not_eq nullptr operator or or_eq
register requires restrict signed sizeof static_assert static_cast stderr stdin stdout struct
template thread_local typedef typeid typename typeof union unix unsigned using virtual wchar_t xor
xor_eq"""

TYPESCRIPT = Language(
    extension="ts",
    template_name="script",
    types={
        **{"int": "number", "long": "number", "loss": "bigint", "double": "number"},
        **{"bool": "boolean", "text": "string", "row": "Row", "outcome": "Outcome"},
    },
    table_types={"int": "Int32Array", "double": "Float64Array"},
    literal_suffixes={"loss": "n"},
    defers_text_lookups=True,
    shares_masks=True,
    escape_character=escape_utf16,
    nan="NaN",
    # From 0, V8 checks that each term is a safe integer, which takes a quarter of the row's time.
    long_zero="-0",
    reserved_words=frozenset({"constructor", "to_string", "value_of"}),
    indent="  ",
    continuation_indent="  ",
    equals="===",
    not_equals="!==",
    signature="function {name}({parameters}): {result}",
    parameter="{name}: {type}",
    variable="let {name} = {value}",
    immutable_variable="const {name} = {value}",
    local_array="const {name} = new Array<{type}>({length})",
    for_header="for (let {name} = {start}; {name} < {stop}; {name}++)",
    lookup_entry="[{}, {}]",
    rule_entry="{{ id: {}, group: {}, conditions: {}, reason: {} }}",
    is_nan="Number.isNaN({})",
    to_int="{}",
    to_double="{}",
)
JAVASCRIPT = replace(
    TYPESCRIPT,
    extension="js",
    signature="function {name}({parameters})",
    parameter="{name}",
    local_array="const {name} = new Array({length})",
)
JAVA = Language(
    extension="java",
    template_name="java",
    types={
        **{"int": "int", "long": "long", "loss": "long", "double": "double"},
        **{"bool": "boolean", "text": "String", "row": "Row", "outcome": "Outcome"},
    },
    literal_suffixes={"long": "L", "loss": "L"},
    escape_character=escape_utf16,
    is_ascii_only=True,
    max_string_length=10_000,
    nan="Double.NaN",
    reserved_words=frozenset(f"{_COMMON_WORDS} {_JAVA_WORDS}".split()),
    signature="private static {result} {name}({parameters})",
    local_array="{type}[] {name} = new {type}[{length}]",
    lookup_entry="new Entry({}, {})",
    rule_entry="new Rule({}, {}, {}, {})",
    is_nan="Double.isNaN({})",
    function_reference="cell -> {}(cell)",
    max_class_size=8_000,
)
C = Language(
    extension="c",
    template_name="c",
    types={
        **{"int": "int", "long": "int64_t", "loss": "int64_t", "double": "double"},
        **{"bool": "bool", "text": "const char *", "row": "const Row *", "outcome": "Outcome *"},
    },
    escape_character=escape_bytes,
    normalizes_unicode=False,
    null="NULL",
    nan="NAN",
    name_variable=str,
    name_field=str,
    reserved_words=frozenset(f"{_COMMON_WORDS} {_C_WORDS}".split()),
    member="{}->{}",
    signature="static {result} {name}({parameters})",
    unused_parameter="(void) {}",
    array_type="{} *",
    local_array="{type} {name}[{length}]",
    lookup_entry="[{slot}] = {{{}, {}}}",
    rule_entry="{{{}, {}, {}, {}}}",
    is_nan="isnan({})",
    exp="exp({})",
    floor="floor({})",
)
GO = Language(
    extension="go",
    template_name="go",
    types={
        **{"int": "int", "long": "int64", "loss": "int64", "double": "float64"},
        **{"bool": "bool", "text": "string", "row": "*encodedRow", "outcome": "*rowOutcome"},
    },
    escape_character=escape_code_point,
    normalizes_unicode=False,
    defers_text_lookups=True,
    null='""',
    nan="math.NaN()",
    long_zero="int64(0)",
    name_field=to_pascal_case,
    name_constant=to_camel_case,
    indent="\t",
    continuation_indent="",
    terminator="",
    signature="func {name}({parameters}) {result}",
    no_result="",
    parameter="{name} {type}",
    array_type="[]{}",
    array_argument="{}[:]",
    variable="{name} := {value}",
    immutable_variable="{name} := {value}",
    local_array="var {name} [{length}]{type}",
    if_header="if {}",
    while_header="for {}",
    for_header="for {name} := {start}; {name} < {stop}; {name}++",
    lookup_entry="{{{}, {}}}",
    rule_entry="{{{}, {}, {}, {}}}",
    is_nan="math.IsNaN({})",
    exp="math.Exp({})",
    floor="math.Floor({})",
    to_int="int({})",
    to_double="float64({})",
)

LANGUAGES = frozendict({item.extension: item for item in (TYPESCRIPT, JAVASCRIPT, JAVA, C, GO)})
