"""Read the target column as class labels, and the weight column as row weights."""

import copy
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_count
from id3gen.rules.columns import Column, normalize_number
from id3gen.rules.ruleset import Label
from id3gen.rules.text_matching import BOOLEAN_WORDS, MISSING_MARKERS, NULL_LABELS, normalize_text
from id3gen.tables.arrow_arrays import format_cell, is_text, match_regex
from id3gen.tables.column_converter import ColumnConverter
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.identifiers import ColumnEvidence, collect_evidence
from id3gen.tables.limits import MAX_CLASSES, check_limit
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, MIN_LISTED_ROW_COUNT
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.text_normalization import fold_text
from id3gen.tables.type_inference import (
    MAX_CATEGORY_COUNT,
    describe_spellings,
    format_type_flag,
    infer_and_convert,
)
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, NumericColumn, TypedColumn

UNLABELED_MARKER = "?"

_PLAIN_NUMBER_PATTERN = r"^[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?$"


class Labels(NamedTuple):
    classes: tuple[Label, ...]
    codes: NDArray[np.int32]
    """Each cell's index into `classes`, or `MISSING_CODE` if the row is unlabeled."""
    messages: list[str]


def read_training_labels(
    raw_column: RawColumn, format_detector: FormatDetector, data_type: str | None
) -> Labels:
    """Return the labels of a target column, which must have at least one labeled row."""
    if not len(raw_column.values):
        raise Id3genError(f"{raw_column.source} has column names but no rows.")
    if (
        raw_column.multiplicities is None
        and len(raw_column.distinct_values) > MAX_UNPOOLED_VALUE_COUNT
    ):
        evidence = collect_evidence(raw_column, format_detector, data_type, is_only_column=True)
        reject_identifier_target(raw_column, evidence, data_type)
    labels = read_labels(raw_column, format_detector, data_type)
    if not labels.classes:
        raise raw_column.build_error("no row has a class, so there is nothing to learn from.")
    is_unlabeled, multiplicities = labels.codes == MISSING_CODE, raw_column.multiplicities
    if count := (is_unlabeled if multiplicities is None else multiplicities[is_unlabeled]).sum():
        labels.messages.append(
            f"Left out {format_count(count, 'row')} with no {raw_column.name!r}."
        )
    for label in labels.classes:
        if label in NULL_LABELS:
            labels.messages.append(
                f"Read {label!r} as a class of {raw_column.name!r}. If it marks a row with no "
                f"class, pass --missing {shlex.quote(str(label))}."
            )
    return labels


def reject_identifier_target(
    raw_column: RawColumn, evidence: ColumnEvidence | None, data_type: str | None
) -> None:
    """Raise an error if the target is an identifier with too few rows per value to be classes."""
    if data_type or not evidence or not (kind := evidence.identifier_kind):
        return
    distinct_count, row_count, _ = evidence.summary.count_forms()
    if (
        distinct_count > MAX_UNPOOLED_VALUE_COUNT
        and row_count < MIN_LISTED_ROW_COUNT * distinct_count
    ):
        raise raw_column.build_error(
            f"this target holds {kind}, with {distinct_count:,} values in {row_count:,} rows. "
            "Is it the right column? "
            f"If each value is a class, use {format_type_flag(raw_column, 'text')}."
        )


