"""`from_model`: convert another library's tree model to rules."""

from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack
lazy from collections.abc import Sequence

lazy import pandas as pd

from id3gen.api.inputs import list_input_files
from id3gen.api.loader_spellings import record_model_spellings
from id3gen.api.provenance import Provenance
from id3gen.api.rules import Rules
from id3gen.base.gc_control import pause_gc
from id3gen.base.option_fields import build_value_error, parse_options
from id3gen.base.text_format import format_count
from id3gen.importers.model_reader import (
    check_scaled_dtypes,
    read_model_file,
    read_model_object,
    report_malformed_file,
)
from id3gen.importers.options import ImportOptions
from id3gen.importers.ruleset_builder import build_ruleset
from id3gen.rules.ruleset import Label


class ImportKeywords(TypedDict, total=False):
    target: str
    classes: Sequence[Label]
    positive: Label | None
    columns: Sequence[str]
    boolean_columns: Sequence[str]
    category_columns: Sequence[str]


@pause_gc()
def from_model(model: Any, data: Any = None, **keywords: Unpack[ImportKeywords]) -> Rules:
    """Return the rules of a fitted scikit-learn, LightGBM or XGBoost classifier, or of its file.

    `data` is the DataFrame that the model was fitted on. Only its column names and types are read.
    """
    [options] = parse_options(_describe_frame(data) | keywords, ImportOptions)
    if isinstance(model, str | PathLike):
        with report_malformed_file(path := Path(model)):
            tree_model = read_model_file(path, options)
            ruleset = build_ruleset(tree_model, options, str(path))
    else:
        tree_model = read_model_object(model, options)
        check_scaled_dtypes(tree_model, data)
        ruleset = build_ruleset(tree_model, options, tree_model.description)
    tree_count = format_count(len(tree_model.trees), "tree")
    messages = f"Imported {tree_count} from the {tree_model.description}.", *tree_model.messages
    return Rules(record_model_spellings(ruleset), Provenance(list_input_files(model), messages))


def _describe_frame(data: Any) -> dict[str, object]:
    if data is None:
        return {}
    if not isinstance(data, pd.DataFrame):
        raise build_value_error("data", "a pandas DataFrame", type(data))
    dtypes = list(data.dtypes.items())
    return {
        "columns": list(data.columns),
        "boolean_columns": [name for name, dtype in dtypes if dtype.kind == "b"],
        "category_columns": [name for name, dtype in dtypes if dtype.name == "category"],
    }
