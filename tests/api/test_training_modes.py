"""The options that select a mode, and what every mode supports."""

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans

import id3gen
from id3gen import ID3Classifier, Id3genError

TABLE = generate_noisy_loans(500, 0)
parametrize_point_modes = pytest.mark.parametrize(
    "mode", [{"boost": True}, {"scorecard": True}, {"bag": 3, "max_rules": 40}], ids=str
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boost": True, "bag": 3}, "--boost and --bag are different modes"),
        ({"compact": True, "scorecard": True}, "--compact and --scorecard are different modes"),
        ({"classic": True, "split_first": "job"}, "takes no --split-first"),
        ({"boost": True, "gain_ratio": True}, "takes no --gain-ratio"),
        ({"bag": 3, "lookahead": 2}, "takes no --lookahead"),
        ({"base_score": 500}, "--base-score sets the scale of points"),
    ],
)
def test_conflicting_or_unused_options_are_an_error(options, message):
    with pytest.raises(Id3genError, match=message):
        id3gen.train(TABLE, "y", **options)


def test_a_mode_argument_replaces_the_mode_of_a_configuration_file(tmp_path):
    (path := tmp_path / "train.toml").write_text("bag = 2\nbase_score = 700\ntarget = 'y'")
    bag, card = id3gen.train(TABLE, config=path), id3gen.train(TABLE, config=path, scorecard=True)
    assert (bag.ruleset.training.mode, card.ruleset.training.mode) == ("bag", "scorecard")
    assert card.ruleset.points.scale.base == 700


@parametrize_point_modes
@pytest.mark.parametrize(
    ("validation", "row_count"),
    [
        ({"cv": 2, "group": "entity"}, 500),
        ({"holdout": 0.5}, 250),
        ({"time": "entity"}, 100),
        ({"test": generate_noisy_loans(300, 1), "ignore": "entity"}, 300),
    ],
    ids=["cv", "holdout", "time", "test"],
)
def test_held_out_metrics_are_printed_and_recorded(mode, validation, row_count):
    rules = id3gen.train(TABLE.assign(entity=np.arange(500) // 5), "y", **mode, **validation)
    evaluation, record = rules.evaluation, rules.ruleset.training
    assert evaluation.rows == row_count
    assert 0.55 < evaluation.auc < 0.9
    assert set(evaluation.format_summary()) < set(rules.summary)
    assert dict(record.metrics)["AUC"] == round(evaluation.auc, 4)


@parametrize_point_modes
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 1, 1], "y": ["a", "b", "b"]},
        {"x": [1, 2], "y": ["a", "b"]},
        {"x": ["p", "q", None], "y": ["a", "b", "c"]},
    ],
    ids=["constant", "two rows", "three classes"],
)
@pytest.mark.parametrize("on_unknown", ["impute", "abstain"])
def test_tiny_tables_give_a_valid_file(mode, columns, on_unknown):
    table = pd.DataFrame(columns)
    rules = id3gen.train(table, "y", on_unknown=on_unknown, **mode)
    assert id3gen.loads(repr(rules)) == rules
    assert rules.predict(table).notna().all()


def test_steps_give_the_gain_of_each_group(cli, cases):
    result = cli("train", cases / "tennis.csv", "-t", "Play", "--bag", "2", "--steps")
    assert "# 14 rows, entropy 0.9403" in result.stdout
    assert result.stdout.count("rules): gain 0.") == 2
    assert id3gen.loads(result.stdout).ruleset.points


@parametrize_point_modes
@pytest.mark.parametrize("class_count", [2, 3])
def test_classifier_gives_decision_values_and_importances(mode, class_count):
    inputs = TABLE.drop(columns="y").assign(score=1)
    labels = TABLE.y.mask((TABLE.age > 65) & (class_count == 3), "old")
    model = ID3Classifier(costs={"bad": 2}, **mode).fit(inputs, labels)
    values = model.decision_function(inputs)
    indexes = (values > 0).astype(int) if class_count == 2 else values.argmax(axis=1)
    assert list(model.classes_[indexes]) == list(model.predict(inputs))
    importances = dict(zip(inputs, model.feature_importances_, strict=True))
    assert sum(importances.values()) == pytest.approx(1)
    assert importances["score"] == 0 < importances["debt" if class_count == 2 else "age"]


def test_a_tree_classifier_has_no_decision_function():
    assert not hasattr(ID3Classifier(), "decision_function")
