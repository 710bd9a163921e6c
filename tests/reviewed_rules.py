"""Rule sets for the report tests."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from id3gen.api.rule_files import read_ruleset
from id3gen.api.rules import Rules
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import (
    Condition,
    Cutoff,
    PointGroup,
    PointModel,
    PointRule,
    PolicyRule,
    Rule,
    RuleSet,
)
from id3gen.rules.training_record import TrainingRecord
from id3gen.rules.value_sets import Categories

INJECTION_STRINGS = [
    *["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--"],
    *["a|b", "a\\|b", "`x``y`", "[a](http://localhost)", "**b**", "@all #1", "&amp;", "]]>"],
    *["=1+1", "{=A1}", "http://localhost", "end\\", "\\N\\l", 'x"y', "{{x}}", "a\nb", "\x01", " a"],
]


def load_counted_policy():
    """Return the credit policy, with counts of 100 rows per rule."""
    ruleset = read_ruleset(Path(__file__).parent / "cases/credit_policy.rules")
    classes = ("fair risk", "good risk", "poor risk")
    rule_counts = [(5, 5, 90), (90, 5, 5), (5, 90, 5), (25, 30, 45), (90, 10, 0), (5, 90, 5)]
    rules = (
        replace(rule, counts=counts)
        for rule, counts in zip(ruleset.rules, rule_counts, strict=True)
    )
    return replace(ruleset, classes=classes, rules=tuple(rules))


def build_injection_rules():
    """Return a rule set with `INJECTION_STRINGS` in every field that holds user-supplied text."""
    rules = tuple(
        Rule(
            f"R{number}",
            (Condition(text, Categories(frozenset({text}))),),
            text,
            tuple(float(1 + (label == text)) for label in INJECTION_STRINGS),
            reason=text,
            comments=(text.strip(),) if text.isprintable() else (),
        )
        for number, text in enumerate(INJECTION_STRINGS, 1)
    )
    columns = tuple(Column(text, "text", (text,)) for text in INJECTION_STRINGS)
    return RuleSet(
        INJECTION_STRINGS[0] + "!",
        tuple(INJECTION_STRINGS),
        columns,
        rules,
        positive=INJECTION_STRINGS[1],
        comments=(INJECTION_STRINGS[1],),
    )


def build_injection_points():
    """Return a point model with a strategy and a record that have `INJECTION_STRINGS` as texts."""
    ruleset = build_injection_rules()
    first, second, *_ = INJECTION_STRINGS
    groups, policy = [], []
    for rule, text in zip(ruleset.rules, INJECTION_STRINGS, strict=True):
        fields = {"counts": (1.0, 2.0), "reason": text, "comments": rule.comments}
        groups.append(
            PointGroup(text, (PointRule(f"S{rule.id}", rule.conditions, (5,), **fields),))
        )
        policy.append(PolicyRule(f"P{rule.id}", rule.conditions, text, **fields))
    options = (("costs", dict.fromkeys(INJECTION_STRINGS, 2)),)
    return replace(
        ruleset,
        classes=(first, second),
        rules=(),
        points=PointModel(tuple(groups), class_cutoff=603, counts=(50.0, 50.0)),
        policy=tuple(policy[2:]),
        cutoffs=(Cutoff(first, "score", 603), Cutoff(second)),
        training=TrainingRecord(first, 9, second, first, options, second, ((first, 0.5),)),
    )


def evaluate_injection_points(ruleset):
    rows = [
        {**dict.fromkeys(INJECTION_STRINGS, "other"), text: text, ruleset.target: label}
        for text in INJECTION_STRINGS
        for label in ruleset.classes
    ]
    rows.append({**rows[0], INJECTION_STRINGS[0]: "other"})
    return Rules(ruleset).evaluate(pd.DataFrame(rows))
