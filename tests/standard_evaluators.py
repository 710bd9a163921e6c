"""Score PMML and DMN output with independent evaluators, each started once per test process."""

import os
import random
from functools import cache
from pathlib import Path
from unittest import mock

import pypmml
from engine_servers import exit_stack, skip_or_fail
from generated import predict_outputs
from pandas import isna
from random_rules import add_input_formats, format_rows, generate_any_ruleset, generate_rows
from rendering import render_ruleset

from id3gen.base.errors import Id3genError
from id3gen.emit.options import RenderOptions
from id3gen.rules.output_columns import allocate_output_names
from id3gen.verification.dmn_runner import open_dmn_evaluator, run_dmn
from id3gen.verification.pmml_runner import open_pmml_evaluator, run_pmml

NODE_MODULES = Path(__file__).parents[1] / "build/npm/node_modules"


@cache
def get_evaluator(extension):
    open_evaluator = {"pmml": open_pmml_evaluator, "dmn": open_dmn_evaluator}[extension]
    try:
        with mock.patch.dict(os.environ, NODE_PATH=str(NODE_MODULES)):
            return exit_stack.enter_context(open_evaluator())
    except Id3genError:
        return skip_or_fail(f"The evaluator of .{extension} files")


def generate_case(seed):
    """Return a random rule set, rows for it, and a reason count."""
    rng = random.Random(seed)
    ruleset = generate_any_ruleset(rng, seed % 2 == 1, imported_features=True)
    ruleset = add_input_formats(rng, ruleset) if seed % 3 == 0 else ruleset
    rows = format_rows(ruleset, generate_rows(rng, ruleset, 15))
    has_small_scores = not ruleset.points or ruleset.points.fits_32_bits
    return ruleset, rows, 3 * (ruleset.positive is not None and has_small_scores and seed % 4 > 0)


def score_with_pmml4s(ruleset, path, rows):
    """PMML4S returns NaN for a missing number, and no target beside the output fields."""
    model, results = pypmml.Model.fromFile(str(path)), []
    for row in rows:
        outputs = {name: None if isna(item) else item for name, item in model.predict(row).items()}
        outputs[ruleset.target] = outputs[allocate_output_names(ruleset).prediction]
        results.append({"outputs": outputs})
    return results


def score_rows(extension, ruleset, rows, directory, reason_count=0, evaluator=None):
    """Return each row's outputs, or None if the standard cannot represent the row."""
    path = directory / f"rules_{len(list(directory.iterdir()))}.{extension}"
    path.write_bytes(
        render_ruleset(ruleset, extension, RenderOptions(reasons=reason_count)).encode()
    )
    evaluator = evaluator or get_evaluator(extension)
    if extension == "pmml":
        return run_pmml(evaluator, path, ruleset, reason_count, rows)
    return run_dmn(evaluator, path, ruleset, rows)


def assert_standard_agrees(extension, ruleset, rows, directory, reason_count=0, evaluator=None):
    outputs = score_rows(extension, ruleset, rows, directory, reason_count, evaluator)
    for row, output in zip(rows, outputs, strict=True):
        expected = predict_outputs(ruleset, row, reason_count)
        assert "error" not in output, (output, row)
        score = output["score"]
        actual = {
            "prediction": output["class"],
            "action": output["action"],
            "scores": score if isinstance(score, list) else [score] * (score is not None),
            "rule": output["rule"],
            "probabilities": output["probabilities"] or [],
            "assumed": output["assumed"],
            "reason": output["reason"],
            "reasons": output.get("reason codes") or [],
        }
        assert actual == expected | {"assumed": ", ".join(expected["assumed"])}, row
