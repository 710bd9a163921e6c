"""Options that supply what a model does not record about its table."""

from typing import Annotated

from id3gen.base.option_fields import OptionGroup, describe_option


class ImportOptions(OptionGroup, frozen=True, kw_only=True):
    target: Annotated[str, describe_option("The target's name.", "COLUMN", is_name=True)] = "class"
    classes: Annotated[
        tuple[str | int | float | bool, ...],
        describe_option(
            "Rename the classes: once per class, in the model's order.", "CLASS", flag="--class"
        ),
    ] = ()
    positive: Annotated[
        str | int | float | bool | None,
        describe_option(
            "The positive class. With two classes, the default is the second.", "CLASS"
        ),
    ] = None
    columns: Annotated[
        tuple[str, ...],
        describe_option(
            "Rename the inputs: once per input, in the model's order.",
            "COLUMN",
            flag="--column",
            is_name=True,
        ),
    ] = ()
    boolean_columns: Annotated[
        tuple[str, ...],
        describe_option(
            "An input that holds true and false, which the model read as 1 and 0. Repeatable.",
            "COLUMN",
            flag="--boolean-column",
            is_name=True,
        ),
    ] = ()
    category_columns: Annotated[
        tuple[str, ...],
        describe_option(
            "For LightGBM, an input that had the pandas category type. Repeatable.",
            "COLUMN",
            flag="--category-column",
            is_name=True,
        ),
    ] = ()
