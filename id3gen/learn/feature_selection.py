"""Select the columns that the learner may use, and bin them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.text_format import format_list
from id3gen.base.thread_pool import map_parallel
from id3gen.learn.binning import (
    BinLayout,
    ColumnBins,
    build_categorical_bins,
    build_numeric_bins,
    build_ordinal_bins,
)
from id3gen.learn.column_profile import ColumnProfile, Counts
from id3gen.learn.options import LearnOptions
from id3gen.rules.columns import DataType, MonotonicDirection
from id3gen.rules.formatting import format_name
from id3gen.tables.identifiers import IdentifierKind

_DIRECTION_BY_SPELLING: dict[str, MonotonicDirection] = {
    **dict.fromkeys(("increasing", "up", "1", "+1"), "increasing"),
    **dict.fromkeys(("decreasing", "down", "-1"), "decreasing"),
}
_TYPE_NAMES = (*get_args(DataType), "ordered")
_INCLUDE_REMEDY = "--include brings a column back."
_MESSAGE_BY_KIND = {
    IdentifierKind.ROW_ID: f"Left out as a row id: {{}}. {_INCLUDE_REMEDY}",
    IdentifierKind.FREE_TEXT: (
        "Left out as free text: {}. Rules test whole values, and these hardly repeat. "
        "To use the text, derive a category or a flag from it."
    ),
    IdentifierKind.TIMESTAMP: (
        "Left out as timestamps in an unsupported notation: {}. "
        "To use them as dates, export them like 2024-01-31 17:30:00."
    ),
}
_MAX_LEAK_ERROR_FRACTION = 0.05
"""A column may leak the target if it alone makes less than this fraction of the baseline errors.

