"""Declare an option once, and validate it alike as a keyword, a flag or a form field.

An option is a field of an `OptionGroup`, annotated with `describe_option`. Its type and msgspec
constraints determine the accepted values, the kind of flag and the wording of errors.
"""

import os
import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from numbers import Number, Real
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
from msgspec import inspect as type_nodes

from id3gen.base.errors import Id3genError, suggest_names

PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
NonNegativeInt = Annotated[int, msgspec.Meta(ge=0)]


class OptionGroup(msgspec.Struct, frozen=True, kw_only=True):
    """Related options. The constructor does not check types or ranges: `parse_options` does."""

    title: ClassVar[str | None] = None
    """The heading in a command's help. None lists the flags with the command's own."""


class OptionField(NamedTuple):
    """A field of an `OptionGroup`, with the arguments of its `describe_option` call."""

    name: str
    annotation: Any
    default: Any
    value_types: tuple[type_nodes.Type, ...]
    """The members of the annotation's union, without None."""
    description: str
    metavar: str | None
    flag: str
    expected: str
    is_name: bool
    is_secret: bool

    @property
    def is_boolean(self) -> bool:
        return self.annotation.__origin__ is bool

    @property
    def is_list(self) -> bool:
        return isinstance(self.value_types[0], type_nodes.CollectionType)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value_types[0], type_nodes.DictType)

    @property
    def is_repeatable(self) -> bool:
        return self.is_list or self.is_mapping

    @property
    def accepts_objects(self) -> bool:
        """Whether the type is Any, so that the library can pass a frame or a connection."""
        return isinstance(self.value_types[0], type_nodes.AnyType)

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values of a Literal type, in declaration order."""
        is_literal = isinstance(self.value_types[0], type_nodes.LiteralType)
        return self.annotation.__origin__.__args__ if is_literal else ()


def describe_option(
    description: str,
    metavar: str | None = None,
    *,
    flag: str | None = None,
    expected: str | None = None,
    is_name: bool = False,
    is_secret: bool = False,
) -> msgspec.Meta:
    """Return the `Annotated` metadata that makes a field an option.

    `flag` defaults to the field's name, and `expected`, for errors, to a description of its type.
    With `is_name`, the value, list items or mapping keys are converted to text, because a
    DataFrame's column names can have any type. With `is_secret`, errors omit the value.
    """
    extra = {
        "description": description,
        "metavar": metavar,
        "flag": flag,
        "expected": expected,
        "is_name": is_name,
        "is_secret": is_secret,
    }
    return msgspec.Meta(extra=extra)


@cache
def get_option_fields(*groups: type[OptionGroup]) -> Mapping[str, OptionField]:
    """Return the fields of `groups` by name."""
    fields = (field for group in groups for field in msgspec.structs.fields(group))
    return {field.name: _build_option_field(field) for field in fields}


def parse_options(values: Mapping[str, object], *groups: type[OptionGroup]) -> tuple[Any, ...]:
    """Validate `values`, and return one instance of each of `groups`. None selects the default."""
    converted = convert_options(values, *groups)
    return tuple(
        group(
            **{
                name: converted[name]
                for name in group.__struct_fields__
                if converted.get(name) is not None
            }
        )
        for group in groups
    )


def convert_options(values: Mapping[str, object], *groups: type[OptionGroup]) -> dict[str, Any]:
    """Validate each of `values` on its own, without the groups' cross-field checks."""
    fields = get_option_fields(*groups)
    for name in values:
        if name not in fields:
            raise Id3genError(f"unknown option {name!r}. {suggest_names(name, fields)}")
    return {name: _convert_option(fields[name], value, name) for name, value in values.items()}


def parse_option_text(field: OptionField, text: bool | str | Sequence[str]) -> Any:
    """Validate the text of a flag or form field: one string per occurrence if it is repeatable."""
    value: object = text
    if field.is_mapping and not isinstance(text, bool):
        value = _parse_pairs(field, text)
    elif isinstance(text, str):
        # Text that is not a number stays text, which validation then rejects.
        with suppress(ValueError):
            match field.value_types:
                case [type_nodes.BoolType()]:
                    value = msgspec.convert(text, bool, strict=False)
                case [type_nodes.IntType(), *_]:
                    value = int(text)
                case [type_nodes.FloatType()]:
                    value = float(text)
    return _convert_option(field, value, field.flag)


def build_value_error(
    name: str, expected: str, value: object, *, is_secret: bool = False
) -> Id3genError:
    """Return the error for an invalid `value`. It never quotes a URL, which may hold a password."""
    if is_secret or "://" in repr(value):
        return Id3genError(
            f"{name} must be {expected}, not a value of type {type(value).__name__}."
        )
    return Id3genError(f"{name} must be {expected}, not {reprlib.Repr(maxstring=80).repr(value)}.")


def _build_option_field(field: msgspec.structs.FieldInfo) -> OptionField:
    extra = field.type.__metadata__[-1].extra
    value_types = _list_union_members(type_nodes.type_info(field.type))
    computed = {
        "flag": extra["flag"] or "--" + field.name.replace("_", "-"),
        "expected": extra["expected"] or _describe_types(value_types),
    }
    default = None if field.default is msgspec.NODEFAULT else field.default
    return OptionField(field.name, field.type, default, value_types, **extra | computed)


