"""Training options: validation, the values that are accepted, and configuration files."""

import inspect
import math
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import id3gen
from id3gen.api.config import TRAIN_OPTION_GROUPS, parse_train_config
from id3gen.api.keywords import (
    InputKeywords,
    ReadKeywords,
    RenderKeywords,
    TrainKeywords,
    VerifyKeywords,
)
from id3gen.base.option_fields import get_option_fields
from id3gen.database.options import ConnectionOptions
from id3gen.emit.options import RenderOptions
from id3gen.learn.options import LearnOptions
from id3gen.tables.options import ReadOptions
from id3gen.verification.options import VerifyOptions

URL = "postgresql://analyst:hush@/risk"


def parse_config(**values):
    return parse_train_config({"target": "y", **values})


def get_option(config, name):
    groups = (config, config.learn, config.validation, config.read, config.database)
    return next(getattr(group, name) for group in groups if hasattr(group, name))


@pytest.fixture
def write_config(tmp_path, monkeypatch, cases):
    """Return a function that writes project/train.toml, beside project/loans.csv."""
    monkeypatch.chdir(tmp_path)
    Path("project").mkdir()
    shutil.copy(cases / "credit_risk.csv", "project/loans.csv")

    def write_lines(*lines):
        path = Path("project/train.toml")
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write_lines


@pytest.mark.parametrize(
    ("keywords", "groups"),
    [
        (TrainKeywords, TRAIN_OPTION_GROUPS),
        (ReadKeywords, [ReadOptions]),
        (InputKeywords, [ReadOptions, ConnectionOptions]),
        (RenderKeywords, [RenderOptions]),
        (VerifyKeywords, [ReadOptions, VerifyOptions]),
    ],
)
def test_typed_keywords_match_the_option_fields(keywords, groups):
    assert keywords.__optional_keys__ == get_option_fields(*groups).keys()


def test_estimator_parameters_match_the_learner_options():
    parameters = inspect.signature(id3gen.ID3Classifier).parameters
    assert parameters.keys() == get_option_fields(LearnOptions).keys() - {"weight"}
    assert parse_config(**id3gen.ID3Classifier().get_params()) == parse_config()


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("max_rules", np.int64(3), 3),
        ("max_rules", 3.0, 3),
        ("max_rules", np.float32(3), 3),
        ("compact", np.True_, True),
        ("compact", 1, True),
        ("simplicity", 2, 2.0),
        ("holdout", Fraction(1, 4), 0.25),
        ("decimal", np.str_("comma"), "comma"),
        ("ignore", "age", ("age",)),
        ("ignore", {"age"}, ("age",)),
        ("ignore", np.array(["a", "b"]), ("a", "b")),
        ("ignore", pd.Index([0, 1]), ("0", "1")),
        ("ignore", {"a": 1}.keys(), ("a",)),
        ("ignore", [("a", "b"), True], ("('a', 'b')", "True")),
        ("skip_row", 2, (2,)),
        ("skip_row", np.arange(2, 4), (2, 3)),
        ("sheet", 2, 2),
        ("target", np.int64(0), "0"),
        ("weight", 3, "3"),
        ("types", {0: "text"}, {"0": "text"}),
        ("types", [], {}),
        ("costs", {("bad", "good"): np.int8(4), np.int64(1): "2"}, {("bad", "good"): 4, 1: "2"}),
        ("codes", {"a": np.array([-9]), "b": -9, "c": {-8}}, {"a": [-9], "b": -9, "c": [-8]}),
        ("monotone", {"a": -1}, {"a": -1}),
        ("positive", np.False_, False),
        ("positive", np.int64(0), 0),
        ("positive", 1.5, 1.5),
    ],
)
def test_equivalent_values_are_converted(name, value, expected):
    actual = get_option(parse_config(**{"positive": "bad", name: value}), name)
    assert (actual, type(actual)) == (expected, type(expected))


def test_none_selects_the_default():
    assert parse_config(**dict.fromkeys(TrainKeywords.__optional_keys__)) == parse_config()


def test_integer_column_names_reach_the_learner():
    frame = pd.DataFrame({0: [1, 2] * 20, 1: [3, 4] * 20, 2: ["a", "b"] * 20, 3: 1})
    rules = id3gen.train(frame, 2, ignore=frame.columns[:1], types={1: "text"}, weight=3)
    assert [(column.name, column.data_type) for column in rules.ruleset.inputs] == [("1", "text")]
    assert rules.evaluate(frame, weight=3).accuracy == 1


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("compact", "no", "true or false"),
        ("compact", 2, "true or false"),
        ("max_rules", "3", "an integer from 1 up"),
        ("max_rules", 2.5, "an integer from 1 up"),
        ("max_rules", True, "an integer from 1 up"),
        ("max_rules", math.inf, "an integer from 1 up"),
        ("simplicity", math.nan, "a number above 0"),
        ("simplicity", math.inf, "a number above 0"),
        ("simplicity", 1j, "a number above 0"),
        ("holdout", 25, "a number above 0 and below 1"),
        ("base_odds", 0, "a number from 1e-06 and up to 1e+06"),
        ("cv", 1, "an integer from 2 up"),
        ("decimal", ",", "one of 'auto', 'comma', 'point'"),
        ("encoding", 8, "a string"),
        ("ignore", True, "a list in which each item is a string"),
        ("ignore", [["a"]], "a list in which each item is a string"),
        ("weight", True, "a string"),
        ("target", ["a"], "a string"),
        ("costs", ["bad=5"], "a mapping from classes to numbers"),
        ("positive", ["bad"], "a class label"),
        ("test", 0.25, "a path, a table name or a frame"),
        ("config", 1, "a path"),
    ],
)
def test_invalid_value_error_names_the_key_the_type_and_the_value(name, value, expected):
    with pytest.raises(id3gen.Id3genError) as raised:
        parse_config(**{name: value})
    assert str(raised.value) == f"{name} must be {expected}, not {value!r}."


