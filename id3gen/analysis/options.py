"""Options of `check` and `diff`."""

from typing import Annotated

from id3gen.analysis.region_search import MAX_STEPS
from id3gen.base.option_fields import NonNegativeInt, OptionGroup, describe_option


class SearchOptions(OptionGroup, frozen=True, kw_only=True):
    max_steps: Annotated[
        NonNegativeInt,
        describe_option("Stop each search after N steps. Raise it if a result is incomplete.", "N"),
    ] = MAX_STEPS