def _list_union_members(node: type_nodes.Type) -> tuple[type_nodes.Type, ...]:
    match node:
        case type_nodes.Metadata():
            return _list_union_members(node.type)
        case type_nodes.UnionType():
            return tuple(member for child in node.types for member in _list_union_members(child))
        case type_nodes.NoneType():
            return ()
    return (node,)


def _describe_types(nodes: Iterable[type_nodes.Type]) -> str:
    return " or ".join(map(_describe_type, nodes))


def _describe_type(node: type_nodes.Type) -> str:
    match node:
        case type_nodes.BoolType():
            return "true or false"
        case type_nodes.IntType(ge=None):
            return "an integer"
        case type_nodes.IntType(ge=minimum, le=maximum):
            return f"an integer from {minimum} {'up' if maximum is None else f'to {maximum}'}"
        case type_nodes.FloatType():
            bounds = {"above": node.gt, "from": node.ge, "below": node.lt, "up to": node.le}
            return "a number" + " and".join(
                f" {relation} {bound:g}" for relation, bound in bounds.items() if bound is not None
            )
        case type_nodes.StrType():
            return "a string"
        case type_nodes.LiteralType(values=values):
            return f"one of {', '.join(map(repr, values))}"
        case type_nodes.CollectionType(item_type=item):
            return f"a list in which each item is {_describe_types(_list_union_members(item))}"
        case type_nodes.DictType(value_type=item):
            return f"a mapping in which each value is {_describe_types(_list_union_members(item))}"
    raise TypeError(f"describe_option needs `expected` for the type {node}.")


def _convert_option(field: OptionField, value: object, name_in_errors: str) -> Any:
    if value is None:
        return None
    try:
        converted = msgspec.convert(_normalize_option(field, value), field.annotation)
    except msgspec.ValidationError:
        raise build_value_error(
            name_in_errors, field.expected, value, is_secret=field.is_secret
        ) from None
    return tuple(converted) if field.is_list else converted


def _normalize_option(field: OptionField, value: Any) -> Any:
    """Convert equivalent Python values to the exact types that `msgspec.convert` requires."""
    value = _unwrap_numpy_scalar(value)
    match field.value_types:
        case [type_nodes.AnyType()]:
            if isinstance(value, Number):
                raise msgspec.ValidationError
            return value
        case [type_nodes.CollectionType(item_type=item_type)]:
            if isinstance(value, bool | bytes | Mapping):
                return value
            items = value if _is_collection(value) else [value]
            if field.is_name:
                return list(map(_format_name, items))
            return [_normalize_value(item, _list_union_members(item_type)) for item in items]
        case [type_nodes.DictType(value_type=item_type)] if isinstance(value, Mapping):
            normalize_key = _format_name if field.is_name else _unwrap_numpy_scalar
            item_types = _list_union_members(item_type)
            return {
                normalize_key(key): _normalize_value(item, item_types)
                for key, item in value.items()
            }
        case [type_nodes.DictType()] if isinstance(value, list | tuple) and not value:
            return {}
        case [type_nodes.StrType()] if field.is_name and not isinstance(value, bool):
            return _format_name(value)
    if field.is_name and not isinstance(value, int | float):
        return _format_name(value)
    return _normalize_value(value, field.value_types)


def _normalize_value(value: Any, value_types: Sequence[type_nodes.Type]) -> Any:
    value = _unwrap_numpy_scalar(value)
    if isinstance(value, bool):
        return value
    is_real = isinstance(value, Real)
    for node in value_types:
        match node:
            case type_nodes.BoolType() if is_real and value in (0, 1):
                return bool(value)
            case type_nodes.IntType() if is_real and value % 1 == 0:
                return int(value)
            case type_nodes.FloatType() if isinstance(value, Number) and hasattr(
                value, "__float__"
            ):
                return float(value)
            case type_nodes.CustomType(cls=cls) if cls is Path and isinstance(
                value, str | os.PathLike
            ):
                return Path(value)
            case type_nodes.CollectionType(item_type=item_type) if _is_collection(value):
                return [_normalize_value(item, _list_union_members(item_type)) for item in value]
    return value


def _unwrap_numpy_scalar(value: Any) -> Any:
    """Return a NumPy scalar as a Python value, without importing NumPy."""
    is_scalar = type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0
    return value.item() if is_scalar else value


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _format_name(value: object) -> object:
    """Return `value` as text. A list or a mapping is returned unchanged, to be rejected."""
    return str(value) if isinstance(value, Hashable) else value


def _parse_pairs(field: OptionField, texts: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for text in texts:
        # A name may contain "=", and so may the levels in `age=ordered:<=30,>30`.
        name, _, value = text.rpartition("=")
        if (index := text.find("=ordered:")) >= 0:
            name, value = text[:index], text[index + 1 :]
        if not name:
            raise build_value_error(field.flag, str(field.metavar), text)
        if name in pairs:
            raise Id3genError(f"{field.flag} is given twice for {name!r}.")
        pairs[name] = value
    return pairs
