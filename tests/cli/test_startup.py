"""Start-up time depends on which modules a command imports."""

import shutil
import subprocess
import sys

import pytest

HEAVY_PACKAGES = {
    "numpy",
    "pandas",
    "pyarrow",
    "numba",
    "sqlalchemy",
    "sqlglot",
    "flask",
    "pydantic",
    "rich",
}


def list_imported_modules(arguments, working_directory):
    program = (
        "import atexit, sys; from id3gen.cli import main\n"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    command = [sys.executable, "-c", program, *arguments]
    stdout = subprocess.check_output(command, cwd=working_directory, text=True)
    return set(stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("arguments", "other_unused_modules"),
    [
        (["--help"], {"msgspec", "lark", "jinja2", "id3gen.api"}),
        (["compile", "p.rules", "-o", "p.py"], {"id3gen.analysis.diff", "id3gen.reports"}),
        (["compile", "p.rules", "-o", "p.sql", "--form", "view", "--keep", "Age"], set()),
        (["check", "p.rules", "--max-steps", "1000"], {"jinja2", "id3gen.emit"}),
    ],
)
def test_command_imports_no_heavy_package(tmp_path, cases, arguments, other_unused_modules):
    shutil.copy(cases / "credit_policy.rules", tmp_path / "p.rules")
    imported = list_imported_modules(arguments, tmp_path)
    assert "typer" in imported
    assert not imported & (HEAVY_PACKAGES | other_unused_modules)


def test_training_on_a_file_imports_no_unused_package(tmp_path, cases):
    arguments = ["train", cases / "credit_risk.csv", "--target", "Class", "-o", "p.sql"]
    imported = list_imported_modules(arguments, tmp_path)
    assert "numba" in imported
    assert not imported & {"lark", "pandas", "sqlalchemy", "sqlglot"}


def test_checking_for_personal_columns_does_not_import_pandas(tmp_path):
    rows = (f"g{index % 13},{20 + index % 7},{'FM'[index % 2]},{index % 3}" for index in range(400))
    (tmp_path / "t.csv").write_text("\n".join(["x7,age,sex,y", *rows]))
    assert "pandas" not in list_imported_modules(["train", "t.csv", "--target", "y"], tmp_path)


def test_missing_argument_is_a_usage_error(cli):
    result = cli("diff", "old.rules")
    assert (result.exit_code, "Missing argument 'NEW'" in result.stderr) == (2, True)


def test_help_shows_no_value_placeholder_after_a_flag(cli):
    help_text = cli("train", "--help").stdout
    assert "--compact" in help_text
    assert "<bool>" not in help_text


def test_help_and_star_import_work_without_scikit_learn():
    program = (
        "import sys; sys.modules['sklearn'] = None\n"
        "import id3gen; from id3gen import *; help(id3gen)\n"
        "try: id3gen.ID3Classifier\n"
        "except ImportError as error: print(error)"
    )
    stdout = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "class Rules" in stdout
    assert "install id3gen[sklearn]" in stdout