def read_labels(
    raw_column: RawColumn, format_detector: FormatDetector, data_type: str | None = None
) -> Labels:
    """Return labels with sorted classes of one type: text, booleans, integers or a few floats."""
    missing_markers = (*format_detector.options.missing, UNLABELED_MARKER)
    options = copy.replace(format_detector.options, missing=missing_markers)
    format_detector = replace(format_detector, options=options)
    distinct_column = raw_column.to_distinct_column()
    column, messages = infer_and_convert(
        distinct_column, format_detector, data_type, is_target=True
    )
    if isinstance(column, NumericColumn) and (data_type or not _has_period_or_clock_format(column)):
        _reject_continuous_target(raw_column, column)
    if (
        data_type is None
        and column.data_type != "text"
        and _is_text_target(raw_column, column, format_detector)
    ):
        # Beside numbers or booleans, a marker is no class. It is why a loader stored them as text.
        markers = [
            text for text, value in column.spellings if value is None and text in NULL_LABELS
        ]
        options = copy.replace(options, missing=(*missing_markers, *markers))
        format_detector = replace(format_detector, options=options)
        column, messages = infer_and_convert(distinct_column, format_detector, "text")
    labels = _extract_labels(column)
    classes: list[Label] = sorted({label for label in labels if label is not None})
    check_class_count(raw_column, len(classes))
    spellings = tuple(spelling for spelling in column.spellings if spelling[0] != UNLABELED_MARKER)
    messages += describe_spellings(replace(column, spellings=spellings), raw_column.row_counts)
    return Labels(tuple(classes), _encode_labels(raw_column, labels, classes), messages)


def _has_period_or_clock_format(column: NumericColumn) -> bool:
    """Return whether `column` has months, quarters or times, whose text is a class label."""
    declaration = Column(column.name, column.data_type, written_as=column.written_as)
    return declaration.format_in_notation(0.0) is not None


def _extract_labels(column: TypedColumn) -> list[Label | None]:
    """Return the label in each cell of `column`, or None if it is missing."""
    if isinstance(column, CategoricalColumn):
        return [None if code == MISSING_CODE else column.categories[code] for code in column.codes]
    numbers = [
        None if np.isnan(value) else normalize_number(value) for value in column.values.tolist()
    ]
    are_integers = not any(isinstance(number, float) for number in numbers)
    return [number if number is None or are_integers else float(number) for number in numbers]


def check_class_count(raw_column: RawColumn, class_count: int) -> None:
    location = raw_column.where()
    check_limit(location, class_count, "classes", MAX_CLASSES, "Is it the right column?")


def _is_text_target(
    raw_column: RawColumn, column: TypedColumn, format_detector: FormatDetector
) -> bool:
    """Return whether the source types the labels as text, or one is like 10K or 2024-01-31."""
    table = format_detector.table
    if is_text(raw_column.decoded_values) and table is not None and table.has_types:
        return True
    if isinstance(column, CategoricalColumn):
        return False
    is_plain_number = match_regex(raw_column.trimmed_values, _PLAIN_NUMBER_PATTERN)
    return not (is_plain_number | np.isnan(column.values)).all()


def _reject_continuous_target(raw_column: RawColumn, column: NumericColumn) -> None:
    """Raise an error unless `column` has few values, or class codes that count up from 0 or 1."""
    is_labeled = ~np.isnan(column.values)
    values = np.unique(column.values[is_labeled])
    row_count = raw_column.row_counts[is_labeled].sum()
    are_integers = (values == np.floor(values)).all()
    are_repeated = row_count >= 2 * len(values)
    if len(values) <= MAX_CATEGORY_COUNT:
        is_discrete = are_repeated or len(values) <= (
            MAX_CATEGORY_COUNT // 2 if are_integers else 2
        )
    else:
        is_discrete = (
            are_integers and are_repeated and values[0] in (0, 1) and values[-1] < 1.5 * len(values)
        )
    if not is_discrete:
        raise raw_column.build_error(
            f"this target is continuous: {len(values):,} distinct {column.data_type}s in "
            f"{row_count:,.0f} rows. Rules predict classes, so bin the values first. "
            f"If each value is a class, use {format_type_flag(raw_column, 'text')}."
        )


