"""Rules as they were trained or opened, against which edits are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from shutil import copyfileobj
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple

from id3gen.api.rule_files import read_ruleset
from id3gen.api.rules import Rules
from id3gen.api.training_audit import record_metrics
from id3gen.base.errors import Id3genError
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.text_writer import format_rules
from id3gen.studio.editable_text import format_editable_text

TRAINED_TITLE = "the trained rules"


class HeldOutMetrics(NamedTuple):
    basis: str
    values: dict[str, float]
    fingerprint: str
    """That of the rules which were measured."""


@dataclass(frozen=True, eq=False)
class RuleVersion:
    rules: Rules
    title: str
    """`TRAINED_TITLE`, or the name of the opened file."""
    stem: str
    """The name of downloads, without the extension."""

    @cached_property
    def text(self) -> str:
        """The editor's initial text."""
        return format_editable_text(self.rules.ruleset)

    @cached_property
    def stored_text(self) -> str:
        """The complete rule file, with the metrics of the studio's cross-validation."""
        return format_rules(record_metrics(self.rules.ruleset, self.rules.evaluation))

    @cached_property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.rules.ruleset)

    @property
    def weight(self) -> str | None:
        """The column that weighted the training rows."""
        record = self.rules.ruleset.training
        weight = dict(record.options).get("weight") if record else None
        return None if weight is None else str(weight)

    @cached_property
    def held_out(self) -> HeldOutMetrics | None:
        record = record_metrics(self.rules.ruleset, self.rules.evaluation).training
        if record is None or record.metrics_basis is None:
            return None
        return HeldOutMetrics(record.metrics_basis, dict(record.metrics), record.fingerprint)


def read_version(directory: Path, name: str, content: IO[bytes]) -> RuleVersion:
    """Read an uploaded rule file. `read_ruleset` detects its format from the content."""
    with NamedTemporaryFile(dir=directory, delete_on_close=False) as copy:
        copyfileobj(content, copy)
        copy.close()
        try:
            ruleset = read_ruleset(copy.name)
        except Id3genError as error:
            raise Id3genError(str(error).replace(copy.name, name)) from None
    return RuleVersion(Rules(replace(ruleset, source=name)), name, PurePath(name).stem)