@pytest.mark.parametrize(
    "line",
    [
        f"db = ['{URL}']",
        "db = {password = 'hush'}",
        f"db = {URL}",
        f"url = '{URL}'",
        f"cv = '{URL}'",
        f"data = '{URL}'",
    ],
)
def test_errors_omit_database_urls(cli, write_config, line):
    result = cli("train", "--config", write_config("target = 'Class'", line))
    assert result.exit_code == 2
    assert "hush" not in result.stderr


def test_config_file_flags_and_keywords_train_the_same_rules(cli, write_config):
    path = write_config(
        "data = 'loans.csv'",
        "target = 'Class'",
        "max_rules = 3",
        "ignore = 'Salary'",
        "table = 'loans'",
        "[costs]",
        "'poor risk' = 9",
    )
    expected = cli(
        *("train", "project/loans.csv", "-t", "Class", "--max-rules", 3, "--ignore", "Salary"),
        *("--cost", "poor risk=9", "--table", "loans", "-o", "expected.sql"),
    )
    assert cli("train", "--config", path, "-o", "actual.sql").stdout == expected.stdout
    assert Path("actual.sql").read_text() == Path("expected.sql").read_text()
    assert id3gen.train(config=path).render("sql") == Path("expected.sql").read_text()


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("simplicity = 5000", ["--simplicity", "1"]),
        ("compact = true", ["--no-compact"]),
        ("ignore = ['Salary']", ["--ignore", "Name"]),
        ("types = {Age = 'text'}", ["--type", "Age=number"]),
    ],
)
def test_flags_override_the_file(cli, write_config, line, flags):
    pd.read_csv("project/loans.csv").assign(Name="x").to_csv("project/loans.csv", index=False)
    arguments = ("train", "project/loans.csv", "-t", "Class")
    expected = cli(*arguments, *flags).stdout
    assert cli(*arguments, "--config", write_config(line)).stdout not in ("", expected)
    assert cli(*arguments, "--config", write_config(line), *flags).stdout == expected


def test_mappings_merge_by_name_and_none_restores_the_default(write_config):
    path = write_config("max_rules = 3", "types = {a = 'text', b = 'text'}", "costs = {bad = 2}")
    learn = parse_config(config=path, types={"b": "date"}, max_rules=None, costs=None).learn
    assert learn == LearnOptions(types={"a": "text", "b": "date"})


def test_overrides_replace_mutually_exclusive_options(write_config):
    path = write_config("cv = 5", "db = 'sqlite://'", "query = 'SELECT 1'")
    config = parse_config(config=path, holdout=0.5, data="other.csv")
    assert (config.validation.cv, config.database.db, config.database.query) == (None, None, None)
    assert parse_config(config=write_config("data = 'loans.csv'"), db="sqlite://").data is None


def test_paths_in_the_file_are_relative_to_the_file(write_config):
    config = parse_config(config=write_config("data = 'loans.csv'", "test = 'absent.csv'"))
    assert list(map(Path, config.inputs)) == [
        Path("project", name) for name in ("loans.csv", "absent.csv", "train.toml")
    ]
    config = parse_config(config=write_config("db = 'sqlite://'", "test = 'risk.recent'"))
    assert config.validation.test == "risk.recent"


def test_config_file_may_have_a_bom_and_crlf(write_config):
    path = write_config()
    path.write_bytes("target = 'Qualité'\r\ncompact = true\r\n".encode("utf-8-sig"))
    config = parse_train_config({"config": path})
    assert (config.target, config.learn.compact) == ("Qualité", True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max-rules = 3", "train.toml: unknown option 'max-rules'. Did you mean 'max_rules'"),
        ("compact = 'no'", "train.toml: compact must be true or false, not 'no'."),
        ("test = ['a.csv']", "train.toml: test must be a string, not ['a.csv']."),
        ("dialect = 'postgres'", "Pass it as --dialect"),
        ("config = 'other.toml'", "a file cannot include another"),
        ("target = Class", "train.toml:1:10: invalid TOML"),
        ("cv = 3", "name the column to predict with --target"),
    ],
)
def test_invalid_config_file_is_reported(cli, write_config, line, message):
    result = cli("train", "project/loans.csv", "--config", write_config(line))
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_output_cannot_replace_the_config_file(cli, write_config):
    path = write_config("data = 'loans.csv'", "target = 'Class'").rename("project/train.md")
    assert "is an input" in cli("train", "--config", path, "-o", path, "--force").stderr
    with pytest.raises(id3gen.Id3genError, match="is an input"):
        id3gen.train(config=path).save(path, force=True)


@pytest.mark.parametrize("command", ["train", "compile", "predict", "evaluate", "diff"])
def test_count_in_is_a_flag_of_train_only(cli, command):
    assert ("--count-in" in cli(command, "--help").stdout) == (command == "train")
