"""The structs of the JSON rule file."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from id3gen.rules.columns import DataType, MonotonicDirection
from id3gen.rules.format_versions import LATEST_FORMAT_VERSION
from id3gen.rules.ruleset import Label

# The docstrings of the public structs are the descriptions in docs/rules.schema.json.

JsonScalar = str | bool | int | float
JsonBound = str | int | float | None
CommentLines = list[Annotated[str, Meta(pattern=r"^[^\r\n]*$")]]
Count = Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0)]


class _StrictStruct(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    pass


class RangeEntry(_StrictStruct):
    """A value must satisfy every bound that is present. Dates are ISO 8601 strings."""

    greater_equal: JsonBound = field(default=None, name=">=")
    greater: JsonBound = field(default=None, name=">")
    less: JsonBound = field(default=None, name="<")
    less_equal: JsonBound = field(default=None, name="<=")


class ConditionEntry(_StrictStruct):
    """A missing value matches if `missing` is true. Other values use `in`, `not_in` or `ranges`."""

    column: str
    in_: list[str | bool] | None = field(default=None, name="in")
    not_in: list[str | bool] | None = None
    ranges: list[RangeEntry] | None = None
    missing: bool = False


class RuleEntry(_StrictStruct, kw_only=True):
    """`counts` and `probabilities` are in the order of `classes`."""

    id: str
    conditions: list[ConditionEntry] = field(name="if")
    then: Label
    action: str | None = None
    reason: str | None = None
    counts: list[Count] | None = None
    probabilities: list[float] | None = None
    comments: CommentLines = []


class PolicyRuleEntry(_StrictStruct, kw_only=True):
    """Gives an action. It tests values after `spellings`, with no imputation or abstention."""

    id: str
    conditions: list[ConditionEntry] = field(name="if")
    action: str
    reason: str | None = None
    counts: list[Count] | None = None
    comments: CommentLines = []


class PointRuleEntry(_StrictStruct, kw_only=True):
    """`points` has one integer for two classes, and otherwise one per class."""

    id: str
    conditions: list[ConditionEntry] = field(name="if")
    points: list[int]
    reason: str | None = None
    counts: list[Count] | None = None
    comments: CommentLines = []


class GroupEntry(_StrictStruct, kw_only=True):
    """The first matching rule of each group adds its points to the score."""

    name: str | None = None
    rules: list[PointRuleEntry]


class CalibrationEntry(_StrictStruct):
    """Measured values that replace the nominal ones. `odds` has one entry per score."""

    odds: list[int | float]
    points_to_double: int | float


class ScoreEntry(_StrictStruct, kw_only=True):
    """Scores start at `base`. Two classes use `class_cutoff`, and more use `class_offsets`.

    A linear scale has `out_of` and a `base` of 0. A logistic one has `odds` and `points_to_double`.
    """

    base: int
    odds: int | float | None = None
    points_to_double: int | float | None = None
    out_of: int | None = None
    calibration: CalibrationEntry | None = None
    class_cutoff: int | None = None
    class_offsets: list[int] = []
    counts: list[Count] | None = None


class CutoffEntry(_StrictStruct, kw_only=True):
    """Has at most one threshold. With none, it takes every remaining row that has a class."""

    action: str
    score_below: int | float | None = None
    probability_at_least: int | float | None = None


class TrainingEntry(_StrictStruct, kw_only=True):
    """How the rules were trained. They were edited since if the file's fingerprint differs."""

    mode: str
    rows: int
    data_sha256: str
    fingerprint: str
    options: dict[str, Any] = {}
    metrics_basis: str | None = None
    metrics: dict[str, float] = {}


class DistributionEntry(_StrictStruct, kw_only=True):
    """`rows` has one entry more than `cuts` or `categories`. Dates are days since 1970-01-01."""

    cuts: list[int | float] = []
    categories: list[str | bool] = []
    rows: list[Count]
    missing: Count = 0


class BaselineEntry(_StrictStruct, kw_only=True):
    """The training distributions that `id3gen monitor` compares with."""

    score: DistributionEntry | None = None
    actions: DistributionEntry | None = None
    columns: dict[str, DistributionEntry] = {}


class ColumnEntry(_StrictStruct):
    """`spellings` apply first, then imputation or abstention, which gives the row no class."""

    name: str
    type: DataType
    categories: list[str] = []
    ordered: bool = False
    written_as: list[str] = []
    spellings: list[tuple[str, JsonScalar | None]] = []
    missing_as: JsonScalar | None = None
    unseen_as: str | None = None
    abstains_on_missing: bool = False
    abstains_on_unseen: bool = False
    codes: list[int | float] = []
    monotone: MonotonicDirection | None = None


class RuleFile(_StrictStruct, kw_only=True):
    """An id3gen rule file. The first rule whose conditions all match gives the prediction."""

    format: Annotated[int, Meta(ge=1, le=LATEST_FORMAT_VERSION)]
    fingerprint: str | None = None
    as_trained: bool = False
    comments: CommentLines = []
    trained: TrainingEntry | None = None
    target: str
    classes: list[Label]
    positive: Label | None = None
    ordered: bool = False
    unsmoothed: bool = False
    score: ScoreEntry | None = None
    columns: list[ColumnEntry]
    policy: list[PolicyRuleEntry] = []
    rules: list[RuleEntry]
    groups: list[GroupEntry] = []
    cutoffs: list[CutoffEntry] = []
    reasons: dict[str, str] = {}
    baseline: BaselineEntry | None = None
