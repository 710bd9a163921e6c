"""Options for validation, metrics, recounting and cut-offs."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from id3gen.base.errors import Id3genError
from id3gen.base.option_fields import OptionGroup, build_value_error, describe_option

VALIDATION_METHODS = ("cv", "holdout", "test")
"""Mutually exclusive fields of `ValidationOptions`."""
DEFAULT_TIME_HOLDOUT = 0.2


class ValidationOptions(OptionGroup, frozen=True, kw_only=True):
    title = "Validation"

    cv: Annotated[
        Annotated[int, Meta(ge=2)] | None,
        describe_option("Cross-validate on K folds. The rules are trained on every row.", "K"),
    ] = None
    holdout: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | None,
        describe_option("Hold out this fraction of the rows for testing.", "FRACTION"),
    ] = None
    test: Annotated[
        Any,
        describe_option(
            "Evaluate the rules on this labeled table.",
            "FILE",
            expected="a path, a table name or a frame",
        ),
    ] = None
    group: Annotated[
        str | None,
        describe_option(
            "Never split the rows of one value of this column, such as a customer, between "
            "training and testing.",
            "COL",
            is_name=True,
        ),
    ] = None
    time: Annotated[
        str | None,
        describe_option(
            "Test on the latest rows by this date or number column: 20%, or --holdout.",
            "COL",
            is_name=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in VALIDATION_METHODS) > 1:
            raise Id3genError("choose one of --cv, --holdout and --test.")

    @property
    def split_columns(self) -> dict[str, str]:
        """The columns that decide how rows are split and are not inputs, by option name."""
        columns = {"group": self.group, "time": self.time}
        return {option_name: name for option_name, name in columns.items() if name is not None}

    @property
    def holdout_fraction(self) -> float | None:
        """`holdout`, or its default if `time` is set without a validation method."""
        has_default = self.time is not None and self.cv is None and self.test is None
        return self.holdout or (DEFAULT_TIME_HOLDOUT if has_default else None)


class WeightOptions(OptionGroup, frozen=True, kw_only=True):
    weight: Annotated[
        str | None, describe_option("The column that holds each row's weight.", "COL", is_name=True)
    ] = None


class MetricOptions(WeightOptions, frozen=True, kw_only=True):
    positive: Annotated[
        str | int | float | bool | None,
        describe_option(
            "The class of interest, such as bad. Default: the rule file's.",
            "CLASS",
            expected="a class label",
            is_name=True,
        ),
    ] = None


class RecountOptions(WeightOptions, frozen=True, kw_only=True):
    refit: Annotated[
        bool,
        describe_option(
            "With --data or --db: fit a point model's points again, and keep its conditions."
        ),
    ] = False
    baseline: Annotated[
        bool,
        describe_option(
            "With --data or --db: add the baseline that monitor needs, if the file has none."
        ),
    ] = False


class MonitorOptions(WeightOptions, frozen=True, kw_only=True):
    by: Annotated[
        str | None,
        describe_option(
            "Also report each value of this column, or each month of a date.", "COL", is_name=True
        ),
    ] = None
    max_psi: Annotated[
        float,
        Meta(gt=0, le=100),
        describe_option("The population stability index above which a variable has drifted.", "X"),
    ] = 0.25


class GroupOptions(MetricOptions, frozen=True, kw_only=True):
    by: Annotated[
        str | None,
        describe_option(
            "Also compare the groups of this column. A date goes by month.", "COL", is_name=True
        ),
    ] = None
    accept_action: Annotated[
        str | None, describe_option("The action that counts as accepted, for --by.", "NAME")
    ] = None


def _describe_rate(description: str) -> Meta:
    return describe_option(description, "RATE", expected="a rate such as 4% or 0.04")


class CutoffOptions(MetricOptions, frozen=True, kw_only=True):
    title = "Strategy"

    max_rate: Annotated[
        float | str | None,
        _describe_rate("Accept as many rows as possible with at most this bad rate, such as 4%."),
    ] = None
    accept_rate: Annotated[
        float | str | None,
        _describe_rate("Accept at least this fraction of the rows, such as 70%."),
    ] = None
    refer_rate: Annotated[
        float | str | None,
        _describe_rate(
            "Also refer about this fraction of the rows: the best of those not accepted."
        ),
    ] = None
    costs: Annotated[
        Mapping[Any, float | str],
        describe_option(
            "The cost of the wrong action for a row of a class (bad=5). Other errors cost 1.",
            "CLASS=COST",
            flag="--cost",
            expected="a mapping from classes to numbers",
        ),
    ] = {}
    profits: Annotated[
        Mapping[Any, float | str],
        describe_option(
            "The profit from accepting a row of a class (good=8%, bad=-60%).",
            "CLASS=PROFIT",
            flag="--profit",
            expected="a mapping from classes to numbers",
        ),
    ] = {}
    amount: Annotated[
        str | None,
        describe_option("Multiply each row's cost or profit by this column.", "COL", is_name=True),
    ] = None
    accept_action: Annotated[
        str, describe_option("The name of the action for accepted rows.", "NAME")
    ] = "accept"
    refer_action: Annotated[
        str, describe_option("The name of the action for referred rows.", "NAME")
    ] = "refer"
    decline_action: Annotated[
        str, describe_option("The name of the action for declined rows.", "NAME")
    ] = "decline"

    def __post_init__(self) -> None:
        if self.max_rate is not None and self.accept_rate is not None:
            raise Id3genError("choose one of --max-rate and --accept-rate.")
        if self.costs and self.profits:
            raise Id3genError("choose one of --cost and --profit.")
        if self.refer_rate is not None and not self.has_target:
            raise Id3genError(
                "--refer-rate needs a target: --max-rate, --accept-rate, --cost or --profit."
            )
        actions = {self.accept_action, self.refer_action, self.decline_action}
        if len(actions) < 3 or not all(map(str.strip, actions)):
            raise Id3genError(
                "--accept-action, --refer-action and --decline-action need three different names."
            )
        # Parsing here reports an invalid number before the table is read.
        _ = self.max_fraction, self.accept_fraction, self.refer_fraction, self.profit_numbers

    @property
    def has_target(self) -> bool:
        has_rate = self.max_rate is not None or self.accept_rate is not None
        return has_rate or bool(self.costs or self.profits)

    @property
    def max_fraction(self) -> float:
        return _parse_rate("--max-rate", self.max_rate)

    @property
    def accept_fraction(self) -> float:
        return _parse_rate("--accept-rate", self.accept_rate)

    @property
    def refer_fraction(self) -> float:
        return _parse_rate("--refer-rate", self.refer_rate)

    @property
    def profit_numbers(self) -> dict[Any, float]:
        for profit in self.profits.values():
            if not math.isfinite(_parse_number(profit)):
                raise build_value_error("--profit", "a number or a percentage", profit)
        return {name: _parse_number(profit) for name, profit in self.profits.items()}


def _parse_rate(flag: str, rate: float | str | None) -> float:
    """Return `rate` as a fraction. None is 0."""
    if not 0 <= (fraction := _parse_number(0.0 if rate is None else rate)) <= 1:
        raise build_value_error(flag, "a rate from 0% to 100%, such as 4% or 0.04", rate)
    return fraction


def _parse_number(number: float | str) -> float:
    """Return a number or a percentage as a float, or NaN if it is neither."""
    text = str(number).strip()
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return math.nan
