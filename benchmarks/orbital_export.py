"""Fit trees and export them with orbital, on Python 3.14.

Reads the pickled arguments of `export_orbital_sql` from stdin, and pickles its result to stdout.
"""

import pickle
import sys

import orbital
from orbital.types import DoubleColumnType, StringColumnType
from sklearn_tree import train_sklearn


def main() -> None:
    training_table, table_name, leaf_counts, dialect_names = pickle.load(sys.stdin.buffer)
    queries = {}
    for leaf_count in leaf_counts:
        pipeline = train_sklearn(training_table, leaf_count, use_one_hot=True)
        (_, _, numeric_columns), (_, _, text_columns) = pipeline["preprocessor"].transformers_
        features = {name: DoubleColumnType() for name in numeric_columns}
        features |= {name: StringColumnType() for name in text_columns}
        parsed_pipeline = orbital.parse_pipeline(pipeline, features)
        for dialect in dialect_names:
            queries[leaf_count, dialect] = orbital.export_sql(table_name, parsed_pipeline, dialect)
    pickle.dump(queries, sys.stdout.buffer)


if __name__ == "__main__":
    main()
