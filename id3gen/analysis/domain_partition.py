"""Partition the domain of one input into equivalence classes: values that no condition separates.

A set of equivalence classes is a *value mask*, in which bit `i` stands for
`DomainPartition.equivalence_classes[i]`. That makes set algebra on conditions exact and fast.
For a number column with the conditions `x < 5` and `x <= 9`:

    bit 0: x < 5    bit 1: 5 <= x <= 9    bit 2: x > 9    bit 3: missing

so `x <= 9` is 0b0011, and `x >= 5 OR MISSING` is 0b1110.

The classes hold raw values, before spellings and imputation apply, so that two rule sets that
declare the column differently can share one partition.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cache, cached_property, lru_cache
from itertools import count, pairwise
from typing import Any, Literal, NamedTuple, get_args

from id3gen.analysis.value_masks import (
    build_class_mask,
    build_value_mask,
    iter_class_indexes,
    list_cuts,
)
from id3gen.rules.columns import Column, DataType, to_day_number
from id3gen.rules.formatting import abbreviate_condition, format_condition, format_name
from id3gen.rules.value_sets import Categories, Cut, Ranges, Value, ValueSet

MIN_DAY_NUMBER = to_day_number(date.min)
MAX_DAY_NUMBER = to_day_number(date.max)
_BOOLEAN_LITERALS = {"true": True, "false": False, "1": True, "0": False}

type EquivalenceClassType = DataType | Literal["other", "missing"]
"""`other` is the class of all text that no declaration or condition names."""
_CLASS_TYPES: tuple[EquivalenceClassType, ...] = (*get_args(DataType), "other", "missing")


class EquivalenceClass(NamedTuple):
    value_type: EquivalenceClassType
    representative: Any
    lower_cut: Cut | None = None
    """The start of an interval of numbers or dates, which ends where the next class starts."""

    @property
    def json_value(self) -> str | bool | int | float | None:
        if self.value_type in ("number", "date"):
            return Column("", self.value_type).to_json_value(self.representative)
        return self.representative  # type: ignore[no-any-return]

    @property
    def text(self) -> str:
        return str(self.json_value)


class DomainPartition:
    def __init__(
        self, value_sets: Mapping[Column, Iterable[ValueSet]], omits_abstained: bool
    ) -> None:
        """`value_sets` maps each declaration of the column to the values of its conditions.

        With `omits_abstained`, a value on which every declaration abstains is in no class.
        """
        self.columns = tuple(value_sets)
        self.name = self.columns[0].name
        self.equivalence_classes = _build_equivalence_classes(
            {column: set(column_sets) for column, column_sets in value_sets.items()}
        )
        if omits_abstained and all(column.abstains for column in self.columns):
            preprocessors = list(map(_Preprocessor, self.columns))
            self.equivalence_classes = [
                equivalence_class
                for equivalence_class in self.equivalence_classes
                if not all(
                    preprocessor.is_abstained(equivalence_class) for preprocessor in preprocessors
                )
            ]
        self._width = len(self.equivalence_classes)
        self.full_mask = build_value_mask(self._width, (0, self._width))
        self._encoders = {
            column: _ValueMaskEncoder(column, self.equivalence_classes) for column in self.columns
        }
        self._shared_codes = tuple(
            sorted(set.intersection(*(set(column.codes) for column in self.columns)))
        )
        level_lists = {column.categories if column.is_ordinal else () for column in self.columns}
        self._shared_levels = level_lists.pop() if len(level_lists) == 1 else ()
        self.format_mask = lru_cache(maxsize=2**12)(self._format_mask)
        self.build_type_mask = cache(self._build_type_mask)

    def get_encoder(self, column: Column) -> Callable[[ValueSet], int]:
        """Return `to_mask` for one declaration, which spares comparing `column` on each call."""
        return self._encoders[column].encode_values

    def to_mask(self, column: Column, values: ValueSet) -> int:
        """Return the mask of the raw values that the declaration `column` maps into `values`."""
        return self._encoders[column].encode_values(values)

    def get_invalid_mask(self, column: Column) -> int:
        """Return the mask of the raw values that are invalid for the data type of `column`."""
        return self.full_mask & ~self._encoders[column].valid_mask

    @cached_property
    def regular_mask(self) -> int:
        """The mask of all values except missing values, special codes and unseen categories."""
        categories = {category for column in self.columns for category in column.categories}
        codes = set(self._shared_codes)
        return build_class_mask(
            self._width,
            [
                index
                for index, (value_type, value, _) in enumerate(self.equivalence_classes)
                if value_type not in ("other", "missing") and value not in codes
                if value_type != "text" or value in categories or not categories
            ],
        )

    def _build_type_mask(self, value_type: EquivalenceClassType) -> int:
        return build_class_mask(
            self._width,
            [
                index
                for index, equivalence_class in enumerate(self.equivalence_classes)
                if equivalence_class.value_type == value_type
            ],
        )

    def select_class(self, class_index: int) -> int:
        """Return the mask of one equivalence class."""
        return build_class_mask(self._width, [class_index])

    def select_prefix(self, class_count: int) -> int:
        """Return the mask of the first `class_count` equivalence classes."""
        return build_value_mask(self._width, (0, class_count))

    def get_representative(self, value_mask: int) -> str | bool | int | float | None:
        """Return one value of `value_mask` as JSON, and a regular value if there is one."""
        index = (value_mask & self.regular_mask or value_mask).bit_length() - 1
        return self.equivalence_classes[index].json_value

    def _format_mask(self, value_mask: int, is_abbreviated: bool) -> str:
        """Format `value_mask` as a condition in the rule language."""
        format_values = abbreviate_condition if is_abbreviated else format_condition
        type_masks = {name: value_mask & self.build_type_mask(name) for name in _CLASS_TYPES}
        present_types = sorted(
            filter(type_masks.__getitem__, type_masks),
            key=lambda name: list_cuts(type_masks[name])[0],
        )
        value_types = dict.fromkeys("text" if name == "other" else name for name in present_types)
        data_types: list[DataType] = [name for name in value_types if name != "missing"] or ["text"]
        conditions = [
            format_values(
                Column(
                    self.name,
                    data_type,
                    self._shared_levels,
                    codes=self._shared_codes,
                    is_ordinal=bool(self._shared_levels),
                ),
                self._decode_mask(data_type, value_mask).with_missing(
                    "missing" in value_types and data_type == data_types[-1]
                ),
            )
            for data_type in data_types
        ]
        if "text" in data_types and value_mask & self.build_type_mask("other"):
            # If another declaration is a number or date, "all other text" must exclude that type.
            ordered_types = {column.data_type for column in self.columns if column.is_ordered}
            for data_type in sorted(ordered_types):
                exclusion = f" AND {format_name(self.name)} IS NO {data_type.upper()}"
                conditions[data_types.index("text")] += exclusion
        return conditions[0] if len(conditions) == 1 else f"({' OR '.join(conditions)})"

    def _decode_mask(self, data_type: DataType, value_mask: int) -> ValueSet:
        """Return the values of `value_mask` that have `data_type`."""
        classes, type_mask = self.equivalence_classes, self.build_type_mask(data_type)
        if data_type in ("number", "date"):
            # The intervals of one data type are contiguous.
            start, stop = list_cuts(type_mask)
            indexes = list_cuts(value_mask & type_mask)
            cuts = (classes[index].lower_cut for index in indexes if start < index < stop)
            return Ranges(tuple(filter(None, cuts)), unbounded_below=start in indexes[:1])
        is_negated = data_type == "text" and bool(value_mask & self.build_type_mask("other"))
        indexes_of_members = iter_class_indexes(
            type_mask & (~value_mask if is_negated else value_mask)
        )
        members = frozenset(classes[index].representative for index in indexes_of_members)
        return Categories(members, is_negated)


class _ValueMaskEncoder:
    """Converts the value sets of one declaration of a column to value masks."""

    def __init__(self, column: Column, equivalence_classes: Sequence[EquivalenceClass]) -> None:
        # The intervals of one data type are contiguous, and in ascending order.
        interval_indexes = [
            index
            for index, equivalence_class in enumerate(equivalence_classes)
            if column.is_ordered and equivalence_class.value_type == column.data_type
        ]
        self._first_interval_index = interval_indexes[0] if interval_indexes else 0
        self._interval_values = [
            equivalence_classes[index].representative for index in interval_indexes
        ]
        self._width = len(equivalence_classes)
        self._indexes_by_value: dict[Value | None, list[int]] = {}
        valid_indexes, preprocessor = list(interval_indexes), _Preprocessor(column)
        for index in set(range(self._width)).difference(interval_indexes):
            with suppress(ValueError):
                value = preprocessor.preprocess_value(equivalence_classes[index])
                self._indexes_by_value.setdefault(value, []).append(index)
                valid_indexes.append(index)
        self.valid_mask = build_class_mask(self._width, valid_indexes)

    def encode_values(self, values: ValueSet) -> int:
        if isinstance(values, Categories):
            listed_values = [*values.members, *([None] if values.missing != values.negated else [])]
            value_mask = self._encode_discrete_values(listed_values)
            return self.valid_mask & ~value_mask if values.negated else value_mask
        cuts = [0] if values.unbounded_below else []
        for number, is_above in values.cuts:
            cuts.append((bisect_right if is_above else bisect_left)(self._interval_values, number))
        cuts += [len(self._interval_values)] * (len(cuts) % 2)
        intervals = build_value_mask(
            self._width, [self._first_interval_index + cut for cut in cuts]
        )
        return intervals | self._encode_discrete_values(
            [value for value in self._indexes_by_value if value in values]
        )

    def _encode_discrete_values(self, values: Iterable[Value | None]) -> int:
        indexes = [index for value in values for index in self._indexes_by_value.get(value, ())]
        return build_class_mask(self._width, indexes)


class _Preprocessor:
    """Applies the steps that `Column` lists to the representative of an equivalence class."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._spellings = dict(column.spellings)
        self._categories = frozenset(column.categories)

    def preprocess_value(self, equivalence_class: EquivalenceClass) -> Value | None:
        """Return the value that the rules test. Raise ValueError if it is invalid."""
        column, value_type = self._column, equivalence_class.value_type
        value: Value | None = equivalence_class.representative
        if value_type != "missing" and (value_type != column.data_type or value_type == "text"):
            text, spellings = equivalence_class.text, self._spellings
            value = spellings[text] if text in spellings else _parse_value(column.data_type, text)
        if value is None:
            return column.missing_as
        return column.unseen_as if column.unseen_as and value not in self._categories else value

    def is_abstained(self, equivalence_class: EquivalenceClass) -> bool:
        try:
            return self.preprocess_value(equivalence_class) in self._column.abstained_values
        except ValueError:
            return False


