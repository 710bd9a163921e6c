"""Released names that a user's template can reference, tested by rendering such templates."""

import pytest

import id3gen

STEP_FIELDS = "condition steps result comment"
# By extension: a Jinja expression, and the members of its value.
CONTEXT_MEMBERS = {
    "custom": {
        "inputs[0]": "name variable kind spellings",
        "rules[0]": "id label reason conditions probabilities",
        "branches[0]": "tests branches rule",
        "branches[0].rule": "id label reason conditions probabilities",
        "branches[0].tests[0]": "input gap listed spans",
        "branches[0].tests[0].input": "name variable kind spellings",
        "branches[0].tests[0].spans[0]": "bounds apart_from",
    },
    "py": {
        "python": "summary label_type covers_every_row classes kinds inputs rules steps",
        "python.inputs[0]": "name variable kind plain_types arguments",
        "python.rules[0]": "id label probabilities conditions reason",
        "python.steps[0]": STEP_FIELDS,
    },
    "sql": {
        "sql": """dialect form outputs summary view table table_alias preparation lateral
            decides_apart prepared_name prepared outcomes selected steps""",
        "sql.prepared[0]": "lines alias",
        "sql.selected[0]": "lines alias",
        "sql.outcomes": "name opening rows closing recursive",
        "sql.steps[0]": STEP_FIELDS,
    },
    "json": {"json": "members columns rules", "json.rules[0]": "id conditions members"},
    "md": {
        "ruleset": """target classes columns rules ordered positive comments as_trained
            stale_counts source column tests inputs probabilities condition_count where""",
        "dossier": """ruleset evaluation working title fingerprint size tree step_tree checked
            influences figures rule_figures caveat headlines has_few_classes gains rule_rows
            rule_file fields""",
    },
}
REPORT_EXTENSIONS = ["html", "md", "svg", "dot"]


def get_template_name(extension):
    is_report = extension in REPORT_EXTENSIONS
    return f"report/report.{extension}.j2" if is_report else f"rules.{extension}.j2"


@pytest.fixture
def render_template(loans_rules, tmp_path):
    """Render `extension` with `source` as the user's template `name`, by default the main one."""
    directory = tmp_path / "templates"
    (directory / "report").mkdir(parents=True)

    def render(extension, source, name=None):
        (directory / (name or get_template_name(extension))).write_text(source)
        return id3gen.load(loans_rules).render(extension, templates=directory)

    return render


@pytest.mark.parametrize(
    ("extension", "names"),
    [
        ("custom", "fingerprint summary target classes inputs rules branches"),
        ("py", "fingerprint python"),
        ("sql", "fingerprint sql"),
        ("json", "fingerprint json"),
        *((extension, "ruleset dossier") for extension in REPORT_EXTENSIONS),
    ],
)
def test_top_level_names(render_template, extension, names):
    source = " ".join(f"{{{{ '{name}' if {name} is defined }}}}" for name in names.split())
    assert render_template(extension, source).split() == names.split()


@pytest.mark.parametrize(
    ("extension", "expression"),
    [(extension, key) for extension, members in CONTEXT_MEMBERS.items() for key in members],
)
def test_context_members(render_template, extension, expression):
    names = CONTEXT_MEMBERS[extension][expression].split()
    source = " ".join(f"{{{{ '{name}' if {expression}.{name} is defined }}}}" for name in names)
    assert render_template(extension, source).split() == names


@pytest.mark.parametrize(
    ("extension", "block"), [("py", "header"), ("py", "footer"), ("sql", "header")]
)
def test_blocks(render_template, extension, block):
    source = f'{{% extends "id3gen/rules.{extension}.j2" %}}'
    source += f"{{% block {block} %}}MARKER{{{{ super() }}}}{{% endblock %}}"
    assert "MARKER" in render_template(extension, source)


@pytest.mark.parametrize("extension", ["py", "sql", "json", *REPORT_EXTENSIONS])
def test_prefix_resolves_to_the_built_in_template(render_template, loans_rules, extension):
    source = f'{{% extends "id3gen/{get_template_name(extension)}" %}}'
    assert render_template(extension, source) == id3gen.load(loans_rules).render(extension)


@pytest.mark.parametrize("name", ["report.css", "parts.css", "report.js", "parts.js"])
def test_report_assets_can_be_overridden(render_template, name):
    assert "MARKER" in render_template("html", "MARKER", f"report/{name}")


@pytest.mark.parametrize("name", ["parts.html.j2", "performance.html.j2"])
def test_report_macro_files_can_be_overridden(render_template, name):
    """These files are imported, so an override shows by its error, not by its output."""
    with pytest.raises(id3gen.Id3genError, match="undefined_marker"):
        render_template("html", "{{ undefined_marker }}", f"report/{name}")


@pytest.mark.parametrize(
    ("extension", "expression", "expected"),
    [
        ("md", "'a|b' | code", "`a|b`"),
        ("md", "'a|b' | cell", r"`a\|b`"),
        ("md", "'a b' | words", "a b"),
        ("md", "'*a*' | words", "`*a*`"),
        ("dot", "'a\"b' | dot", r'"a\"b"'),
        ("html", "'<b>'", "&lt;b&gt;"),
        ("svg", "'<b>'", "&lt;b&gt;"),
    ],
)
def test_filters_and_escaping(render_template, extension, expression, expected):
    assert render_template(extension, f"{{{{ {expression} }}}}") == expected
