"""What `Rules` knows apart from its rule set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from id3gen.api.inputs import list_input_files
from id3gen.rules.ruleset import RuleSet
lazy from id3gen.api.deferred_evaluation import DeferredEvaluation
lazy from id3gen.api.table_names import get_table_name
lazy from id3gen.emit.sql.table_schema import TableSchema
lazy from id3gen.evaluation.result import Evaluation
lazy from id3gen.learn.trace import TrainingTrace

type _OptionalSchema = TableSchema | None
"""`dataclass` evaluates annotations, but not an alias's value, so the import stays lazy."""


@dataclass(frozen=True)
class Provenance:
    """Where a rule set came from, and what training or recounting reported."""

    input_files: tuple[Path, ...] = ()
    """The files that no output may replace."""
    messages: tuple[str, ...] = ()
    build_trace: Callable[[], TrainingTrace] | None = None
    evaluation: Evaluation | None = None
    deferred_evaluation: DeferredEvaluation | None = None
    """The cross-validation that a report runs if training requested no held-out metrics."""
    render_defaults: Mapping[str, str] = field(default_factory=dict)
    """The `dialect` and `table` of the counted rows, which are the defaults for SQL."""
    schema: _OptionalSchema = None
    """The column types of that table, if the rules were trained on it."""
    table_name: str | None = None
    """The table that the evaluation was measured on."""
    recounted_from: RuleSet | None = None

    def add_counted_input(
        self, data: Any, rows: Any, render_defaults: Mapping[str, str]
    ) -> Provenance:
        """Return the provenance of rules that were changed by counting `data`."""
        return Provenance(
            input_files=(*self.input_files, *list_input_files(data)),
            render_defaults={**self.render_defaults, **render_defaults},
            schema=None if render_defaults else self.schema,
            table_name=get_table_name(rows),
        )