def _parse_value(data_type: DataType, text: str) -> Value:
    match data_type:
        case "text":
            return text
        case "date" if date.fromisoformat(text).isoformat() == text:
            return to_day_number(date.fromisoformat(text))
        case "number" if math.isfinite(float(text)):
            return float(text)
        case "boolean" if text.lower() in _BOOLEAN_LITERALS:
            return _BOOLEAN_LITERALS[text.lower()]
    raise ValueError(text)


def _build_equivalence_classes(
    value_sets: Mapping[Column, set[ValueSet]],
) -> list[EquivalenceClass]:
    data_types = {column.data_type for column in value_sets}
    has_mixed_types = len(data_types) > 1
    categories = {category for column in value_sets for category in column.categories}
    for column, column_sets in value_sets.items():
        if column.data_type == "text":
            categories.update(
                str(member)
                for values in column_sets
                if isinstance(values, Categories)
                for member in values.members
            )
    if "boolean" in data_types and has_mixed_types:
        categories.update(_BOOLEAN_LITERALS)
    spellings = {spelling for column in value_sets for spelling, _ in column.spellings}
    named_texts = categories | spellings

    classes = []
    if data_types == {"boolean"}:
        classes += [EquivalenceClass("boolean", False), EquivalenceClass("boolean", True)]
    for data_type in dict.fromkeys(column.data_type for column in value_sets if column.is_ordered):
        # If another declaration reads this input as text, each text that it names is its own class.
        classes += _build_intervals(
            data_type, value_sets, named_texts if has_mixed_types else set()
        )
    typed_texts = {interval.text for interval in classes} if has_mixed_types else set()
    # The monotonicity check needs the levels of an ordinal column in ascending order.
    sorted_categories = next(iter(value_sets)).sort_categories(categories - typed_texts)
    classes += [EquivalenceClass("text", category) for category in sorted_categories]

    special_classes = [EquivalenceClass("missing", None)]
    special_classes += [
        EquivalenceClass("text", spelling)
        for spelling in sorted(spellings - categories - typed_texts)
    ]
    if "text" in data_types:
        candidates = (f"something else{' too' * suffix_count}" for suffix_count in count())
        unseen_text = next(text for text in candidates if text not in named_texts)
        special_classes.append(EquivalenceClass("other", unseen_text))
    return classes + _drop_aliases(list(value_sets), classes, special_classes)


