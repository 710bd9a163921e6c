"""The strategy table and the selected cut-offs, against pandas and the written rules."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from strategy_cases import (
    CLASS_RULES,
    HEADER,
    POLICY,
    THREE_CLASS_TEXT,
    generate_applicants,
    load_point_model,
    load_rule_list,
)

import id3gen

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")
parametrize_models = pytest.mark.parametrize("load_rules", [load_point_model, load_rule_list])
FRAME = generate_applicants()
IS_BAD = FRAME.y == "bad"


def score_actions(result):
    """Return each row's action under the selected cut-offs, after a round trip through text."""
    return id3gen.loads(repr(result.rules)).score(FRAME).action


@parametrize_models
def test_every_row_matches_pandas(load_rules):
    rules = load_rules(POLICY + "P3: IF age >= 68 THEN ACTION accept\n")
    scored = rules.score(FRAME)
    result = rules.cutoff(FRAME, profits={"good": "8%", "bad": -0.5}, amount="loan")
    values = scored.score if result.measure == "score" else scored.p_bad
    is_open = scored.action.isna()
    assert len(result.table) == values[is_open].nunique() + 1
    for row in result.table:
        passes = True
        if row.cutoff is not None:
            passes = values >= row.cutoff if result.measure == "score" else values < row.cutoff
        is_accepted = (is_open & passes) | (scored.action == "accept")
        bad_count = (IS_BAD & is_accepted).sum()
        interval = binomtest(bad_count, is_accepted.sum()).proportion_ci(method="wilson")
        assert [row.accept_rate, row.positive_rate, *row.interval, row.caught, row.profit] == (
            pytest.approx(
                [
                    is_accepted.mean(),
                    IS_BAD[is_accepted].mean(),
                    *interval,
                    1 - bad_count / IS_BAD.sum(),
                    (FRAME.loan * np.where(IS_BAD, -0.5, 0.08))[is_accepted].sum(),
                ]
            )
        )
    assert result.selected.profit == max(row.profit for row in result.table)
    assert [row.accepted for row in rules.evaluate(FRAME).strategy] == [
        row.accepted for row in result.table
    ]


@parametrize_models
def test_max_rate_accepts_as_many_rows_as_it_allows(load_rules):
    result = load_rules().cutoff(FRAME, max_rate="15%", refer_rate=0.2)
    actions = score_actions(result)
    assert IS_BAD[actions == "accept"].mean() == pytest.approx(result.selected.positive_rate)
    assert result.selected.positive_rate <= 0.15
    wider_rows = result.table[result.table.index(result.selected) + 1 :]
    assert min(row.positive_rate for row in wider_rows) > 0.15
    assert {each.action: each.rows for each in result.actions} == actions.value_counts().to_dict()
    policy_share = (load_rules().score(FRAME).action == "refer").mean()
    shares = [
        policy_share + row.accept_rate - result.selected.accept_rate
        for row in (result.selected, *wider_rows)
    ]
    nearest_share = min(shares, key=lambda share: abs(share - 0.2))
    assert (actions == "refer").mean() == pytest.approx(nearest_share)
    mix = result.rules.ruleset.baseline.actions
    assert dict(zip(mix.categories, mix.rows, strict=False)) == actions.value_counts().to_dict()
    assert result.to_json() == load_rules().cutoff(FRAME, max_rate=0.15, refer_rate="20%").to_json()


@parametrize_models
def test_accept_rate_with_weights_and_own_action_names(load_rules):
    names = {"accept_action": "approve", "decline_action": "turn down"}
    result = load_rules().cutoff(FRAME, accept_rate="60%", weight="w", **names)
    actions = score_actions(result)
    assert set(actions) == {"approve", "turn down", "decline", "refer"}
    assert np.average(actions == "approve", weights=FRAME.w) >= 0.6
    assert result.table[result.table.index(result.selected) - 1].accept_rate < 0.6


def test_costs_select_the_cheapest_cutoff():
    result = load_point_model("").cutoff(FRAME, costs={"bad": 5})
    is_accepted = score_actions(result) == "accept"
    expected = 5 * (is_accepted & IS_BAD).sum() + (~is_accepted & ~IS_BAD).sum()
    assert result.selected.cost == expected == min(row.cost for row in result.table)


@parametrize_models
@pytest.mark.parametrize("rule_id", ["Fraud: ", ""])
def test_rows_forced_to_the_positive_class_are_declined(load_rules, rule_id):
    rules = load_rules(f"{rule_id}IF age >= 65 AND debt < 10 THEN y = bad\n")
    result = rules.cutoff(FRAME, max_rate=1)
    is_forced = (FRAME.age >= 65) & (FRAME.debt < 10)
    assert score_actions(result).tolist() == np.where(is_forced, "decline", "accept").tolist()
    assert any("Every cut-off gives decline" in note for note in result.notes)


