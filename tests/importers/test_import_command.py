"""`id3gen import`, and the other commands on its output."""

import pickle
import subprocess
import sys
from pathlib import Path

import lightgbm
import pytest
import xgboost
from imported_models import convert_to_categories, generate_table

import id3gen


@pytest.fixture(scope="module")
def model():
    frame, labels = generate_table()
    estimator = lightgbm.LGBMClassifier(n_estimators=3, num_leaves=8, verbose=-1, n_jobs=1)
    return estimator.fit(convert_to_categories(frame), labels)


@pytest.fixture
def model_file(cli, model):
    model.booster_.save_model("model.txt")
    return Path("model.txt")


def test_output_is_an_ordinary_rule_file(cli, model, model_file):
    flags = ["--target", "y", "--class", "good", "--class", "bad", "--boolean-column", "is_owner"]
    arguments = ["import", model_file, *flags, "-o", "a.rules", "-o", "a.py", "-o", "a.html"]
    result = cli(*arguments)
    assert result.exit_code == 0
    assert "Imported 3 trees" in result.stderr
    assert cli(*arguments, "--check").exit_code == 0
    assert cli("verify", "a.rules", "a.py").exit_code == 0
    assert cli("check", "a.rules").exit_code == 0
    frame = convert_to_categories(generate_table()[0])
    expected = [["good", "bad"][index] for index in model.predict(frame)]
    assert list(id3gen.load("a.rules").predict(frame)) == expected


def test_only_unedited_rules_are_overwritten(cli, model_file):
    for _ in range(2):
        assert cli("import", model_file, "-o", "a.rules").exit_code == 0
    Path("a.rules").write_text(Path("a.rules").read_text() + "IF age < 20 THEN +5 POINTS\n")
    assert "edited by hand" in cli("import", model_file, "-o", "a.rules").stderr
    model_file.rename("model.json")
    assert cli("import", "model.json", "-o", "model.json", "--force").exit_code == 2


def test_file_needs_no_model_library(model_file):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['lightgbm', 'xgboost', 'sklearn']));"
        "import id3gen; print(len(id3gen.from_model('model.txt')))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "24\n"


def test_invalid_files_are_reported(cli, model, model_file):
    text = model_file.read_text()
    frame, labels = generate_table()
    booster = xgboost.XGBClassifier(n_estimators=1).fit(frame[["age"]], labels).get_booster()
    for content, message in [
        (pickle.dumps(model), "is a pickle"),
        (booster.save_raw("ubj"), "Save it as JSON"),
        (booster.save_raw("json")[:-50], "not a complete, valid model file"),
        (text[:900].encode(), "'end of trees' is absent"),
        (text.replace("\nleft_child=", "\nleft_child=0 ").encode(), "not a complete, valid"),
        (text.replace("\nleft_child=1", "\nleft_child=0").encode(), "has two parents"),
        (b"age,income\n1,2\n", "is not a model file"),
    ]:
        model_file.write_bytes(content)
        result = cli("import", model_file)
        assert result.exit_code == 2
        assert message in result.stderr


def test_rule_file_over_the_read_limit_is_not_written(cli, model_file, monkeypatch):
    monkeypatch.setattr("id3gen.api.output_files.MAX_FILE_BYTES", 1000)
    assert "reads rule files of up to" in cli("import", model_file, "-o", "a.json").stderr
    assert not Path("a.json").exists()
    assert cli("import", model_file, "-o", "a.py").exit_code == 0
