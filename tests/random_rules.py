"""Seeded random rule sets, and input rows with their boundary values."""

import datetime
import itertools
import math
import re
from dataclasses import replace
from decimal import Decimal

from oracle import STRPTIME_FORMATS

from id3gen.rules.columns import Column, from_day_number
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
from id3gen.rules.score_scale import Calibration, ScoreScale
from id3gen.rules.value_sets import Categories, Ranges

PLAIN_VALUES = ["a", "b", "c", "d", "e"]
SPECIAL_CHARACTER_VALUES = [
    *["a", "A", "a ", "a,a", "O'Brien", "a\\b", "end\\", 'x"y', "50%", "%s", " :a", "{{x}}", "{#"],
    *["${x}", "line\nbreak", "cr\rx", "é", "e\u0301", "😀", "😁", "01", "1", "NA", "None", "true"],
    *["<=30", "in", "--", "/*", "*/", "#x", "\u2028", "`", "?", "=1+1", "</script>"],
]
PLAIN_NAMES = ["c1", "c2", "c3", "c4", "c5"]
SPECIAL_CHARACTER_NAMES = [
    *["Loan Amount", "order", "class", "a.b", "prediction", "rule", "row", "Độ ẩm", "1st", "fi"],
    *["ﬁ", "it's", 'q"q', "b`t", "50%", "{{n}}", "x and y", "a\\b", "[z]", "t", "assumed", "2024"],
]
THRESHOLDS = [-2.5, 0.0, 0.1, 0.005754, 1.0, 2.0, 20000.0, 16777217.0]
DAY_NUMBERS = [19000.0, 19001.0, 19030.0, 19800.0]
CODES = (-999.0, 1.0)
CLASS_LABELS = [("good", "bad"), ("a", "b", "c"), (0, 1), (False, True)]
NOTATIONS = {
    "number": [
        *[("1.234,5",), ("1 234,5 €",), ("$1,234.5", "($1,234.5)"), ("1,234.5K",), ("1234.5%",)],
        *[("1234.5% as a fraction",), ("H:MM:SS",)],
    ],
    "date": [(notation,) for notation in STRPTIME_FORMATS],
}


def generate_column(rng, name, special_characters):
    data_type = rng.choice(["number", "number", "text", "text", "boolean", "date"])
    imputes_missing = rng.random() < 0.5
    abstains_on_missing = not imputes_missing and rng.random() < 0.25
    if data_type == "text":
        candidates = rng.sample(SPECIAL_CHARACTER_VALUES if special_characters else PLAIN_VALUES, 5)
        is_ordinal = rng.random() < 0.3
        categories = tuple(
            candidates[:4] if is_ordinal else sorted(candidates[: rng.randint(2, 4)])
        )
        unseen_as = rng.choice([None, rng.choice(categories)])
        return Column(
            name,
            data_type,
            categories,
            missing_as=rng.choice(categories) if imputes_missing else None,
            unseen_as=unseen_as,
            spellings=((candidates[4], rng.choice([None, *categories])),)
            if rng.random() < 0.3
            else (),
            is_ordinal=is_ordinal,
            abstains_on_missing=abstains_on_missing,
            abstains_on_unseen=unseen_as is None and rng.random() < 0.3,
        )
    candidates = {"number": THRESHOLDS, "date": DAY_NUMBERS, "boolean": [False, True]}[data_type]
    codes = CODES if data_type == "number" and rng.random() < 0.2 else ()
    return Column(
        name,
        data_type,
        missing_as=rng.choice(candidates) if imputes_missing else None,
        codes=codes,
        abstains_on_missing=abstains_on_missing,
    )


