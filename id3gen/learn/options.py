"""Options of the learner."""

import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta

from id3gen.base.errors import Id3genError
from id3gen.base.option_fields import (
    NonNegativeInt,
    OptionGroup,
    PositiveInt,
    describe_option,
    get_option_fields,
)
from id3gen.base.text_format import format_list
from id3gen.rules.score_scale import ScoreScale

type Mode = Literal["tree", "classic", "compact", "boost", "scorecard", "bag"]

MODE_OPTIONS: tuple[Mode, ...] = ("classic", "compact", "boost", "scorecard", "bag")
"""Mutually exclusive fields of `LearnOptions`. With none of them, the mode is "tree"."""
_SCALE_OPTIONS = ("base_score", "base_odds", "points_to_double")
_TREE_SEARCH_OPTIONS = ("gain_ratio", "lookahead")
_UNSUPPORTED_OPTIONS: dict[Mode, tuple[str, tuple[str, ...]]] = {
    "classic": (
        "is exactly the textbook ID3",
        (
            "max_rules",
            "max_conditions",
            "max_depth",
            "min_rows",
            "sample",
            "lookahead",
            "compact",
            "monotone",
            "simplicity",
            "split_first",
        ),
    ),
    "boost": ("learns no single tree", _TREE_SEARCH_OPTIONS),
    "scorecard": ("learns no single tree", _TREE_SEARCH_OPTIONS),
    "bag": ("grows greedy trees", ("lookahead",)),
}
"""By mode, the reason why it would ignore some options, and their names."""


