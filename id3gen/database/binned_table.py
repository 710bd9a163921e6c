"""Bin and count rows in SQL. The binned rows are stored only if that needs no write privilege."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.database.histograms import PATTERN_WORD_BITS, BinnedRows, BinningSpec, SlotMapping
from id3gen.database.number_lookup import build_index_lookup
from id3gen.database.path_routing import RoutingTree, build_routing_tree
from id3gen.database.session import Session
from id3gen.emit.sql.literals import format_exact_number, format_float, join_terms
from id3gen.learn.binning import BinMask, NodePath
from id3gen.learn.pair_counts import BinGrouping
from id3gen.learn.training_source import AdditiveModel, ResidualRequest

_MAX_RANGE_TESTS = 4
"""A mask of more intervals is tested with IN, since engines limit the depth of an OR chain."""


@contextmanager
def create_binned_table(session: Session, spec: BinningSpec) -> Iterator[BinnedRows]:
    with session.materialize_query(_build_binning_query(session, spec)) as from_sql:
        yield _BinnedTable(session, spec, from_sql)


def _build_binning_query(session: Session, spec: BinningSpec) -> str:
    """Return a query for the slot columns `b0`, `b1`, ..., the class `y` and the weight `w`."""
    engine, fence, select_items = session.engine, session.engine.optimization_fence, []
    for index, mapping in enumerate(spec.slot_mappings):
        slot_sql = _build_slot_sql(session, mapping, index)
        select_items.append(f"{engine.build_narrow_cast(slot_sql, mapping.slot_count)} AS b{index}")
    select_items.append(f"{engine.build_narrow_cast('y', spec.class_count)} AS y")
    if spec.is_weighted:
        select_items.append("w")
    return f"SELECT {', '.join(select_items)} FROM ({spec.query}{fence}) v{fence}"


def _build_slot_sql(session: Session, mapping: SlotMapping, column_index: int) -> str:
    engine, bins, value_sql = session.engine, mapping.bins, f"v{column_index}"
    if mapping.stored_texts:
        function_name = f"id3gen_slot_{column_index}"
        return build_index_lookup(session, function_name, value_sql, mapping.stored_texts)
    code_arms = "".join(
        f"WHEN {value_sql} = {format_exact_number(engine.dialect, code)} THEN {slot} "
        for slot, code in enumerate(bins.codes, bins.range_count)
    )
    if bins.is_nominal and engine.joined_position:
        # Category i has interval 2i - 1, and all other numbers share the bin of interval 0.
        numbers = (format_exact_number(engine.dialect, float(code)) for code in bins.categories)
        range_sql = f"GREATEST(2 * {engine.build_joined_lookup(value_sql, numbers)} - 1, 0)"
    else:
        range_sql = engine.build_range_lookup(value_sql, bins.search_edges.tolist())
    missing_slot = mapping.slot_count - 1
    return f"CASE WHEN {value_sql} IS NULL THEN {missing_slot} {code_arms}ELSE {range_sql} END"


@dataclass(frozen=True)
class _BinnedTable:
    session: Session
    spec: BinningSpec
    from_sql: str

    def count_by_class(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        return self._fetch_totals(self._build_routing_query(paths, "v", 1, []))

    def count_by_slot(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        slot_count = self.spec.slot_offsets[-1]
        routing_query = self._build_routing_query(paths, "base", slot_count, self._slot_columns)
        return self._fetch_totals(self._build_slot_query(routing_query, self._weight_columns))

    def count_by_pattern(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        words = {
            f"m{index}": self._build_sum_sql(chunk, [str(1 << bit) for bit in range(len(chunk))])
            for index, chunk in enumerate(batched(paths, PATTERN_WORD_BITS, strict=False))
        }
        select_items = ["y", *self._weight_columns, *(f"{sql} AS {m}" for m, sql in words.items())]
        query = f"SELECT {', '.join(select_items)} FROM {self.from_sql} t"
        return self._fetch_totals(query, ", ".join(["y", *words]))

    def count_by_pair(self, groupings: Sequence[BinGrouping]) -> None:
        """A query would have to emit a row for every pair of columns of every row."""

    def sum_residuals(
        self, model: AdditiveModel, requests: Sequence[ResidualRequest]
    ) -> list[NDArray[Any]]:
        request_residuals = [
            f"CASE WHEN {self._build_path_sql(path)} THEN r{output_index} ELSE 0 END"
            for path, output_index in requests
        ]
        request_query = self.session.engine.build_unpivot_query(
            self._build_residual_query(model), request_residuals, self._slot_columns
        )
        base_sql = f"(2 * j + CASE WHEN v > 0 THEN 0 ELSE 1 END) * {self.spec.slot_offsets[-1]}"
        match_query = (
            f"SELECT {base_sql} AS base, ABS(v) AS w, {', '.join(self._slot_columns)} "
            f"FROM ({request_query}) q WHERE v <> 0"
        )
        slot_query = self._build_slot_query(match_query, ["w"])
        return self.session.fetch_columns(f"SELECT v, SUM(w) AS n FROM ({slot_query}) s GROUP BY v")

    def _build_residual_query(self, model: AdditiveModel) -> str:
        """Return a query for the slots, and each output's integer residual `r0`, `r1`, ..."""
        engine, odds_items, residual_items = self.session.engine, [], []
        format_double = engine.dialect.double_literal.format
        odds_names = [f"e{index}" for index in range(len(model.output_classes))]
        total_sql = join_terms(odds_names + ["1"] * (len(odds_names) == 1), "+")
        factor_sql = " * ".join([str(self.spec.residual_scale), *self._weight_columns])
        for index, class_index in enumerate(model.output_classes):
            weights = [
                format_double(x=format_float(engine.dialect, weight))
                for weight in model.weights[:, index].tolist()
            ]
            odds_items.append(f"EXP({self._build_sum_sql(model.paths, weights)}) AS e{index}")
            residual_sql = (
                f"CASE WHEN y = {class_index} THEN 1 ELSE 0 END - e{index} / ({total_sql})"
            )
            residual_items.append(f"FLOOR(({residual_sql}) * {factor_sql} + 0.5e0) AS r{index}")
        return (
            f"SELECT {', '.join([*self._slot_columns, *residual_items])} "
            f"FROM (SELECT t.*, {', '.join(odds_items)} "
            f"FROM {self.from_sql} t{engine.optimization_fence}) o"
        )

    def _build_sum_sql(self, paths: Sequence[NodePath], addends: Sequence[str]) -> str:
        """Return SQL for the sum of the `addends` whose path matches."""
        terms = [
            f"CASE WHEN {self._build_path_sql(path)} THEN {addend} ELSE 0 END"
            for path, addend in zip(paths, addends, strict=True)
        ]
        return join_terms(terms, "+")

    def _build_slot_query(self, query: str, passthrough_columns: Sequence[str]) -> str:
        """Return one row for each slot of each row of `query`, with the key `v` = `base` + slot."""
        offsets = self.spec.slot_offsets[:-1]
        keys = [f"base + b{index} + {offset}" for index, offset in enumerate(offsets)]
        return self.session.engine.build_unpivot_query(query, keys, passthrough_columns)

    @property
    def _slot_columns(self) -> list[str]:
        return [f"b{index}" for index in range(len(self.spec.slot_mappings))]

    @property
    def _weight_columns(self) -> list[str]:
        return ["w"] if self.spec.is_weighted else []

    def _build_routing_query(
        self, paths: Sequence[NodePath], key_alias: str, stride: int, slot_columns: Sequence[str]
    ) -> str:
        """Return a query for the rows that match a path, with `slot_columns` and the weight.

        The column `key_alias` is the row's flat index into [path, class], times `stride`.
        """
        engine = self.session.engine
        node_sql = self._build_case_sql(build_routing_tree(paths, engine.dialect.max_depth))
        extra_columns = "".join(f", {name}" for name in [*slot_columns, *self._weight_columns])
        return (
            f"SELECT (node * {self.spec.class_count} + y) * {stride} AS {key_alias}{extra_columns} "
            f"FROM (SELECT {node_sql} AS node, y{extra_columns} "
            f"FROM {self.from_sql} t{engine.optimization_fence}) n WHERE node IS NOT NULL"
        )

    def _fetch_totals(self, query: str, keys: str = "v") -> list[NDArray[Any]]:
        """Return the distinct `keys` of `query`, and the row count or total weight of each."""
        total_sql = "SUM(w)" if self.spec.is_weighted else "COUNT(*)"
        return self.session.fetch_columns(
            f"SELECT {keys}, {total_sql} AS n FROM ({query}) s GROUP BY {keys}"
        )

    def _build_case_sql(self, routing_tree: RoutingTree) -> str:
        if isinstance(routing_tree, int):
            return str(routing_tree)
        arms = (
            f"WHEN {self._build_path_sql(tests)} THEN {self._build_case_sql(subtree)}"
            for tests, subtree in routing_tree
        )
        return f"CASE {' '.join(arms)} END"

    def _build_path_sql(self, path: NodePath) -> str:
        terms = [self._build_test_sql(index, mask) for index, mask in path.items()]
        return join_terms(terms, "AND") or "1 = 1"

    def _build_test_sql(self, column_index: int, bin_mask: BinMask) -> str:
        mapping, slot_column = self.spec.slot_mappings[column_index], f"b{column_index}"
        slot_mask = mapping.build_slot_mask(bin_mask)
        if slot_mask.all() or not slot_mask.any():
            return "1 = 1" if slot_mask.any() else "1 = 0"
        runs = np.flatnonzero(np.diff(np.r_[False, slot_mask, False])).reshape(-1, 2).tolist()
        if mapping.stored_texts or len(runs) > _MAX_RANGE_TESTS:
            if bit_test := self.session.engine.bit_test:
                return bit_test.format(x=slot_column, bits="".join(np.where(slot_mask, "1", "0")))
            is_negated = 2 * slot_mask.sum() > len(slot_mask)
            slot_list = ", ".join(map(str, np.flatnonzero(slot_mask != is_negated)))
            return f"{slot_column} {'NOT IN' if is_negated else 'IN'} ({slot_list})"
        range_tests = []
        for start, stop in runs:
            lower_bound = [f"{slot_column} >= {start}"] if start > 0 else []
            upper_bound = [f"{slot_column} < {stop}"] if stop < len(slot_mask) else []
            range_tests.append(" AND ".join(lower_bound + upper_bound))
        return f"({' OR '.join(range_tests)})"
