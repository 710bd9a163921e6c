"""What `train` says about missing evidence, and its options for unknown values and rule size."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans

import id3gen

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen value")


def find_line(rules, start):
    return next((line for line in rules.summary if line.startswith(start)), None)


def generate_rare_class(label):
    rng = np.random.default_rng(0)
    score = rng.integers(0, 100, 8000)
    is_rare = rng.random(8000) < np.where(score < 20, 0.15, 0.01)
    return pd.DataFrame({"score": score, "y": np.where(is_rare, label, "good")})


@pytest.mark.parametrize("label", ["bad", "won't pay; $late"])
def test_each_suggested_flag_changes_the_result(cli, tmp_path, label):
    generate_rare_class(label).to_csv(tmp_path / "t.csv", index=False)
    [line] = (
        line for line in cli("train", "t.csv", "-t", "y").stderr.splitlines() if "No rule" in line
    )
    suggestions = line[line.index("--") :].removesuffix(" would change that.").split(" or ")
    assert len(suggestions) == 2
    for suggestion in suggestions:
        rules = id3gen.loads(cli("train", "t.csv", "-t", "y", *shlex.split(suggestion)).stdout)
        assert rules.predict({"score": [0, 99]}).tolist() == [label, "good"]


def test_no_flag_is_suggested_for_a_single_rule():
    table = generate_rare_class("bad")
    rules = id3gen.train(table.assign(y=table.y.sample(frac=1, random_state=0).to_numpy()), "y")
    assert find_line(rules, "No rule") == "No rule predicts bad. No column separates the classes."


def test_rule_without_rows_is_named():
    rows = [("a", "x", "bad"), ("a", "y", "good"), ("b", "x", "good"), ("b", "z", "good")]
    table = pd.DataFrame([*rows, ("b", "x", "good"), ("b", "x", "good")], columns=["p", "q", "y"])
    rules = id3gen.train(table, "y", classic=True)
    [empty_rule] = (rule for rule in rules.ruleset.rules if not any(rule.counts))
    assert find_line(rules, f"No training row supports {empty_rule.id},")


def test_only_a_code_without_rows_is_flagged():
    table = pd.DataFrame({"x": [1, 9, -999] * 20, "y": ["good", "bad", "bad"] * 20})
    rules = id3gen.train(table, "y", codes={"x": [-999, -998]})
    assert find_line(rules, "No training row has the code -998 in x,")
    assert not find_line(id3gen.train(table, "y", codes={"x": [-999]}), "No training row")


@pytest.mark.parametrize("mode", [{}, {"compact": True}, {"sample": 1500}])
def test_min_rows_takes_a_percentage(mode):
    table = generate_noisy_loans(5000, 0)
    target = table.columns[-1]

    def count_smallest_rule(**options):
        rules = id3gen.train(table, target, simplicity=0.5, **mode, **options).ruleset.rules
        assert len(rules) > 1
        return min(sum(rule.counts) for rule in rules)

    assert count_smallest_rule() < 400 <= count_smallest_rule(min_rows="8%")


@pytest.mark.parametrize("value", ["200%", "2 percent", 0.5])
def test_invalid_min_rows_is_reported(value):
    with pytest.raises(id3gen.Id3genError, match="a percentage such as '2%'"):
        id3gen.train(generate_rare_class("bad"), "y", min_rows=value)


@pytest.mark.parametrize("mode", [{}, {"compact": True}, {"classic": True}])
def test_abstention_covers_unseen_and_unexpected_missing_values(mode):
    rows = [
        (job, age, tenure, "bad" if job == "a" and (age < 30 or tenure is None) else "good")
        for job in "abc"
        for age in (20, 40)
        for tenure in (1, None)
    ]
    table = pd.DataFrame(rows * 20, columns=["job", "age", "tenure", "y"])
    rules = id3gen.loads(str(id3gen.train(table, "y", on_unknown="abstain", **mode)))
    assert rules.evaluate(table).accuracy == 1
    cases = {"job": ["z", None, "b", "b"], "age": [40, 40, None, 40], "tenure": [1, 1, 1, None]}
    assert rules.predict(cases).tolist() == [None, None, None, "good"]


def test_abstention_treats_rare_values_as_unseen():
    cities = ["north"] * 100 + ["south"] * 100 + [f"hamlet{index // 2}" for index in range(60)]
    table = pd.DataFrame({"city": cities, "y": ["good"] * 100 + ["bad"] * 160})
    rules = id3gen.train(table, "y", on_unknown="abstain")
    assert "hamlet" not in str(rules)
    predictions = rules.predict({"city": ["north", "south", "hamlet1", "new"]})
    assert predictions.tolist() == ["good", "bad", None, None]
    assert "60 training rows would get no class" in find_line(rules, "Values of city")


@pytest.mark.parametrize("mode", [{}, {"compact": True}, {"classic": True}])
@pytest.mark.parametrize("frequent_count", [50, 400])
def test_abstention_drops_a_rule_for_rare_values_only(mode, frequent_count):
    rare_values = [f"w {first}{second}" for first in "abcdef" for second in "abcde"] * 2
    frequent_values = ["a", "b"] * frequent_count
    table = {
        "x": frequent_values + rare_values,
        "y": ["good"] * len(frequent_values) + ["bad"] * len(rare_values),
    }
    rules = id3gen.loads(str(id3gen.train(table, "y", on_unknown="abstain", **mode)))
    predictions = rules.score({"x": ["a", "b", "w aa", "new"]}).prediction
    assert predictions.fillna("none").tolist() == ["good", "good", "none", "none"]
    assert rules.check().passed


def test_column_of_only_rare_values_is_not_reported_as_noise():
    table = {"zone": [f"z{index}" for index in range(40)] * 3, "y": ["bad", "good"] * 60}
    expected = "Left out, because each of their many values has fewer than 5 rows: zone."
    assert expected in id3gen.train(table, "y").summary
