"""High-cardinality text: noise is not memorized, signal is learned, and rules are true as read."""

import re

import numpy as np
import pandas as pd
import pytest
from engines import parametrize_engines
from loans import get_db_argument

import id3gen

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen value")

TREE_AND_LIST = pytest.mark.parametrize("mode", [{}, {"compact": True}], ids=["tree", "list"])
ALL_MODES = pytest.mark.parametrize(
    "mode", [{}, {"compact": True}, {"classic": True}], ids=["tree", "list", "classic"]
)


def draw_labels(rng, probabilities):
    return np.where(rng.random(len(probabilities)) < probabilities, "bad", "good")


def format_codes(codes):
    return [f"v{code}" for code in codes]


def generate_applicants(rng, row_count):
    income, tenant = rng.integers(10, 90, row_count), rng.choice(["no", "yes"], row_count)
    labels = draw_labels(rng, 0.12 + 0.45 * (income < 35) + 0.15 * (tenant == "yes"))
    return pd.DataFrame({"income": income, "tenant": tenant, "y": labels})


def generate_stores(store_count, row_count):
    rng = np.random.default_rng(1)
    stores = rng.integers(0, store_count, row_count)
    labels = rng.choice(["bad", "good"], store_count)[stores]
    return pd.DataFrame({"store": format_codes(stores), "y": labels})


@ALL_MODES
@pytest.mark.parametrize("value_count", [40, 150, 500, 1100])
def test_noise_with_many_values_gives_the_rules_learned_without_it(mode, value_count):
    rng = np.random.default_rng(value_count)
    table = generate_applicants(rng, 900)
    noisy_table = table.assign(zone=format_codes(rng.integers(0, value_count, 900)))
    rules = id3gen.train(noisy_table, "y", include="zone", **mode)
    assert rules.ruleset.rules == id3gen.train(table, "y", **mode).ruleset.rules
    assert any("no more than chance differences: zone" in line for line in rules.summary)


def test_unequal_weights_do_not_make_noise_significant():
    rng = np.random.default_rng(0)
    table = generate_applicants(rng, 4000).assign(
        zone=format_codes(rng.integers(0, 300, 4000)), w=rng.exponential(size=4000)
    )
    summary = id3gen.train(table, "y", weight="w").summary
    assert any("no more than chance differences: zone" in line for line in summary)


@TREE_AND_LIST
@pytest.mark.parametrize("value_count", [8, 20])
def test_noise_with_few_values_costs_under_one_point(mode, value_count):
    losses = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = generate_applicants(rng, 10_900)
        table["zone"] = format_codes(rng.integers(0, value_count, len(table)))
        without_noise, with_noise = (
            id3gen.train(table[:900], "y", ignore=ignored, **mode).evaluate(table[900:]).accuracy
            for ignored in (["zone"], [])
        )
        losses.append(without_noise - with_noise)
    assert np.mean(losses) < 0.01


@TREE_AND_LIST
def test_column_that_passes_screening_as_a_proxy_is_not_memorized(mode):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        table = generate_applicants(rng, 5000)
        table["zone"] = format_codes((5 * table.income + rng.normal(0, 50, 5000)).astype(int))
        rules = id3gen.train(table, "y", include="zone", **mode)
        assert not any("chance differences" in line for line in rules.summary)
        assert "zone" not in rules.ruleset.column


@ALL_MODES
def test_thousands_of_categories_that_matter_are_all_learned(mode):
    table = generate_stores(1500, 60_000)
    rules = id3gen.train(table[:40_000], "y", **mode)
    assert rules.evaluate(table[40_000:]).accuracy == 1
    assert len(rules) == 2 or "classic" in mode
    assert rules.ruleset.column["store"].categories == ()


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
def test_engine_learns_thousands_of_categories_as_memory_does(engine):
    table = generate_stores(1200, 12_000)
    name = engine.load_table({"store": "text", "y": "text"}, table.to_dict("records"))
    rules = id3gen.train(db=get_db_argument(engine), table=name, target="y")
    assert rules.ruleset == id3gen.train(table, "y").ruleset
    assert rules.evaluate(table).accuracy > 0.99


