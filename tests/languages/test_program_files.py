"""Writing and verifying the files of the generated languages."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from programs import EXTENSIONS, require_toolchain

import id3gen

ROOT = Path(__file__).parents[2]
RULES = id3gen.load(ROOT / "examples/credit_risk/credit_risk.rules")
EXAMPLES = {
    "ts": ("risk.ts", "main.ts", "node main.ts"),
    "js": ("risk.js", "main.js", "node main.js"),
    "java": ("Risk.java", "Main.java", "javac *.java && java Main"),
    "c": ("risk.c", "main.c", "cc *.c -lm && ./a.out"),
    "go": ("risk/risk.go", "main.go", "go mod init example.com/service && go run -trimpath ."),
}


@pytest.fixture(autouse=True)
def work_in_temp_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_documented_example_runs(extension):
    require_toolchain(extension)
    model_path, main_path, command = EXAMPLES[extension]
    page = (ROOT / "docs/languages.md").read_text("utf-8")
    [code] = re.findall(rf"(?s)```{extension.replace('js', 'ts')}\n(.*?)```", page)
    Path(main_path).write_text(code.replace("risk.ts", model_path))
    RULES.save(model_path)
    output = subprocess.check_output(command, shell=True, text=True)
    assert output == "fair risk Married = yes AND 20000 <= Salary < 50000\n"


@pytest.mark.parametrize("name", ["risk.js", "risk.c"])
def test_verify_finds_an_edited_threshold(name):
    path = Path(name)
    require_toolchain(path.suffix[1:])
    RULES.save(path)
    assert RULES.verify(path).passed
    path.write_text(path.read_text().replace("< 20000.0", "<= 20000.0"))
    assert RULES.verify(path).differences
    path.write_text(path.read_text() + "}")
    assert RULES.verify(path).failure


@pytest.mark.parametrize(
    ("extension", "program"), [("ts", "node"), ("java", "javac"), ("c", "cc"), ("go", "go")]
)
def test_verify_names_the_missing_toolchain(extension, program, monkeypatch):
    RULES.save(f"Risk.{extension}")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(id3gen.Id3genError, match=f"{program} is not on PATH"):
        RULES.verify(f"Risk.{extension}")


@pytest.mark.parametrize("extension", [*EXTENSIONS, "h"])
def test_only_an_unedited_file_is_overwritten(extension):
    path, output = Path(f"Risk.{extension}"), f"Risk.{extension.replace('h', 'c')}"
    RULES.save(output)
    RULES.save(output)
    path.write_text(path.read_text() + "// edited\n")
    assert RULES.find_outdated(output) == [path]
    with pytest.raises(id3gen.Id3genError, match=f"{path} was edited"):
        RULES.save(output)


def test_command_names_the_header_that_it_writes(cli):
    shutil.copy(ROOT / "examples/credit_risk/credit_risk.rules", "risk.rules")
    assert "Wrote risk.c, risk.h" in cli("compile", "risk.rules", "-o", "risk.c").stderr


@pytest.mark.parametrize(
    ("extension", "package", "expected_text"),
    [
        ("java", "com.example.risk", "\npackage com.example.risk;"),
        ("go", "scoring", "\npackage scoring\n"),
        ("c", "acme", " acme_predict("),
    ],
)
def test_package_is_settable(extension, package, expected_text):
    assert expected_text in RULES.render(extension, package=package)
    with pytest.raises(id3gen.Id3genError, match="--package"):
        RULES.render(extension, package="a; b")


@pytest.mark.parametrize("name", ["credit-risk.java", "String.java", "class.java"])
def test_java_file_needs_the_name_of_a_class(name):
    with pytest.raises(id3gen.Id3genError, match="the class is named after its file"):
        RULES.save(name)


def test_c_rejects_text_with_a_nul():
    rules = id3gen.loads('IF job = "a\\u0000b" THEN Class = bad\nELSE Class = good')
    with pytest.raises(id3gen.Id3genError, match="NUL"):
        rules.render("c")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_user_template_takes_precedence(extension, tmp_path):
    Path(f"rules.{extension}.j2").write_text("{{ rules | length }} rules")
    RULES.save(f"out/risk.{extension}", templates=tmp_path)
    assert [path.read_text() for path in Path("out").iterdir()] == [f"{len(RULES)} rules"]


def test_javascript_rejects_absent_and_mistyped_values():
    require_toolchain("js")
    RULES.save("risk.js")
    script = """
        import { predict } from "./risk.js";
        const input = { married: "yes", salary: 1, acctBalance: 1, age: 1 };
        for (const change of [{ salary: "1" }, { salary: undefined }, { married: true }]) {
          try { predict({ ...input, ...change }); } catch (error) { console.log(error.message); }
        }"""
    output = subprocess.check_output(["node", "--input-type=module", "-e", script], text=True)
    assert [line.split(":")[0] for line in output.splitlines()] == ["Salary", "Salary", "Married"]