def generate_value_set(rng, column):
    """Return a value set that contains some, but not all, of the domain of `column`."""
    while True:
        missing = column.missing_as is None and rng.random() < 0.3
        if column.is_ordered:
            candidates = DAY_NUMBERS if column.data_type == "date" else THRESHOLDS
            cuts = {
                (rng.choice(candidates), rng.random() < 0.3)
                for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))
            }
            values = Ranges(tuple(sorted(cuts)), rng.random() < 0.5, missing)
            values = values.align_to_days() if column.data_type == "date" else values
            values -= Ranges.from_points(code for code in column.codes if rng.random() < 0.7)
        elif column.is_ordinal and rng.random() < 0.7:
            start, stop = sorted(rng.sample(range(len(column.categories) + 1), 2))
            values = Categories(frozenset(column.categories[start:stop]), missing=missing)
        else:
            candidates = column.categories or [False, True]
            members = frozenset(rng.sample(candidates, rng.randint(0, len(candidates) - 1)))
            values = Categories(members, rng.random() < 0.3, missing)
        if values & column.domain and column.domain - values:
            return values


def _generate_tree_paths(rng, columns, path, depth):
    """Return the root-to-leaf paths of a random subtree below `path`, as value sets by column."""
    column = rng.choice(columns)
    values, reachable = generate_value_set(rng, column), path.get(column.name, column.domain)
    if depth == 0 or not reachable & values or not reachable - values:
        return [path]
    return [
        leaf_path
        for subset in (reachable & values, reachable - values)
        for leaf_path in _generate_tree_paths(rng, columns, path | {column.name: subset}, depth - 1)
    ]


def generate_ruleset(rng, special_characters=False):
    """Return a tree, an overlapping rule list, or a tree with rules removed and inserted."""
    names = rng.sample(
        SPECIAL_CHARACTER_NAMES if special_characters else PLAIN_NAMES, rng.randint(1, 5)
    )
    columns = [generate_column(rng, name, special_characters) for name in names]
    shape = rng.choice(["tree", "list", "edited"])
    paths = [] if shape == "list" else _generate_tree_paths(rng, columns, {}, 4)
    if shape == "edited":
        paths = [path for path in paths if rng.random() < 0.8]
    for _ in range({"tree": 0, "list": rng.randint(1, 9), "edited": rng.randint(1, 3)}[shape]):
        tested_columns = rng.sample(columns, rng.randint(1, min(3, len(columns))))
        path = {column.name: generate_value_set(rng, column) for column in tested_columns}
        paths.insert(rng.randint(0, len(paths)), path)
    if shape != "tree" and rng.random() < 0.5:
        paths.append({})
    classes = rng.choice(CLASS_LABELS)
    if special_characters and rng.random() < 0.7:
        classes = tuple(rng.sample(SPECIAL_CHARACTER_VALUES, 3))
    rules = [
        Rule(
            f"R{number}",
            tuple(Condition(*item) for item in path.items()),
            rng.choice(classes),
            tuple(float(rng.randint(1, 50)) for _ in classes),
            reason=rng.choice(SPECIAL_CHARACTER_VALUES)
            if special_characters and rng.random() < 0.2
            else None,
        )
        for number, path in enumerate(paths, 1)
    ]
    if rng.random() < 0.2:
        rules = [replace(rule, counts=None) for rule in rules]
    return RuleSet("Class", classes, tuple(columns), tuple(rules), ordered=shape != "tree")


def _generate_conditions(rng, columns):
    tested_columns = rng.sample(columns, rng.randint(1, min(3, len(columns))))
    return tuple(
        Condition(column.name, generate_value_set(rng, column)) for column in tested_columns
    )


