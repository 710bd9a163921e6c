"""The learners of --boost and --scorecard."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans

import id3gen
from id3gen.base import thread_pool
from id3gen.learn import search_sample
from id3gen.rules.ruleset import count_conditions

LOANS = generate_noisy_loans(2000, 0)
TEST_LOANS = generate_noisy_loans(10_000, 1)

parametrize_modes = pytest.mark.parametrize("mode", ["boost", "scorecard"])


def train_points(mode, table=LOANS, **options):
    return id3gen.train(table, "y", **{mode: True}, **options)


train_default = cache(train_points)


def get_model(rules):
    return rules.ruleset.points


def list_tested_rules(rules):
    return [rule for rule in get_model(rules).rules if rule.conditions]


def generate_grades(row_count, seed):
    """Return three classes, a special code, and an effect of `x` that is not monotonic."""
    rng = np.random.default_rng(seed)
    x, z = rng.integers(0, 40, row_count), rng.integers(0, 5, row_count)
    level = rng.choice(["low", "mid", "high"], row_count)
    risk = x / 12 + 1.5 * np.sin(x / 3) * (z > 1) + (level == "mid") + rng.logistic(size=row_count)
    is_code = rng.random(row_count) < 0.05
    labels = np.array(["a", "b", "c"])[np.digitize(risk + 2 * is_code, [1, 3])]
    return pd.DataFrame({"x": np.where(is_code, -9, x), "z": z, "level": level, "y": labels})


@parametrize_modes
def test_points_beat_a_tree_with_fewer_conditions(mode):
    rules, tree = train_default(mode), id3gen.train(LOANS, "y")
    assert rules.evaluate(TEST_LOANS).log_loss < tree.evaluate(TEST_LOANS).log_loss - 0.01
    assert rules.condition_count < tree.condition_count


def test_boost_recovers_the_rules_and_points_that_generated_the_labels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 100, (20_000, 4)), columns=list("abcd"))
    points = 40 * ((table.a < 30) & (table.b >= 60)) - 30 * (table.c >= 75)
    table["y"] = np.where(rng.random(len(table)) < 1 / (1 + 2 ** (points / 20)), "bad", "good")
    rules = train_points("boost", table, positive="bad", base_odds=1)
    first, second = list_tested_rules(rules)[:2]
    assert "IF a < 30 AND b >= 60" in repr(rules)
    assert sorted([*first.points, *second.points]) == pytest.approx([-30, 40], abs=4)
    assert rules.condition_count <= 5


@parametrize_modes
def test_rules_are_distinct_and_have_points_and_exact_counts(mode):
    rules = train_default(mode)
    assert all(any(rule.points) for rule in get_model(rules).rules)
    conditions = [rule.conditions for rule in list_tested_rules(rules)]
    assert len(set(conditions)) == len(conditions)
    recounted = get_model(rules.recount(LOANS))
    assert [rule.counts for rule in recounted.rules] == [r.counts for r in get_model(rules).rules]


def test_scorecard_has_one_group_of_disjoint_bins_per_column():
    model = get_model(train_default("scorecard"))
    groups = [group for group in model.groups if group.name]
    assert sorted(group.name for group in groups) == sorted(LOANS.columns.drop("y"))
    for group in groups:
        *bins, last = group.rules
        assert not last.conditions
        assert all([name for name, _ in rule.conditions] == [group.name] for rule in bins)
        value_sets = [rule.conditions[0].values for rule in bins]
        assert not any(first & second for first, second in combinations(value_sets, 2))
        assert tuple(np.sum([rule.counts for rule in group.rules], axis=0)) == model.counts


@parametrize_modes
def test_row_order_and_thread_count_change_nothing(mode, monkeypatch):
    expected = get_model(train_default(mode))
    monkeypatch.setattr(thread_pool, "MIN_PARALLEL_WORK", 0)
    monkeypatch.setattr(thread_pool, "THREAD_COUNT", 3)
    assert get_model(train_points(mode, LOANS.sample(frac=1, random_state=0))) == expected


def test_integer_weights_equal_repeated_rows():
    table = generate_grades(500, 0)
    weights = np.random.default_rng(0).integers(1, 4, len(table))
    weighted = train_points("boost", table.assign(n=weights), weight="n")
    assert get_model(weighted) == get_model(
        train_points("boost", table.loc[table.index.repeat(weights)])
    )


@parametrize_modes
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_monotonic_constraints_hold_for_every_input(mode, class_count, direction, sign):
    table = generate_grades(1500, 0)
    table["y"] = table.y.replace("b", "a") if class_count == 2 else table.y
    rules = train_points(
        mode,
        table,
        positive="c",
        codes={"x": [-9]},
        types={"level": "ordered:low,mid,high"},
        monotone={"x": "increasing", "level": direction},
        simplicity=0.5,
    )
    axes = {"x": range(-1, 42), "level": ["low", "mid", "high"], "z": range(5)}
    grid = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    probabilities = rules.score(grid)["p_c"].to_numpy().reshape(43, 3, 5)
    assert np.diff(probabilities, axis=0).min() >= -1e-15
    assert (sign * np.diff(probabilities, axis=1)).min() >= -1e-15
    assert np.diff(probabilities, axis=0).sum(axis=0).min() > 0.2


@parametrize_modes
@pytest.mark.parametrize("limit", [1, 2])
def test_max_conditions_limits_each_rule(mode, limit):
    table = generate_grades(800, 0)
    rules = train_points(mode, table, max_conditions=limit, codes={"x": [-9]})
    sizes = [
        sum(
            count_conditions(rules.ruleset.column[name], values) for name, values in rule.conditions
        )
        for rule in get_model(rules).rules
    ]
    assert max(sizes) == limit
    assert get_model(rules.recount(table)).rules == get_model(rules).rules


@parametrize_modes
def test_max_rules_limits_the_lines_and_more_lines_fit_better(mode):
    models = [train_points(mode, max_rules=limit) for limit in (3, 7)]
    assert [len(get_model(rules).rules) for rules in models] == [3, 7]
    assert models[0].evaluate(LOANS).log_loss > models[1].evaluate(LOANS).log_loss


@parametrize_modes
@pytest.mark.parametrize("options", [{"min_rows": 300}, {"min_rows": "15%", "sample": 700}])
def test_min_rows_holds_in_the_whole_table(mode, options):
    assert min(sum(rule.counts) for rule in get_model(train_default(mode)).rules) < 300
    rules = train_points(mode, **options)
    assert min(sum(rule.counts) for rule in get_model(rules).rules) >= 300
    assert len(list_tested_rules(rules)) >= 3


@parametrize_modes
def test_simplicity_reduces_the_size(mode):
    assert (
        0 < train_points(mode, simplicity=8).condition_count < train_default(mode).condition_count
    )


def test_scorecard_gives_a_special_code_its_own_bin():
    rules = train_points("scorecard", generate_grades(1500, 0), codes={"x": [-9]})
    assert "IF x = -9 " in repr(rules)


def test_costs_and_balancing_move_only_the_class_cutoff():
    expected, positive = get_model(train_default("boost")), train_default("boost").ruleset.positive
    costly = get_model(train_points("boost", costs={positive: 4}))
    assert (costly.groups, costly.class_cutoff) == (expected.groups, expected.class_cutoff + 40)
    odds = max(expected.counts) / min(expected.counts)
    balanced_cutoff = get_model(train_points("boost", balanced=True)).class_cutoff
    assert balanced_cutoff == pytest.approx(expected.class_cutoff + 20 * np.log2(odds), abs=1)


def test_costs_become_class_offsets():
    rules = train_points("scorecard", generate_grades(300, 0), costs={"b": 4})
    assert get_model(rules).class_offsets == (0, 40, 0)


def test_score_scale_does_not_change_the_probabilities():
    scaled = train_points("boost", base_score=0, base_odds=1, points_to_double=400)
    actual, expected = (
        rules.score(LOANS).filter(like="p_") for rules in (scaled, train_default("boost"))
    )
    assert actual.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.03)


@parametrize_modes
def test_noise_columns_cost_little(mode):
    def add_noise(table):
        rng = np.random.default_rng(len(table))
        numbers = {f"n{index}": rng.normal(size=len(table)) for index in range(10)}
        texts = {f"t{size}": rng.integers(size, size=len(table)) for size in (3, 12, 150)}
        return table.assign(**numbers, **{n: [f"v{v}" for v in t] for n, t in texts.items()})

    noisy = train_points(mode, add_noise(LOANS)).evaluate(add_noise(TEST_LOANS))
    clean = train_default(mode).evaluate(TEST_LOANS)
    assert noisy.accuracy > clean.accuracy - 0.01
    assert noisy.ranking.auc > clean.ranking.auc - 0.01


def test_points_are_fitted_on_the_whole_table_after_a_search_on_a_sample(monkeypatch):
    monkeypatch.setattr(search_sample, "_MIN_SAMPLE_SIZES", {"boost": 1000})
    monkeypatch.setattr(search_sample, "_MIN_MINORITY_ROW_COUNT", 100)
    rules = train_points("boost", TEST_LOANS)
    assert any(line.startswith("Searched 1,000 rows") for line in rules.summary)
    assert sum(get_model(rules).counts) == len(TEST_LOANS)
    refitted = get_model(rules.recount(TEST_LOANS, refit=True))
    expected = np.array([rule.points for rule in refitted.rules])
    assert np.array([rule.points for rule in get_model(rules).rules]) == pytest.approx(
        expected, abs=2
    )


@parametrize_modes
@pytest.mark.parametrize(
    "columns",
    [{"x": [1, 1, 1, 1]}, {"x": [1.5, None, None, np.inf]}, {"x": ["a", "b", "a", None]}],
    ids=["constant", "sparse", "text"],
)
def test_tiny_tables_give_the_class_frequencies(mode, columns):
    table = pd.DataFrame(columns | {"y": ["a", "a", "a", "b"]})
    assert train_points(mode, table).score(table)["p_a"].mean() == pytest.approx(0.7, abs=0.1)
