"""A naive first-match evaluator: the reference implementation for every output format."""

import datetime
import math
import re
import unicodedata
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from id3gen.rules.reason_codes import build_reason_codes
from id3gen.rules.value_sets import Categories


class Prediction(NamedTuple):
    label: object
    rule: str | None
    probabilities: tuple | None
    assumed: list
    scores: tuple = ()
    action: str | None = None


TRUE_WORDS = "true", "yes", "y", "t", "1"
FALSE_WORDS = "false", "no", "n", "f", "0"
STRPTIME_FORMATS = {
    "DD.MM.YYYY": "%d.%m.%Y",
    "MM/DD/YYYY": "%m/%d/%Y",
    "DD MMM YYYY": "%d %b %Y",
    "YYYYMMDD": "%Y%m%d",
    "MMM-YYYY": "%b-%Y",
}


def parse_formatted_text(column, text):
    """Return the value of `text`, which must fit a notation that `random_rules` generates."""
    notation = column.written_as[0]
    if column.data_type == "date":
        return datetime.date.strptime(text, STRPTIME_FORMATS[notation])
    if notation == "H:MM:SS":
        hours, minutes, seconds = map(float, text.lstrip("-").split(":"))
        return math.copysign(hours * 3600 + minutes * 60 + seconds, -(text[0] == "-"))
    decimal_mark = notation[notation.index("5") - 1]
    number = Decimal(re.sub(f"[^0-9{decimal_mark}]", "", text).replace(",", "."))
    if "fraction" in notation:
        number /= 100
    if "K" in text:
        number *= 1000
    return float(-number if "-" in text or "(" in text else number)


def match_unlisted_text(column, cell, categories):
    """Return what `cell` denotes, for the spaces, accents and words that the tests generate."""

    def normalize(text):
        return unicodedata.normalize("NFC", text.strip(" \t\r\n\xa0")).replace("\xa0", " ")

    text = normalize(cell)
    if not text or column.data_type != "text" or text in (*categories, *dict(column.spellings)):
        return text
    matches = [category for category in sorted(categories) if normalize(category) == text]
    word = re.sub(r"^([-+.0-9]*[0-9])\.0+$", r"\1", text)
    if matches or word in categories:
        return matches[-1] if matches else word
    lower_case_categories = [category.lower() for category in categories]
    is_flag = len("".join(categories)) > 1 and any(
        sorted(lower_case_categories) in ([true], [false], [false, true])
        for true, false in zip(TRUE_WORDS, FALSE_WORDS, strict=True)
    )
    words = next((words for words in (TRUE_WORDS, FALSE_WORDS) if word.lower() in words), ())
    return next((name for name in categories if is_flag and name.lower() in words), text)


def prepare_value(column, cell, tested_texts=()):
    """Return `cell` after spelling replacement and imputation, and whether it was imputed."""
    if isinstance(cell, str):
        if cell not in (*column.categories, *dict(column.spellings), *tested_texts):
            cell = match_unlisted_text(column, cell, {*column.categories, *tested_texts})
        cell = dict(column.spellings).get(cell, cell)
    if isinstance(cell, str) and cell and column.written_as:
        cell = parse_formatted_text(column, cell)
    if isinstance(cell, datetime.date):
        cell = cell.toordinal() - datetime.date(1970, 1, 1).toordinal()
    if cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell)):
        return column.missing_as, column.missing_as is not None
    if column.unseen_as is not None and cell not in column.categories:
        return column.unseen_as, True
    return cell, False


def is_abstained(column, cell):
    """Return whether the COLUMN line says that `cell` gets no class."""
    value, _ = prepare_value(column, cell)
    if value is None:
        return column.abstains_on_missing
    return column.abstains_on_unseen and value not in column.categories


def list_abstaining_inputs(ruleset, row):
    return [column.name for column in ruleset.inputs if is_abstained(column, row[column.name])]


def satisfies(value, values):
    if value is None:
        return values.missing
    if isinstance(values, Categories):
        return (value in values.members) != values.negated
    lower_cut_count = sum(
        value > number if is_above else value >= number for number, is_above in values.cuts
    )
    return values.unbounded_below != (lower_cut_count % 2 == 1)


def compute_probabilities(ruleset, rule):
    """Return (count_k + prior_k) / (row_count + 1) for each class k, as in docs/rules.md.

    Return None if any rule of `ruleset` has no counts, or if all counts are 0.
    """
    if any(other.counts is None for other in ruleset.rules):
        return None
    class_indexes = range(len(ruleset.classes))
    class_totals = [sum(other.counts[k] for other in ruleset.rules) for k in class_indexes]
    if sum(class_totals) == 0:
        return None
    if not ruleset.is_smoothed and any(rule.counts):
        return tuple(count / sum(rule.counts) for count in rule.counts)
    return tuple(
        (rule.counts[k] + class_totals[k] / sum(class_totals)) / (sum(rule.counts) + 1)
        for k in class_indexes
    )


