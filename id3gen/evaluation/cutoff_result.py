"""The result of `cutoff`, and its JSON and text formats."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from id3gen.base.text_format import format_number, format_percent
from id3gen.evaluation.action_metrics import ActionMetrics
from id3gen.evaluation.report_tables import (
    format_action_table,
    format_columns,
    format_interval,
    join_sections,
)
from id3gen.evaluation.strategy_table import StrategyRow
from id3gen.rules.directives import format_cutoff_test
from id3gen.rules.formatting import format_label
from id3gen.rules.ruleset import Cutoff, Label
from id3gen.tables.tabular_result import TabularResult

_MAX_PRINTED_ROW_COUNT = 24
_PRINTED_STEP_COUNT = 20


@dataclass(frozen=True)
class CutoffResult(TabularResult):
    table_paths = frozendict(
        cutoffs="table",
        actions="actions",
    )

    basis: str
    rows: float
    """All rows, including unlabeled ones."""
    positive: Label
    measure: Literal["score", "probability"]
    table: tuple[StrategyRow, ...]
    """Every possible cut-off, from the strictest."""
    target_met: bool | None
    """None if there is no target."""
    notes: tuple[str, ...]
    selected: StrategyRow | None = None
    cutoffs: tuple[Cutoff, ...] = ()
    actions: tuple[ActionMetrics, ...] = ()
    """The rows of each action, under `cutoffs`."""

    def list_summary_lines(self) -> list[str]:
        return [
            f"Cut-offs on {format_number(self.rows)} {self.basis}.",
            *self._format_action_lines(),
            *self.notes,
        ]

    def to_json(self) -> dict[str, Any]:
        cutoffs = [
            {"action": action, "measure": measure, "threshold": threshold if measure else None}
            for action, measure, threshold in self.cutoffs
        ]
        return {
            "basis": self.basis,
            "rows": self.rows,
            "positive": self.positive,
            "measure": self.measure,
            "target_met": self.target_met,
            "selected": self.selected and asdict(self.selected),
            "cutoffs": cutoffs,
            "actions": list(map(asdict, self.actions)),
            "table": list(map(asdict, self.table)),
            "notes": list(self.notes),
        }

    def report_lines(self) -> list[str]:
        """Return the lines that `id3gen cutoff` prints."""
        rows = self._select_printed_rows()
        title = f"Cut-offs on {format_number(self.rows)} {self.basis}"
        if len(rows) < sum(bool(row.accepted) for row in self.table):
            title += f" ({len(rows)} of {len(self.table):,}; --json has all)"
        return join_sections(
            [f"{title}:", *self._format_table(rows)],
            self._format_action_lines(),
            format_action_table(self.actions, self.positive),
            list(self.notes),
        )

    def _format_action_lines(self) -> list[str]:
        return [
            f"ACTION {format_label(each.action)} {format_cutoff_test(each)}"
            for each in self.cutoffs
        ]

    def _select_printed_rows(self) -> list[StrategyRow]:
        """Return all rows that accept any or, past a screen, those at equal steps of acceptance."""
        rows = [row for row in self.table if row.accepted or row == self.selected]
        if len(rows) <= _MAX_PRINTED_ROW_COUNT:
            return rows or list(self.table[-1:])
        steps = range(1, _PRINTED_STEP_COUNT)
        goals = (rows[-1].accept_rate * step / _PRINTED_STEP_COUNT for step in steps)
        printed_rows = {min(rows, key=lambda row: abs(row.accept_rate - goal)) for goal in goals}
        return [row for row in rows if row in printed_rows or row in (self.selected, rows[-1])]

    def _format_table(self, rows: Sequence[StrategyRow]) -> list[str]:
        label = format_label(self.positive)
        test = "SCORE >=" if self.measure == "score" else "PROBABILITY <"
        columns = {
            f"accept if {test}": ["any" if row.cutoff is None else str(row.cutoff) for row in rows],
            "rows": [format_number(row.accepted) for row in rows],
            "accepted": [format_percent(row.accept_rate) for row in rows],
            f"{label} rate": [format_percent(row.positive_rate) for row in rows],
            "95% interval": [format_interval(row.interval) for row in rows],
            f"{label} caught": [format_percent(row.caught) for row in rows],
        }
        if rows[0].amount is not None:
            columns["amount"] = [f"{row.amount:,.0f}" for row in rows]
            columns[f"{label} amount"] = [format_percent(row.positive_amount_rate) for row in rows]
        for name in ("cost", "profit"):
            if None not in (values := [getattr(row, name) for row in rows]):
                digit_count = 0 if max(map(abs, values)) >= 1000 else 2
                columns[name] = [f"{value:z,.{digit_count}f}" for value in values]
        columns[""] = ["<- selected" if row == self.selected else "" for row in rows]
        return format_columns(columns, 0)
