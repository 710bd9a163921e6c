"""Record what the loader of a training table may have changed."""

from collections.abc import Sequence
from typing import Any

from id3gen.api.loader_spellings import LoadedColumn, infer_code_width, record_loader_spellings
from id3gen.learn.column_profile import ColumnProfile
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_matching import NULL_LABELS
from id3gen.tables.frame_reader import is_pandas, is_polars, list_numeric_categoricals


def record_frame_spellings(
    ruleset: RuleSet, profiles: Sequence[ColumnProfile], data: Any
) -> RuleSet:
    """Add null markers to the incomplete text inputs, and padded codes if `data` is a frame."""
    is_frame = is_pandas(data) or is_polars(data)
    categorical_names = list_numeric_categoricals(data)
    loaded = {}
    for profile in profiles:
        name = profile.name
        if profile.data_type != "text" or name not in ruleset.tests:
            continue
        categories = list(map(str, profile.categories))
        # A policy's rules take their rows, missing values included, before `profiles` count them.
        expects_missing_values = (
            profile.missing_count > 0
            or not NULL_LABELS.isdisjoint(categories)
            or any(values.missing for values in ruleset.tests[name])
        )
        width = infer_code_width(name, categories, name in categorical_names) if is_frame else 0
        loaded[name] = LoadedColumn(categories, expects_missing_values, width)
    return record_loader_spellings(ruleset, loaded)
