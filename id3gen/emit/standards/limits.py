"""Refuse the rule sets that PMML or DMN cannot express exactly."""

import re
from collections.abc import Iterator

from id3gen.base.errors import Id3genError
from id3gen.emit.model_layout import ModelLayout
from id3gen.emit.standards.canonical_text import MAX_CLUSTER_LENGTH, decompose_text, list_clusters
from id3gen.rules.columns import Column
from id3gen.rules.date_notation import DateNotation
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.score_scale import MAX_SCORE
from id3gen.rules.stored_values import list_known_texts
from id3gen.rules.text_matching import normalize_text

_NON_XML_CHARACTER = re.compile("[\0-\x08\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_expressible(layout: ModelLayout, standard: str) -> None:
    for location, feature in _iter_inexpressible_features(layout):
        raise Id3genError(f"{location}: {standard} output cannot express {feature}.")


def _iter_inexpressible_features(layout: ModelLayout) -> Iterator[tuple[str, str]]:
    ruleset = layout.ruleset
    for location, text in _iter_texts(ruleset):
        if match := _NON_XML_CHARACTER.search(text):
            yield location, f"the character U+{ord(match[0]):04X}, which XML forbids"
    for column in ruleset.inputs:
        for feature in _iter_column_features(ruleset, column):
            yield _locate_column(ruleset, column.name), feature
    if reasons := layout.reasons:
        bounds = list(map(abs, reasons.initial_losses))
        for group in reasons.codes.groups:
            no_match_losses = dict(group[-1])
            changes = dict.fromkeys(no_match_losses, 0)
            for index, points in (loss for losses in group for loss in losses):
                changes[index] = max(changes.get(index, 0), abs(points))
            for index, change in changes.items():
                bounds[index] += change + abs(no_match_losses.get(index, 0))
        for text, bound in zip(reasons.codes.texts, bounds, strict=True):
            if bound > MAX_SCORE:
                yield ruleset.source, f"--reasons: the losses of {text!r} can exceed 2**53"


def _locate_column(ruleset: RuleSet, name: str) -> str:
    return f"{ruleset.source}: column {name!r}"


def _iter_column_features(ruleset: RuleSet, column: Column) -> Iterator[str]:
    notations = column.input_format.notations if column.input_format else ()
    for text, notation in zip(column.written_as, notations, strict=False):
        if isinstance(notation, DateNotation) and (
            notation.has_offset or "serial" in notation.fields
        ):
            yield f"the notation {text!r}. Pass dates, and remove it from the COLUMN line"
    if column.data_type == "text":
        clusters = list_clusters(map(normalize_text, list_known_texts(ruleset, column)))
        if clusters and len(decompose_text(clusters[0])) > MAX_CLUSTER_LENGTH:
            mark_count = MAX_CLUSTER_LENGTH - 1
            yield f"the normalization of a character with more than {mark_count} combining marks"


def _iter_texts(ruleset: RuleSet) -> Iterator[tuple[str, str]]:
    """Yield the location and the content of each text that the document may hold."""
    yield f"{ruleset.source}: TARGET", " ".join(map(str, [ruleset.target, *ruleset.classes]))
    for column in ruleset.inputs:
        texts = [column.name, *dict(column.spellings), dict(ruleset.reason_texts).get(column.name)]
        texts += list_known_texts(ruleset, column) if column.data_type == "text" else ()
        yield _locate_column(ruleset, column.name), " ".join(filter(None, texts))
    for rule in ruleset.all_rules:
        yield ruleset.where(rule), f"{rule.id} {rule.reason} {getattr(rule, 'action', '')}"
    for group in ruleset.points.groups if ruleset.points else ():
        yield f"{ruleset.source}: GROUP {group.name!r}", group.name or ""
    for cutoff in ruleset.cutoffs:
        yield f"{ruleset.source}: ACTION {cutoff.action!r}", cutoff.action
