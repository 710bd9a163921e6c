"""Textbook ID3 on lists of dicts: the oracle for `--classic`."""

import math
from collections import Counter


def compute_entropy(rows):
    counts = Counter(row["y"] for row in rows).values()
    return -sum(count / len(rows) * math.log2(count / len(rows)) for count in counts)


def iter_partitions(rows, column, all_rows, tested_columns):
    """Yield every partition of `rows` by `column`, lowest threshold first."""
    if isinstance(all_rows[0][column], str):
        if column not in tested_columns:
            categories = sorted({row[column] for row in all_rows})
            yield [[row for row in rows if row[column] == category] for category in categories]
        return
    for threshold in sorted({row[column] for row in rows})[1:]:
        yield [
            [row for row in rows if row[column] < threshold],
            [row for row in rows if row[column] >= threshold],
        ]


def find_majority_class(rows, all_rows):
    """Return the most frequent class of `rows`. Break ties by `all_rows`, then by label."""
    node_counts = Counter(row["y"] for row in rows)
    table_counts = Counter(row["y"] for row in all_rows)
    return min(node_counts, key=lambda label: (-node_counts[label], -table_counts[label], label))


def grow_leaves(rows, columns, all_rows, tested_columns=()):
    """Return the rows and the class of each leaf, in depth-first order."""
    best_split, best_gain = None, -1
    for column in columns if compute_entropy(rows) > 0 else ():
        for partition in iter_partitions(rows, column, all_rows, tested_columns):
            gain = compute_entropy(rows) - sum(
                len(subset) / len(rows) * compute_entropy(subset) for subset in partition
            )
            if gain > best_gain + 1e-9:
                best_split, best_gain = (column, partition), gain
    if best_split is None:
        return [(rows, find_majority_class(rows, all_rows))]
    column, partition = best_split
    return [
        leaf
        for subset in partition
        for leaf in (
            grow_leaves(subset, columns, all_rows, (*tested_columns, column))
            if subset
            else [([], find_majority_class(rows, all_rows))]
        )
    ]