The baseline predicts the majority class.
"""


def find_identifier_columns(profiles: Sequence[ColumnProfile], options: LearnOptions) -> list[str]:
    """Return the names of the identifier columns, except those that `options` requests."""
    return [
        profile.name
        for profile in profiles
        if profile.identifier_kind and profile.name not in options.requested_columns
    ]


def build_bin_layout(
    profiles: Sequence[ColumnProfile], options: LearnOptions, identifier_columns: Sequence[str]
) -> tuple[BinLayout, list[str]]:
    """Return the layout of the usable columns, and messages on data types and excluded columns."""
    profile_by_name = {profile.name: profile for profile in profiles}
    _validate_column_names("--include", options.include, profile_by_name, _TYPE_NAMES)
    _validate_column_names("--codes", options.codes, profile_by_name, ("number",))
    _validate_column_names(
        "--monotone", options.monotone, profile_by_name, ("number", "date", "ordered")
    )
    identifiers = [profile for profile in profiles if profile.name in identifier_columns]
    inputs = [profile for profile in profiles if profile.name not in identifier_columns]
    constant_columns = [profile.name for profile in inputs if _is_constant(profile)]
    messages = [*_describe_data_types(inputs), *_describe_identifiers(identifiers)]
    if constant_columns:
        messages.append(f"Left out as constant: {_format_names(constant_columns)}.")

    def build_bins(profile: ColumnProfile) -> ColumnBins:
        name = profile.name
        direction = _parse_direction(options.monotone[name]) if name in options.monotone else None
        if profile.levels:
            return build_ordinal_bins(profile, direction)
        if profile.data_type in ("text", "boolean"):
            return build_categorical_bins(profile)
        codes = parse_codes(name, options.codes.get(name, ()))
        return build_numeric_bins(profile, codes, direction, options.classic)

    usable_profiles = [profile for profile in inputs if not _is_constant(profile)]
    # Binning few distinct values runs mostly in Python, where threads only contend for the GIL.
    work = 4 * max((len(profile.numbers) for profile in usable_profiles), default=0)
    return BinLayout(tuple(map_parallel(build_bins, usable_profiles, work))), messages


def _describe_data_types(profiles: Sequence[ColumnProfile]) -> Iterator[str]:
    for data_type in _TYPE_NAMES:
        descriptions = [
            _describe_column(profile) for profile in profiles if profile.type_name == data_type
        ]
        if descriptions:
            yield f"Read as {data_type}: {', '.join(descriptions)}."


def _describe_identifiers(profiles: Sequence[ColumnProfile]) -> Iterator[str]:
    for kind, message in _MESSAGE_BY_KIND.items():
        if names := [profile.name for profile in profiles if profile.identifier_kind == kind]:
            yield message.format(_format_names(names))
    descriptions = [
        f"{format_name(profile.name)} ({profile.identifier_kind})"
        for profile in profiles
        if profile.identifier_kind not in _MESSAGE_BY_KIND
    ]
    if descriptions:
        yield f"Left out as identifying: {format_list(descriptions, 20)}. {_INCLUDE_REMEDY}"


def _describe_column(profile: ColumnProfile) -> str:
    details = []
    if profile.data_type == "text" and profile.distinct_count != 1:
        details.append(f"{profile.distinct_count:,} values")
    if profile.missing_count:
        details.append(f"{profile.missing_count:,} missing")
    name = format_name(profile.name)
    return f"{name} ({', '.join(details)})" if details else name


def describe_target_leaks(layout: BinLayout, root_histogram: Counts) -> list[str]:
    """Return a message for each column that alone predicts the target almost perfectly."""
    if len(layout.columns) < 2:
        return []
    messages = []
    for column_index, bins in enumerate(layout.columns):
        histogram = root_histogram[layout.get_slice(column_index)]
        histogram = histogram[histogram.any(axis=1)]
        class_totals, error_count = histogram.sum(0), histogram.sum() - histogram.max(1).sum()
        # An interval or category can always fit one row, so each beyond one per class is an error.
        group_count = (
            1 + np.count_nonzero(np.diff(histogram.argmax(1)))
            if bins.range_count
            else len(histogram)
        )
        adjusted_error_count = error_count + max(0, group_count - len(class_totals))
        baseline_error_count = class_totals.sum() - class_totals.max()
        if adjusted_error_count < _MAX_LEAK_ERROR_FRACTION * baseline_error_count:
            messages.append(
                f"Possible leak: {format_name(bins.profile.name)} alone predicts "
                f"{1 - error_count / class_totals.sum():.1%} of the rows correctly. "
                "If it is not known at prediction time, --ignore it."
            )
    return messages


def _is_constant(profile: ColumnProfile) -> bool:
    return profile.distinct_count + bool(profile.missing_count) < 2


def _validate_column_names(
    flag: str,
    names: Iterable[str],
    profile_by_name: Mapping[str, ColumnProfile],
    allowed_types: Sequence[str],
) -> None:
    for name in names:
        if name not in profile_by_name:
            suggestion = suggest_names(name, profile_by_name)
            raise Id3genError(f"{flag}: {name!r} is not an input column. {suggestion}")
        if (data_type := profile_by_name[name].type_name) not in allowed_types:
            expected = " or ".join(allowed_types)
            raise Id3genError(f"{flag} takes a {expected} column, but {name!r} is {data_type}.")


def parse_codes(column_name: str, value: Any) -> tuple[float, ...]:
    try:
        items = value.split(",") if isinstance(value, str) else np.atleast_1d(value)
        codes = sorted({float(item) + 0.0 for item in items})
    except TypeError, ValueError:
        codes = [math.nan]
    if not all(map(math.isfinite, codes)):
        raise Id3genError(f"--codes takes numbers, as in {column_name}=-999,-998, not {value!r}.")
    return tuple(codes)


def _parse_direction(value: Any) -> MonotonicDirection:
    if (spelling := str(value).lower()) not in _DIRECTION_BY_SPELLING:
        raise Id3genError(f"--monotone takes COL=increasing or COL=decreasing, not {value!r}.")
    return _DIRECTION_BY_SPELLING[spelling]


def _format_names(names: Sequence[str]) -> str:
    return format_list(list(map(format_name, names)), 20)