class LearnOptions(OptionGroup, frozen=True, kw_only=True):
    title = "Learning"

    classic: Annotated[
        bool, describe_option("Textbook ID3: a branch per value, and no pruning.")
    ] = False
    compact: Annotated[
        bool, describe_option("Learn a short ordered list, in which the first match wins.")
    ] = False
    boost: Annotated[
        bool, describe_option("Learn rules that add points, with gradient boosting's accuracy.")
    ] = False
    scorecard: Annotated[
        bool, describe_option("Learn a scorecard, which gives points for each column's value.")
    ] = False
    bag: Annotated[
        PositiveInt | None, describe_option("Learn a random forest of N trees.", "N")
    ] = None
    base_score: Annotated[
        int,
        Meta(ge=-1_000_000, le=1_000_000),
        describe_option("For points: the score at which the odds are --base-odds.", "N"),
    ] = ScoreScale.base
    base_odds: Annotated[
        float,
        Meta(ge=1e-6, le=1e6),
        describe_option("For points: the odds against the positive class at --base-score.", "X"),
    ] = ScoreScale.odds
    points_to_double: Annotated[
        float,
        Meta(ge=1, le=1e6),
        describe_option("For points: the number of points that doubles the odds.", "X"),
    ] = ScoreScale.points_to_double
    policy: Annotated[
        Any,
        describe_option(
            "Keep this file's rules on top, and learn from the rows that they leave.",
            "FILE",
            expected="a path, rule text or a Rules object",
        ),
    ] = None
    split_first: Annotated[
        str | None,
        describe_option(
            "Split on this column first, and learn each part separately.", "COL", is_name=True
        ),
    ] = None
    gain_ratio: Annotated[bool, describe_option("Choose splits by gain ratio, not by gain.")] = (
        False
    )
    ignore: Annotated[
        Sequence[str], describe_option("Exclude a column. Repeatable.", "COL", is_name=True)
    ] = ()
    include: Annotated[
        Sequence[str],
        describe_option(
            "Use a column that looks like an identifier. Repeatable.", "COL", is_name=True
        ),
    ] = ()
    types: Annotated[
        Mapping[str, str],
        describe_option(
            "Read a column as number, text, boolean, date or ordered:LOW,MID,HIGH. Repeatable.",
            "COL=TYPE",
            flag="--type",
            expected="a mapping from column names to 'number', 'text', 'boolean', 'date' or "
            "'ordered:LOW,MID,HIGH'",
            is_name=True,
        ),
    ] = {}
    max_rules: Annotated[
        PositiveInt | None, describe_option("The maximum number of rules.", "N")
    ] = None
    max_conditions: Annotated[
        PositiveInt | None, describe_option("The maximum number of conditions in a rule.", "N")
    ] = None
    max_depth: Annotated[
        PositiveInt | None, describe_option("The maximum number of splits on a path.", "N")
    ] = None
    min_rows: Annotated[
        PositiveInt | Annotated[str, Meta(pattern=r"^([0-9]{1,2}(\.[0-9]+)?|\.[0-9]+)%$")] | None,
        describe_option(
            "The minimum number of training rows per rule, or a percentage such as 2%.",
            "N",
            expected="an integer of at least 1, or a percentage such as '2%'",
        ),
    ] = None
    simplicity: Annotated[
        float,
        Meta(gt=0, le=sys.float_info.max),
        describe_option(
            "Above 1 for simpler rules, below 1 for more detailed ones.",
            "X",
            expected="a number above 0",
        ),
    ] = 1.0
    weight: Annotated[
        str | None, describe_option("The column that holds each row's weight.", "COL", is_name=True)
    ] = None
    balanced: Annotated[
        bool, describe_option("Predict as if the classes were equally frequent.")
    ] = False
    costs: Annotated[
        Mapping[Any, float | str],
        describe_option(
            "The cost of misclassifying a class (bad=5), or of one kind of error (bad:good=5). "
            "Other errors cost 1.",
            "CLASS=COST",
            flag="--cost",
            expected="a mapping from classes to numbers",
        ),
    ] = {}
    positive: Annotated[
        str | int | float | bool | None,
        describe_option(
            "The class of interest, such as bad. Default: the rarer of two, "
            "but 1, true or yes if it has at most 55% of the rows.",
            "CLASS",
            expected="a class label",
            is_name=True,
        ),
    ] = None
    monotone: Annotated[
        Mapping[str, str | int],
        describe_option(
            "Make the --positive class's probability increasing or decreasing in a column.",
            "COL=DIRECTION",
            expected="a mapping from column names to 'increasing' or 'decreasing'",
            is_name=True,
        ),
    ] = {}
    codes: Annotated[
        Mapping[str, float | str | Sequence[float | str]],
        describe_option(
            "Special numbers to keep out of every range, as in Score=-999,-998.",
            "COL=N,N",
            expected="a mapping from column names to lists of numbers",
            is_name=True,
        ),
    ] = {}
    on_unknown: Annotated[
        Literal["impute", "abstain"],
        describe_option("What to do with an unseen category or an unexpected missing value."),
    ] = "impute"
    lookahead: Annotated[
        NonNegativeInt | None,
        describe_option(
            "How many top levels of the tree try other splits than the best-looking one. 0 is off.",
            "LEVELS",
        ),
    ] = None
    sample: Annotated[
        Annotated[int, Meta(ge=2)] | None,
        describe_option("Search on at most this many rows. Counts come from the whole table.", "N"),
    ] = None

    def __post_init__(self) -> None:
        if self.monotone and self.positive is None:
            raise Id3genError(
                "--monotone needs --positive, the class whose probability it constrains."
            )
        if self.split_first in self.monotone:
            raise Id3genError(
                f"--split-first learns each segment separately, so {self.split_first!r} cannot "
                "also be --monotone."
            )
        fields, changed_names = get_option_fields(LearnOptions), self.changed_options
        reason, unsupported_names = _UNSUPPORTED_OPTIONS.get(self.mode, ("", ()))
        for name in unsupported_names:
            if name in changed_names and getattr(self, name):
                raise Id3genError(
                    f"--{self.mode} {reason}, so it takes no {fields[name].flag}. "
                    "Remove one of them."
                )
        if len(modes := [f"--{name}" for name in MODE_OPTIONS if getattr(self, name)]) > 1:
            raise Id3genError(f"{format_list(modes)} are different modes. Choose one.")
        for name in _SCALE_OPTIONS:
            if name in changed_names and not self.has_points:
                raise Id3genError(
                    f"{fields[name].flag} sets the scale of points, so it needs --boost, "
                    "--scorecard or --bag."
                )

    @property
    def mode(self) -> Mode:
        return next((name for name in MODE_OPTIONS if getattr(self, name)), "tree")

    @property
    def has_points(self) -> bool:
        return self.mode in ("boost", "scorecard", "bag")

    @property
    def changed_options(self) -> dict[str, Any]:
        """The values that differ from their defaults, by field name."""
        values = {name: getattr(self, name) for name in self.__struct_fields__}
        fields = get_option_fields(LearnOptions)
        return {
            name: value
            for name, value in values.items()
            if (bool(value) if fields[name].is_repeatable else value != fields[name].default)
        }

    @property
    def score_scale(self) -> ScoreScale:
        return ScoreScale(self.base_score, self.base_odds, self.points_to_double)

    @property
    def min_row_count(self) -> int:
        """`min_rows`, or 0, after the learner has converted a percentage to a count."""
        assert not isinstance(self.min_rows, str)
        return self.min_rows or 0

    @property
    def requested_columns(self) -> set[str]:
        """The columns that an option names, which are never excluded as identifiers."""
        segment_names = [] if self.split_first is None else [self.split_first]
        return {*self.include, *self.codes, *self.monotone, *segment_names}
