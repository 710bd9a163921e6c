"""The names that a user's copy of one released file in `templates/report/` needs from the rest."""

import re
from pathlib import Path

import pytest

import id3gen
from id3gen.reports.template_filters import create_report_environment

TEMPLATE_DIRECTORY = Path(__file__).parents[2] / "templates/report"
FILTERS = "cell code column_text counted dot example_text percent ratio rows shown words"
GLOBALS = "colour draw leading_gains mix_text outcome_text rows_text"
MACROS = {
    "parts": """chip(label,classes) mix(counts,classes) legend(classes,only) tree_view(tree,step)
        premise(row) sorter(title,numeric) figure(title,value,text) rule_table(dossier)
        step_view(working,index) summary(dossier) findings(checked)""",
    "performance": "matrix(figures) by_class(figures) gains(gains,classes)",
}
NESTED_FIELDS = {
    "dossier.tree": "classes nodes children depth has_ladder walk",
    "dossier.tree.nodes[0]": "parent depth text lead counts label rule",
    "dossier.rule_rows[0]": "rule conditions figures is_drawn",
    "dossier.rule_rows[0].rule": "id label reason comments",
    "dossier.influences[0]": "column rules rows gain",
    "dossier.influences[0].column": "name",
    "dossier.fields[0][0]": "name kind",
    "dossier.gains": "basis curves",
    "dossier.checked": "passed summary findings",
    "dossier.working": "classes measure steps",
    "dossier.working.steps[0]": "counts entropy gains chosen label note",
    "draw(dossier.tree)": "boxes width height",
    "draw(dossier.tree).boxes[0]": "x y width height middle lines placed_lines",
}
UNPACKED_LENGTHS = {
    "dossier.fields": 4,
    "dossier.headlines": 3,
    "dossier.rule_rows": 4,
    "dossier.gains.curves": 2,
    "dossier.tree.walk()": 3,
    "draw(dossier.tree).boxes[0].placed_lines()": 4,
}
# For each file: a pattern with one group that matches a definition, and the required names.
DEFINITIONS = [
    ("parts.js", r"function (\w+)", "fold unfoldAbove reveal"),
    ("parts.css", r"--([\w-]+):", "ink soft line wire wash accent lit fault caution good mono"),
    (
        "parts.css",
        r"\.([a-z][\w-]*)",
        """aside bar bars button chip chosen failed fault find findings fold gains leaf legend lit
        mix node number outcome pair passed premise range rows rules scroll sort test then tiles
        tools tree undecided wide""",
    ),
    (
        "report.css",
        r"[.#]([a-z][\w-]*)",
        "answer case columns curve deep eyebrow hit large matrix miss sign-off stacked steps",
    ),
    (
        "report.html.j2",
        r'(?:id=|\()"([\w-]+)"',
        """summary rules tree try columns performance checks steps case rule-file answer-none
        class rule premise chances assumed""",
    ),
]


@pytest.fixture(scope="module")
def trained_rules(cases):
    return id3gen.train(cases / "tennis.csv", "Play", classic=True)


@pytest.fixture
def render_source(trained_rules, tmp_path):
    def render_template(source):
        (tmp_path / "report").mkdir()
        (tmp_path / "report/report.md.j2").write_text(source)
        return trained_rules.render("md", templates=tmp_path)

    return render_template


def test_filters_and_globals():
    environment = create_report_environment()
    assert set(FILTERS.split()) <= environment.filters.keys()
    assert set(GLOBALS.split()) <= environment.globals.keys()


@pytest.mark.parametrize("name", MACROS)
def test_macro_signatures(name):
    module = create_report_environment().get_template(f"report/{name}.html.j2").module
    for macro_name, parameters in re.findall(r"(\w+)\((.*?)\)", MACROS[name]):
        assert getattr(module, macro_name).arguments == tuple(parameters.split(","))


@pytest.mark.parametrize("expression", NESTED_FIELDS)
def test_nested_fields(render_source, expression):
    names = NESTED_FIELDS[expression].split()
    source = " ".join(f"{{{{ '{name}' if {expression}.{name} is defined }}}}" for name in names)
    assert render_source(source).split() == names


@pytest.mark.parametrize(("expression", "length"), UNPACKED_LENGTHS.items())
def test_lengths_of_unpacked_tuples(render_source, expression, length):
    assert render_source(f"{{{{ {expression} | first | length }}}}") == str(length)


@pytest.mark.parametrize(("file_name", "pattern", "names"), DEFINITIONS)
def test_script_style_and_element_names(file_name, pattern, names):
    source = (TEMPLATE_DIRECTORY / file_name).read_text("utf-8")
    assert set(names.split()) <= set(re.findall(pattern, source))
