"""A model's features as functions of the input columns, through imputation and encoding."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.rules.value_sets import Value

type OptionalValue = Value | None
"""None is a missing value."""


@dataclass(eq=False)
class InputColumn:
    """What the steps of a pipeline have established about one column of the table."""

    index: int
    name: str
    categories: dict[Value, None] = field(default_factory=dict)
    """The values that some step lists, as an ordered set."""
    accepted_values: set[Value] | None = None
    """If not None, the source raises an error on any other value that is not missing."""
    rejects_missing: bool = False
    """Whether the source raises an error on a missing value."""
    imputed_value: OptionalValue = None
    """A value that some step or split substitutes for a missing value."""
    is_boolean: bool = False

    def restrict_values(self, is_accepted: Callable[[Value], bool]) -> None:
        candidates = self.categories if self.accepted_values is None else self.accepted_values
        self.accepted_values = set(filter(is_accepted, candidates))


@dataclass(frozen=True, eq=False)
class Feature:
    """A function of `column`: the entry in `overrides`, or else the input itself or `default`."""

    column: InputColumn
    overrides: Mapping[OptionalValue, OptionalValue] = frozendict()
    is_identity: bool = True
    default: OptionalValue = None
    scaling: Callable[[float], float] | None = None
    """With `is_identity`, a non-decreasing function that applies to the input itself."""

    def evaluate(self, value: OptionalValue) -> OptionalValue:
        if value in self.overrides:
            return self.overrides[value]
        if not self.is_identity:
            return self.default
        return value if value is None or not self.scaling else self.scaling(float(value))

    def scale(self, scaling: Callable[[float], float]) -> Feature:
        """Return the feature that applies `scaling` to this one, unless it is missing."""

        def scale_value(value: OptionalValue) -> OptionalValue:
            return None if value is None else convert_value(self, scaling(float(value)))

        first_scaling = self.scaling or float
        return replace(
            self,
            overrides={key: scale_value(value) for key, value in self.overrides.items()},
            default=scale_value(self.default),
            scaling=(lambda value: scaling(first_scaling(value))) if self.is_identity else None,
        )

    def replace_value(self, old: OptionalValue, new: OptionalValue) -> Feature:
        """Return the feature that has `new` where this one has `old`."""
        if old is None and self.evaluate(None) is None and self.is_identity:
            self.column.imputed_value = new
        return self._compose({old: new}, lambda value: value, self.is_identity)

    def encode(
        self, codes: Mapping[OptionalValue, OptionalValue], default: OptionalValue
    ) -> Feature:
        """Return the feature that looks this one up in `codes`, and otherwise is `default`."""
        return self._compose(codes, lambda _: default, is_identity=False)

    def declare_categories(self, categories: Sequence[OptionalValue], is_closed: bool) -> None:
        """Record an encoder's `categories`. With `is_closed`, it rejects any other value."""
        column, listed = self.column, set(categories)
        inputs = [*(categories if self.is_identity else ()), *self.overrides]
        column.categories |= {value: None for value in inputs if value is not None}
        if not is_closed:
            return
        column.rejects_missing |= self.evaluate(None) not in listed
        if self.is_identity or self.default not in listed:
            column.restrict_values(lambda value: self.evaluate(value) in listed)

    def reject_missing(self) -> None:
        """Record that the source raises an error where this feature is missing."""
        column = self.column
        column.rejects_missing |= self.evaluate(None) is None
        if not self.is_identity and self.default is None:
            column.restrict_values(lambda value: self.evaluate(value) is not None)

    def _compose(
        self,
        table: Mapping[OptionalValue, OptionalValue],
        map_other: Callable[[OptionalValue], OptionalValue],
        is_identity: bool,
    ) -> Feature:
        def map_value(value: OptionalValue) -> OptionalValue:
            return table[value] if value in table else map_other(value)

        if self.is_identity and self.scaling and table.keys() - {None}:
            raise Id3genError(
                f"the model reads the column {self.column.name!r} as categories after a scaler, "
                "which is not supported. Encode the column before it is scaled."
            )
        overrides = dict(table) if self.is_identity else {}
        overrides |= {key: map_value(value) for key, value in self.overrides.items()}
        default = map_other(None) if self.is_identity else map_value(self.default)
        return replace(self, overrides=overrides, is_identity=is_identity, default=default)


def create_input_features(names: Sequence[str]) -> list[Feature]:
    return [Feature(InputColumn(index, name)) for index, name in enumerate(names)]


def encode_category_codes(feature: Feature, categories: Sequence[Any], is_closed: bool) -> Feature:
    """Return the index of `feature` in pandas `categories`, which is missing for other values."""
    values = convert_categories(feature, categories)
    feature.declare_categories([*values, None], is_closed)
    return feature.encode({value: float(index) for index, value in enumerate(values)}, None)


def convert_categories(feature: Feature, categories: Sequence[Any]) -> list[OptionalValue]:
    """Convert a library's `categories`, which must stay distinct."""
    values = [convert_value(feature, category) for category in categories]
    if values.count(None) > 1 or (None in values and None in feature.overrides):
        raise Id3genError(
            f"the model distinguishes None, NaN or the empty string in the column "
            f"{feature.column.name!r}, and rules read them all as a missing value. "
            "Replace them with NaN, and fit the model again."
        )
    return values


def convert_value(feature: Feature, value: Any) -> OptionalValue:
    match value.item() if hasattr(value, "item") else value:
        case None | "":
            return None
        case str() | bool() as scalar:
            return scalar
        case int() | float() as number if math.isnan(number):
            return None
        case int() | float() as number if math.isfinite(number) and float(number) == number:
            return float(number)
    raise Id3genError(
        f"the column {feature.column.name!r} has a category of type {type(value).__name__} that "
        "is not text, a boolean or a finite 64-bit float. Convert the column to text."
    )
