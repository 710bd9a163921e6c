"""Interactions, bands and monotonic regrowth give the same rules in an engine as in memory."""

import numpy as np
import pytest
from engines import SqlEngine
from loans import (
    get_db_argument,
    load_loans,
    parametrize_counting_engines,
    parametrize_fast_engines,
)
from pattern_tables import generate_alternating_table, generate_store_table, generate_xor_table

import id3gen
from id3gen.database.options import DatabaseInput
from id3gen.database.relation import open_relation
from id3gen.database.training_reader import open_sql_source
from id3gen.learn import grower, interactions, pair_counts
from id3gen.learn.input_binning import bin_inputs
from id3gen.learn.options import LearnOptions
from id3gen.learn.pair_histograms import count_pairs_from_histograms
from id3gen.tables.options import ReadOptions


def train_and_compare(engine, table, **options):
    data_types = {
        name: {"f": "number", "i": "integer"}.get(dtype.kind, "text")
        for name, dtype in table.dtypes.items()
    }
    table_name = engine.load_table(
        data_types, table.astype(object).where(table.notna(), None).to_dict("records")
    )
    rules = id3gen.train(db=get_db_argument(engine), table=table_name, target="y", **options)
    assert repr(rules) == repr(id3gen.train(table, "y", lookahead=0, **options))
    return rules


@parametrize_counting_engines
def test_xor_is_found_on_a_sample_of_bins(engine, monkeypatch):
    monkeypatch.setattr(interactions, "_SAMPLE_SIZE", 400)
    table = generate_xor_table(1500, 5)
    table["x4"] = np.array(list("adbc"))[(table.x4 * 3.999).astype(int)]
    rules = train_and_compare(engine, table)
    assert rules.evaluate(table).accuracy > 0.94
    assert len(rules) == 4


@parametrize_fast_engines
def test_xor_is_tried_with_a_subset_of_the_columns(engine, monkeypatch):
    monkeypatch.setattr(grower, "_MAX_SMALL_TABLE_CELLS", 0)
    table = generate_xor_table(1500, 8)
    table.loc[table.x6 > 0.8, "y"] = "bad"
    assert train_and_compare(engine, table).evaluate(table).accuracy > 0.94


@parametrize_fast_engines
def test_bands_that_cancel_out_in_each_bin_are_found(engine):
    table = generate_alternating_table(12_000, 2400)
    assert train_and_compare(engine, table).evaluate(table).accuracy == 1


@parametrize_counting_engines
def test_integer_codes_are_grouped_by_value(engine):
    rules = train_and_compare(engine, generate_store_table(1500, 60))
    assert "store NOT IN store_" in repr(rules)


@parametrize_fast_engines
@pytest.mark.parametrize("is_text", [False, True])
def test_long_lookups_give_the_same_rules(engine, is_text):
    table = generate_store_table(3000, 300)
    if is_text:
        table["store"] = table.store.map("s{:.0f}".format, na_action="ignore")
    assert "store NOT IN store_" in repr(train_and_compare(engine, table))


@parametrize_fast_engines
def test_monotonic_regrowth_gives_the_same_rules(engine):
    table = generate_xor_table(1500, 5)
    table.loc[table.x1 > 0.7, "y"] = "bad"
    rules = train_and_compare(engine, table, positive="bad", monotone={"x1": "increasing"})
    assert len(rules) > 2
    assert rules.check().passed


@pytest.mark.parametrize("is_weighted", [False, True])
def test_pair_counts_from_one_scan_equal_those_from_histograms(is_weighted):
    engine = SqlEngine("sqlite")
    source_keywords = load_loans(engine)
    options = LearnOptions(weight="share" if is_weighted else None)
    with (
        open_relation(DatabaseInput(source_keywords["db"], source_keywords["table"])) as relation,
        open_sql_source(relation, "risk", ReadOptions(), options) as (source, _),
    ):
        inputs = bin_inputs(source, options, None)
        layout, builder = inputs.layout, source.create_histogram_builder(inputs.layout)
        totals = inputs.histogram.sum(axis=1)
        group_by_bin = {
            index: pair_counts.group_bins(totals[layout.get_slice(index)], bins.range_count)
            for index, bins in enumerate(layout.columns)
        }
        left_mask, fewer_columns = 0b11, dict(list(group_by_bin.items())[1::2])
        groupings = [
            pair_counts.BinGrouping(layout, {0: left_mask}, fewer_columns),
            pair_counts.BinGrouping(
                layout, {0: layout.columns[0].full_mask & ~left_mask}, group_by_bin
            ),
        ]
        expected = count_pairs_from_histograms(builder, groupings)
        assert all(counts.any() for counts in expected)
        assert all(map(np.array_equal, builder.count_pairs(groupings), expected, strict=True))
