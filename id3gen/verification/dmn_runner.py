"""Parse a DMN file with dmn-moddle, and evaluate its decisions with the FEEL engine feelin."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from id3gen.rules.ruleset import RuleSet
from id3gen.verification.boundary_values import InputValue, Row
from id3gen.verification.evaluator_process import Evaluator, open_evaluator
from id3gen.verification.expected_outputs import RowOutput
from id3gen.verification.file_verifier import FileRunner, read_optionless_file
from id3gen.verification.options import VerifyOptions

# `require` searches the working directory, its ancestors and NODE_PATH.
_WORKER_SCRIPT = """
let DmnModdle, feel;
try {
  ({ DmnModdle } = require("dmn-moddle"));
  feel = require("feelin");
} catch (error) {
  console.error(error.message.split("\\n")[0]);
  process.exit(1);
}

const cache = new Map();

// JSON writes a date like the string that denotes it.
function tagDate(key, value) {
  return typeof value === "string" && typeof this[key] === "object" ? { date: value } : value;
}

function evaluateCached(evaluate, text, context) {
  const key = JSON.stringify([evaluate === feel.evaluate, text, context], tagDate);
  if (!cache.has(key)) cache.set(key, evaluate(text, context).value);
  return cache.get(key);
}

// feelin parses on each call. A cell that only compares with literals gives the same result for
// all numbers that are on the same side of each literal, so it is evaluated once for those.
function compileCell(text) {
  const literalPattern = /(?<=^|[ [(]|\\.\\.)-?\\d+(\\.\\d+)?/g;
  const literals = (text.match(literalPattern) ?? []).map(Number);
  const tests = text.replace(literalPattern, "0").split(", ");
  const isPlain = tests.every((test) => /^(([<>]=? )?0|[[(]0\\.\\.0[\\])]|null)$/.test(test));
  const results = new Map();
  return (value) => {
    let key = value;
    if (isPlain && typeof value === "number") {
      key = 0;
      for (const literal of literals) key += (value > literal) + (value >= literal);
    } else if (typeof value === "object" && value !== null) {
      return evaluateCached(feel.unaryTest, text, { "?": value }) === true;
    }
    if (!results.has(key)) results.set(key, feel.unaryTest(text, { "?": value }).value === true);
    return results.get(key);
  };
}

// Returns a function of the values of the decision's requirements, which are named `names`.
function compileLogic(logic, names, cells) {
  const evaluateText = (text, values) => evaluateCached(
    feel.evaluate, text, Object.fromEntries(names.map((name, index) => [name, values[index]])));
  if (logic.$type !== "dmn:DecisionTable") return (values) => evaluateText(logic.text, values);
  const isFirst = logic.hitPolicy === "FIRST";
  if (!isFirst && (logic.hitPolicy !== "COLLECT" || logic.aggregation !== "SUM")) {
    throw new Error(`verify does not support the hit policy ${logic.hitPolicy}`);
  }
  const inputs = (logic.input ?? []).map(({ inputExpression: { text } }) => {
    const index = names.indexOf(text);
    return (values) => (index < 0 ? evaluateText(text, values) : values[index]);
  });
  const rules = (logic.rule ?? []).map((rule) => {
    const outputs = rule.outputEntry.map(({ text }) => evaluateCached(feel.evaluate, text, {}));
    const entries = logic.output.map(({ name }, index) => [name, outputs[index]]);
    return {
      tests: (rule.inputEntry ?? []).flatMap(({ text }, index) =>
        text === "-" ? [] : [{ index, test: cells.getOrInsertComputed(text, compileCell) }]),
      output: outputs.length === 1 ? outputs[0] : Object.fromEntries(entries),
    };
  });
  return (values) => {
    const row = inputs.map((readInput) => readInput(values));
    const isMatch = ({ tests }) => tests.every(({ index, test }) => test(row[index]));
    if (isFirst) return rules.find(isMatch)?.output ?? null;
    const outputs = rules.filter(isMatch).map(({ output }) => output);
    return outputs.length ? outputs.reduce((sum, output) => sum + output) : null;
  };
}

// Returns a function from a row to the value of the file's last decision.
async function compileFile(path) {
  const xml = require("node:fs").readFileSync(path, "utf8");
  const { rootElement, warnings } = await new DmnModdle().fromXML(xml);
  if (warnings.length) throw new Error(warnings[0].message);
  const nodes = new Map(rootElement.drgElement.map((node) => [`#${node.id}`, node]));
  const cells = new Map(), functions = new Map();
  const getFunction = (node) => functions.getOrInsertComputed(node, compileNode);

  function compileNode(node) {
    const { label } = node;
    if (node.$type === "dmn:InputData") {
      return (row) => {
        const value = Object.hasOwn(row, label) ? row[label] : null;
        return value?.date ? feel.date(value.date) : value;
      };
    }
    // A decision can read only what it requires.
    const required = (node.informationRequirement ?? []).map((requirement) =>
      nodes.get((requirement.requiredInput ?? requirement.requiredDecision).href));
    const names = required.map(({ variable }) => variable.name);
    const evaluate = compileLogic(node.decisionLogic, names, cells);
    const sources = required.map(getFunction);
    let lastRow, value;
    return (row) => {
      if (row !== lastRow) value = evaluate(sources.map((source) => source(row)));
      lastRow = row;
      return value;
    };
  }

  return getFunction(rootElement.drgElement.at(-1));
}

let loadedFile;

async function evaluateFile({ path, rows }) {
  if (loadedFile?.path !== path) loadedFile = { path, evaluateRow: await compileFile(path) };
  cache.clear();
  return rows.map((row) => {
    try {
      return { outputs: loadedFile.evaluateRow(row) };
    } catch (error) {
      return { error: error.message };
    }
  });
}

console.log();
(async () => {
  for await (const line of require("node:readline").createInterface({ input: process.stdin })) {
    const response = await evaluateFile(JSON.parse(line)).then(
      (results) => ({ results }), (error) => ({ error: error.message }));
    console.log(JSON.stringify(response));
  }
})();
"""


def open_dmn_evaluator() -> AbstractContextManager[Evaluator]:
    return open_evaluator(
        ["node", "--eval", _WORKER_SCRIPT],
        "verify runs a .dmn file with the FEEL engine feelin. Install Node.js 26 or later, and "
        "run in this directory: npm install dmn-moddle feelin",
    )


@contextmanager
def open_dmn_file_runner(
    ruleset: RuleSet, path: Path, options: VerifyOptions
) -> Iterator[FileRunner]:
    match = re.search(
        r'<decision [^>]*label="Top (\d+) reasons"', read_optionless_file(path, options)
    )
    with open_dmn_evaluator() as evaluator:
        yield FileRunner(
            partial(run_dmn, evaluator, path, ruleset),
            "engines other than feelin, and how your program passes its input values.",
            reason_count=int(match[1]) if match else 0,
        )


def run_dmn(
    evaluator: Evaluator, path: Path, ruleset: RuleSet, rows: Sequence[Row]
) -> list[RowOutput | None]:
    arguments = [_convert_row(ruleset, row) for row in rows]
    results = iter(evaluator(path, [row for row in arguments if row is not None]))
    return [None if row is None else _convert_result(next(results)) for row in arguments]


def _convert_row(ruleset: RuleSet, row: Row) -> dict[str, Any] | None:
    """Return None for a row with an infinity, which FEEL lacks."""
    values = {column.name: _convert_value(row[column.name]) for column in ruleset.inputs}
    return None if any(value in (math.inf, -math.inf) for value in values.values()) else values


def _convert_value(value: InputValue) -> Any:
    if isinstance(value, date):
        return {"date": value.isoformat()}
    return None if isinstance(value, float) and math.isnan(value) else value


def _convert_result(result: dict[str, Any]) -> RowOutput:
    if "error" in result:
        return result
    if not isinstance(outputs := result["outputs"], dict):
        return {"error": f"the last decision gives {outputs!r} instead of a context"}
    if names := outputs.get("invalid"):
        return {"error": f"invalid inputs: {names}"}
    return {
        "class": outputs.get("prediction"),
        **{key: outputs.get(key) for key in ("action", "score", "rule", "probabilities", "reason")},
        "assumed": ", ".join(map(str, outputs.get("assumed") or ())),
        "reason codes": outputs.get("reasons") or None,
    }
