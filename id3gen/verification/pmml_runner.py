"""Validate a PMML file against its schema, and score rows with JPMML-Evaluator."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from id3gen.emit.standards.input_readers import accepts_text
from id3gen.emit.standards.pmml_syntax import format_constant, is_string_field
from id3gen.rules.columns import Column
from id3gen.rules.input_format import ClockFormat, NumberFormat
from id3gen.rules.output_columns import MAX_REASON_COUNT, allocate_output_names
from id3gen.rules.ruleset import RuleSet
from id3gen.verification.boundary_values import InputValue, Row
from id3gen.verification.evaluator_process import Evaluator, open_evaluator
from id3gen.verification.expected_outputs import RowOutput, pack_scores
from id3gen.verification.file_verifier import FileRunner, read_optionless_file
from id3gen.verification.options import VerifyOptions

_WORKER_SCRIPT = """
import functools, importlib.util, json, pathlib, sys

try:
    import jpype
    package = pathlib.Path(importlib.util.find_spec("jpmml_evaluator").origin).parent
except (ImportError, AttributeError):
    sys.exit("The package jpmml-evaluator is not installed.")
jpype.startJVM(
    "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss16m",
    classpath=list(map(str, package.glob("dependencies/*.jar"))), convertStrings=True,
)
java, get_class = jpype.JPackage("java"), jpype.JClass
decode = get_class("org.jpmml.evaluator.EvaluatorUtil").decodeAll
validator = get_class("org.jpmml.model.JAXBUtil").getSchema().newValidator()
validator.setProperty("http://javax.xml.XMLConstants/property/accessExternalDTD", "")

@functools.lru_cache(1)
def load_model(path):
    file = java.io.File(path)
    validator.validate(get_class("javax.xml.transform.stream.StreamSource")(file))
    return get_class("org.jpmml.evaluator.LoadingModelEvaluatorBuilder")().load(file).build()

def score_row(model, row):
    try:
        results = decode(model.evaluate(java.util.HashMap(row)))
        return {"outputs": {name: convert_value(value) for name, value in results.items()}}
    except jpype.JException as error:
        return {"error": error.toString()}

def convert_value(value):
    return bool(value) if isinstance(value, java.lang.Boolean) else value

print(flush=True)
for line in sys.stdin:
    request = json.loads(line)
    try:
        model = load_model(request["path"])
        response = {"results": [score_row(model, row) for row in request["rows"]]}
    except jpype.JException as error:
        response = {"error": error.toString()}
    print(json.dumps(response, default=str), flush=True)
"""


def open_pmml_evaluator() -> AbstractContextManager[Evaluator]:
    return open_evaluator(
        [sys.executable, "-P", "-c", _WORKER_SCRIPT],
        "verify runs a .pmml file with JPMML-Evaluator. Install Java 11 or later, and run: "
        "pip install 'id3gen[pmml]'",
    )


@contextmanager
def open_pmml_file_runner(
    ruleset: RuleSet, path: Path, options: VerifyOptions
) -> Iterator[FileRunner]:
    document = read_optionless_file(path, options)
    names = allocate_output_names(ruleset, reason_count=MAX_REASON_COUNT).reason_codes
    reason_count = sum(f'<OutputField name="{name}"' in document for name in names)
    with open_pmml_evaluator() as evaluator:
        yield FileRunner(
            partial(run_pmml, evaluator, path, ruleset, reason_count),
            "evaluators other than JPMML, and how your program passes its input values.",
            reason_count=reason_count,
        )


def run_pmml(
    evaluator: Evaluator, path: Path, ruleset: RuleSet, reason_count: int, rows: Sequence[Row]
) -> list[RowOutput | None]:
    names = allocate_output_names(ruleset, reason_count=reason_count)
    labels = {format_constant(label): label for label in ruleset.classes}

    def convert_result(result: dict[str, Any]) -> RowOutput:
        if "error" in result:
            return result
        get_output = result["outputs"].get
        label, target = get_output(names.prediction), get_output(ruleset.target)
        scores = [get_output(name) for name in names.scores]
        probabilities = [get_output(name) for name in names.probabilities]
        output = {
            "class": label if label is None else labels.get(format_constant(label), label),
            "action": get_output(names.action),
            "score": pack_scores(scores),
            "rule": get_output(names.rule),
            "probabilities": probabilities if any(probabilities) else None,
            "assumed": get_output(names.assumed) or "",
            "reason": get_output(names.reason),
        }
        if target != label:
            output["class"] = [label, target]
        if reason_count:
            reasons = map(get_output, names.reason_codes)
            output["reason codes"] = [reason for reason in reasons if reason is not None] or None
        return output

    arguments = [_convert_row(ruleset, row) for row in rows]
    results = iter(evaluator(path, [row for row in arguments if row is not None]))
    return [None if row is None else convert_result(next(results)) for row in arguments]


def _convert_row(ruleset: RuleSet, row: Row) -> dict[str, Any] | None:
    """Return None if a field of type string has no text for its number."""
    try:
        return {column.name: _convert_value(column, row[column.name]) for column in ruleset.inputs}
    except ValueError:
        return None


def _convert_value(column: Column, value: InputValue) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if value == "" and not is_string_field(column):
        return None
    if isinstance(value, bool) and accepts_text(column):
        return format_constant(value)
    if not isinstance(value, float) or not accepts_text(column):
        return value
    if math.isnan(value):
        return None
    if math.isinf(value):
        raise ValueError(f"no notation has a text for {value}")
    match column.input_format:
        case NumberFormat(notations) as number_format:
            texts = (notation.format_number(value) for notation in notations)
            text = next((text for text in texts if number_format.parse_text(text) == value), None)
        case ClockFormat() as clock_format:
            text = clock_format.format_seconds(value)
        case _:
            text = repr(value)
    if text is None or text in dict(column.spellings):
        raise ValueError(f"no notation has a text for {value}")
    return text
