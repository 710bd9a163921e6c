"""Which existing files `train`, `compile` and `Rules.save` overwrite."""

import shutil
import zipfile
from io import BytesIO
from pathlib import Path

import openpyxl
import pytest

import id3gen

# Written by commit 2555cb8 from `IF x < 1 THEN c = a`, `ELSE c = b`. Do not regenerate them.
RELEASED_OUTPUTS = Path(__file__).parent / "outputs_without_checksum"
EXAMPLE_TEMPLATES = Path(__file__).parents[2] / "examples" / "custom_target"
TEXT_EXTENSIONS = ["py", "sql", "html", "md", "svg", "dot"]
EXTENSIONS = [*TEXT_EXTENSIONS, "xlsx"]
FOREIGN_TEXT = "// Entry point\nexport function main(row) {\n  return row.total ?? null;\n}\n"


@pytest.fixture
def compile_rules(cli):
    Path("old.rules").write_text("IF x < 1 THEN c = a\nELSE c = b\n")
    Path("new.rules").write_text("IF age < 7 AND job = é THEN y = no\nELSE y = yes\n", "utf-8")
    return lambda name, output, *flags: cli("compile", f"{name}.rules", "-o", output, *flags)


@pytest.fixture
def assert_regenerated(compile_rules):
    def assert_overwritten(path, *flags):
        result = compile_rules("new", path, *flags)
        assert result.exit_code == 0, result.stderr
        assert compile_rules("new", path, "--check", *flags).exit_code == 0

    return assert_overwritten


@pytest.fixture
def assert_refused(compile_rules):
    def assert_preserved(path, *flags):
        content = path.read_bytes()
        result = compile_rules("new", path, *flags)
        assert result.exit_code == 2
        assert str(path) in result.stderr
        assert "--force" in result.stderr
        assert path.read_bytes() == content

    return assert_preserved


def write_template(name, source):
    path = Path("templates", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    return "--templates", "templates"


def convert_to_crlf(path):
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


@pytest.mark.parametrize("extension", [*EXTENSIONS, "mjs"])
@pytest.mark.parametrize("content", [FOREIGN_TEXT.encode(), b"\xff\xfe\x00PK"])
def test_foreign_file_needs_force(compile_rules, assert_refused, extension, content):
    path, flags = Path(f"app.{extension}"), ("--templates", EXAMPLE_TEMPLATES)
    path.write_bytes(content)
    assert_refused(path, *flags)
    assert compile_rules("new", path, "--check", *flags).exit_code == 1
    assert compile_rules("new", path, "--force", *flags).exit_code == 0
    assert path.read_bytes() != content


@pytest.mark.parametrize("extension", TEXT_EXTENSIONS)
def test_file_that_quotes_an_output_is_refused(assert_refused, extension):
    path = Path(f"app.{extension}")
    path.write_text(FOREIGN_TEXT + id3gen.load("old.rules").render(extension), "utf-8")
    assert_refused(path)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_untouched_file_is_regenerated_in_another_clone(
    compile_rules, assert_regenerated, extension
):
    compile_rules("old", f"first.{extension}")
    path = Path(shutil.copyfile(f"first.{extension}", f"copy.{extension}"))
    if extension != "xlsx":
        convert_to_crlf(path)
    assert compile_rules("old", path, "--check").exit_code == 0
    assert_regenerated(path, "--dialect", "postgres")
    assert path.read_bytes() == id3gen.load("new.rules").render_bytes(extension, dialect="postgres")


@pytest.mark.parametrize("form", ["select", "expression", "view", "dbt", "flat"])
def test_every_sql_form_is_regenerated(compile_rules, assert_regenerated, form):
    assert compile_rules("old", "r.sql", "--form", form, "--table", "t").exit_code == 0
    assert_regenerated(Path("r.sql"))


def test_minified_sql_is_regenerated(compile_rules, assert_regenerated):
    max_bytes = len(id3gen.load("old.rules").render_bytes("sql")) - 1
    assert compile_rules("old", "r.sql", "--max-query-bytes", max_bytes).exit_code == 0
    assert_regenerated(Path("r.sql"))


@pytest.mark.parametrize("extension", [*EXTENSIONS, "mjs"])
def test_released_output_is_regenerated(assert_regenerated, extension):
    path = Path(f"r.{extension}")
    shutil.copyfile(RELEASED_OUTPUTS / f"release.{extension}.fixture", path)
    if extension != "xlsx":
        convert_to_crlf(path)
    assert_regenerated(path, "--templates", EXAMPLE_TEMPLATES)


def test_empty_file_is_overwritten(assert_regenerated):
    Path("r.py").touch()
    assert_regenerated(Path("r.py"))


@pytest.mark.parametrize("extension", TEXT_EXTENSIONS)
def test_edit_of_any_line_is_detected(compile_rules, extension):
    path, rules = Path(f"r.{extension}"), id3gen.load("new.rules")
    lines = id3gen.load("old.rules").render_bytes(extension).splitlines(keepends=True)
    # Every line at both ends, and a sample of the HTML report's long middle.
    for index in {*range(len(lines))[:15], *range(0, len(lines), 20), *range(len(lines))[-15:]}:
        line = lines[index]
        for replacement in (b"", b" " + line, line + b"note\n"):
            path.write_bytes(b"".join([*lines[:index], replacement, *lines[index + 1 :]]))
            with pytest.raises(id3gen.Id3genError, match="--force"):
                rules.save(path)
    rules.save(path, force=True)
    assert path.read_bytes() == rules.render_bytes(extension)


@pytest.mark.parametrize("origin", ["current", "released", "foreign"])
def test_workbook_saved_by_another_program_is_refused(compile_rules, assert_refused, origin):
    path = Path("r.xlsx")
    compile_rules("old", path)
    if origin == "released":
        shutil.copyfile(RELEASED_OUTPUTS / "release.xlsx.fixture", path)
    workbook = openpyxl.Workbook() if origin == "foreign" else openpyxl.load_workbook(path)
    workbook.active["A2"] = "agreed"
    workbook.save(path)
    assert_refused(path)


def test_workbook_checksum_covers_content_but_not_compression(assert_refused, assert_regenerated):
    path = Path("r.xlsx")
    with zipfile.ZipFile(BytesIO(id3gen.load("old.rules").render_bytes("xlsx"))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def write_uncompressed(edited_name):
        with zipfile.ZipFile(path, "w") as archive:
            for name, member in members.items():
                archive.writestr(name, member + b" " * (name == edited_name))

    for name in members:
        write_uncompressed(name)
        assert_refused(path)
    write_uncompressed(None)
    assert_regenerated(path)


def test_refusal_precedes_reading_data_and_writes_nothing(cli, compile_rules):
    Path("app.py").write_text("print('hello')\n")
    Path("data.csv").write_text("no,target,column\n")
    paths = set(Path().iterdir())
    outputs = ("-o", "out/r.sql", "-o", "app.py")
    for command in [
        ("train", "data.csv", "-t", "c"),
        ("compile", "old.rules", "--data", "data.csv"),
    ]:
        assert "--force" in cli(*command, *outputs).stderr
    with pytest.raises(id3gen.Id3genError, match="--force"):
        id3gen.load("old.rules").save("out/r.sql", "app.py")
    assert set(Path().iterdir()) == paths


def test_retraining_overwrites_every_format(cli, cases):
    outputs = [argument for extension in EXTENSIONS for argument in ("-o", f"r.{extension}")]
    for flags in [("--classic",), ("--max-rules", 2)]:
        assert cli("train", cases / "tennis.csv", "-t", "Play", *flags, *outputs).exit_code == 0


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("rules.txt.j2", "Model {{ fingerprint }}\n"),
        ("rules.txt.j2", '{"target": {{ target }}, "classes": [{{ classes | join(", ") }}]}'),
        (
            "rules.txt.j2",
            "{% for rule in rules %}{{ rule.id }} => {{ rule.label }}"
            "{% if rule.reason != 'null' %} because of {{ rule.reason }}{% endif +%}\n{% endfor %}",
        ),
        ("rules.txt.j2", "{% macro show(x) %}<class>{{ x }}{% endmacro %}{{ show(classes) }}"),
        ("rules.txt.j2", '{% include "part.j2" %}{% include "absent.j2" ignore missing %}'),
        ("rules.md.j2", "Classes of {{ target }}\n"),
        ("report/report.md.j2", "## Review of {{ ruleset.target | code }}\n"),
        ("rules.py.j2", '{% extends "id3gen/rules.py.j2" %}{% block header %}{% endblock %}'),
        (
            "rules.sql.j2",
            '{% extends "id3gen/rules.sql.j2" %}{% block header %}-- Owner: risk\n{% endblock %}',
        ),
        (
            "rules.sql.j2",
            '{% extends "id3gen/rules.sql.j2" %}{% block header %}SET x = 1;\n'
            "{{ super() }}{% endblock %}",
        ),
    ],
)
def test_user_template_overwrites_only_its_output(
    compile_rules, assert_regenerated, assert_refused, name, source
):
    write_template("part.j2", "Target: {{ target }}\n")
    path, flags = Path(f"r.{name.split('.')[1]}"), write_template(name, source)
    assert compile_rules("old", path, *flags).exit_code == 0
    convert_to_crlf(path)
    assert_regenerated(path, *flags)
    path.write_text(FOREIGN_TEXT)
    assert_refused(path, *flags)


