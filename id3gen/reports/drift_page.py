"""The page of `monitor`: trend charts by period, and each variable's distribution."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from id3gen.base.text_format import format_percent
from id3gen.evaluation.drift_result import BinShare, DriftResult, PeriodDrift, Stability
from id3gen.reports.template_filters import create_report_environment
from id3gen.rules.formatting import format_label

_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP, _PLOT_BOTTOM = 46, 330, 8, 128
_MAX_BINS_SHOWN = 14


class ChartPoint(NamedTuple):
    x: float
    y: float
    description: str


class TrendChart(NamedTuple):
    title: str
    series: dict[str, list[ChartPoint]]
    ticks: list[tuple[float, str]]
    threshold_y: float | None


def render_drift_page(result: DriftResult) -> str:
    template = create_report_environment().get_template("report/monitor.html.j2")
    return template.render(
        result=result,
        outcome_charts=list(_iter_outcome_charts(result)),
        psi_charts=list(_iter_psi_charts(result)),
        select_bins=_select_bins,
        plot={"left": _PLOT_LEFT, "right": _PLOT_RIGHT, "bottom": _PLOT_BOTTOM},
    )


def _select_bins(variable: Stability) -> list[BinShare]:
    """Return the non-empty bins or, if there are many, those that moved most, in their order."""
    bins = [item for item in variable.bins if item.share or item.baseline]
    shifts = [abs((item.share or 0) - (item.baseline or 0)) for item in bins]
    indexes = sorted(range(len(bins)), key=lambda index: -shifts[index])[:_MAX_BINS_SHOWN]
    return [bins[index] for index in sorted(indexes)]


def _iter_outcome_charts(result: DriftResult) -> Iterator[TrendChart]:
    periods = result.periods
    if not periods:
        return
    if result.positive is not None and result.overall.actual_rate is not None:
        rates = {
            "actual": [period.actual_rate for period in periods],
            "expected": [period.expected_rate for period in periods],
        }
        yield _build_chart(
            f"Rate of {format_label(result.positive)}", periods, rates, format_percent
        )
    if result.overall.auc is not None:
        values = {"AUC": [period.auc for period in periods]}
        yield _build_chart("AUC", periods, values, "{:.2f}".format, bounds=(0.5, 1.0))
    if mixes := [shares for period in periods if (shares := result.list_action_shares(period))]:
        lines = {
            items[0].label: [item.share for item in items] for items in zip(*mixes, strict=True)
        }
        yield _build_chart("Action mix", periods, lines, format_percent)


def _iter_psi_charts(result: DriftResult) -> Iterator[TrendChart]:
    for variables in zip(*(period.variables for period in result.periods), strict=True):
        values = [variable.psi for variable in variables]
        if any(value is not None for value in values):
            title, bounds = f"PSI of {variables[0].title}", (0.0, 1.2 * result.max_psi)
            yield _build_chart(
                title, result.periods, {"PSI": values}, "{:.2f}".format, bounds, result.max_psi
            )


def _build_chart(
    title: str,
    periods: Sequence[PeriodDrift],
    values_by_name: Mapping[str, Sequence[float | None]],
    format_value: Callable[[float], str],
    bounds: tuple[float, float] = (0.0, 0.01),
    threshold: float | None = None,
) -> TrendChart:
    """Lay out a line per series. The vertical axis spans at least `bounds`."""
    present = [value for values in values_by_name.values() for value in values if value is not None]
    low, high = min([bounds[0], *present]), max([bounds[1], *present])
    step: float = 10 ** math.floor(math.log10(high - low)) / 5
    low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    period_width = (_PLOT_RIGHT - _PLOT_LEFT) / len(periods)

    def compute_y(value: float) -> float:
        return round(_PLOT_BOTTOM - (value - low) / (high - low) * (_PLOT_BOTTOM - _PLOT_TOP), 1)

    series = {
        name: [
            ChartPoint(
                round(_PLOT_LEFT + (index + 0.5) * period_width, 1),
                compute_y(value),
                f"{period.period}: {name} {format_value(value)}",
            )
            for index, (period, value) in enumerate(zip(periods, values, strict=True))
            if value is not None
        ]
        for name, values in values_by_name.items()
    }
    ticks = [(compute_y(value), format_value(value)) for value in (low, (low + high) / 2, high)]
    return TrendChart(title, series, ticks, None if threshold is None else compute_y(threshold))