def generate_point_ruleset(rng, special_characters=False):
    """Return a point model of single rules and groups, sometimes below a few class rules."""
    ruleset = generate_ruleset(rng, special_characters)
    columns, class_count = list(ruleset.columns), len(ruleset.classes)
    score_count = 1 if class_count == 2 else class_count
    texts = SPECIAL_CHARACTER_VALUES if special_characters else PLAIN_VALUES
    rule_numbers, has_counts = itertools.count(1), ruleset.probabilities is not None

    def generate_counts():
        return tuple(float(rng.randint(1, 50)) for _ in ruleset.classes) if has_counts else None

    def generate_rule(conditions):
        # Multiples of 10 make tied scores, and scores at a cut-off, frequent.
        points = tuple(10 * rng.randint(-4, 4) for _ in range(score_count))
        reason = rng.choice(texts) if rng.random() < 0.2 else None
        return PointRule(f"S{next(rule_numbers)}", conditions, points, generate_counts(), reason)

    groups = [PointGroup(None, (generate_rule(()),))] if rng.random() < 0.8 else []
    for _ in range(rng.randint(1, 5)):
        groups.append(PointGroup(None, (generate_rule(_generate_conditions(rng, columns)),)))
    for name in rng.sample(texts, rng.randint(0, 3)):
        paths = _generate_tree_paths(rng, columns, {}, 3)
        conditions = [tuple(Condition(*item) for item in path.items()) for path in paths]
        if rng.random() < 0.4:
            conditions = [_generate_conditions(rng, columns) for _ in range(rng.randint(1, 3))]
            conditions += [()] * rng.randint(0, 1)
        groups.append(PointGroup(name, tuple(map(generate_rule, conditions))))
    calibration = Calibration(tuple(rng.choice([0.7, 17.3]) for _ in range(score_count)), 21.4)
    scale = ScoreScale(rng.choice([600, 0]), rng.choice([20.0, 1.0]), rng.choice([20.0, 40.0]))
    points = PointModel(
        tuple(groups),
        replace(scale, calibration=calibration) if rng.random() < 0.3 else scale,
        scale.base + 10 * rng.randint(-2, 2) if score_count == 1 else None,
        () if score_count == 1 else tuple(rng.choice([0, 0, 10]) for _ in ruleset.classes),
        generate_counts(),
    )
    rules = [rule for rule in ruleset.rules[: rng.choice([0, 0, 2])] if rule.conditions]
    positive = rng.choice(ruleset.classes) if score_count == 1 else None
    return replace(ruleset, rules=tuple(rules), points=points, positive=positive)


def add_strategy(rng, ruleset, special_characters=False):
    """Return `ruleset` with some of: policy rules, actions of class rules, and cut-offs."""
    texts = SPECIAL_CHARACTER_VALUES if special_characters else PLAIN_VALUES
    actions = rng.sample(texts, 3) if special_characters else ["decline", "refer", "accept"]
    raw_columns = [column.unintercepted for column in ruleset.columns]
    policy = tuple(
        PolicyRule(
            f"P{number}",
            _generate_conditions(rng, raw_columns),
            rng.choice(actions),
            reason=rng.choice(texts) if rng.random() < 0.5 else None,
        )
        for number in range(1, rng.randint(1, 4))
    )
    rules = tuple(
        replace(rule, action=rng.choice(actions)) if rng.random() < 0.2 else rule
        for rule in ruleset.rules
    )
    points, cutoffs = ruleset.points, []
    if points and points.score_count == 1 and rng.random() < 0.6:
        thresholds = [points.scale.base - 20.0, points.scale.base + 10.0]
        cutoffs = [Cutoff(actions[index], "score", thresholds[index]) for index in range(2)]
    elif ruleset.probabilities or (points and points.score_count == 1):
        thresholds = [0.61, rng.choice([0.07, 0.37])]
        cutoffs = [Cutoff(actions[index], "probability", thresholds[index]) for index in range(2)]
    if cutoffs and rng.random() < 0.8:
        cutoffs.append(Cutoff(actions[2]))
    if points and points.score_count > 1:
        margins = [Cutoff(actions[0], "score", -10.0), Cutoff(actions[1], "score", 5.0)]
        cutoffs = [*margins, Cutoff(actions[2])][: len(policy) + 1]
    positive = ruleset.classes[0] if ruleset.positive is None else ruleset.positive
    return replace(ruleset, rules=rules, policy=policy, cutoffs=tuple(cutoffs), positive=positive)


