import json
import random
from dataclasses import replace
from functools import partial

import pytest
from scipy.stats import binomtest
from sklearn import metrics

from id3gen.base.errors import Id3genError
from id3gen.evaluation.evaluator import evaluate_ruleset, evaluate_stored_counts, pool_folds
from id3gen.evaluation.metrics import compute_wilson_interval
from id3gen.evaluation.recount import recount_rules
from id3gen.rules.outcomes import Outcome
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules
from id3gen.scoring.contingency_table import ContingencyTable, OutcomeKey

UNCOUNTED_RULESET = parse_rules(
    '# low\nLow: IF x < 1 THEN bad BECAUSE "thin"\nIF x < 2 THEN good\nELSE good'
)


def build_outcomes(counts):
    return ContingencyTable(
        {OutcomeKey((Outcome(index),), actual): count for (index, actual), count in counts.items()}
    )


def generate_outcomes(rng, classes):
    return build_outcomes(
        {(index, label): rng.uniform(0.5, 40) for index in range(3) for label in classes}
    )


COUNTS = {(0, "bad"): 8, (0, "good"): 2, (1, "bad"): 2, (1, "good"): 8, (2, "good"): 30}
COUNTED_RULESET = recount_rules(UNCOUNTED_RULESET, build_outcomes(COUNTS)).ruleset


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("classes", [["bad", "good"], ["bad", "good", "ugly"]])
def test_metrics_match_scikit_learn(seed, classes):
    rng = random.Random(seed)
    folds = [
        (
            recount_rules(UNCOUNTED_RULESET, generate_outcomes(rng, classes))[0],
            generate_outcomes(rng, classes),
        )
        for _ in range(1 + seed % 2)
    ]
    groups = [
        (ruleset, key, count)
        for ruleset, outcomes in folds
        for key, count in outcomes.counts.items()
    ]
    actual = [key.actual for _, key, _ in groups]
    predicted = [ruleset.rules[key.outcomes[0].rule_index].label for ruleset, key, _ in groups]
    probabilities = [
        ruleset.probabilities[key.outcomes[0].rule_index] for ruleset, key, _ in groups
    ]
    weights = {"sample_weight": [count for _, _, count in groups]}
    is_positive, scores = [label == "bad" for label in actual], [row[0] for row in probabilities]
    false_positive_rates, true_positive_rates, _ = metrics.roc_curve(is_positive, scores, **weights)
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        actual, predicted, average=None, zero_division=0, **weights
    )
    result = pool_folds(folds, "rows", "bad")
    pairs = [
        (result.accuracy, metrics.accuracy_score(actual, predicted, **weights)),
        (result.balanced_accuracy, metrics.balanced_accuracy_score(actual, predicted, **weights)),
        (result.log_loss, metrics.log_loss(actual, probabilities, **weights)),
        (result.auc, metrics.roc_auc_score(is_positive, scores, **weights)),
        (result.ranking.ks, abs(true_positive_rates - false_positive_rates).max()),
        ([class_metrics.precision or 0 for class_metrics in result.classes], precision),
        ([class_metrics.recall for class_metrics in result.classes], recall),
        (sum(result.confusion, ()), metrics.confusion_matrix(actual, predicted, **weights).ravel()),
    ]
    for value, expected in pairs:
        assert value == pytest.approx(expected)


@pytest.mark.parametrize(("success_count", "row_count"), [(0, 5), (3, 10), (187, 187)])
def test_wilson_interval_matches_scipy(success_count, row_count):
    expected = binomtest(success_count, row_count).proportion_ci(method="wilson")
    assert compute_wilson_interval(success_count, row_count) == pytest.approx(tuple(expected))


def test_gains_spread_tied_rows_evenly():
    result = evaluate_stored_counts(COUNTED_RULESET)
    assert (result.positive, result.baseline, result.psi) == ("bad", 0.8, 0)
    captured = [band.captured for band in result.ranking.gains]
    assert captured == pytest.approx([0.4, 0.8, 0.9, *[1] * 7])
    assert [rule.lift for rule in result.rules] == pytest.approx([4, 1, 0])


def test_unlabeled_rows_affect_only_the_population_shift():
    result = evaluate_ruleset(COUNTED_RULESET, build_outcomes(COUNTS | {(0, None): 50}), "rows")
    assert (result.rows, result.accuracy, result.rules[0].hit_rate_shift) == (50, 0.92, 0)
    assert result.rules[0].share_shift == pytest.approx(0.4)
    assert result.psi == pytest.approx(0.4 * 1.098612 + 0.4 * 0.693147)


def test_uncovered_rows_and_unknown_classes_count_as_misclassified():
    result = evaluate_ruleset(
        COUNTED_RULESET, build_outcomes({(0, "bad"): 6, (None, "bad"): 3, (0, "new"): 1}), "rows"
    )
    assert (result.accuracy, result.uncovered, result.log_loss) == (0.6, 3, None)
    assert "do not include new" in " ".join(result.format_summary())


def test_rules_without_counts_have_no_ranking():
    result = evaluate_ruleset(UNCOUNTED_RULESET, build_outcomes(COUNTS), "rows").to_json()
    assert (result["accuracy"], result["auc"], result["psi"]) == (0.92, None, None)


@pytest.mark.parametrize("function", [recount_rules, partial(evaluate_ruleset, basis="rows")])
def test_table_without_labels_is_rejected(function):
    with pytest.raises(Id3genError, match="nothing to"):
        function(UNCOUNTED_RULESET, build_outcomes({(0, None): 5}))


def test_recounting_preserves_edits_and_warns_of_minority_predictions():
    outcomes = build_outcomes({(0, "good"): 3, (0, "bad"): 1, (2, "good"): 4, (2, "new"): 1})
    recounted, messages, _ = recount_rules(
        replace(UNCOUNTED_RULESET, as_trained=True, stale_counts=True), outcomes
    )
    assert [replace(rule, counts=None) for rule in recounted.rules] == list(UNCOUNTED_RULESET.rules)
    assert [rule.counts for rule in recounted.rules] == [(1, 3, 0), (0, 0, 0), (0, 4, 1)]
    assert not recounted.as_trained
    assert not recounted.stale_counts
    assert parse_rules(format_rules(recounted)).rules == recounted.rules
    assert [message for message in messages if "predicts" in message] == messages[-1:]
    assert "Low: predicts bad" in messages[-1]


def test_evaluate_command_detects_training_rows(cli, cases):
    data = cases / "tennis.csv"
    cli("train", data, "--target", "Play", "-o", "tennis.rules")
    result = json.loads(cli("evaluate", "tennis.rules", data, "--json", "--positive", "yes").stdout)
    assert (result["accuracy"], result["auc"], result["positive"]) == (1, 1, "yes")
    assert "Accuracy on 14 training rows: 100.0%" in cli("evaluate", "tennis.rules", data).stdout
    assert cli("evaluate", "tennis.rules", data, "--positive", "maybe").exit_code == 2
