"""The axes of the review page's charts, and the conversion of values to SVG coordinates."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

_TICK_STEPS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MAX_INTERVAL_COUNT = 6


@dataclass(frozen=True)
class Chart:
    """A plot area. Both axes are fractions that start at 0."""

    width: ClassVar[int] = 400
    height: ClassVar[int] = 240

    x_ticks: tuple[float, ...]
    y_ticks: tuple[float, ...]

    def convert_x(self, value: float) -> float:
        return round(self.width * min(value / self.x_ticks[-1], 1), 1)

    def convert_y(self, value: float) -> float:
        return round(self.height * (1 - min(value / self.y_ticks[-1], 1)), 1)

    def format_vertices(self, vertices: Iterable[tuple[float, float]]) -> str:
        """Return a `points` attribute, with one vertex per pixel so that its size is bounded."""
        points = [(self.convert_x(x), self.convert_y(y)) for x, y in vertices]
        by_pixel = {(round(x), round(y)): f"{x:g},{y:g}" for x, y in points}
        return " ".join(by_pixel.values())


def create_chart(max_x: float = 1.0, max_y: float = 1.0) -> Chart:
    return Chart(_list_ticks(max_x), _list_ticks(max_y))


def _list_ticks(max_value: float) -> tuple[float, ...]:
    step = next(step for step in _TICK_STEPS if step * _MAX_INTERVAL_COUNT >= max_value)
    count = next(count for count in range(1, 99) if round(count * step, 6) >= round(max_value, 6))
    return tuple(round(index * step, 6) for index in range(count + 1))
