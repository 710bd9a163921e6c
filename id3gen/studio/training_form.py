"""Convert the form of the Data page to the keywords of `train`."""

from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.learn.options import MODE_OPTIONS
from id3gen.studio.dataset import Dataset
from id3gen.studio.forms import BAG_FORM, LEARN_FORM, POINT_MODES, SCALE_FORM, FormData


def parse_training_form(dataset: Dataset, form: FormData) -> dict[str, Any]:
    """Return keywords for `train`.

    The form identifies columns by index, because browsers normalize line breaks in form data.
    """
    names = {str(index): name for index, name in enumerate(dataset.column_names)}
    if (target := names.get(form.get("target", ""))) is None:
        raise Id3genError("choose the column to predict.")
    used = {
        index: name for index, name in names.items() if name == target or f"use-{index}" in form
    }
    return (
        LEARN_FORM.parse_values(form)
        | _parse_mode(form)
        | {
            "target": target,
            "ignore": [name for index, name in names.items() if index not in used],
            "types": {
                name: data_type
                for index, name in used.items()
                if (data_type := form.get(f"type-{index}"))
            },
        }
    )


def _parse_mode(form: FormData) -> dict[str, Any]:
    """Return the keywords of the selected mode. The hidden controls of other modes are ignored."""
    mode = form.get("mode")
    options = SCALE_FORM.parse_values(form) if mode in POINT_MODES else {}
    if mode != "bag":
        return options | {name: True for name in MODE_OPTIONS if name == mode}
    if not (bag_options := BAG_FORM.parse_values(form)):
        raise Id3genError("--bag needs the number of trees.")
    return options | bag_options
