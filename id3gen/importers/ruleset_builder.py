"""Build the rule set of a tree model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from id3gen.base.errors import Id3genError
from id3gen.importers.leaf_paths import LeafPath, list_leaf_paths
from id3gen.importers.leaf_points import create_point_converter
from id3gen.importers.options import ImportOptions
from id3gen.importers.tree_model import TreeModel
from id3gen.rules.ruleset import (
    MAX_RULES,
    Label,
    PointGroup,
    PointModel,
    PointRule,
    Rule,
    RuleSet,
    resolve_class,
)
from id3gen.rules.validation import check_well_formed


def build_ruleset(model: TreeModel, options: ImportOptions, source: str) -> RuleSet:
    classes = tuple(options.classes or model.classes)
    if len(classes) != len(model.classes):
        raise Id3genError(
            f"--class names {len(classes)} classes, and the model has {len(model.classes)}."
        )
    positive = classes[1] if len(classes) == 2 else None
    if options.positive is not None:
        positive = resolve_class(options.positive, classes, "--positive")
    columns, paths_by_tree = list_leaf_paths(model)
    ruleset = RuleSet(
        options.target, classes, (), (), positive=positive, as_trained=True, source=source
    )
    if model.kind == "tree" or len(classes) == 1:
        rules = _build_class_rules(paths_by_tree[0], classes)
        ruleset = replace(ruleset, rules=rules, is_smoothed=False)
    else:
        positive_index = 0 if positive is None else classes.index(positive)
        ruleset = replace(ruleset, points=_build_point_model(model, paths_by_tree, positive_index))
    if len(ruleset.all_rules) > MAX_RULES:
        raise Id3genError(
            f"the model needs {len(ruleset.all_rules):,} rules, and the limit is {MAX_RULES:,}. "
            "Fit fewer trees, or limit their leaves or depth."
        )
    tested_columns = tuple(column for column in columns if column.name in ruleset.tests)
    ruleset = replace(ruleset, columns=tested_columns)
    check_well_formed(ruleset)
    return ruleset


def _build_class_rules(paths: Sequence[LeafPath], classes: Sequence[Label]) -> tuple[Rule, ...]:
    rules = []
    for number, (conditions, leaf) in enumerate(paths, 1):
        counts = tuple(leaf.values)
        rules.append(Rule(f"R{number}", conditions, classes[counts.index(max(counts))], counts))
    return tuple(rules)


def _build_point_model(
    model: TreeModel, paths_by_tree: Sequence[Sequence[LeafPath]], positive_index: int
) -> PointModel:
    scale, convert_values, even_score_doubled = create_point_converter(model, positive_index)
    groups, rule_numbers = [], count(1)
    if model.intercepts and any(intercept := convert_values(model.intercepts)):
        groups.append(PointGroup(None, (PointRule("S0", (), intercept),)))
    for tree_number, paths in enumerate(paths_by_tree, 1):
        entries = [(conditions, convert_values(leaf.values)) for conditions, leaf in paths]
        if model.kind == "forest":
            # With two classes, half of the pure leaves add nothing.
            entries = [entry for entry in entries if any(entry[1])] or entries
        rules = tuple(PointRule(f"S{next(rule_numbers)}", *entry) for entry in entries)
        groups.append(PointGroup(f"tree_{tree_number}", rules))
    if len(model.classes) > 2:
        return PointModel(tuple(groups), scale, class_offsets=(0,) * len(model.classes))
    is_tie_positive = positive_index == int(model.predicts_last_class_on_tie)
    return PointModel(tuple(groups), scale, (even_score_doubled + is_tie_positive + 1) // 2)
