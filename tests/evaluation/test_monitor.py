"""`monitor`, compared with pandas, SciPy and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

import id3gen
from id3gen.evaluation.drift import is_significant

POLICY = "IF Age < 25 THEN ACTION decline"
STRATEGY = """
TARGET y: bad, good
POSITIVE bad
COLUMN Age: number
COLUMN Debt: number, missing counts as 1
COLUMN Job: text (clerk, cook), missing or anything else counts as cook
P1: IF Age < 20 THEN ACTION decline
S1: IF Debt >= 1 THEN -60 POINTS
S2: IF Debt >= 2 THEN -40 POINTS
S3: IF Job = clerk THEN 25 POINTS
ACTION decline IF SCORE < 530
ACTION accept OTHERWISE
"""


def generate_applicants(row_count, seed, debt_shift=0.0, month="2026-01"):
    rng = np.random.default_rng(seed)
    debts = (rng.exponential(1, row_count) + debt_shift).round(2)
    frame = pd.DataFrame({"Age": rng.integers(18, 70, row_count), "Debt": debts})
    frame["Job"] = rng.choice(["clerk", "cook"], row_count)
    frame["Applied"] = [f"{month}-{day:02}" for day in rng.integers(1, 29, row_count)]
    return frame.assign(y=np.where(rng.random(row_count) < debts / (debts + 4), "bad", "good"))


def compute_psi(before, after):
    shares = pd.concat([each.value_counts(normalize=True) for each in (before, after)], axis=1)
    expected, actual = shares.replace(0, np.nan).fillna(1e-4).to_numpy().T
    return ((actual - expected) * np.log(actual / expected)).sum()


@pytest.fixture(scope="module")
def training_rows():
    return generate_applicants(3000, 0)


@pytest.fixture(scope="module")
def strategy(training_rows):
    counted = id3gen.loads(STRATEGY).recount(training_rows, baseline=True)
    return id3gen.loads(repr(counted))


@pytest.mark.parametrize("mode", [{}, {"compact": True}, {"scorecard": True}, {"policy": POLICY}])
def test_the_training_rows_have_no_drift(training_rows, mode):
    rules = id3gen.loads(repr(id3gen.train(training_rows, "y", ignore="Applied", **mode)))
    variables = rules.monitor(training_rows.drop(columns="y")).overall.variables
    assert {"rules", "column"} <= {variable.kind for variable in variables}
    assert [variable.psi for variable in variables] == pytest.approx([0] * len(variables))
    assert rules.recount(training_rows).ruleset.baseline == rules.ruleset.baseline


def test_figures_agree_with_independent_implementations(strategy, training_rows):
    rows = generate_applicants(2000, 1, debt_shift=0.8)
    rows.loc[::10, "Debt"], rows.loc[::8, "Job"] = np.nan, "pilot"
    result = strategy.monitor(rows)
    overall, scored, trained = result.overall, strategy.score(rows), strategy.score(training_rows)
    before, after = training_rows, rows
    cuts = [-np.inf, 1, 2, np.inf]
    debts = [pd.cut(each.Debt, cuts, right=False).cat.codes for each in (before, after)]
    debt, job = (overall.find_variable("column", name) for name in ("Debt", "Job"))
    assert debt.psi == pytest.approx(compute_psi(*debts))
    assert debt.missing_rate == pytest.approx(after.Debt.isna().mean())
    assert job.psi == pytest.approx(compute_psi(before.Job, after.Job))
    assert job.unseen_rate == pytest.approx((after.Job == "pilot").mean())
    assert overall.find_variable("actions").psi == pytest.approx(
        compute_psi(trained.action, scored.action)
    )
    score_cuts = strategy.ruleset.baseline.score.cuts
    bands = [pd.Series(np.digitize(each.score, score_cuts)) for each in (trained, scored)]
    assert overall.find_variable("score").psi == pytest.approx(compute_psi(*bands))
    assert overall.auc == pytest.approx(roc_auc_score(rows.y == "bad", scored.p_bad))
    assert overall.expected_rate == pytest.approx(scored.p_bad.mean())
    assert overall.actual_rate == pytest.approx((rows.y == "bad").mean())
    assert result.drifted


def test_significance_agrees_with_scipy():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        table = rng.poisson(rng.uniform(80, 130, (2, rng.integers(2, 9))))
        p_value = chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
        if not 0.0005 < p_value < 0.002:
            outcomes.append(is_significant(*table.tolist()))
            assert outcomes[-1] == (p_value < 0.001)
    assert 20 < sum(outcomes) < 180


def test_small_samples_of_the_same_population_raise_no_alert(training_rows):
    rules = id3gen.train(training_rows, "y", ignore="Applied", simplicity=0.2)
    months = [generate_applicants(25, seed, month=f"2026-{seed:02}") for seed in range(1, 13)]
    result = rules.monitor(pd.concat(months), by="Applied")
    assert max(item.psi for period in result.periods for item in period.variables) > 0.25
    assert not result.drifted


def test_command_reports_the_month_that_drifted(cli, strategy, tmp_path):
    months = [generate_applicants(900, seed, month=f"2026-0{seed}") for seed in (1, 2)]
    months.append(generate_applicants(200, 3, 1.5, "2026-03").assign(Job="</table>"))
    rule_file, table, page = (tmp_path / name for name in ("a.rules", "new.csv", "page.html"))
    strategy.save(rule_file)
    pd.concat(months[:2]).drop(columns="y").to_csv(table, index=False)
    assert cli("monitor", rule_file, table, "--by", "Applied", "-o", page).exit_code == 0
    pd.concat(months).to_csv(table, index=False)
    result = cli("monitor", rule_file, table, "--by", "Applied", "--json", "-o", page)
    assert result.exit_code == 1
    assert {
        period["period"]: any(item["drifted"] for item in period["variables"])
        for period in json.loads(result.stdout)["periods"]
    } == {"2026-01": False, "2026-02": False, "2026-03": True}
    assert "2026-03: PSI" in page.read_text()
    assert cli("monitor", rule_file, table, "--by", "Applied", "--max-psi", "99").exit_code == 0
    page.write_text("<p>Notes</p>")
    assert cli("monitor", rule_file, table, "-o", page).exit_code == 2


def test_the_page_escapes_text(training_rows, tmp_path):
    rows = training_rows.rename(columns={"Debt": "<b>"}).replace({"Job": {"cook": "<i x>"}})
    id3gen.train(rows, "y").monitor(rows, by="Job", output=tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert ("&lt;b&gt;" in text, "&lt;i x&gt;" in text) == (True, True)
    assert ("<b>" in text, "<i x>" in text) == (False, False)


def test_rules_without_a_baseline(training_rows):
    rules = id3gen.loads("IF Debt < 1 THEN y = good\nELSE y = bad")
    with pytest.raises(id3gen.Id3genError, match="--baseline"):
        rules.monitor(training_rows)
    result = rules.recount(training_rows).monitor(generate_applicants(500, 1, debt_shift=1))
    assert result.overall.drifted_titles == ["the rules"]
    assert "no baseline for Debt" in result.notes[0]


def test_rare_training_values_that_abstain_are_not_drift(training_rows):
    employers = [f"e{index // 2 if index < 400 else index % 3}" for index in range(3000)]
    frame = training_rows.assign(Employer=employers).drop(columns="Applied")
    frame.loc[frame.Employer == "e1", "y"] = "bad"
    result = id3gen.train(frame, "y", on_unknown="abstain").monitor(frame)
    employer = result.overall.find_variable("column", "Employer")
    assert employer.unseen_rate > 0.1
    assert employer.psi == pytest.approx(0)


def test_a_point_rule_on_the_period_column_is_not_drift():
    frame = pd.concat(generate_applicants(600, month, month=f"2026-0{month}") for month in (1, 2))
    text = STRATEGY.replace("Job = clerk", "Applied >= 2026-02-01")
    result = id3gen.loads(text).recount(frame).monitor(frame, by="Applied")
    stabilities = [period.find_variable("rules") for period in result.periods]
    assert [stability.drifted for stability in stabilities] == [False, False]
    assert [each.label for each in stabilities[0].bins] in (["S1", "not S1"], ["S2", "not S2"])


def test_many_periods_of_the_same_population_raise_no_alert(strategy):
    frame = generate_applicants(12_000, 5).assign(
        Branch=[f"b{index % 600}" for index in range(12_000)]
    )
    assert not strategy.monitor(frame, by="Branch").drifted


def test_class_rules_on_the_period_column_leave_drift_to_the_other_inputs(training_rows):
    rules = id3gen.loads("IF Job = clerk AND Debt >= 1 THEN y = bad\nELSE y = good")
    rules = rules.recount(training_rows, baseline=True)
    result = rules.monitor(training_rows, by="Job")
    assert max(period.find_variable("rules").psi for period in result.periods) > 0.25
    assert not result.drifted
    assert result.notes[0].startswith("The rules test Job")
    shifted = rules.monitor(generate_applicants(1000, 1, debt_shift=1), by="Job")
    assert [period.drifted_titles for period in shifted.periods] == [["Debt"], ["Debt"]]


def test_a_special_code_has_its_own_bin(training_rows):
    frame = training_rows.assign(Debt=training_rows.Debt.mask(training_rows.index < 90, -999))
    rules = id3gen.train(frame, "y", ignore="Applied", codes={"Debt": [-999]})
    assert dict(rules.ruleset.baseline.columns)["Debt"].rows[0] == 90


def test_a_new_policy_rule_causes_no_drift(training_rows):
    text = repr(id3gen.train(training_rows, "y", ignore="Applied"))
    rules = id3gen.loads(text.replace("R1:", "P1: IF Debt >= 1 THEN ACTION refer\nR1:", 1))
    assert rules.monitor(training_rows).overall.find_variable("rules").psi == pytest.approx(0)
