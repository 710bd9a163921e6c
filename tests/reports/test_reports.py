"""Each report format, parsed by an independent reader of that format."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from browser import skip_or_fail
from markdown_it import MarkdownIt
from rendering import REPORT_EXTENSIONS, render_report
from reviewed_rules import INJECTION_STRINGS, build_injection_rules, load_counted_policy

from id3gen.api.rule_files import read_ruleset
from id3gen.base.errors import Id3genError
from id3gen.evaluation.evaluator import evaluate_ruleset, pool_folds
from id3gen.reports.display_tree import build_tree_from_rules
from id3gen.reports.formatting import format_display_text
from id3gen.reports.tree_layout import lay_out_tree
from id3gen.rules.outcomes import Outcome
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules
from id3gen.scoring.contingency_table import ContingencyTable, OutcomeKey

SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"


def render_markdown(ruleset, **options):
    return render_report(ruleset, "md", **options).decode()


def read_sheet_rows(ruleset, name):
    return list(openpyxl.load_workbook(BytesIO(render_report(ruleset, "xlsx")))[name].values)


def test_output_is_independent_of_hash_seed_time_and_path(tmp_path):
    script = (
        "import hashlib, sys; from id3gen.api.rule_files import read_ruleset\n"
        f"sys.path.append({str(Path(__file__).parents[1])!r})\n"
        "from rendering import REPORT_EXTENSIONS, render_report\n"
        "for extension in REPORT_EXTENSIONS:\n"
        "    print(hashlib.sha256(render_report(read_ruleset(sys.argv[1]), extension)).hexdigest())"
    )

    def compute_digests(seed):
        path = tmp_path / f"{seed}.rules"
        path.write_text(format_rules(build_injection_rules()), "utf-8")
        environment = os.environ | {"PYTHONHASHSEED": seed, "TZ": f"UTC+{seed}"}
        return subprocess.check_output([sys.executable, "-c", script, path], env=environment)

    digests = compute_digests("1")
    assert len(set(digests.split())) == len(REPORT_EXTENSIONS)
    assert digests == compute_digests("2")
    workbook = openpyxl.load_workbook(BytesIO(render_report(build_injection_rules(), "xlsx")))
    assert workbook.properties.created.year == workbook.properties.modified.year == 1980


def test_stored_counts_are_labeled_as_training_rows():
    text = render_markdown(load_counted_policy())
    assert "Measured on 600 training rows. These are the rows that the rules were fitted to" in text
    assert "| `poor risk` | 100 | 90.0% | 82.6% to 94.5% | 3.60 |" in text


def test_held_out_metrics_replace_training_metrics():
    ruleset = load_counted_policy()
    outcomes = ContingencyTable(
        {OutcomeKey((Outcome(0),), "poor risk"): 3, OutcomeKey((Outcome(0),), "good risk"): 1}
    )
    text = render_markdown(ruleset, evaluation=evaluate_ruleset(ruleset, outcomes, "held-out rows"))
    assert "| Accuracy | 75.0% |" in text
    assert "Metrics are from 4 held-out rows." in text
    assert "training" not in text


def test_rule_metrics_are_labeled_as_training_rows_after_cross_validation():
    ruleset = load_counted_policy()
    evaluation = pool_folds(
        [(ruleset, ContingencyTable({OutcomeKey((Outcome(0),), "poor risk"): 7}))],
        "cross-validated rows",
    )
    text = render_markdown(ruleset, evaluation=evaluation)
    assert "Measured on 7 cross-validated rows." in text
    assert "Metrics are from 600 training rows." in text


def test_rules_without_counts_show_findings_and_no_metrics(cases):
    text = render_markdown(read_ruleset(cases / "credit_policy_slip.rules"))
    assert "These rules have no counts" in text
    assert "Precision" not in text
    assert text.count("- **Fault**") == 3


@pytest.mark.parametrize("extension", REPORT_EXTENSIONS)
def test_unconditional_rule_renders_in_every_format(extension):
    ruleset = parse_rules("ALWAYS y = approved")
    counted = replace(ruleset, rules=(replace(ruleset.rules[0], counts=(5.0,)),))
    for variant in (ruleset, counted):
        if extension == "xlsx":
            assert "approved" in read_sheet_rows(variant, "Rules")[1]
        else:
            assert b"approved" in render_report(variant, extension)


def test_many_classes_get_a_per_class_table_instead_of_a_matrix():
    ruleset = parse_rules("\n".join(f"IF x = {index} THEN y = c{index}" for index in range(60)))
    rule_counts = [tuple(float(row == column) for column in range(60)) for row in range(60)]
    rules = (
        replace(rule, counts=counts)
        for rule, counts in zip(ruleset.rules, rule_counts, strict=True)
    )
    page = render_report(replace(ruleset, rules=tuple(rules)), "html").decode()
    assert "Confusion matrix" not in page
    assert '<th scope="row">c59</th><td class="number">1</td><td class="number">100.0%' in page


def test_markdown_escapes_user_text():
    tokens = (
        MarkdownIt("commonmark").enable("table").parse(render_markdown(build_injection_rules()))
    )
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert not any(token.type == "html_block" for token in tokens)
    assert set(map(format_display_text, INJECTION_STRINGS)) <= {
        child.content for child in inline if child.type == "code_inline"
    }


def test_svg_escapes_user_text():
    root = ElementTree.fromstring(render_report(build_injection_rules(), "svg"))
    tags = {element.tag.removeprefix(SVG_NAMESPACE) for element in root.iter()}
    assert tags == {"svg", "title", "rect", "text"}
    svg_text = "".join(text.text for text in root.iter(f"{SVG_NAMESPACE}text")).replace(" ", "")
    assert all(format_display_text(text).replace(" ", "") in svg_text for text in INJECTION_STRINGS)


def test_graphviz_renders_the_text_of_each_box():
    dot = shutil.which("dot") or skip_or_fail("Graphviz")
    ruleset = build_injection_rules()
    graphviz_output = subprocess.check_output([dot, "-Tjson"], input=render_report(ruleset, "dot"))
    nodes = json.loads(graphviz_output, strict=False)["objects"]
    texts = [
        operation["text"]
        for node in nodes
        for operation in node["_ldraw_"]
        if operation["op"] == "T"
    ]
    boxes = lay_out_tree(build_tree_from_rules(ruleset)).boxes
    assert texts == [line for box in boxes for line in box.lines]


def test_workbook_is_a_decision_table():
    header, *rows = read_sheet_rows(load_counted_policy(), "Rules")
    assert header[:7] == (
        *("Rule", "Married", "Salary", "Acct Balance", "Age", "Class"),
        "Support (training rows)",
    )
    assert rows[0][:7] == ("R1", "yes", "< 20000", "-", "-", "poor risk", 100)
    assert rows[1][2] == "20000 <= Salary < 50000"
    assert len(rows) == 6


def test_workbook_contains_no_formula_or_link():
    workbook = openpyxl.load_workbook(BytesIO(render_report(build_injection_rules(), "xlsx")))
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    assert set(map(format_display_text, INJECTION_STRINGS)) <= {cell.value for cell in cells}


def test_condition_over_the_cell_limit_is_rejected():
    ranges = " OR ".join(f"{number} <= code < {number}.5" for number in range(1500))
    with pytest.raises(Id3genError, match="'code' exceeds a spreadsheet limit"):
        render_report(parse_rules(f"IF {ranges} THEN y = a\nELSE y = b"), "xlsx")


def test_trained_report_has_held_out_metrics_and_steps_but_no_rows(cli, cases, tmp_path):
    assert (
        cli("train", cases / "credit_risk.csv", "--target", "Class", "-o", "a.html").exit_code == 0
    )
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "Measured on <b>2,000 held-out rows" in page
    assert "Entropy <b>1.4987</b> bits" in page
    assert "C0001" in (cases / "credit_risk.csv").read_text()
    assert not re.search(r"C\d{4}", page)


def test_user_template_takes_precedence_and_is_autoescaped(tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/report.html.j2").write_text("<h1>{{ ruleset.target }}</h1>")
    ruleset = parse_rules('ALWAYS "a<b" = c')
    assert render_report(ruleset, "html", templates=tmp_path) == b"<h1>a&lt;b</h1>"