def _drop_aliases(
    columns: Sequence[Column],
    regular_classes: Sequence[EquivalenceClass],
    special_classes: Sequence[EquivalenceClass],
) -> list[EquivalenceClass]:
    """Return `special_classes` without those that all `columns` map to another class's value."""
    preprocessors = list(map(_Preprocessor, columns))

    def preprocess_per_column(equivalence_class: EquivalenceClass) -> tuple[object, ...]:
        values: list[object] = []
        for preprocessor in preprocessors:
            try:
                values.append(preprocessor.preprocess_value(equivalence_class))
            except ValueError:
                values.append(ValueError)
        return tuple(values)

    is_ordered = len({column.data_type for column in columns}) == 1 and columns[0].is_ordered
    earlier_values = set() if is_ordered else set(map(preprocess_per_column, regular_classes))
    distinct_classes = []
    for candidate in special_classes:
        values = preprocess_per_column(candidate)
        if is_ordered:
            is_alias = values[0] is not None or candidate.value_type != "missing"
        else:
            is_alias = values in earlier_values
        if len(set(values)) > 1 or not is_alias:
            distinct_classes.append(candidate)
        earlier_values.add(values)
    return distinct_classes


def _build_intervals(
    data_type: DataType, value_sets: Mapping[Column, set[ValueSet]], point_texts: set[str]
) -> list[EquivalenceClass]:
    """Split the number line at every cut, and isolate special codes and parsable `point_texts`."""
    columns = [column for column in value_sets if column.data_type == data_type]
    points = [code for column in columns for code in column.codes]
    for text in point_texts:
        with suppress(ValueError):
            points.append(float(_parse_value(data_type, text)))
    point_ranges = Ranges.from_points(points)
    all_sets = [values for column in columns for values in value_sets[column]]
    all_sets.append(point_ranges.align_to_days() if data_type == "date" else point_ranges)
    cuts = sorted({cut for values in all_sets if isinstance(values, Ranges) for cut in values.cuts})
    intervals = []
    for lower_cut, upper_cut in pairwise([None, *cuts, None]):
        value = _choose_number(lower_cut or (-math.inf, True), upper_cut or (math.inf, False))
        if value is not None and (
            data_type == "number" or MIN_DAY_NUMBER <= value <= MAX_DAY_NUMBER
        ):
            intervals.append(EquivalenceClass(data_type, value, lower_cut))
    return intervals


def _choose_number(lower_cut: Cut, upper_cut: Cut) -> float | None:
    """Return a number between two cuts, with few digits if possible, or None if no float fits."""
    low, high = lower_cut[0], upper_cut[0]
    middle = low / 2 + high / 2
    candidates = [low, high, -(-high // 1) - 1, low // 1 + 1, float(f"{middle:.6g}"), middle, 0.0]
    candidates += [math.nextafter(low, math.inf), math.nextafter(high, -math.inf)]
    for number in candidates:
        if math.isfinite(number) and lower_cut <= (number, False) < upper_cut:
            return number + 0.0  # Converts -0.0 to 0.0.
    return None
