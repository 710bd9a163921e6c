"""Point models and strategies of the shapes that `random_rules` does not generate."""

import itertools
import random
from dataclasses import replace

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
from id3gen.rules.value_sets import Categories, Ranges


def compare(name, operator, threshold):
    return Condition(name, Ranges.from_comparison(operator, threshold))


def build_point_ruleset(columns, groups, **fields):
    points = PointModel(tuple(groups), class_cutoff=600)
    return RuleSet(
        "y", ("bad", "good"), tuple(columns), (), positive="bad", points=points, **fields
    )


def build_credit_ruleset():
    """Return a model with one part of each type."""
    columns = [
        Column("Age", "number"),
        Column("Income", "number", missing_as=50.0),
        Column("Records", "text", ("no", "yes"), abstains_on_unseen=True),
        Column("Fraud", "boolean"),
    ]
    has_records = Condition("Records", Categories(frozenset(["yes"])))
    bins = (
        PointRule("S3", (compare("Income", "<", 100),), (-20,)),
        PointRule("S4", (compare("Income", "<", 200),), (5,)),
        PointRule("S5", (), (31,)),
    )
    groups = [
        PointGroup(None, (PointRule("S0", (), (12,)),)),
        PointGroup(None, (PointRule("S1", (has_records,), (-48,), reason="Past arrears"),)),
        PointGroup(None, (PointRule("S2", (compare("Age", ">=", 40),), (7,)),)),
        PointGroup("Income", bins),
    ]
    ruleset = build_point_ruleset(
        columns,
        groups,
        policy=(PolicyRule("P1", (compare("Age", "<", 18),), "decline", reason="Under age"),),
        cutoffs=(Cutoff("decline", "score", 570), Cutoff("refer", "score", 617), Cutoff("accept")),
        reason_texts=(("Income", "Income too low"),),
    )
    is_fraud = Condition("Fraud", Categories(frozenset([True])))
    return replace(ruleset, rules=(Rule("R1", (is_fraud,), "bad", action="report"),))


def list_degenerate_rulesets():
    """Return rule sets that lack a part, or whose input names are the module's own."""
    credit = build_credit_ruleset()
    names = ["score", "index", "indexes", "label", "points", "row score", "predict", "dict"]
    rules = [PointRule(name.replace(" ", "_"), (compare(name, "<", 1),), (3,)) for name in names]
    groups = [PointGroup("# type: ignore", tuple(rules))]
    groups.append(PointGroup(None, (replace(rules[0], id="noqa"),)))
    colliding = build_point_ruleset([Column(name, "number") for name in names], groups)
    groups = [
        replace(group, rules=tuple(replace(rule, points=(0, 3, -3)) for rule in group.rules))
        for group in groups
    ]
    points = PointModel(tuple(groups), class_offsets=(0, -5, 5))
    return [
        credit,
        replace(credit, rules=(), points=None, cutoffs=()),
        replace(credit, rules=(), points=None, cutoffs=(), classes=(), positive=None),
        replace(credit, rules=(), policy=(), cutoffs=(Cutoff("accept"),)),
        replace(credit, rules=(Rule("R1", (), "bad"),), policy=(PolicyRule("P1", (), "refer"),)),
        build_point_ruleset([], credit.points.groups[:1], cutoffs=(Cutoff("accept"),)),
        colliding,
        replace(colliding, classes=("bad", "fair", "good"), points=points),
    ]


def generate_bag(tree_count, depth, column_count=12):
    """Return a point model of complete random trees, with thresholds from 0 to 100."""
    rng, rule_numbers = random.Random(0), itertools.count(1)
    columns = [Column(f"x{index}", "number", missing_as=50.0) for index in range(column_count)]

    def iter_rules(conditions, unused_names):
        if len(conditions) == depth:
            yield PointRule(f"S{next(rule_numbers)}", conditions, (rng.randint(-9, 9),))
            return
        name, threshold = rng.choice(unused_names), rng.randint(1, 99)
        other_names = [other for other in unused_names if other != name]
        for operator in ("<", ">="):
            yield from iter_rules((*conditions, compare(name, operator, threshold)), other_names)

    names = [column.name for column in columns]
    trees = [PointGroup(f"tree {i}", tuple(iter_rules((), names))) for i in range(tree_count)]
    return build_point_ruleset(columns, trees)


def iter_mutants(ruleset):
    """Yield (mutation type, rule set) for each smallest change of one number in `ruleset`."""

    def replace_item(items, index, item):
        return (*items[:index], item, *items[index + 1 :])

    def iter_number_mutants(numbers):
        for (index, number), step in itertools.product(enumerate(numbers), (-1, 1)):
            yield replace_item(numbers, index, number + step)

    def iter_rule_mutants(rule):
        for points in iter_number_mutants(getattr(rule, "points", ())):
            yield "points", replace(rule, points=points)
        for index, (name, values) in enumerate(rule.conditions):
            cuts = values.cuts if ruleset.column[name].data_type == "number" else ()
            for cut_index, (number, is_above) in enumerate(cuts):
                if (number, not is_above) not in cuts:
                    new_cuts = replace_item(cuts, cut_index, (number, not is_above))
                    new_values = Ranges(new_cuts, values.unbounded_below, values.missing)
                    conditions = replace_item(rule.conditions, index, Condition(name, new_values))
                    yield "threshold", replace(rule, conditions=conditions)

    def iter_list_mutants(rules):
        for index, rule in enumerate(rules):
            for mutation_type, mutant in iter_rule_mutants(rule):
                yield mutation_type, replace_item(rules, index, mutant)

    def replace_points(**changes):
        return replace(ruleset, points=replace(ruleset.points, **changes))

    for field in ("policy", "rules"):
        for mutation_type, rules in iter_list_mutants(getattr(ruleset, field)):
            yield mutation_type, replace(ruleset, **{field: rules})
    if (model := ruleset.points) is None:
        return
    for index, group in enumerate(model.groups):
        for mutation_type, rules in iter_list_mutants(group.rules):
            groups = replace_item(model.groups, index, replace(group, rules=rules))
            yield mutation_type, replace_points(groups=groups)
    for offsets in iter_number_mutants(model.class_offsets):
        yield "class offset", replace_points(class_offsets=offsets)
    for step in (-1, 1) if model.class_cutoff is not None else ():
        yield "class cut-off", replace_points(class_cutoff=model.class_cutoff + step)
        for index, cutoff in enumerate(ruleset.cutoffs):
            if cutoff.measure == "score":
                shifted = cutoff._replace(threshold=cutoff.threshold + step)
                cutoffs = replace_item(ruleset.cutoffs, index, shifted)
                yield "action cut-off", replace(ruleset, cutoffs=cutoffs)