def match_labels(
    raw_column: RawColumn, classes: Sequence[Label], format_detector: FormatDetector
) -> Labels:
    """Match the cells to the rule set's `classes`, and append unmatched labels as new classes."""
    missing_markers = {"", *NULL_LABELS, *map(normalize_text, format_detector.options.missing)}
    has_text_classes = all(isinstance(label, str) for label in classes)
    classes_by_text = {normalize_text(format_cell(label)): label for label in classes}
    classes_by_key = {_compute_label_key(format_cell(label)): label for label in classes}
    if len(classes_by_key) < len(classes):
        classes_by_key = {}
    unmatched_classes = set(classes_by_text).difference(raw_column.normalized_texts)
    if classes_by_key and len({text.lstrip("0") for text in classes_by_text}) == len(classes):
        # A loader reads the class 01 as 1.
        padded_texts = (text for text in unmatched_classes if text.isdecimal() and len(text) <= 15)
        classes_by_key |= {float(text): classes_by_text[text] for text in padded_texts}
    labels: list[Label | None] = []
    for raw_text, text in zip(raw_column.raw_texts, raw_column.normalized_texts, strict=True):
        label = (
            raw_text
            if raw_text in classes
            else classes_by_text.get(text, classes_by_key.get(_compute_label_key(text)))
        )
        if (
            label is None
            and text not in missing_markers
            and (has_text_classes or text.casefold() not in MISSING_MARKERS)
        ):
            key = _compute_label_key(text)
            label = normalize_number(key) if type(key) is float and not has_text_classes else text
        labels.append(label)
    all_classes = list(dict.fromkeys([*classes, *(label for label in labels if label is not None)]))
    check_class_count(raw_column, len(all_classes))
    return Labels(tuple(all_classes), _encode_labels(raw_column, labels, all_classes), [])


def _compute_label_key(text: str) -> str | float:
    """Return a key that is equal for equivalent labels, such as Yes, true and 1.0."""
    word = fold_text(text)
    if word in BOOLEAN_WORDS:
        return float(BOOLEAN_WORDS[word])
    is_number = word.removeprefix("-").replace(",", ".").replace(".", "", 1).isdecimal()
    is_identifier = len(word) > 15 or (word[:1] == "0" and word[1:2].isdigit())
    return float(word.replace(",", ".")) if is_number and not is_identifier else word


def _encode_labels(
    raw_column: RawColumn, labels: Sequence[Label | None], classes: Sequence[Label]
) -> NDArray[np.int32]:
    """Return each cell's index into `classes`. `labels` has one entry per distinct value."""
    class_indexes: dict[Label | None, int] = {label: index for index, label in enumerate(classes)}
    codes = [class_indexes.get(label, MISSING_CODE) for label in labels]
    return np.array([*codes, MISSING_CODE], np.int32)[raw_column.codes]


def read_weights(raw_column: RawColumn, format_detector: FormatDetector) -> NDArray[np.float64]:
    converter = ColumnConverter(raw_column, format_detector)
    if converter.plain_numbers is None:
        evidence = collect_evidence(raw_column, format_detector, "number", is_only_column=True)
        reject_identifier_weights(raw_column, evidence)
    weights = converter.convert_to_number().values
    check_weights(raw_column, weights)
    return weights


def reject_identifier_weights(raw_column: RawColumn, evidence: ColumnEvidence | None) -> None:
    """Raise an error that quotes no value if the weights are identifiers and not numbers."""
    if evidence and (kind := evidence.identifier_kind) and not evidence.is_quantity:
        raise raw_column.build_error(f"a weight must be a number, but the column holds {kind}.")


def check_weights(raw_column: RawColumn, weights: NDArray[np.float64]) -> None:
    """Raise an error unless the `weights` of `raw_column` are all finite and non-negative."""
    is_invalid = ~(np.isfinite(weights) & (weights >= 0))
    if is_invalid.any():
        index = int(is_invalid.argmax())
        description = "a missing value" if np.isnan(weights[index]) else f"{weights[index]:g}"
        raise raw_column.build_cell_error(
            f"a weight must be a non-negative number, but found {description}.", index
        )


def check_has_positive_weight(raw_column: RawColumn, positive_count: int) -> None:
    if not positive_count:
        raise raw_column.build_error("every weight is 0.")
