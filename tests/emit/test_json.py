import json
import random
import re
import subprocess
from functools import partial
from pathlib import Path

import jsonschema
import oracle
import pytest
from engines import find_program
from random_rules import generate_any_ruleset, generate_rows, generate_ruleset
from rendering import render_ruleset
from unnormalized_texts import CASES, get_expected_classes

from id3gen.api.rule_files import read_ruleset
from id3gen.rules.json_format import build_json_schema, parse_json

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def read_documented_code(language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS_DIRECTORY / "json.md").read_text(), re.S)[1]


def run_documented_evaluator(cases):
    """Return each row's outputs under Node.js. `cases` pairs JSON text with its rows."""
    script = read_documented_code("js") + (
        "const cases = JSON.parse(require('fs').readFileSync(0, 'utf8'));"
        "console.log(JSON.stringify(cases.map(([text, rows]) =>"
        "  rows.map((row) => evaluateRow(JSON.parse(text), row)))));"
    )
    stdin_bytes = json.dumps(cases, default=str).encode()
    return json.loads(
        subprocess.check_output([find_program("node"), "-e", script], input=stdin_bytes)
    )


def test_published_schema_is_current():
    assert json.loads((DOCS_DIRECTORY / "rules.schema.json").read_text()) == build_json_schema()


def test_json_conforms_to_schema_and_round_trips():
    validator = jsonschema.Draft202012Validator(build_json_schema())
    for seed in range(100):
        ruleset = generate_ruleset(random.Random(seed), special_characters=True)
        text = render_ruleset(ruleset, "json")
        validator.validate(json.loads(text))
        assert parse_json(text) == ruleset
        assert "</" not in text


def test_documented_example_parses():
    assert len(parse_json(read_documented_code("json")).rules) == 2


def test_documented_evaluator_matches_oracle():
    rulesets = [
        generate(random.Random(seed), special_characters=seed % 2)
        for generate in (generate_ruleset, partial(generate_any_ruleset, imported_features=True))
        for seed in range(100)
    ]
    row_lists = [generate_rows(random.Random(0), ruleset, 40) for ruleset in rulesets]
    json_texts = [render_ruleset(ruleset, "json") for ruleset in rulesets]
    results = run_documented_evaluator(list(zip(json_texts, row_lists, strict=True)))
    for ruleset, rows, outputs in zip(rulesets, row_lists, results, strict=True):
        for row, output in zip(rows, outputs, strict=True):
            expected = oracle.predict_row(ruleset, row)
            actual = [output.get(name) for name in ("prediction", "rule", "action")]
            assert actual == [expected.label, expected.rule, expected.action]
            assert output.get("scores", []) == list(expected.scores)
            tolerance = 1e-12 if ruleset.points else 0
            assert output.get("probabilities", []) == pytest.approx(
                list(expected.probabilities or ()), rel=0, abs=tolerance
            )


@pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")
def test_documented_evaluator_normalizes_text_as_predict_does():
    expected = list(map(get_expected_classes, CASES))
    results = run_documented_evaluator(
        [
            (case.rules.render("json"), [{"x": text} for text in texts])
            for case, texts in zip(CASES, expected, strict=True)
        ]
    )
    for classes_by_text, rules in zip(expected, results, strict=True):
        actual = {
            text: rule["prediction"] for text, rule in zip(classes_by_text, rules, strict=True)
        }
        assert actual == classes_by_text


def test_credit_policy_classifies_applicants(cases):
    applicants = [(19, "yes", 30e3, 6e3), (28, "no", 60e3, 7e3), (35, "yes", 10e3, 10e3)]
    applicants += [(24, "no", 20e3, 8e3), (40, "no", 20e3, 3e3)]
    rows = [
        dict(zip(["Age", "Married", "Salary", "Acct Balance"], applicant, strict=True))
        for applicant in applicants
    ]
    [rules] = run_documented_evaluator(
        [(render_ruleset(read_ruleset(cases / "credit_policy.rules"), "json"), rows)]
    )
    assert [rule["prediction"][:4] for rule in rules] == ["fair", "good", "poor", "fair", "poor"]
