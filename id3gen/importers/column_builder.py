"""Declare an input column, and convert the splits on its features to conditions on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from id3gen.importers.features import Feature, InputColumn, OptionalValue
from id3gen.importers.thresholds import select_preimage
from id3gen.rules.columns import Column, DataType
from id3gen.rules.formatting import format_number
from id3gen.rules.value_sets import Categories, Category, Ranges, Value, ValueSet


@dataclass(frozen=True)
class ColumnBuilder:
    source: InputColumn
    features: Sequence[Feature]
    """All of the model's features that are functions of `source`."""

    def find_preimage(self, feature: Feature, feature_values: Ranges) -> ValueSet:
        """Return the values of the column for which `feature` is in `feature_values`."""

        def is_member(value: OptionalValue) -> bool:
            return feature.evaluate(value) in feature_values

        missing = is_member(None)
        if self._data_type == "boolean":
            return Categories(frozenset(filter(is_member, (False, True))), missing=missing)
        includes_others = not feature.is_identity and feature.default in feature_values
        keys = [key for key in feature.overrides if key is not None]
        if self._data_type == "text":
            # An identity feature of a text column is a number whose accepted values are listed.
            keys = self._categories if feature.is_identity else keys
            members = (
                self._format_category(key) for key in keys if is_member(key) != includes_others
            )
            return Categories(frozenset(members), includes_others, missing)
        values = feature_values if feature.is_identity else Ranges(unbounded_below=includes_others)
        if feature.is_identity and feature.scaling:
            values = select_preimage(feature.scaling, values)
        if changed := [key for key in keys if is_member(key) != (key in values)]:
            points = Ranges.from_points(map(float, changed))
            values = (values - points) | (points - values)
        return values.with_missing(missing)

    def build_column(self, preimages: Sequence[ValueSet]) -> Column:
        """Return the declaration, which imputes a value only if no split tells it from missing."""
        source, is_text = self.source, self._data_type == "text"
        column = Column(
            source.name,
            self._data_type,
            tuple(str(self._format_category(value)) for value in self._categories if is_text),
            abstains_on_missing=source.rejects_missing,
            abstains_on_unseen=is_text and source.accepted_values is not None,
        )
        imputed_value = source.imputed_value
        if imputed_value is None or source.rejects_missing:
            return column
        if self._data_type != "number":
            imputed_value = self._format_category(imputed_value)
        is_equivalent = all((imputed_value in values) == values.missing for values in preimages)
        is_listed = not is_text or imputed_value in column.categories
        return replace(column, missing_as=imputed_value) if is_equivalent and is_listed else column

    @cached_property
    def _categories(self) -> list[Value]:
        source = self.source
        keys = (key for feature in self.features for key in feature.overrides if key is not None)
        values = source.categories | dict.fromkeys(keys)
        return [
            value
            for value in values
            if source.accepted_values is None or value in source.accepted_values
        ]

    @cached_property
    def _data_type(self) -> DataType:
        types = set(map(type, self._categories))
        if self.source.is_boolean or types == {bool}:
            return "boolean"
        # Only a text column can abstain on the values outside a list.
        if str in types or self.source.accepted_values is not None:
            return "text"
        has_numbers = types or any(feature.is_identity for feature in self.features)
        return "number" if has_numbers else "text"

    def _format_category(self, value: Value) -> Category:
        if self._data_type == "boolean":
            return bool(value)
        return format_number(value) if isinstance(value, float) else str(value)
