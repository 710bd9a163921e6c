"""Summary lines about a learned rule set: what it pooled, and what it has no evidence for."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from id3gen.base.text_format import format_count, format_list
from id3gen.learn.binning import BinLayout, ColumnBins
from id3gen.learn.class_costs import build_cost_matrix, choose_classes
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.rules.columns import normalize_number
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.tables.rare_values import MIN_LISTED_ROW_COUNT, find_rare_values

_SUGGESTED_COSTS = (2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def describe_pooling(unscreened: BinLayout, screened: BinLayout) -> Iterator[str]:
    """Yield the columns that `screen_categories` dropped, and those that have pooled values."""
    bins_by_name = {bins.profile.name: bins for bins in screened.columns}
    dropped = [bins for bins in unscreened.columns if bins.profile.name not in bins_by_name]
    for has_categories, reason in (
        (False, f"each of their many values has fewer than {MIN_LISTED_ROW_COUNT} rows"),
        (True, "their many values show no more than chance differences"),
    ):
        names = [bins.profile.name for bins in dropped if bool(bins.categories) == has_categories]
        if names:
            yield f"Left out, because {reason}: {format_list(list(map(format_name, names)), 20)}."
    pooled = [
        f"{format_name(name)} ({pooled_count:,} of {bins.profile.distinct_count:,})"
        for name, bins in bins_by_name.items()
        if bins.has_pooled_bin
        and (pooled_count := bins.profile.distinct_count - len(bins.categories))
    ]
    if pooled:
        yield f"Pooled the values with too little evidence of their own: {format_list(pooled, 20)}."


def describe_rules(
    ruleset: RuleSet,
    layout: BinLayout,
    objective: Objective,
    options: LearnOptions,
    typed_labels: Sequence[Label],
) -> Iterator[str]:
    """Yield what the training rows do not support, and the classes that no rule predicts."""
    for bins in layout.columns:
        yield from _describe_unseen_codes(bins)
        if (column := ruleset.column.get(bins.profile.name)) and column.abstains_on_unseen:
            yield from _describe_rare_abstentions(bins)
    if ruleset.points is not None:
        return
    if empty_ids := [rule.id for rule in ruleset.rules if not any(rule.counts or ())]:
        yield f"No training row supports {format_list(empty_ids)}, so the class there is a guess."
    predicted = {*typed_labels, *(rule.label for rule in ruleset.rules)}
    if unpredicted := [label for label in ruleset.classes if label not in predicted]:
        class_names = format_list(list(map(format_label, unpredicted)), conjunction="or")
        remedy = _suggest_remedy(ruleset, unpredicted[0], objective, options)
        yield f"No rule predicts {class_names}. {remedy}".rstrip()


def _describe_unseen_codes(bins: ColumnBins) -> Iterator[str]:
    if codes := [code for code in bins.codes if code not in bins.profile.numbers]:
        code_list = format_list([str(normalize_number(code)) for code in codes], conjunction="or")
        yield (
            f"No training row has the code {code_list} in {format_name(bins.profile.name)}, "
            "so the class that the rules give it is a guess."
        )


def _describe_rare_abstentions(bins: ColumnBins) -> Iterator[str]:
    profile = bins.profile
    is_rare = find_rare_values(profile.row_counts, profile.distinct_count)
    row_count = int(profile.row_counts[is_rare].sum()) + profile.unlisted_row_count
    if row_count and not profile.levels:
        yield (
            f"Values of {format_name(profile.name)} with fewer than {MIN_LISTED_ROW_COUNT} rows "
            f"count as unseen, so {format_count(row_count, 'training row')} would get no class."
        )


def _suggest_remedy(
    ruleset: RuleSet, label: Label, objective: Objective, options: LearnOptions
) -> str:
    """Return the flags under which some rules, but not all, would predict `label`."""
    if len(ruleset.rules) == 1:
        if options.max_rules == 1:
            return "--max-rules 1 allows only one class."
        return "No column separates the classes."
    class_index = ruleset.classes.index(label)
    rule_counts = np.array([rule.counts for rule in ruleset.rules])

    def is_effective(objective: Objective, costs: dict[object, object]) -> bool:
        cost_matrix = build_cost_matrix(costs, ruleset.classes)
        chosen = set(choose_classes(rule_counts, objective, cost_matrix))
        return class_index in chosen and len(chosen) > 1

    flags = []
    costs: dict[object, object] = {**options.costs}
    if not options.balanced and is_effective(replace(objective, is_balanced=True), costs):
        flags.append("--balanced")
    label_text = str(label).lower() if isinstance(label, bool) else str(label)
    for cost in _SUGGESTED_COSTS:
        if is_effective(objective, costs | {label_text: cost}):
            flags.append(f"--cost {shlex.quote(f'{label_text}={cost}')}")
            break
    return f"{' or '.join(flags)} would change that." if flags else ""