@pytest.mark.parametrize("source", ["id {{ fingerprint }}\n", "The target is {{ target }}\n"])
def test_output_is_regenerated_after_its_template_grows(compile_rules, assert_regenerated, source):
    compile_rules("old", "r.txt", *write_template("rules.txt.j2", source))
    addition = "A new paragraph that is much longer than all the previous text of the template.\n"
    assert_regenerated(Path("r.txt"), *write_template("rules.txt.j2", source + addition))


def test_template_without_literal_text_is_regenerated(compile_rules, assert_regenerated):
    flags = write_template("rules.txt.j2", "{{ target }}\n")
    compile_rules("old", "r.txt", *flags)
    assert_regenerated(Path("r.txt"), *flags)
    assert Path("r.txt").read_text() == '"y"\n'


def test_user_template_can_print_a_checksum(compile_rules, assert_regenerated, assert_refused):
    source = "; Generated by id3gen, checksum 0000000000000000.\n(target {{ target }})\n"
    path, flags = Path("r.lisp"), write_template("rules.lisp.j2", source)
    compile_rules("old", path, *flags)
    assert_regenerated(path, *flags)
    path.write_text(path.read_text().replace('"y"', '"z"'))
    assert_refused(path, *flags)


def test_stored_checksum_stays_valid(assert_regenerated):
    Path("r.dot").write_text("// Generated by id3gen, checksum 6c0706b5fcd40e54.\ndigraph {}\n")
    assert_regenerated(Path("r.dot"))


def test_template_syntax_error_is_reported_and_writes_nothing(compile_rules):
    Path("r.txt").write_text(FOREIGN_TEXT)
    result = compile_rules("old", "r.txt", *write_template("rules.txt.j2", "{% for %}"))
    assert "rules.txt.j2:1" in result.stderr
    assert Path("r.txt").read_text() == FOREIGN_TEXT