@TREE_AND_LIST
def test_one_outlying_category_is_found_among_thousands(mode):
    rng = np.random.default_rng(2)
    merchants = np.r_[rng.integers(1, 2000, 20_000), np.zeros(60, int)]
    labels = draw_labels(rng, np.where(merchants == 0, 1.0, 0.3))
    table = pd.DataFrame({"merchant": format_codes(merchants), "y": labels})
    rules = id3gen.train(table, "y", **mode)
    assert set(re.findall(r"\bv\d+", str(rules))) == {"v0"}
    assert rules.predict({"merchant": ["v0", "v1"]}).tolist() == ["bad", "good"]


@ALL_MODES
def test_rare_values_and_their_spellings_are_never_listed(mode):
    rare_cities = [f"hamlet{index // 4}{' ' * (index % 2)}" for index in range(120)]
    table = pd.DataFrame(
        {
            "city": ["north"] * 100 + ["south"] * 100 + rare_cities,
            "y": ["good"] * 100 + ["bad"] * 220,
        }
    )
    rules = id3gen.train(table, "y", **mode)
    assert "hamlet" not in str(rules)
    assert rules.evaluate(table).accuracy == 1


@TREE_AND_LIST
def test_unseen_grade_satisfies_not_in(mode):
    grades = np.repeat(list("ABCDEFGH"), [60, 50, 40, 20, 20, 20, 20, 20])
    table = pd.DataFrame({"grade": grades, "y": np.where(grades < "D", "good", "bad")})
    rules = id3gen.train(table, "y", **mode)
    assert "NOT IN (A, B, C)" in str(rules) or "compact" in mode
    assert rules.predict({"grade": ["Z"]}).tolist() == ["bad"]
    assert rules.score({"grade": ["Z"]})["assumed"].tolist() == ["grade"]


@TREE_AND_LIST
@pytest.mark.parametrize("seed", range(12))
def test_first_rule_that_is_true_as_read_decides_a_row_with_unseen_categories(mode, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 7, (2, 1500))
    is_bad = rng.random((7, 7)) < 0.3
    table = pd.DataFrame({"a": format_codes(codes[0]), "b": format_codes(codes[1])})
    rules = id3gen.train(table.assign(y=np.where(is_bad[*codes], "bad", "good")), "y", **mode)
    values = [*format_codes(range(7)), "unseen"]
    rows = [{"a": a, "b": b} for a in values for b in values]
    for row, deciding_id in zip(rows, rules.score(rows)["rule"], strict=True):
        matching_ids = [
            rule.id
            for rule in rules.ruleset.rules
            if all(row[name] in value_set for name, value_set in rule.conditions)
        ]
        # In a tree, a row with an unseen category may match no rule until it is imputed.
        assert matching_ids[:1] in ([deciding_id], [])


@pytest.mark.parametrize("marker", ["NA", "None", "NULL"])
@pytest.mark.parametrize("mode", [{}, {"compact": True}, {"scorecard": True}], ids=str)
def test_category_that_pandas_loads_as_missing_keeps_its_class(tmp_path, marker, mode):
    path = tmp_path / "loans.csv"
    path.write_text("collateral,y\n" + f"house,good\nhouse,good\ncar,good\n{marker},bad\n" * 50)
    rules, table = id3gen.train(path, "y", **mode), pd.read_csv(path)
    assert table.collateral.isna().sum() == 50
    assert list(rules.predict(table)) == list(rules.predict(path)) == list(table.y)


def test_message_says_how_to_score_a_marker_that_pandas_loaded_as_missing(cli, tmp_path):
    path, rule_path = tmp_path / "loans.csv", tmp_path / "loans.rules"
    path.write_text("collateral,y\n" + "house,good\nhouse,good\ncar,good\nNA,bad\n" * 50)
    rules = id3gen.train(pd.read_csv(path).to_dict("list"), "y")
    assert list(rules.predict(path)) == list(pd.read_csv(path).y)
    rule_path.write_text(repr(rules).replace(", null markers mean missing", ""))
    declaration = cli("evaluate", rule_path, path).stderr.split("COLUMN line: ")[1].splitlines()[0]
    text = re.sub(r"(?m)^COLUMN collateral.*", rf"\g<0>, {declaration}", rule_path.read_text())
    rule_path.write_text(text)
    assert list(id3gen.load(rule_path).predict(path)) == list(pd.read_csv(path).y)
