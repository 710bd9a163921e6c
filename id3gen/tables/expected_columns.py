"""The columns that a caller needs from a table, for files that can be read in several ways."""

from collections.abc import Mapping

from id3gen.rules.ruleset import RuleSet

type ExpectedColumns = Mapping[str, str | None]
"""The data type of each required column, or None if it is inferred.

The names select the sheet of a workbook. A data type selects between codes and value labels.
"""


def list_expected_columns(*rulesets: RuleSet, with_target: bool = False) -> ExpectedColumns:
    """Return the inputs of `rulesets` and, if `with_target`, the target of the first one."""
    columns: dict[str, str | None] = {
        column.name: column.data_type for ruleset in rulesets for column in ruleset.inputs
    }
    if with_target:
        has_text_classes = any(isinstance(label, str) for label in rulesets[0].classes)
        has_boolean_classes = any(isinstance(label, bool) for label in rulesets[0].classes)
        columns[rulesets[0].target] = (
            "text" if has_text_classes else "boolean" if has_boolean_classes else "number"
        )
    return columns
