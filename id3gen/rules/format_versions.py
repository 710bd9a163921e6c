"""The versions of the rule file format."""

from id3gen.base.errors import Id3genError
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import RuleSet

LATEST_FORMAT_VERSION = 2


def check_format_version(version: int, source: str) -> None:
    if version > LATEST_FORMAT_VERSION:
        raise Id3genError(
            f"{source} is in format {version}, and this id3gen reads formats up to "
            f"{LATEST_FORMAT_VERSION}. Upgrade id3gen to open it."
        )
    if version < 1:
        raise Id3genError(f"{source}: format {version} is not valid; versions start at 1.")


def find_format_2_column_feature(column: Column) -> str | None:
    """Return a description of what format 1 cannot declare about `column`, or None."""
    if column.is_ordinal:
        return f"the column {column.name!r} is ordered"
    if column.abstains:
        return f"the column {column.name!r} abstains"
    if column.written_as:
        return f"the column {column.name!r} has an input format"
    return None


def find_format_2_feature(ruleset: RuleSet) -> str | None:
    """Return a description of a part of `ruleset` that format 1 cannot declare, or None."""
    parts = {
        "points": ruleset.points,
        "actions": ruleset.actions,
        "unsmoothed probabilities": not ruleset.is_smoothed,
        "reason texts": ruleset.reason_texts,
        "a training record": ruleset.training,
        "a baseline": ruleset.baseline,
    }
    features = [f"the file has {name}" for name, part in parts.items() if part]
    return next(
        filter(None, [*map(find_format_2_column_feature, ruleset.columns), *features]), None
    )


def compute_format_version(ruleset: RuleSet) -> int:
    """Return the lowest version that can hold `ruleset`, so that older readers can open it."""
    return 2 if find_format_2_feature(ruleset) else 1