def list_tested_texts(ruleset, column):
    """Return the categories that conditions name, which a column need not declare."""
    value_sets = ruleset.tests[column.name] if column.data_type == "text" else ()
    return [member for values in value_sets for member in values.members]


def predict_row(ruleset, row):
    prepared = {
        column.name: prepare_value(column, row[column.name], list_tested_texts(ruleset, column))
        for column in ruleset.inputs
    }
    abstaining = list_abstaining_inputs(ruleset, row)
    assumed = [
        name for name, (_, is_imputed) in prepared.items() if is_imputed or name in abstaining
    ]
    values = {name: value for name, (value, _) in prepared.items()}
    policy_rule = find_first_match(ruleset.policy, read_policy_values(ruleset, row))
    rule = None if abstaining else find_first_match(ruleset.rules, values)
    label, probabilities, scores = None, None, ()
    if ruleset.points and not abstaining:
        scores = add_points(ruleset.points, values)
        label, probabilities = interpret_scores(ruleset, scores)
    if rule:
        label, probabilities = rule.label, probabilities or compute_probabilities(ruleset, rule)
    deciding_rule = policy_rule or rule
    action = deciding_rule and deciding_rule.action
    if action is None and label is not None:
        action = apply_cutoffs(ruleset, scores, probabilities)
    rule_id = deciding_rule and deciding_rule.id
    return Prediction(label, rule_id, probabilities, assumed, scores, action)


def find_first_match(rules, values):
    for rule in rules:
        if all(satisfies(values[name], value_set) for name, value_set in rule.conditions):
            return rule
    return None


def read_policy_values(ruleset, row):
    """Return the values that policy rules test, which are not imputed."""
    return {
        column.name: prepare_value(
            replace(column, missing_as=None, unseen_as=None),
            row[column.name],
            list_tested_texts(ruleset, column),
        )[0]
        for column in (ruleset.inputs if ruleset.policy else ())
    }


def add_points(model, values):
    matches = [find_first_match(group.rules, values) for group in model.groups]
    return tuple(
        model.scale.base + sum(rule.points[index] for rule in matches if rule)
        for index in range(len(model.class_offsets) or 1)
    )


def interpret_scores(ruleset, scores):
    """Return the class and the probabilities, by the formulas of docs/rules.md."""
    model, classes = ruleset.points, ruleset.classes
    scale = model.scale.calibration or model.scale
    odds = scale.odds if model.scale.calibration else [scale.odds] * len(scores)
    if model.scale.total and not model.scale.calibration:
        weights = [max(score, 0) for score in scores]
        positive_weight = max(model.scale.total - weights[0], 0)
        if len(classes) > 2 and not any(weights):
            weights = [1] * len(classes)
    else:
        weights = [
            odds[index] * 2 ** ((score - model.scale.base) / scale.points_to_double)
            for index, score in enumerate(scores)
        ]
        positive_weight = 1
    if len(classes) == 2:
        weights = [
            positive_weight if label == ruleset.positive else weights[0] for label in classes
        ]
        is_positive = scores[0] < model.class_cutoff
        [label] = [label for label in classes if (label == ruleset.positive) == is_positive]
    else:
        label = classes[max(range(len(classes)), key=lambda k: scores[k] + model.class_offsets[k])]
    return label, tuple(weight / sum(weights) for weight in weights)


def apply_cutoffs(ruleset, scores, probabilities):
    if ruleset.cutoffs and scores and len(scores) > 1:
        other_scores = dict(zip(ruleset.classes, scores, strict=True))
        positive_score = other_scores.pop(ruleset.positive)
        scores = [max(other_scores.values()) - positive_score]
    for action, measure, threshold in ruleset.cutoffs:
        if measure == "probability":
            is_met = probabilities[ruleset.classes.index(ruleset.positive)] >= threshold
        else:
            is_met = measure is None or scores[0] < threshold
        if is_met:
            return action
    return None


def list_reasons(ruleset, row, reason_count):
    """Return the row's reason codes, padded with None, by evaluating the product's loss tables."""
    codes = build_reason_codes(ruleset)

    def find_match_index(rules, values):
        rule = find_first_match(rules, values)
        return next((index for index, other in enumerate(rules) if other is rule), len(rules))

    policy_index = find_match_index(ruleset.policy, read_policy_values(ruleset, row))
    indexes = list(codes.policy[policy_index : policy_index + 1])
    if not list_abstaining_inputs(ruleset, row):
        values = {
            column.name: prepare_value(
                column, row[column.name], list_tested_texts(ruleset, column)
            )[0]
            for column in ruleset.inputs
        }
        indexes += [*codes.rules, ()][find_match_index(ruleset.rules, values)]
        sums = [0] * len(codes.texts)
        for group, losses in zip(
            ruleset.points.groups if ruleset.points else (), codes.groups, strict=True
        ):
            for text_index, points in losses[find_match_index(group.rules, values)]:
                sums[text_index] += points
        ranked = sorted(range(len(sums)), key=lambda index: -sums[index])
        indexes += [index for index in ranked if sums[index] > 0]
    return ([codes.texts[index] for index in indexes] + [None] * reason_count)[:reason_count]