def test_unlabeled_rows_are_no_evidence_for_a_cutoff():
    rules = load_point_model("")
    is_booked = rules.score(FRAME).score >= 560
    result = rules.cutoff(FRAME.assign(y=FRAME.y.where(is_booked)), max_rate="50%")
    assert result.selected.accepted == is_booked.sum()
    assert any("unlabeled" in note for note in result.notes)


def test_training_data_is_named_also_after_adding_a_policy_rule():
    counted = load_rule_list("")
    text = repr(counted).replace("FORMAT 1", "FORMAT 2")
    edited = id3gen.loads(text.replace("R1:", "P1: IF debt >= 90 THEN ACTION refer\nR1:"))
    for rules in (counted, edited):
        assert "is the training data" in rules.cutoff(generate_applicants(seed=1)).notes[0]
        assert rules.cutoff(FRAME).notes == ()


def test_rules_without_counts_are_counted_on_the_table():
    result = id3gen.loads(HEADER + CLASS_RULES).cutoff(FRAME, accept_rate=0.5)
    assert "have no counts" in result.notes[0]
    assert (score_actions(result) == "accept").sum() == result.selected.accepted


def test_command_writes_rules_only_if_a_cutoff_meets_the_target(cli):
    load_point_model().save("model.rules")
    FRAME.to_csv("loans.csv", index=False)
    command = ("cutoff", "model.rules", "loans.csv", "-o", "strategy.rules")
    for target in (("--max-rate", "0.1%"), ("--accept-rate", "99%")):
        exit_code, stdout, _ = cli(*command, *target)
        assert (exit_code, "No cut-off" in stdout) == (1, True)
    assert "needs a target" in cli(*command).stderr
    assert not Path("strategy.rules").exists()
    output = json.loads(cli(*command, "--max-rate", "10%", "--json").stdout)
    assert output["table"][output["table"].index(output["selected"])]["positive_rate"] <= 0.1
    assert f"IF SCORE < {output['selected']['cutoff']}\n" in Path("strategy.rules").read_text()
    assert cli("check", "strategy.rules").exit_code == 0


def test_long_table_is_thinned_and_keeps_the_selected_row():
    lines = "".join(f"IF age >= {age} THEN +1 POINTS\n" for age in range(19, 70))
    result = id3gen.loads(repr(load_point_model("")).replace("PREDICT", lines + "PREDICT")).cutoff(
        FRAME, accept_rate="62%"
    )
    text = "\n".join(result.report_lines())
    assert len(result.table) > 100
    assert text.count("\n") < 35
    assert text.count("<- selected") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rate": 4}, "such as 4% or 0.04"),
        ({"accept_rate": "many"}, "such as 4% or 0.04"),
        ({"max_rate": 0.1, "accept_rate": 0.5}, "choose one"),
        ({"refer_rate": 0.1}, "needs a target"),
        ({"profits": {"good": "nan"}}, "a number or a percentage"),
        ({"costs": {"ugly": 1}}, "no class 'ugly'"),
        ({"refer_action": "accept"}, "three different names"),
        ({"amount": "income"}, "missing or negative"),
        ({"positive": "good"}, "positive class"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(id3gen.Id3genError, match=message):
        load_point_model().cutoff(FRAME, **options)


@pytest.mark.parametrize(
    ("text", "message"), [(THREE_CLASS_TEXT, "with --positive"), (HEADER + POLICY, "only policy")]
)
def test_rules_that_cannot_rank_are_rejected(text, message):
    with pytest.raises(id3gen.Id3genError, match=message):
        id3gen.loads(text).cutoff(FRAME)


@pytest.mark.parametrize("positive", ["a", "b", "c"])
@pytest.mark.parametrize("offsets", ["", ", plus 12 FOR b, minus 7 FOR c"])
def test_points_with_three_classes_are_cut_off_by_their_margin(positive, offsets):
    rules = id3gen.loads(THREE_CLASS_TEXT.replace("highest score", f"highest score{offsets}"))
    scored = rules.score(FRAME)
    scores = scored.filter(like="score_")
    margins = scores.drop(columns=f"score_{positive}").max(axis=1) - scores[f"score_{positive}"]
    result = rules.cutoff(FRAME, positive=positive, accept_rate="50%")
    assert len(result.table) == margins.nunique() + 1
    for row in result.table[:-1]:
        is_accepted = margins >= row.cutoff
        assert row.accepted == is_accepted.sum()
        assert row.positives == (is_accepted & (FRAME.grade == positive)).sum()
    assert (score_actions(result) == "accept").sum() == result.selected.accepted
    assert result.rules.evaluation.accuracy == (scored.prediction == FRAME.grade).mean()


def test_the_table_that_was_split_for_training_is_named():
    rules = id3gen.train(FRAME, "y", holdout=0.3)
    assert "training and held-out rows together" in " ".join(rules.cutoff(FRAME).report_lines())
    assert "optimistic" not in " ".join(rules.cutoff(FRAME[::2]).report_lines())
