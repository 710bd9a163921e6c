"""Rule sets whose input space is small enough for a test to enumerate."""

import datetime
import itertools
from dataclasses import replace

import oracle
from random_rules import DAY_NUMBERS, THRESHOLDS, generate_ruleset

from id3gen.rules.columns import from_day_number


def generate_small_ruleset(rng):
    while len((ruleset := generate_ruleset(rng)).columns) > 3 or len(ruleset.rules) > 8:
        pass
    if rng.random() < 0.5:
        return replace(ruleset, rules=tuple(replace(rule, counts=None) for rule in ruleset.rules))
    return ruleset


def enumerate_values(column, *rulesets):
    """Return values on and beside every threshold, in ascending order, then a missing value."""
    if column.data_type == "text":
        return ["a", "b", "c", "d", "e", "unseen", None]
    if column.data_type == "boolean":
        return [False, True, None]
    thresholds = {
        number
        for ruleset in rulesets
        for rule in ruleset.all_rules
        for name, values in rule.conditions
        if name == column.name
        for number, _ in values.cuts
    } or {DAY_NUMBERS[0] if column.data_type == "date" else THRESHOLDS[0]}
    step = 1 if column.data_type == "date" else 0.001
    numbers = sorted(
        {number + offset for number in {*thresholds, *column.codes} for offset in (-step, 0, step)}
    )
    return [*map(from_day_number if column.data_type == "date" else float, numbers), None]


def enumerate_rows(*rulesets):
    """Return all rows, except those on which every one of `rulesets` abstains."""
    domains = {column.name: enumerate_values(column, *rulesets) for column in rulesets[0].columns}
    rows = (dict(zip(domains, row, strict=True)) for row in itertools.product(*domains.values()))
    return [
        row
        for row in rows
        if not all(oracle.list_abstaining_inputs(ruleset, row) for ruleset in rulesets)
    ]


def parse_example(ruleset, example):
    """Convert the `example` of a finding or a change to a row for the oracle."""
    dates = {
        name: datetime.date.fromisoformat(value)
        for name, value in example.items()
        if value and ruleset.column[name].data_type == "date"
    }
    return dict.fromkeys(ruleset.column) | dict(example) | dates


def satisfies_conditions(ruleset, conditions, row):
    return all(
        oracle.satisfies(oracle.prepare_value(ruleset.column[name], row[name])[0], values)
        for name, values in conditions
    )
