"""The train and compile commands."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import id3gen


@pytest.fixture
def train(cli, cases):
    shutil.copy(cases / "credit_risk.csv", "loans.csv")
    return lambda *flags: cli("train", "loans.csv", "--target", "Class", *flags)


def replace_in_file(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_train_writes_rules_python_sql_and_json(train):
    result = train("-o", "r.rules", "-o", "r.py", "-o", "r.sql", "-o", "out/r.json")
    assert result.exit_code == 0
    assert result.stdout == Path("r.rules").read_text()
    assert "\x1b" not in result.stdout
    assert "6 rules, 15 conditions." in result.stderr
    rules = id3gen.load("out/r.json")
    assert rules == id3gen.load("r.rules")
    assert [Path(f"r.{extension}").read_text() for extension in ("py", "sql")] == [
        rules.render("py"),
        rules.render("sql"),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_terminal_output_is_colored(cases, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    script = "import pty, sys; pty.spawn(sys.argv[1:])"
    command = [sys.executable, "-m", "id3gen", "compile", cases / "credit_policy.rules"]
    stdout = subprocess.check_output(
        [sys.executable, "-c", script, *command], stdin=subprocess.DEVNULL
    )
    assert b"\x1b[36mR1:" in stdout


def test_piped_steps_are_a_valid_rule_file(train):
    result = train("--classic", "--steps")
    assert "-> split on Salary" in result.stdout
    assert len(id3gen.loads(result.stdout)) > 6


def test_options_reach_the_learner(train):
    result = train(
        "--ignore", "Salary", "--type", "Age=text", "--max-rules", 3, "--cost", "poor risk=9"
    )
    options = {
        "ignore": ["Salary"],
        "types": {"Age": "text"},
        "max_rules": 3,
        "costs": {"poor risk": 9},
    }
    assert id3gen.loads(result.stdout) == id3gen.train("loans.csv", "Class", **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "loans.csv", "--target", "Clas"], "Did you mean 'Class'?"),
        (["train", "absent.csv", "--target", "Class"], "absent.csv"),
        (["train", "loans.csv", "--target", "Class", "-o", "r.docx"], "use one of .rules, .py"),
        (["train", "loans.csv", "--target", "Class", "-o", "loans.csv"], "is an input"),
        (["train", "loans.csv", "--target", "Class", "--type", "Age"], "--type must be COL=TYPE"),
        (["compile", "loans.csv", "-o", "r.py"], "loans.csv:1:1: expected a rule"),
    ],
)
@pytest.mark.usefixtures("train")
def test_errors_are_one_message(cli, arguments, message):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: ")
    assert message in result.stderr


def test_failed_output_prevents_all_writes(train):
    Path("r.py").write_text("earlier")
    assert train("-o", "r.py", "-o", "r.sql", "--dialect", "nosuch", "--force").exit_code == 2
    assert Path("r.py").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["loans.csv", "r.py"]


@pytest.mark.parametrize(("old", "new"), [("Age < 25", "Age < 21"), ("R1:", "# agreed\nR1:")])
def test_retraining_keeps_an_edited_rule_file(train, cli, old, new):
    assert [
        train("-o", "r.rules").exit_code,
        train("-o", "r.rules", "--max-rules", 9).exit_code,
    ] == [0, 0]
    replace_in_file("r.rules", old, new)
    assert cli("compile", "r.rules", "--data", "loans.csv", "-o", "recounted.rules").exit_code == 0
    for name in ("r.rules", "recounted.rules"):
        result = train("-o", name)
        assert result.exit_code == 2
        assert "--force" in result.stderr
        assert new in Path(name).read_text()
    assert train("-o", "r.rules", "--force").exit_code == 0
    assert new not in Path("r.rules").read_text()


def test_compiling_replaces_its_own_output_but_not_an_edited_one(cli, cases):
    command = ("compile", cases / "credit_policy.rules", "-o", "p.rules", "-o", "p.json")
    assert [cli(*command).exit_code, cli(*command).exit_code] == [0, 0]
    replace_in_file("p.rules", "Age < 25", "Age < 21")
    assert cli(*command).exit_code == 2


def test_compiling_keeps_a_comment_that_was_added_to_its_output(cli):
    Path("source.rules").write_text("# agreed\nIF x < 1 THEN c = a\nELSE c = b\n")
    command = ("compile", "source.rules", "-o", "p.rules")
    assert [cli(*command).exit_code, cli(*command).exit_code] == [0, 0]
    replace_in_file("p.rules", "R2:", "# ask the committee\nR2:")
    assert cli(*command).exit_code == 2
    assert "ask the committee" in Path("p.rules").read_text()


def test_save_cannot_replace_the_loaded_file(train):
    train("-o", "r.rules")
    with pytest.raises(id3gen.Id3genError, match="is an input"):
        id3gen.load("r.rules").save("r.rules")


def test_check_finds_files_that_are_out_of_date(train, cli):
    train("-o", "r.rules", "-o", "r.py")
    assert cli("compile", "r.rules", "-o", "r.py", "--check").exit_code == 0
    replace_in_file("r.rules", "Age < 25", "Age < 21")
    before = Path("r.py").read_text()
    result = cli("compile", "r.rules", "-o", "r.py", "-o", "r.sql", "--check")
    assert result.exit_code == 1
    assert "r.py is out of date.\nr.sql is missing." in result.stderr
    assert Path("r.py").read_text() == before


def test_stale_counts_give_no_probabilities_until_recounted(train, cli):
    train("-o", "r.rules")
    replace_in_file("r.rules", "Salary < 20000", "Salary < 25000")
    assert "no probabilities" in cli("compile", "r.rules", "-o", "r.json").stderr
    assert id3gen.load("r.json").ruleset.probabilities is None
    cli("compile", "r.rules", "--data", "loans.csv", "-o", "r.json")
    assert id3gen.load("r.json").ruleset.probabilities


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_rule_files_may_have_a_bom_utf16_and_crlf(tmp_path, encoding):
    text = "IF Größe < 5 AND Région = “Île de France” THEN Qualité = médiocre\r\n"
    text += "ELSE Qualité = élevée\r\n"
    (tmp_path / "p.rules").write_bytes(text.encode(encoding))
    assert id3gen.load(tmp_path / "p.rules") == id3gen.loads(text)


def test_rule_file_in_a_code_page_is_rejected(tmp_path):
    (tmp_path / "p.rules").write_bytes("\nIF Country = España THEN c = a".encode("cp1252"))
    with pytest.raises(id3gen.Id3genError, match=r"p\.rules:2: .*with UTF-8 encoding"):
        id3gen.load(tmp_path / "p.rules")
