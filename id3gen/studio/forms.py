"""Form controls for the library's options, labelled with the flags that error messages name."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from id3gen.api.options import ScoreOptions
from id3gen.base.option_fields import OptionField, OptionGroup, get_option_fields, parse_option_text
from id3gen.emit.options import RenderOptions
from id3gen.evaluation.options import MonitorOptions, ValidationOptions
from id3gen.learn.options import LearnOptions
from id3gen.tables.options import ReadOptions

type FormData = Mapping[str, str]
"""A form as the browser sent it."""


MODE_DESCRIPTIONS = {
    "default": "A pruned tree, which generalizes to new rows.",
    "compact": "The fewest rules, as a list in which order matters.",
    "classic": "Textbook ID3: a branch per value, and no pruning.",
    "scorecard": "Points for each bin of each column.",
    "boost": "Rules that add points, for the highest accuracy.",
    "bag": "The average of several trees, as points.",
}
POINT_MODES = ("scorecard", "boost", "bag")


class FormControl(NamedTuple):
    name: str
    flag: str
    description: str
    element: Literal["checkbox", "select", "input", "textarea"]
    choices: tuple[str, ...]
    placeholder: str


class OptionForm:
    """The options of `groups` in `allowed_names`. The allowlist keeps paths from the browser."""

    def __init__(self, *groups: type[OptionGroup], allowed_names: str) -> None:
        self._fields = [get_option_fields(*groups)[name] for name in allowed_names.split()]

    @property
    def controls(self) -> list[FormControl]:
        return list(map(_build_control, self._fields))

    def has_values(self, form: FormData) -> bool:
        return any(form.get(field.name, "") not in ("", field.default) for field in self._fields)

    def parse_values(self, form: FormData) -> dict[str, Any]:
        """Return validated library keywords for the controls that are filled in."""
        return {
            field.name: _parse_control_text(field, text)
            for field in self._fields
            if (text := form.get(field.name, "").strip())
        }


READ_FORM = OptionForm(
    ReadOptions,
    allowed_names="encoding separator sheet header_row decimal percent date_order missing unit "
    "century_start skip_row keep_last_row "
    "pad_rows rename_duplicates no_header names row_names quote escape",
)
LEARN_FORM = OptionForm(
    LearnOptions,
    ValidationOptions,
    allowed_names="max_rules max_conditions max_depth min_rows simplicity positive weight costs "
    "monotone codes include split_first on_unknown group time balanced gain_ratio",
)
BAG_FORM = OptionForm(LearnOptions, allowed_names="bag")
SCALE_FORM = OptionForm(LearnOptions, allowed_names="base_score base_odds points_to_double")
SQL_FORM = OptionForm(RenderOptions, allowed_names="table form")
REASONS_FORM = OptionForm(RenderOptions, allowed_names="reasons")
SCORE_FORM = OptionForm(ScoreOptions, allowed_names="reasons")
MONITOR_FORM = OptionForm(MonitorOptions, allowed_names="by max_psi")


def _build_control(field: OptionField) -> FormControl:
    element: Literal["checkbox", "select", "input", "textarea"] = "input"
    if field.is_boolean:
        element = "checkbox"
    elif field.choices:
        element = "select"
    elif field.is_repeatable:
        element = "textarea"
    description = field.description.replace("Repeatable.", "One per line.")
    return FormControl(
        field.name, field.flag, description, element, field.choices, field.metavar or ""
    )


def _parse_control_text(field: OptionField, text: str) -> Any:
    if field.is_repeatable:
        return parse_option_text(
            field, [line.strip() for line in text.splitlines() if line.strip()]
        )
    return parse_option_text(field, text)
