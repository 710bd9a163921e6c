"""Count outcomes in a file, a frame or a database."""

from collections.abc import Sequence
from typing import Any

from id3gen.database.relation_resolver import resolve_relation
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.contingency_table import ContingencyTable, CountOptions
from id3gen.tables.options import ReadOptions
lazy from id3gen.database.outcome_query import count_relation_outcomes
lazy from id3gen.scoring.outcome_counting import count_file_outcomes


def count_outcomes(
    rulesets: Sequence[RuleSet],
    data: Any,
    options: ReadOptions,
    *,
    is_labeled: bool | None = True,
    **keywords: Any,
) -> ContingencyTable:
    """Count the rows of `data` by outcome and actual class. `keywords` are `CountOptions`.

    If `is_labeled` is None, the target column is optional.
    """
    if (relation_context := resolve_relation(data)) is None:
        count_options = CountOptions(**keywords)
        return count_file_outcomes(rulesets, data, options, count_options, is_labeled=is_labeled)

    with relation_context as relation:
        return count_relation_outcomes(
            rulesets, relation, options, has_target=is_labeled, **keywords
        )
