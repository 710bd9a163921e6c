"""The options that control the learner, for both trees and compact lists."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans, generate_policy_table, repeat_rows
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import id3gen
from id3gen.rules.ruleset import count_conditions

LOANS = generate_noisy_loans(3000, 0)


@pytest.fixture(params=[False, True], ids=["tree", "compact"])
def train_rules(request):
    return lambda table=LOANS, **options: id3gen.train(table, "y", compact=request.param, **options)


def test_higher_max_rules_gives_lower_log_loss(train_rules):
    models = [train_rules(max_rules=limit) for limit in (1, 2, 4, 6)]
    assert [len(rules) for rules in models] == [1, 2, 4, 6]
    losses = [rules.evaluate(LOANS).log_loss for rules in models]
    assert losses == sorted(set(losses), reverse=True)


def test_max_rules_keeps_the_rules_that_maximize_accuracy(train_rules):
    pairs = [(1, "a")] * 1 + [(2, "b")] * 1 + [(3, "c")] * 10 + [(4, "d")] * 10 + [(5, "e")] * 10
    table = repeat_rows("x", *pairs)
    assert train_rules(table, max_rules=3).evaluate(table).accuracy == 30 / 32


@pytest.mark.parametrize("limit", [1, 2, 3])
@pytest.mark.parametrize(
    "table",
    [LOANS, LOANS[:45], *(generate_policy_table(1000, seed, rule_count=8) for seed in range(3))],
    ids=["noisy", "lookahead", "policy 0", "policy 1", "policy 2"],
)
def test_max_depth_limits_each_path(table, limit):
    steps = id3gen.train(table, "y", max_depth=limit, simplicity=0.5).working.steps
    depths = [0]
    for step in steps[1:]:
        depths.append(depths[step.parent] + 1)
    assert max(depths) == limit


def test_max_depth_is_the_recorded_reason_and_has_no_effect_above_the_tree_depth():
    leaf_steps = id3gen.train(LOANS, "y", max_depth=1).working.steps[1:]
    assert {step.note for step in leaf_steps} == {"a split here would exceed --max-depth"}
    assert id3gen.train(LOANS, "y", max_depth=30) == id3gen.train(LOANS, "y")


@pytest.mark.parametrize("limit", [1, 2])
@pytest.mark.parametrize("option", ["max_conditions", "max_depth"])
def test_max_conditions_and_max_depth_limit_each_rule(train_rules, option, limit):
    ruleset = train_rules(**{option: limit}).ruleset
    condition_counts = [
        sum(count_conditions(ruleset.column[name], values) for name, values in rule.conditions)
        for rule in ruleset.rules
    ]
    assert max(condition_counts) == limit


def test_min_rows_applies_to_each_rule(train_rules):
    def get_min_rule_row_count(rules):
        return min(sum(rule.counts) for rule in rules.ruleset.rules)

    rules = train_rules(min_rows=300)
    assert len(rules) > 3
    assert get_min_rule_row_count(train_rules()) < 300 <= get_min_rule_row_count(rules)


def test_higher_simplicity_gives_fewer_conditions(train_rules):
    condition_counts = [
        train_rules(simplicity=simplicity).condition_count for simplicity in (4, 1, 0.5)
    ]
    assert condition_counts[0] < condition_counts[1] < condition_counts[2]


@pytest.mark.parametrize("seed", [9, 11, 12, 13])
def test_lower_simplicity_does_not_collapse_the_tree(seed):
    table = generate_noisy_loans(150, seed)
    default_count, detailed_count = (len(id3gen.train(table, "y", simplicity=x)) for x in (1, 0.25))
    assert 1 < default_count <= detailed_count


@pytest.mark.parametrize("seed", [0, 1, 10])
def test_integer_weights_equal_repeated_rows(train_rules, seed):
    table = LOANS.drop(columns="income")[:800]
    weights = np.random.default_rng(seed).integers(0, 4, len(table))
    weighted = train_rules(table.assign(w=weights), weight="w").ruleset
    assert weighted.rules == train_rules(table.loc[table.index.repeat(weights)]).ruleset.rules


def test_other_weights_are_scale_invariant(train_rules):
    assert (
        train_rules(LOANS.assign(w=250_000), weight="w")
        == train_rules()
        == train_rules(LOANS.assign(w=0.001), weight="w")
    )


def test_costs_change_predictions_but_not_probabilities(train_rules):
    default_rules, costed_rules = train_rules(), train_rules(costs={"bad": 4})
    assert costed_rules.predict_proba(LOANS).equals(default_rules.predict_proba(LOANS))
    assert (
        (costed_rules.predict(LOANS) == "bad") == (default_rules.predict_proba(LOANS)["bad"] >= 0.2)
    ).all()
    assert (costed_rules.predict(LOANS) != default_rules.predict(LOANS)).any()
    assert (
        train_rules(costs={"bad:good": "4"})
        == costed_rules
        == train_rules(costs={("bad", "good"): 4})
    )


def test_balanced_predicts_by_lift_and_keeps_probabilities_calibrated(train_rules):
    rules, base_rate = train_rules(balanced=True), (LOANS.y == "bad").mean()
    probabilities = rules.predict_proba(LOANS)["bad"]
    assert probabilities.mean() == pytest.approx(base_rate, abs=0.005)
    assert ((rules.predict(LOANS) == "bad") == (probabilities >= base_rate)).all()


def test_nonmonotonic_intervals_are_pooled(train_rules):
    bad_counts = {1: 2, 2: 10, 3: 6, 4: 18}
    rows = [
        (debt, "bad" if row < bad_counts[debt] else "good")
        for debt in bad_counts
        for row in range(20)
    ]
    for repeat_count in (1, 20):
        rules = train_rules(
            repeat_rows("debt", *rows, repeat_count=repeat_count),
            monotone={"debt": "increasing"},
            positive="bad",
        )
        probabilities = list(rules.predict_proba(pd.DataFrame({"debt": [1, 2, 3, 4]}))["bad"])
        assert probabilities == sorted(probabilities)
        assert probabilities[0] < probabilities[-1]


@pytest.mark.parametrize("seed", range(8))
def test_monotonic_constraints_hold_over_the_whole_rule_set(train_rules, seed):
    rng = np.random.default_rng(seed)
    grid = pd.DataFrame(itertools.product(range(7), range(5), range(3), "pq"), columns=list("abcd"))
    log_odds = (
        grid.a / 2
        - 3 * (grid.a == 5)
        - grid.b / 2
        + rng.normal(0, 1, 7)[grid.a] * (grid.c - 1)
        + rng.normal(0, 0.8, len(grid))
    )
    row_indexes = rng.integers(len(grid), size=2500)
    table = grid.iloc[row_indexes].assign(
        y=(rng.logistic(size=2500) < log_odds.to_numpy()[row_indexes]).astype(int)
    )

    def is_monotonic(rules):
        probabilities = rules.predict_proba(grid)[1].to_numpy().reshape(7, 5, 3, 2)
        is_increasing_in_a = (np.diff(probabilities, axis=0) >= 0).all()
        is_decreasing_in_b = (np.diff(probabilities, axis=1) <= 0).all()
        return is_increasing_in_a and is_decreasing_in_b

    sample_options = {"sample": 1000} if seed % 2 else {}
    rules = train_rules(
        table, monotone={"a": "increasing", "b": "decreasing"}, positive=1, **sample_options
    )
    assert is_monotonic(rules)
    assert not is_monotonic(train_rules(table))
    sklearn_tree = DecisionTreeClassifier(
        max_leaf_nodes=len(rules), monotonic_cst=[1, -1, 0], random_state=0
    )
    features = table[["a", "b", "c"]]
    probabilities = sklearn_tree.fit(features, table.y).predict_proba(features)[:, 1]
    assert len(rules) > 2
    assert rules.evaluate(table).ranking.auc > roc_auc_score(table.y, probabilities) - 0.03
    assert rules.check().passed


def test_special_codes_are_never_inside_a_range(train_rules):
    table = repeat_rows("x", (-999, "bad"), (-998, "good"), (1, "bad"), (9, "good"))
    rules = train_rules(table, codes={"x": "-999,-998"})
    assert list(rules.predict(table)) == list(table.y)
    assert list(rules.predict(pd.DataFrame({"x": [-1000, -998.5, -997]}))) == ["bad"] * 3
    assert id3gen.loads(rules.render("rules")) == rules


def test_each_special_code_has_a_separate_branch():
    table = repeat_rows("x", (-999, "bad"), (-998, "good"), (1, "bad"), (9, "good"))
    text = id3gen.train(table, "y", codes={"x": [-999, -998]}).render("rules")
    assert all(f"IF {test} " in text for test in ("x = -999", "x = -998", "x < 5", "x >= 5"))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"monotone": {"debt": "increasing"}}, "needs --positive"),
        ({"monotone": {"job": "increasing"}, "positive": "bad"}, "but 'job' is text"),
        ({"monotone": {"debt": "sideways"}, "positive": "bad"}, "COL=increasing"),
        ({"positive": "baad"}, "Did you mean 'bad'"),
        ({"codes": {"dept": "1"}}, "Did you mean 'debt'"),
        ({"codes": {"debt": "x"}}, "takes numbers"),
        ({"costs": {"bad": -1}}, "at least 0"),
        ({"max_rules": 0}, "from 1 up"),
        ({"max_rule": 3}, "Did you mean 'max_rules'"),
    ],
)
def test_invalid_options_raise_descriptive_errors(options, expected_message):
    with pytest.raises(id3gen.Id3genError, match=expected_message):
        id3gen.train(LOANS, "y", **options)
