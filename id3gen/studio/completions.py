"""The names and values that the editor completes, as they are written in a rule."""

from id3gen.rules.formatting import format_label, format_name, format_value
from id3gen.studio.column_summary import MAX_CATEGORY_COUNT
from id3gen.studio.editor_state import Draft


def list_completions(draft: Draft) -> dict[str, list[str]]:
    """Return the categories of each column, and the classes of the target, by name."""
    ruleset = draft.diagnostics.parsed or draft.original.rules.ruleset
    table_columns = draft.dataset.list_declarations() if draft.dataset else ()
    values: dict[str, list[str]] = {}
    for column in (*table_columns, *ruleset.columns):
        name, categories = format_name(column.name), column.categories[:MAX_CATEGORY_COUNT]
        values[name] = [format_value(column, item) for item in categories] or values.get(name, [])
    classes = draft.original.rules.ruleset.classes
    return values | {format_name(ruleset.target): list(map(format_label, classes))}
