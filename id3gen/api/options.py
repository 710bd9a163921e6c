"""Options of the `Rules` methods that write files or score rows."""

from typing import Annotated

from msgspec import Meta

from id3gen.base.option_fields import OptionGroup, describe_option
from id3gen.rules.output_columns import MAX_REASON_COUNT


class SaveOptions(OptionGroup, frozen=True, kw_only=True):
    force: Annotated[
        bool, describe_option("Overwrite a file that was edited, or that id3gen did not write.")
    ] = False


class ScoreOptions(OptionGroup, frozen=True, kw_only=True):
    fingerprint: Annotated[bool, describe_option("Add a column with the rules' fingerprint.")] = (
        False
    )
    reasons: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_REASON_COUNT)] | None,
        describe_option("Add each row's K main reasons for its risk (reason codes).", "K"),
    ] = None


class FileScoreOptions(ScoreOptions, frozen=True, kw_only=True):
    verbatim: Annotated[
        bool, describe_option("In CSV, do not escape text such as =A1 with a leading '.")
    ] = False


class TableScoreOptions(ScoreOptions, frozen=True, kw_only=True):
    into: Annotated[
        str | None, describe_option("With --db: the new table to score into.", "TABLE")
    ] = None
    replace: Annotated[bool, describe_option("Let --into overwrite an existing table.")] = False
