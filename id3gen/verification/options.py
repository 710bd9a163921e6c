"""Options for running a generated file in a database."""

from collections.abc import Mapping
from typing import Annotated, Any

from id3gen.base.option_fields import OptionGroup, describe_option


class VerifyOptions(OptionGroup, frozen=True, kw_only=True):
    title = "Database"

    db: Annotated[
        Any,
        describe_option(
            "The database that has --table and runs the SQL. Default: an embedded engine.",
            "URL",
            expected="a database URL or a connection",
            is_secret=True,
        ),
    ] = None
    table: Annotated[
        str | None, describe_option("With --db: also run the file on this table's rows.", "NAME")
    ] = None
    dialect: Annotated[
        str | None, describe_option("The file's dialect, if its header does not state it.", "NAME")
    ] = None
    rename: Annotated[
        Mapping[str, str],
        describe_option(
            "The --rename values that the file was compiled with.", "INPUT=COLUMN", is_name=True
        ),
    ] = {}
