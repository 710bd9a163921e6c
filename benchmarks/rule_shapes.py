"""Rule files of any size, in the shapes that make a naive algorithm quadratic."""

import math
import random
from collections.abc import Callable, Iterable
from typing import NamedTuple

type Row = dict[str, float | str]


class RuleShape(NamedTuple):
    write_rules: Callable[[int], str]
    """From a size to the text of a rule file."""
    build_row: Callable[[int, int], Row]
    """From a size and an index below it to a row."""
    max_size: int = 50_000


def _join_rules(conditions: Iterable[str], header: str = "") -> str:
    """Return a rule per condition, in three classes, and then an ELSE."""
    lines = [f"IF {text} THEN y = c{index % 3}" for index, text in enumerate(conditions)]
    return "\n".join([header, *lines, "ELSE y = c0"])


def _shuffle_range(size: int) -> list[int]:
    return random.Random(0).sample(range(size), size)


def _write_lookup(size: int) -> str:
    width = math.isqrt(size)
    return _join_rules(f"x = {key // width} AND t = v{key % width}" for key in range(size - 1))


def _write_tree(size: int) -> str:
    """Return a tree with `size` leaves on 4 columns, whose splits are unbalanced."""
    rng = random.Random(0)
    lines: list[str] = []

    def split_node(bounds: dict[str, tuple[float, float]], leaf_count: int) -> None:
        if leaf_count == 1:
            tests = (f"{low:g} <= {name} < {high:g}" for name, (low, high) in bounds.items())
            lines.append(f"IF {' AND '.join(tests)} THEN y = c{len(lines) % 3}")
            return
        name = max("abde", key=lambda name: (bounds[name][1] - bounds[name][0]) * rng.random())
        low, high = bounds[name]
        left_count = max(1, leaf_count // 4)
        threshold = low + max(1, (high - low) // 4)
        split_node(bounds | {name: (low, threshold)}, left_count)
        split_node(bounds | {name: (threshold, high)}, leaf_count - left_count)

    split_node(dict.fromkeys("abde", (0, 1000)), size - 1)
    return "\n".join([*lines, "ELSE y = c0"])


def _write_reasons(size: int) -> str:
    lines = (f'IF x = {key} THEN y = c{key % 3} BECAUSE "reason {key}"' for key in range(size))
    return "\n".join(lines)


def _write_declared_lookup(size: int) -> str:
    categories = ", ".join(f"v{key}" for key in range(size))
    header = f"COLUMN x: number\nCOLUMN t: text ({categories}), anything else gets no class"
    return _join_rules((f"x = {key // 5} AND t = v{key}" for key in range(size - 1)), header)


def _build_number_row(_size: int, index: int) -> Row:
    return {"x": float(index)}


def _build_text_row(_size: int, index: int) -> Row:
    return {"t": f"v{index}"}


SHAPES = {
    "number equality": RuleShape(
        lambda size: _join_rules(f"x = {key}" for key in _shuffle_range(size - 1)),
        _build_number_row,
    ),
    "text equality": RuleShape(
        lambda size: _join_rules(f"t = v{key}" for key in range(size - 1)), _build_text_row
    ),
    "consecutive bands": RuleShape(
        lambda size: _join_rules(f"{key} <= x < {key + 1}" for key in range(size - 1)),
        _build_number_row,
    ),
    "overlapping thresholds": RuleShape(
        lambda size: _join_rules((f"x < {key}" for key in range(size - 1)), "ORDERED"),
        _build_number_row,
    ),
    "two-column lookup": RuleShape(
        _write_lookup,
        lambda size, index: {
            "x": float(index // math.isqrt(size)),
            "t": f"v{index % math.isqrt(size)}",
        },
    ),
    "declared categories": RuleShape(
        _write_declared_lookup, lambda _, index: {"x": float(index // 5), "t": f"v{index}"}
    ),
    "OR terms": RuleShape(
        lambda size: _join_rules(
            [" OR ".join(f"{2 * key} <= x < {2 * key + 1}" for key in range(size))]
        ).replace("THEN y = c0", "THEN y = c1"),
        _build_number_row,
    ),
    "number IN list": RuleShape(
        lambda size: _join_rules(["x < 0", f"x IN ({', '.join(map(str, range(0, 2 * size, 2)))})"]),
        _build_number_row,
    ),
    "text IN list": RuleShape(
        lambda size: _join_rules(
            ["t = other", f"t IN ({', '.join(f'v{2 * key}' for key in range(size))})"]
        ),
        _build_text_row,
    ),
    "many columns": RuleShape(
        lambda size: _join_rules((f"x{key} > 0" for key in range(size)), "ORDERED"),
        lambda size, index: {f"x{key}": float(key == index) for key in range(size)},
        10_000,
    ),
    "many classes": RuleShape(
        lambda size: "\n".join(f"IF x = {key} THEN y = c{key}" for key in range(size)),
        _build_number_row,
    ),
    "many reasons": RuleShape(_write_reasons, _build_number_row),
    "deep tree": RuleShape(
        _write_tree,
        lambda _, index: {name: index * ord(name) % 1000 * 1.0 for name in "abde"},
    ),
}
