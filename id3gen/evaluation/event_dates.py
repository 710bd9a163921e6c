"""Find tested columns that date the row itself, such as an application date."""

import re
import shlex

import numpy as np

from id3gen.learn.column_profile import ColumnProfile
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.formatting import format_name
from id3gen.rules.ruleset import RuleSet
from id3gen.tables.century_detection import is_birth_date_name

_EVENT_NAME_PATTERN = re.compile(
    r"(?i)appl|submit|request|creat|issue|originat|order|transact|decision|event|snapshot"
)
_MAX_EVENT_SPAN_DAYS = 20 * 365
"""Without a recognized name, dates that span more than this describe a person or an asset."""


def describe_event_dates(source: TrainingSource, ruleset: RuleSet, has_time: bool) -> list[str]:
    """Return a warning for each event date that `ruleset` tests. `has_time` is for --time."""
    date_names = {column.name for column in ruleset.inputs if column.data_type == "date"}
    if not date_names:
        return []
    remedy = "--time {} leaves it out and tests on the latest rows"
    if has_time:
        remedy = "--ignore {} leaves it out"
    return [
        f"The rules test {format_name(profile.name)}. If that is the date of the case, every new "
        f"case is later than the training rows: {remedy.format(shlex.quote(profile.name))}."
        for profile in source.profile_columns()
        if profile.name in date_names and _is_event_date(profile)
    ]


def _is_event_date(profile: ColumnProfile) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", profile.name)
    if is_birth_date_name(profile.name):
        return False
    # Quantiles ignore placeholders such as 1900-01-01.
    low, high = np.quantile(
        profile.numbers, [0.05, 0.95], weights=profile.row_counts, method="inverted_cdf"
    )
    return bool(_EVENT_NAME_PATTERN.search(words) or high - low <= _MAX_EVENT_SPAN_DAYS)
