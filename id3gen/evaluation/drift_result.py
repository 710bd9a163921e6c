"""The result of `monitor`, as data, as JSON and as text. Field names are the keys of `--json`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from id3gen.base.text_format import (
    format_count,
    format_list,
    format_number,
    format_percent,
    format_table,
)
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.ruleset import Label
from id3gen.tables.tabular_result import TabularResult


@dataclass(frozen=True)
class BinShare:
    label: str
    baseline: float | None
    share: float | None


@dataclass(frozen=True)
class Stability:
    kind: str
    """One of score, rules, actions and column."""
    name: str
    psi: float | None
    """None if the rule file has no baseline for it, or no row was counted."""
    drifted: bool
    """Whether `psi` is above the threshold, and the difference is too large to be chance."""
    bins: tuple[BinShare, ...]
    missing_rate: float | None = None
    baseline_missing_rate: float | None = None
    unseen_rate: float | None = None
    """None unless the rule file lists all categories that training saw."""

    @property
    def title(self) -> str:
        return format_name(self.name) if self.kind == "column" else f"the {self.name}"

    def describe_largest_shift(self) -> str:
        if self.psi is None:
            return ""
        item = max(self.bins, key=lambda item: abs((item.share or 0) - (item.baseline or 0)))
        before, after = format_percent(item.baseline), format_percent(item.share)
        return "" if before == after else f"{item.label}: {before} -> {after}"


@dataclass(frozen=True)
class PeriodDrift:
    period: str | None
    """A month or another value of the --by column. None for the whole table."""
    rows: float
    variables: tuple[Stability, ...]
    labeled: float
    accuracy: float | None
    auc: float | None
    expected_rate: float | None
    """The mean probability of the positive class, over the labeled rows."""
    actual_rate: float | None
    actual_interval: tuple[float, float] | None

    @property
    def drifted_titles(self) -> list[str]:
        return [variable.title for variable in self.variables if variable.drifted]

    def find_variable(self, kind: str, name: str | None = None) -> Stability | None:
        key = kind, name or kind
        return next((item for item in self.variables if (item.kind, item.name) == key), None)


@dataclass(frozen=True)
class DriftResult(TabularResult):
    table_paths = frozendict(
        variables="overall.variables",
        periods="periods",
    )

    target: str
    fingerprint: str
    positive: Label | None
    max_psi: float
    by: str | None
    overall: PeriodDrift
    periods: tuple[PeriodDrift, ...]
    notes: tuple[str, ...]

    @property
    def drifted(self) -> bool:
        return any(period.drifted_titles for period in (self.overall, *self.periods))

    def list_summary_lines(self) -> list[str]:
        return [self.format_summary(), *self.notes, *filter(None, [self.describe_performance()])]

    def to_json(self) -> dict[str, Any]:
        return {"drifted": self.drifted} | asdict(self)

    def format_summary(self) -> str:
        subject = f"{format_count(self.overall.rows, 'row')}, PSI threshold {self.max_psi:g}"
        sentences = []
        if titles := self.overall.drifted_titles:
            sentences.append(f"Drift in {format_list(titles)} ({subject}).")
        else:
            sentences.append(f"No drift{' overall' if self.drifted else ''} ({subject}).")
        if names := [str(period.period) for period in self.periods if period.drifted_titles]:
            sentences.append(f"By {format_name(self.by or '')}, drift in {format_list(names)}.")
        return " ".join(sentences)

    def describe_performance(self) -> str | None:
        overall = self.overall
        if overall.accuracy is None:
            return None
        parts = [f"accuracy {format_percent(overall.accuracy)}"]
        if overall.auc is not None:
            parts.append(f"AUC {overall.auc:.3f}")
        if self.positive is not None and overall.actual_interval:
            interval = " to ".join(map(format_percent, overall.actual_interval))
            parts.append(
                f"{format_label(self.positive)} rate {format_percent(overall.actual_rate)} "
                f"({interval}), expected {format_percent(overall.expected_rate)}"
            )
        return f"On {format_count(overall.labeled, 'labelled row')}: {', '.join(parts)}."

    def list_variable_rows(self) -> list[list[str]]:
        """Return a header, and then the cells of each variable of the whole table."""
        rows = [["", "", "largest shift", "PSI", "missing", "was", "unseen"]]
        for item in self.overall.variables:
            rates = item.missing_rate, item.baseline_missing_rate, item.unseen_rate
            flag = "DRIFT" if item.drifted else "too few rows" * ((item.psi or 0) > self.max_psi)
            cells = [item.title, flag, item.describe_largest_shift(), _format_index(item.psi)]
            rows.append(cells + ["" if rate is None else format_percent(rate) for rate in rates])
        return rows

    def list_period_rows(self) -> list[list[str]]:
        """Return a header, and then the cells of each period."""
        columns = [dict(self._iter_period_cells(period)) for period in self.periods]
        return [[name for _, name in columns[0]], *(list(cells.values()) for cells in columns)]

    def _iter_period_cells(self, period: PeriodDrift) -> Iterator[tuple[tuple[str, str], str]]:
        yield ("period", format_name(self.by or "")), _format_period(period)
        yield ("drift", "drift in"), format_list(period.drifted_titles or [""], 2)
        yield ("count", "rows"), format_number(period.rows)
        for kind in ("score", "rules"):
            if variable := period.find_variable(kind):
                yield ("psi", f"{kind} PSI"), _format_index(variable.psi)
        for item in self.list_action_shares(period):
            yield ("action", item.label), format_percent(item.share)
        if self.overall.accuracy is not None and self.positive is None:
            yield ("metric", "accuracy"), format_percent(period.accuracy)
        if self.overall.actual_rate is not None:
            yield ("metric", "AUC"), _format_index(period.auc)
            yield ("metric", "expected"), format_percent(period.expected_rate)
            yield ("metric", "actual"), format_percent(period.actual_rate)

    def list_action_shares(self, period: PeriodDrift) -> list[BinShare]:
        """Return the action mix of `period`. `no action` is listed only if some row has none."""
        actions, overall = period.find_variable("actions"), self.overall.find_variable("actions")
        if actions is None or overall is None:
            return []
        return list(actions.bins if overall.bins[-1].share else actions.bins[:-1])

    def report_lines(self) -> list[str]:
        lines = [self.format_summary(), *self.notes, ""]
        lines += format_table(self.list_variable_rows(), text_column_count=3)
        if shares := self.list_action_shares(self.overall):
            rows = (
                [item.label, *map(format_percent, (item.share, item.baseline))] for item in shares
            )
            lines += ["", *format_table([["action", "share", "was"], *rows])]
        if performance := self.describe_performance():
            lines += ["", performance]
        if self.periods:
            lines += ["", *format_table(self.list_period_rows(), text_column_count=2)]
        return lines


def _format_index(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _format_period(period: PeriodDrift) -> str:
    name = period.period or ""
    return name if name.isprintable() else format_label(name)
