"""Evaluate the trees of --bag on the rows that their bootstrap samples lacked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from id3gen.evaluation.evaluator import pool_folds
from id3gen.evaluation.result import Evaluation
from id3gen.learn.bagging import OutOfBagScores
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.contingency_table import CountOptions
from id3gen.scoring.outcome_accumulator import OutcomeAccumulator, RowAttributes
from id3gen.scoring.outcome_counting import build_rule_matches
from id3gen.scoring.plan_executor import UNCOVERED
from id3gen.tables.labels import Labels


def evaluate_out_of_bag(ruleset: RuleSet, parts: Sequence[OutOfBagScores]) -> Evaluation:
    """Return the metrics of the points alone. `parts` have no row that a typed rule takes."""
    model = replace(ruleset, rules=(), policy=())
    accumulator = OutcomeAccumulator([model], CountOptions())
    for scores, labels, weights in parts:
        no_matches = np.full(len(labels), UNCOVERED, np.int32)
        matches = build_rule_matches(
            no_matches, no_matches, np.zeros(len(labels), np.bool_), scores.T
        )
        accumulator.add_outcomes(
            [matches], RowAttributes(Labels(model.classes, labels, []), weights)
        )
    basis = "out-of-bag rows" + (" beneath the policy" if ruleset.rules or ruleset.policy else "")
    return pool_folds([(model, accumulator.build_table())], basis)
