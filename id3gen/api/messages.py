"""Deliver summary messages to the library's caller, as log records and warnings.

The command line prints the log records on standard error, and ignores the warnings.
"""

import logging
import os
import warnings
from collections.abc import Iterable, Sequence

lazy from id3gen.rules.ruleset import RuleSet
lazy from id3gen.scoring.input_messages import UnseenValuesMessage

logger = logging.getLogger("id3gen")

_PACKAGE_PREFIX = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Id3genWarning(UserWarning):
    """The base class of id3gen's warnings."""


class UnseenCategoryWarning(Id3genWarning):
    """A column has categories that the rules do not list."""


class StaleCountsWarning(Id3genWarning):
    """The rules were edited after their rows were counted, so the counts were dropped."""


def report_messages(messages: Sequence[str]) -> None:
    """Log `messages` at INFO level, and warn about those that report unseen categories."""
    for message in messages:
        logger.info(message)
    warn_unseen_categories(messages)


def warn_unseen_categories(messages: Iterable[str]) -> None:
    for message in messages:
        if isinstance(message, UnseenValuesMessage):
            _issue_warning(UnseenCategoryWarning(str(message)))


def report_stale_counts(ruleset: RuleSet) -> None:
    """Log and warn if `ruleset` has stale counts."""
    if ruleset.stale_counts:
        consequence = (
            "its probabilities may not fit its points. To recalibrate them"
            if ruleset.points
            else "it has no probabilities. To count them again"
        )
        message = (
            f"{ruleset.source} was edited after its rows were counted, so {consequence}, "
            "use compile --data TABLE, or recount()."
        )
        logger.info(message)
        _issue_warning(StaleCountsWarning(message))


def _issue_warning(warning: Id3genWarning) -> None:
    """Attribute `warning` to the first caller outside id3gen."""
    warnings.warn(warning, skip_file_prefixes=(_PACKAGE_PREFIX,))
