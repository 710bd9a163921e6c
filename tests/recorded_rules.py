"""Random rule sets that use every part of format 2."""

from dataclasses import replace

from random_rules import PLAIN_VALUES, SPECIAL_CHARACTER_VALUES, generate_any_ruleset

from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.training_record import Baseline, Distribution, TrainingRecord

DIRECTIVE_WORDS = ["otherwise", "the highest score", "points", "ACTION", "for", "rows", "end", "1"]


def generate_recorded_ruleset(rng, special_characters=False):
    """Return any rule set, with policy counts, reason texts, a training record and a baseline."""
    ruleset = generate_any_ruleset(rng, special_characters, imported_features=True)
    texts = [*SPECIAL_CHARACTER_VALUES, *DIRECTIVE_WORDS] if special_characters else PLAIN_VALUES
    policy = tuple(
        replace(
            rule,
            action=rng.choice(texts),
            counts=tuple(rng.choice([0.0, 1.0, 2.5]) for _ in ruleset.classes),
        )
        for rule in ruleset.policy
    )
    ruleset = replace(
        ruleset,
        policy=policy,
        cutoffs=tuple(cutoff._replace(action=rng.choice(texts)) for cutoff in ruleset.cutoffs),
        reason_texts=tuple(
            (column.name, rng.choice(texts)) for column in ruleset.columns if rng.random() < 0.3
        ),
        as_trained=rng.random() < 0.5,
    )
    options = (
        ("max_conditions", 3),
        ("balanced", True),
        ("simplicity", 1e-05),
        ("ignore", rng.sample(texts, rng.randint(0, 2))),
        ("cost", {rng.choice(texts): [5, {"a": 1.5}]}),
    )
    training = TrainingRecord(
        "boost",
        4454,
        "9e12345678901234",
        compute_fingerprint(ruleset),
        options[: rng.randint(0, 5)],
        rng.choice([None, "held-out rows", "5-fold cross-validation"]),
        (("AUC", 0.83), ("log loss", 0.25))[: rng.randint(0, 2)],
    )
    baseline = Baseline(
        tuple((column.name, _build_distribution(column)) for column in ruleset.columns),
        Distribution((1.0, 2.0), (600.0,)) if ruleset.points else None,
        Distribution((1.0,) * (len(ruleset.actions) + 1), categories=ruleset.actions),
    )
    return replace(ruleset, training=training, baseline=baseline)


def _build_distribution(column):
    if column.is_ordered:
        return Distribution((40.0, 35.5, 0.0), (-1.5, 19000.0), missing=5.0)
    categories = (False, True) if column.data_type == "boolean" else column.categories
    return Distribution((3.0,) * (len(categories) + 1), categories=categories)
