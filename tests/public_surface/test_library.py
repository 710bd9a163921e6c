"""Released library names. Keywords are tested by calls, so that signatures are free to change."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import id3gen

READ_OPTIONS = {
    "encoding": "utf-8",
    "separator": ",",
    "sheet": None,
    "header_row": 1,
    "skip_row": [],
    "keep_last_row": True,
    "pad_rows": True,
    "rename_duplicates": True,
    "decimal": "point",
    "percent": "number",
    "unit": ["kg"],
    "date_order": "dmy",
    "missing": ["unknown"],
}
LEARN_OPTIONS = {
    "classic": False,
    "compact": False,
    "gain_ratio": True,
    "ignore": [],
    "include": ["income"],
    "types": {"job": "text"},
    "max_rules": 8,
    "max_conditions": 4,
    "min_rows": 2,
    "simplicity": 0.5,
    "balanced": False,
    "costs": {"bad": 2},
    "positive": "bad",
    "monotone": {"income": "decreasing"},
    "codes": {"income": [-999]},
    "lookahead": 0,
    "sample": 1000,
}
RENDER_OPTIONS = {
    "dialect": "postgres",
    "table": "loans",
    "form": "view",
    "view": "decisions",
    "select": ["prediction", "rule"],
    "keep": ["job"],
    "rename": {"income": "net_pay"},
    "fingerprint_column": True,
    "max_query_bytes": 100_000,
    "templates": None,
}


@pytest.fixture
def rules(loans_rules):
    return id3gen.load(path=loans_rules)


@pytest.fixture
def database_url(tmp_path, loans_csv):
    with closing(sqlite3.connect(tmp_path / "loans.db")) as connection:
        pd.read_csv(loans_csv).to_sql("loans", connection, index=False)
    return f"sqlite:///{tmp_path / 'loans.db'}"


def test_exported_names():
    assert {"train", "load", "loads", "Rules", "Id3genError"} <= set(id3gen.__all__)
    assert issubclass(id3gen.Id3genError, ValueError)


def test_unknown_keyword_raises(loans_csv, rules):
    """Without this, a call that passes a keyword would not prove that the keyword exists."""
    with pytest.raises(id3gen.Id3genError, match="unknown_keyword"):
        id3gen.train(loans_csv, "risk", unknown_keyword=1)
    for method in (rules.predict, rules.predict_proba, rules.score, rules.evaluate, rules.recount):
        with pytest.raises(id3gen.Id3genError, match="unknown_keyword"):
            method(loans_csv, unknown_keyword=1)
    with pytest.raises(id3gen.Id3genError, match="unknown_keyword"):
        rules.render("sql", unknown_keyword=1)


def test_train_keywords(loans_csv):
    fractions = []
    rules = id3gen.train(
        data=loans_csv,
        target="risk",
        weight="exposure",
        count_in="memory",
        progress=lambda stage, fraction: fractions.append(fraction),
        **READ_OPTIONS,
        **LEARN_OPTIONS,
    )
    assert isinstance(rules, id3gen.Rules)
    assert fractions
    assert rules.working is not None
    assert all(isinstance(line, str) for line in rules.summary)


def test_train_validation_keywords(loans_csv):
    for options in ({"cv": 2}, {"holdout": 0.25}, {"test": loans_csv}):
        assert id3gen.train(loans_csv, "risk", **options).evaluation.accuracy > 0.5


@pytest.mark.parametrize("relation", [{"table": "loans"}, {"query": "SELECT * FROM loans"}])
def test_database_keywords(rules, database_url, relation):
    options = {"db": database_url, **relation}
    assert id3gen.train(target="risk", **options).classes == ("bad", "good")
    assert rules.evaluate(**options).accuracy == 1
    assert rules.recount(**options).fingerprint == rules.fingerprint
    assert rules.score_into(into="scored", replace=True, fingerprint=True, **options) == 60


def test_rules_attributes(rules):
    assert (len(rules), rules.condition_count, rules.classes) == (3, 3, ("bad", "good"))
    assert id3gen.loads(text=str(rules)).ruleset == rules.ruleset
    assert (rules.working, rules.evaluation) == (None, None)


def test_scoring_keywords(rules, loans_csv):
    options = {"data": loans_csv, **READ_OPTIONS}
    assert list(rules.predict(**options)) == list(pd.read_csv(loans_csv)["risk"])
    assert list(rules.predict_proba(**options)) == ["bad", "good"]
    columns = {"prediction", "rule", "p_bad", "p_good", "assumed", "reason"}
    assert columns <= set(rules.score(**options))


def test_evaluate_and_recount_keywords(rules, loans_csv):
    options = {"data": loans_csv, "weight": "exposure", **READ_OPTIONS}
    evaluation = rules.evaluate(positive="bad", **options)
    assert (evaluation.accuracy, evaluation.ranking.auc) == (1, 1)
    assert evaluation.to_json()["accuracy"] == 1
    assert "training rows" in evaluation.report_lines()[0]
    assert rules.recount(**options).fingerprint == rules.fingerprint


def test_render_and_save_keywords(rules, tmp_path):
    sql = rules.render(target="sql", **RENDER_OPTIONS)
    assert 'CREATE VIEW "decisions"' in sql
    rules.save(tmp_path / "loans.sql", tmp_path / "loans.py", force=True, **RENDER_OPTIONS)
    assert (tmp_path / "loans.sql").read_text() == sql
    assert (tmp_path / "loans.py").read_text() == rules.render("py") == rules.render("python")


def test_check_and_diff_results(rules):
    check_result, diff_result = rules.check(), rules.diff(new=rules)
    assert check_result.passed is check_result.to_json()["passed"] is True
    assert diff_result.equivalent is diff_result.to_json()["equivalent"] is True
    assert isinstance(check_result.report_lines(), list)
    assert isinstance(diff_result.report_lines(), list)


def test_verify_keywords(rules, loans_csv, database_url, tmp_path):
    path, options = tmp_path / "loans.sql", {"dialect": "sqlite", "rename": {"income": "net_pay"}}
    rules.save(path, **options)
    result = rules.verify(path=path, data=loans_csv, db=database_url, **options, **READ_OPTIONS)
    assert result.passed
    assert result.report_lines()


def test_classifier_keywords(loans_csv):
    features = pd.read_csv(loans_csv)
    labels = features.pop("risk")
    classifier = id3gen.ID3Classifier(**LEARN_OPTIONS)
    assert LEARN_OPTIONS.items() <= classifier.get_params().items()
    classifier.fit(X=features, y=labels, sample_weight=[1] * 60)
    assert isinstance(classifier.rules_, id3gen.Rules)
    assert list(classifier.classes_) == ["bad", "good"]
    assert classifier.predict(X=features).shape == (60,)
    assert classifier.predict_proba(X=features).shape == (60, 2)
