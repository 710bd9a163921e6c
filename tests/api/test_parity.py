"""The library does and reports what the command line does."""

import json
import logging
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import id3gen

UNSEEN_MESSAGE = r"'Married': 1 unseen value \('widowed'\)"


@pytest.fixture
def loans(cli, cases):
    """The training frame. Also writes loans.csv, trained.rules and its edited copy, stale.rules."""
    frame = pd.read_csv(cases / "credit_risk.csv")
    frame.assign(exposure=2).to_csv("loans.csv", index=False)
    id3gen.train(frame, "Class").save("trained.rules")
    Path("stale.rules").write_text(Path("trained.rules").read_text().replace("20000", "25000"))
    return frame


@pytest.fixture
def trained(loans):
    return id3gen.load("trained.rules")


@pytest.fixture
def stale(loans):
    return id3gen.load("stale.rules")


def normalize_json(result):
    return json.loads(json.dumps(result.to_json()))


def test_max_steps_limits_check_and_diff(cli):
    lines = [
        f"IF a{index} < 1 AND a{(index + 1) % 14} >= 1 AND a{(index + 5) % 14} < 1 "
        f"THEN y = {index % 2}"
        for index in range(14)
    ]
    Path("old.rules").write_text("\n".join(lines))
    Path("new.rules").write_text("\n".join(reversed(lines)))
    old, new = id3gen.load("old.rules"), id3gen.load("new.rules")
    check_json = json.loads(cli("check", "old.rules", "--json", "--max-steps", 0).stdout)
    assert check_json == normalize_json(old.check(max_steps=0)) != normalize_json(old.check())
    diff_json = json.loads(cli("diff", "old.rules", "new.rules", "--json", "--max-steps", 0).stdout)
    assert diff_json == normalize_json(old.diff(new, max_steps=0)) != normalize_json(old.diff(new))


def test_diff_counts_and_writes_reclassified_rows(cli, loans, trained, stale):
    arguments = ("--data", "loans.csv", "--weight", "exposure", "-o", "expected.csv", "--json")
    expected = json.loads(cli("diff", "trained.rules", "stale.rules", *arguments).stdout)
    result = trained.diff(stale, "loans.csv", weight="exposure", output="actual.csv")
    assert normalize_json(result) == expected
    assert Path("actual.csv").read_text() == Path("expected.csv").read_text()

    swaps = trained.diff(stale, loans.drop(columns="Class"), output="frame.csv").swaps
    assert 2 * swaps.moved == 2 * len(pd.read_csv("frame.csv")) == result.swaps.moved > 0
    with closing(sqlite3.connect("loans.db")) as connection:
        loans.to_sql("loans", connection, index=False)
    assert trained.diff(stale, db="sqlite:///loans.db", table="loans").swaps.moved == swaps.moved


def test_score_adds_the_fingerprint(loans, trained):
    assert "fingerprint" not in trained.score(loans)
    assert set(trained.score(loans, fingerprint=True)["fingerprint"]) == {trained.fingerprint}


def test_score_file_writes_what_predict_writes(cli, loans, trained):
    loans.assign(comment="=A1").to_parquet("loans.parquet")
    cli(
        "predict",
        "trained.rules",
        "loans.parquet",
        "-o",
        "expected.csv",
        "--fingerprint",
        "--verbatim",
    )
    trained.score_file("loans.parquet", "actual.csv", fingerprint=True, verbatim=True)
    assert Path("actual.csv").read_text() == Path("expected.csv").read_text()
    assert ",=A1," in Path("actual.csv").read_text()


def test_find_outdated_lists_missing_and_changed_files(trained):
    trained.save("current.py", "changed.sql")
    outdated = trained.find_outdated("current.py", "changed.sql", "absent.json", dialect="mysql")
    assert outdated == [Path("changed.sql"), Path("absent.json")]