def add_imported_features(rng, ruleset):
    """Return `ruleset` with unsmoothed probabilities, or with a linear scale or 64-bit scores."""
    if (model := ruleset.points) is None:
        return replace(ruleset, is_smoothed=False)
    # The odd factor sets low-order bits, which a 32-bit integer or float would lose.
    is_linear, factor = rng.choice([(True, 1), (True, 10**12 + 1), (False, 10**12 + 1)])
    scale, calibration = model.scale, model.scale.calibration
    if calibration:
        calibration = replace(calibration, points_to_double=calibration.points_to_double * factor)
    if is_linear:
        # Scores below 0 and above the total are frequent.
        new_scale = ScoreScale.from_total(64 * factor, calibration)
    else:
        points_to_double = scale.points_to_double * factor
        new_scale = ScoreScale(scale.base * factor, scale.odds, points_to_double, calibration)

    def convert_score(score):
        return (score - scale.base) * factor + new_scale.base

    def convert_threshold(threshold):
        return threshold * factor if model.class_offsets else convert_score(threshold)

    def convert_rule(rule):
        return replace(rule, points=tuple(points * factor for points in rule.points))

    model = PointModel(
        tuple(
            replace(group, rules=tuple(map(convert_rule, group.rules))) for group in model.groups
        ),
        new_scale,
        None if model.class_cutoff is None else convert_score(model.class_cutoff),
        tuple(offset * factor for offset in model.class_offsets),
        model.counts,
    )
    cutoffs = tuple(
        cutoff._replace(threshold=convert_threshold(cutoff.threshold))
        if cutoff.measure == "score"
        else cutoff
        for cutoff in ruleset.cutoffs
    )
    return replace(ruleset, points=model, cutoffs=cutoffs)


def generate_any_ruleset(rng, special_characters=False, imported_features=False):
    """Return a rule list or a point model, usually with a strategy.

    With `imported_features`, half of the results have those of `add_imported_features`.
    """
    ruleset = rng.choice([generate_ruleset, generate_point_ruleset])(rng, special_characters)
    if rng.random() < 0.7:
        ruleset = add_strategy(rng, ruleset, special_characters)
    if imported_features and rng.random() < 0.5:
        ruleset = add_imported_features(rng, ruleset)
    return ruleset


def list_sample_values(column):
    """Return cell values that cover every segment of any set from `generate_value_set`."""
    if column.data_type == "text":
        spellings = [spelling for spelling, _ in column.spellings]
        return [
            *column.categories,
            *spellings,
            column.categories[0].upper() + "_",
            "unseen",
            "",
            None,
        ]
    if column.data_type == "boolean":
        return [False, True, None]
    if column.data_type == "date":
        days = [
            from_day_number(day) + datetime.timedelta(days=offset)
            for day in DAY_NUMBERS
            for offset in (-1, 0, 1)
        ]
        return [*days, None]
    neighbors = [
        math.nextafter(threshold, direction)
        for threshold in THRESHOLDS
        for direction in (-math.inf, math.inf)
    ]
    return [*THRESHOLDS, *neighbors, -999.0, -1e4, None, None]


def generate_rows(rng, ruleset, row_count):
    candidates_by_column = {column.name: list_sample_values(column) for column in ruleset.columns}
    return [
        {name: rng.choice(candidates) for name, candidates in candidates_by_column.items()}
        for _ in range(row_count)
    ]


def add_input_formats(rng, ruleset):
    """Return `ruleset` with notations for most of its number and date columns."""
    columns = tuple(
        replace(column, written_as=rng.choice([(), *NOTATIONS[column.data_type]]))
        if column.is_ordered
        else column
        for column in ruleset.columns
    )
    return replace(ruleset, columns=columns)


def format_cell(column, value):
    """Return `value` in the notation of `column`, with at most 9 decimals."""
    if value is None or not column.written_as:
        return value
    notation = column.written_as[0]
    if column.data_type == "date":
        return value.strftime(STRPTIME_FORMATS[notation])
    number, sign = abs(Decimal(f"{value:.9f}")), "-" if value < 0 else ""
    if notation == "H:MM:SS":
        return f"{sign}{number // 3600}:{number // 60 % 60:02}:{number % 60:012.9f}"
    number *= 100 if "fraction" in notation else Decimal("0.001") if "K" in notation else 1
    prefix, separator, mark, suffix = re.match(r"(\D*)1(\D?)234(.)5( €|\S*)", notation).groups()
    digits = f"{number.normalize():,f}".translate({ord(","): separator, ord("."): mark})
    return f"({prefix}{digits})" if sign and prefix else f"{sign}{prefix}{digits}{suffix}"


def format_rows(ruleset, rows):
    return [
        {column.name: format_cell(column, row[column.name]) for column in ruleset.columns}
        for row in rows
    ]
