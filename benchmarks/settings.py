"""The settings that every part of `speed.py` receives."""

from dataclasses import dataclass
from pathlib import Path

RELEASE_REVISION = "2555cb8"
SMOKE_MAX_ROW_COUNT = 20_000
"""Enough rows to include every category and to reach the scaled rule counts."""


@dataclass(frozen=True)
class Settings:
    seed: int
    temp_directory: Path
    postgres_url: str | None
    is_smoke_test: bool
    is_quick: bool = False
    """Whether to run fewer rounds, and to omit the secondary comparisons."""
    release_revision: str = RELEASE_REVISION

    def scale_row_count(self, row_count: int) -> int:
        return min(row_count, SMOKE_MAX_ROW_COUNT) if self.is_smoke_test else row_count

    def scale_rule_count(self, rule_count: int) -> int:
        return max(2, rule_count // 10) if self.is_smoke_test else rule_count
