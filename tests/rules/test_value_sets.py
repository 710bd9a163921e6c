import random

import oracle
from random_rules import generate_column, generate_value_set, list_sample_values

from id3gen.rules.value_sets import simplify_within


def test_set_operations_agree_with_membership():
    for seed in range(400):
        rng = random.Random(seed)
        column = generate_column(rng, "x", special_characters=False)
        first, second = generate_value_set(rng, column), generate_value_set(rng, column)
        for cell in list_sample_values(column):
            value = oracle.prepare_value(column, cell)[0]
            is_in_first, is_in_second = (
                oracle.satisfies(value, first),
                oracle.satisfies(value, second),
            )
            assert (value in first, value in ~first) == (is_in_first, not is_in_first)
            assert (value in first & second) == (is_in_first and is_in_second)
            assert (value in first | second) == (is_in_first or is_in_second)
            assert (value in first - second) == (is_in_first and not is_in_second)
            assert not is_in_second or (value in simplify_within(first, second)) == is_in_first
