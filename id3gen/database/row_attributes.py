"""SQL for what is counted apart from the matches: the actual class, weight, amount and group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.database.relation import Relation
from id3gen.database.row_groups import SqlGroups, read_sql_groups
from id3gen.database.session import decode_texts
from id3gen.database.type_inference import SqlTypeInferrer
from id3gen.database.value_counts import count_frequent_values
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import CountOptions
from id3gen.scoring.outcome_accumulator import RowAttributes
from id3gen.scoring.outcome_counting import check_amounts, reject_identifier_amounts
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.labels import Labels, match_labels
from id3gen.tables.options import ReadOptions
from id3gen.tables.typed_columns import MISSING_CODE


@dataclass(frozen=True)
class SqlAttributes:
    label_sql: str
    classes: tuple[Label, ...]
    code_by_text: dict[str, int]
    """For each text that `label_sql` gives, an index into `classes`, or `MISSING_CODE`."""
    weight_sql: str
    amount_sql: str
    groups: SqlGroups | None

    def build_row_query(self, relation: Relation, select_items: Sequence[str]) -> str:
        """Return a FROM item with `select_items`, the label y, weight w, amount a and group g."""
        groups, fence = self.groups, relation.session.engine.optimization_fence
        items = [
            f"{self.label_sql} AS y",
            f"{self.weight_sql} AS w",
            f"{self.amount_sql} AS a",
            f"{groups.value_sql} AS v" if groups else f"{MISSING_CODE} AS g",
            *select_items,
        ]
        query = f"(SELECT {', '.join(items)} FROM {relation.from_sql} t{fence})"
        return (
            f"(SELECT u.*, {groups.build_code_sql('v')} AS g FROM {query} u)" if groups else query
        )

    def decode_rows(
        self, label_texts: NDArray[Any], group_codes: NDArray[Any], weights: NDArray[Any]
    ) -> RowAttributes:
        """Convert the fetched columns y and g, and a sum of w."""
        codes = [self.code_by_text.get(text, MISSING_CODE) for text in decode_texts(label_texts)]
        labels = Labels(self.classes, np.array(codes, np.int32), [])
        return RowAttributes(labels, weights.astype(np.float64), group_codes.astype(np.int32))


def read_sql_attributes(
    rulesets: Sequence[RuleSet],
    relation: Relation,
    options: ReadOptions,
    count_options: CountOptions,
    has_target: bool,
) -> SqlAttributes:
    table = relation.table
    purposes = [
        (rulesets[0].target if has_target else None, "with the actual classes"),
        (count_options.weight, "to use as weights"),
        (count_options.amount, "with the amounts"),
        (count_options.by, "to group the rows by"),
    ]
    indexes = [None if name is None else table.find_column(name, text) for name, text in purposes]
    storage_types = relation.detect_storage_types([each for each in indexes if each is not None])
    inferrer = SqlTypeInferrer(relation, storage_types, FormatDetector(options, table), [])
    target, weight, amount, by = indexes
    attributes = SqlAttributes(
        label_sql="''",
        classes=(),
        code_by_text={},
        weight_sql="1" if weight is None else inferrer.read_weights(relation.from_sql, weight)[0],
        amount_sql="0" if amount is None else _read_amounts(inferrer, amount),
        groups=None if by is None else read_sql_groups(inferrer, by),
    )
    if target is None:
        return attributes
    label_sql = inferrer.build_text_sql(target)
    counts = count_frequent_values(relation.session, relation.from_sql, {target: label_sql})[target]
    classes = list(dict.fromkeys(label for ruleset in rulesets for label in ruleset.classes))
    raw_column = inferrer.build_raw_column(target, counts)
    labels = match_labels(raw_column, classes, inferrer.format_detector)
    code_by_text = dict(zip(decode_texts(counts.values), labels.codes.tolist(), strict=True))
    return replace(
        attributes, label_sql=label_sql, classes=labels.classes, code_by_text=code_by_text
    )


def _read_amounts(inferrer: SqlTypeInferrer, index: int) -> str:
    """Check the amounts at `index`, and return their SQL."""
    relation, raw_column = inferrer.relation, inferrer.build_raw_column(index)
    if inferrer.storage_types[index] in ("float", "exact"):
        amount_sql = inferrer.relation.dialect.conversions.as_number.format(
            x=relation.format_column(index)
        )
    else:
        evidence = inferrer.collect_column_evidence(relation.from_sql, index, "number")
        reject_identifier_amounts(raw_column, evidence)
        columns, _ = inferrer.infer_columns(relation.from_sql, {index: "number"}, [raw_column.name])
        amount_sql = columns[index].sql
    [invalid_count] = relation.session.fetch_row(
        "SELECT COUNT(CASE WHEN a >= 0 AND a < 1e308 THEN NULL ELSE 1 END) "
        f"FROM (SELECT {amount_sql} AS a FROM {relation.from_sql} t) s"
    )
    check_amounts(raw_column, invalid_count)
    return amount_sql
