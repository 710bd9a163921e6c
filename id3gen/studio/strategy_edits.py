"""Edits that a form makes to the draft. Each function returns the new text."""

from dataclasses import replace

from id3gen.base.errors import Id3genError
from id3gen.evaluation.cutoff_selection import prepare_ranking, select_cutoffs
from id3gen.evaluation.group_metrics import find_accept_action
from id3gen.evaluation.options import CutoffOptions
from id3gen.rules.formatting import format_label, quote_text
from id3gen.rules.ruleset import RuleSet
from id3gen.studio.editable_text import format_editable_text
from id3gen.studio.editor_state import Draft


def add_policy_rule(draft: Draft, condition: str, action: str, reason: str) -> str:
    """Append a policy rule, and declare the columns that it tests."""
    if not (condition.strip() and action.strip()):
        raise Id3genError("a policy rule needs a condition and an action.")
    ruleset = _require_parsed(draft)
    line = f"IF {' '.join(condition.splitlines())} THEN ACTION {format_label(action.strip())}"
    if reason.strip():
        line += f" BECAUSE {quote_text(reason.strip())}"
    tested_names = _insert_policy_line(replace(draft, table=None), ruleset, line).tests
    # A declaration that is inferred from `line` would list only the categories that it names.
    new_columns = [
        column
        for column in (draft.dataset.list_declarations() if draft.dataset else ())
        if column.name in tested_names and column.name not in ruleset.column
    ]
    declared = replace(ruleset, columns=(*ruleset.columns, *new_columns))
    return format_editable_text(_insert_policy_line(draft, declared, line))


def _insert_policy_line(draft: Draft, ruleset: RuleSet, line: str) -> RuleSet:
    # Blank lines separate the header, the policy and the other sections.
    sections = format_editable_text(ruleset).split("\n\n")
    sections.insert(2 if ruleset.policy else 1, line)
    edited = replace(draft, text="\n\n".join(sections))
    if error := edited.diagnostics.error:
        # The position is in a text that the user has not seen.
        raise Id3genError(error.message.split(": ", 1)[1] if error.line else error.message)
    return _require_parsed(edited)


def set_cutoffs(draft: Draft, accept_rate: str, refer_rate: str) -> str:
    """Replace the cut-offs with those that `id3gen cutoff` selects for these rates."""
    parsed = prepare_ranking(_require_parsed(draft), positive=None)
    _, rules, counts, _ = draft.diagnostics
    if rules is None or counts is None:
        raise Id3genError(f"a cut-off needs a table with the column {parsed.target!r}.")
    # Keep the names of the actions that the rules already have.
    accept_action = find_accept_action(parsed) or "accept"
    actions = [item.action for item in parsed.cutoffs if item.action != accept_action]
    decline_action = actions[0] if actions and actions[0] != "refer" else "decline"
    options = CutoffOptions(
        accept_rate=accept_rate,
        refer_rate=refer_rate or None,
        accept_action=accept_action,
        decline_action=decline_action,
        refer_action=next((name for name in actions if name != decline_action), "refer"),
    )
    result, selected = select_cutoffs(rules.ruleset, counts, options)
    if selected is None:
        raise Id3genError(result.notes[-1])
    # A recount calibrates the scale, and that stays out of the text.
    return format_editable_text(replace(selected, points=parsed.points))


def allow_overlaps(draft: Draft) -> str:
    return format_editable_text(replace(_require_parsed(draft), ordered=True))


def _require_parsed(draft: Draft) -> RuleSet:
    parsed, _, _, error = draft.diagnostics
    if error:
        raise Id3genError(error.message)
    assert parsed is not None
    return parsed