def test_format_steps_returns_what_train_prints(cli, cases, trained):
    stdout = cli("train", cases / "tennis.csv", "-t", "Play", "--classic", "--steps").stdout
    lines = id3gen.train(cases / "tennis.csv", "Play", classic=True).format_steps()
    assert lines
    assert stdout.splitlines()[: len(lines)] == [f"# {line}".rstrip() for line in lines]
    assert trained.format_steps() == []


@pytest.mark.parametrize(
    "call",
    [
        lambda rules: rules.score_file("loans.csv", "loans.csv"),
        lambda rules: rules.diff(rules, "loans.csv", output="loans.csv"),
        lambda rules: rules.recount("loans.csv").save("loans.csv"),
    ],
)
def test_outputs_cannot_replace_the_data(trained, call):
    with pytest.raises(id3gen.Id3genError, match="is an input"):
        call(trained)


@pytest.mark.parametrize(
    "call",
    [
        id3gen.Rules.predict,
        id3gen.Rules.predict_proba,
        id3gen.Rules.score,
        id3gen.Rules.evaluate,
        id3gen.Rules.recount,
        lambda rules, frame: rules.score_file(frame, "out.csv"),
        lambda rules, frame: rules.diff(rules, frame),
        lambda rules, frame: id3gen.train("loans.csv", "Class", test=frame),
    ],
)
def test_unseen_categories_warn_at_the_callers_line(loans, trained, call):
    with warnings.catch_warnings(action="error", category=id3gen.Id3genWarning):
        call(trained, loans)
    loans.loc[0, "Married"] = "widowed"
    with pytest.warns(id3gen.UnseenCategoryWarning, match=UNSEEN_MESSAGE) as records:
        call(trained, loans)
    assert [record.filename for record in records] == [__file__]


@pytest.mark.parametrize(
    "call",
    [
        lambda rules: rules.score("loans.csv"),
        lambda rules: rules.score_file("loans.csv", "out.csv"),
        lambda rules: rules.render("sql"),
        lambda rules: rules.save("out.py", "out.json"),
    ],
)
def test_stale_counts_warn_once(stale, call):
    with pytest.warns(id3gen.StaleCountsWarning, match="stale.rules was edited") as records:
        call(stale)
    assert len(records) == 1


def test_log_records_are_the_lines_that_the_command_prints(cli, loans, stale, caplog):
    loans.assign(Married=["widowed", None, *loans["Married"][2:]]).to_csv("new.csv", index=False)
    with warnings.catch_warnings(action="error"):
        expected = cli("predict", "stale.rules", "new.csv", "-o", "out.csv").stderr.splitlines()
    caplog.clear()
    with caplog.at_level(logging.INFO, "id3gen"), pytest.warns(id3gen.Id3genWarning):
        stale.score_file("new.csv", "out.csv")
    assert caplog.messages == expected
    assert len(set(expected)) == len(expected) == 5


@pytest.mark.parametrize(
    ("method", "arguments", "name", "value"),
    [
        ("predict", ["loans.csv"], "pad_rows", "no"),
        ("score", ["loans.csv"], "fingerprint", "no"),
        ("score_file", ["loans.csv"], "verbatim", "no"),
        ("score_into", ["scored", "sqlite://"], "replace", "no"),
        ("render", ["sql"], "fingerprint_column", "no"),
        ("render", [], "target", 1),
        ("save", ["out.py"], "force", "no"),
        ("save", ["out.py"], "templates", 1),
        ("evaluate", ["loans.csv"], "weight", ["a"]),
        ("recount", ["loans.csv"], "table", 1),
        ("check", [], "max_steps", -1),
        ("diff", [], "new", "stale.rules"),
        ("verify", ["out.sql"], "rename", "a=b"),
    ],
)
def test_method_keywords_are_validated(method, arguments, name, value):
    with pytest.raises(id3gen.Id3genError, match=f"^{name} must be .*, not ") as raised:
        getattr(id3gen.loads("ALWAYS y = a"), method)(*arguments, **{name: value})
    assert repr(value) in str(raised.value)
