"""`evaluate --by`, against pandas, SciPy and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats.contingency import relative_risk
from sklearn.metrics import roc_auc_score
from strategy_cases import generate_applicants, load_point_model, load_rule_list

import id3gen
from id3gen.evaluation.metrics import compute_ratio_interval
from id3gen.scoring.keyed_sums import KeyedSums
from id3gen.scoring.row_groups import GroupEncoder
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")
FRAME = generate_applicants()


def list_groups(frame, column):
    comparison = load_point_model().evaluate(frame, by=column).by
    return {group.group: group.rows for group in comparison.groups}


@pytest.mark.parametrize("load_rules", [load_point_model, load_rule_list])
def test_group_metrics_match_independent_implementations(load_rules):
    rules = load_rules().cutoff(FRAME, accept_rate=0.5, accept_action="approve").rules
    scored = FRAME.join(rules.score(FRAME))
    scored = scored.assign(is_accepted=scored.action == "approve", is_bad=scored.y == "bad")
    comparison = rules.evaluate(FRAME, by="region").by
    assert comparison.reference == scored.groupby("region").is_accepted.mean().idxmax()
    reference = scored.is_accepted[scored.region == comparison.reference]
    for group, (name, rows) in zip(comparison.groups, scored.groupby("region"), strict=True):
        ratio = relative_risk(rows.is_accepted.sum(), len(rows), reference.sum(), len(reference))
        assert group.group == name
        assert [
            group.accuracy,
            group.auc,
            group.expected_rate,
            group.impact_ratio,
        ] == pytest.approx(
            [
                (rows.prediction == rows.y).mean(),
                roc_auc_score(rows.is_bad, rows.p_bad),
                rows.p_bad.mean(),
                ratio.relative_risk,
            ]
        )
        if name != comparison.reference:
            assert group.impact_interval == pytest.approx(ratio.confidence_interval(), abs=0.02)


def test_without_cutoffs_a_row_is_accepted_by_its_class():
    rules = load_rule_list()
    scored = rules.score(FRAME)
    expected = (scored.action.isna() & (scored.prediction == "good")).groupby(FRAME.job).mean()
    groups = rules.evaluate(FRAME, by="job").by.groups
    assert [group.accept_rate for group in groups] == pytest.approx(expected.tolist())


@pytest.mark.parametrize(("rate", "row_count"), [(0.95, 10), (0.05, 20), (0.5, 200)])
def test_ratio_interval_covers_the_true_ratio(rate, row_count):
    rng = np.random.default_rng(0)
    intervals = [
        compute_ratio_interval(
            rng.binomial(row_count, rate), row_count, rng.binomial(500, 0.8), 500
        )
        for _ in range(2000)
    ]
    assert 0.91 < np.mean([low <= rate / 0.8 <= high for low, high in intervals]) < 0.995


@pytest.mark.parametrize("date_format", [None, "%d.%m.%Y", "%Y-%m-%d %H:%M"])
def test_dates_are_grouped_by_month(date_format):
    dates = FRAME.applied.mask(FRAME.index < 3)
    frame = FRAME.assign(applied=dates.dt.strftime(date_format) if date_format else dates)
    expected = dates.dt.strftime("%Y-%m").value_counts().sort_index().to_dict()
    assert list(list_groups(frame, "applied").items()) == [*expected.items(), ("(missing)", 3)]


def test_rare_and_identifying_values_are_pooled(cli):
    shops = [f"shop {index % 25}" for index in range(len(FRAME) - 12)]
    FRAME.assign(shop=[*shops, "Tiny", "Tiny", *["ann@example.com"] * 10]).to_csv(
        "t.csv", index=False
    )
    load_point_model().save("model.rules")
    outputs = [
        cli("evaluate", "model.rules", "t.csv", "--by", "shop", *flags)
        for flags in ([], ["--json"])
    ]
    groups = json.loads(outputs[1].stdout)["by"]["groups"]
    assert [group["group"] for group in groups] == [*shops[:25], "(other values)"]
    assert groups[-1]["rows"] == 12
    assert "too rare to list" in outputs[0].stdout
    assert not [text for text in ("Tiny", "ann@") if text in str(outputs)]


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("contact", [f"user{index % 8}@example.com" for index in FRAME.index], "e-mail addresses"),
        ("customer_id", FRAME.index % 100, "ids, by its name"),
        ("line", FRAME.index, "row ids"),
        ("ratio", FRAME.index / 7, "at most 1,000"),
    ],
)
def test_identifiers_and_continuous_columns_are_rejected(name, values, message):
    with pytest.raises(id3gen.Id3genError, match=message):
        list_groups(FRAME.assign(**{name: values}), name)


def test_groups_have_the_same_code_in_every_batch():
    encoder = GroupEncoder(FormatDetector(ReadOptions()))
    batches = [[None, None], ["2024-03-01", "2024-01-31"], ["2024-01-02", "2024-02-29"]]
    codes = [
        encoder.encode_batch(RawColumn("day", pa.array(batch, pa.string()))) for batch in batches
    ]
    names = [*encoder.list_names(), None]
    expected = [None, None, "2024-03", "2024-01", "2024-01", "2024-02"]
    assert [names[code] for code in np.concatenate(codes)] == expected


def test_sums_over_batches_match_pandas():
    rng, sums = np.random.default_rng(0), KeyedSums()
    frame = pd.DataFrame(rng.integers(-200, 200, (150_000, 3)), columns=["a", "b", "value"])
    for _, batch in frame.groupby(frame.index // 30_000):
        sums.add_rows([batch.a.to_numpy(), batch.b.to_numpy()], [batch.value.to_numpy(float)])
    expected = frame.groupby(["a", "b"], as_index=False).value.sum()
    assert np.array_equal(sums.list_rows(), expected)


def test_a_small_group_is_not_the_reference_if_the_missing_group_is_large():
    rules = id3gen.loads("TARGET y: bad, good\nPOSITIVE bad\nIF x < 1 THEN y = bad\nELSE y = good")
    frame = pd.DataFrame({"x": [1] * 5 + [0, 1] * 50, "g": ["a"] * 5 + [None] * 100, "y": "good"})
    assert rules.evaluate(frame, by="g").by.reference == "(missing)"


def test_a_policy_is_evaluated_only_with_a_target_line():
    policy, frame = (
        "IF x < 1 THEN ACTION decline",
        pd.DataFrame({"x": [0, 1], "y": ["bad", "good"]}),
    )
    with pytest.raises(id3gen.Id3genError, match="Add two lines such as `TARGET"):
        id3gen.loads(policy).evaluate(frame)
    rules = id3gen.loads(f"TARGET y: bad, good\nPOSITIVE bad\n{policy}")
    assert rules.evaluate(frame).to_json()["waterfall"][0]["alone"]["rows"] == 1
