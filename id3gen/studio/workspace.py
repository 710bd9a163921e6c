"""The studio's state: the tables, the submitted forms, the rules and the edits to them."""

import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO

from id3gen.api.rules import Rules
from id3gen.api.training import train
from id3gen.base.errors import Id3genError
from id3gen.learn.grower import ProgressCallback
from id3gen.rules.text_parser import parse_rules
from id3gen.studio.dataset import EXAMPLES, Dataset, open_example
from id3gen.studio.draft_store import DraftStore, SavedDraft
from id3gen.studio.editor_state import Draft
from id3gen.studio.forms import READ_FORM, FormData
from id3gen.studio.rule_version import TRAINED_TITLE, RuleVersion, read_version
from id3gen.studio.training_form import parse_training_form
from id3gen.studio.training_job import TrainingJob
from id3gen.tables.options import ReadOptions


class UnconfirmedDiscardError(Exception):
    """The action would discard edits, and the user has not confirmed that."""


class EditConflictError(Exception):
    """The edit is based on another revision than that of `draft`."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft


class Workspace:
    """State is replaced only once its replacement is ready, so a failure loses nothing.

    A method that would discard edits raises `UnconfirmedDiscardError` unless `discard` is true.
    """

    def __init__(self, directory: Path, store: DraftStore | None = None) -> None:
        self._directory, self._lock = directory, threading.RLock()
        self.store = store
        self.store_error: str | None = None
        """Why the draft could not be saved."""
        self.dataset: Dataset | None = None
        self.new_dataset: Dataset | None = None
        """The table to score and to monitor."""
        self.read_form: FormData = {}
        self.training_form: FormData = {}
        self.export_form: FormData = {}
        self.job: TrainingJob | None = None
        self.draft: Draft | None = None
        self.earlier_version: RuleVersion | None = None
        self.is_training_table = False
        """Whether `dataset` is the table that the draft's original rules were trained on."""

    @property
    def is_edited(self) -> bool:
        return self.draft is not None and self.draft.is_edited

    def restore_file_name(self, message: str) -> str:
        for dataset in filter(None, (self.dataset, self.new_dataset)):
            message = dataset.restore_file_name(message)
        return message

    def load_table(self, name: str, content: IO[bytes], read_form: FormData) -> None:
        """Replace the table. The rules stay, and are measured on the new one."""
        dataset = self._read_dataset(name, content, read_form)
        with self._lock:
            self._replace_dataset(dataset)
            self.read_form, indexes = read_form, dataset.readable_indexes
            checkboxes = {f"use-{index}": "true" for index in indexes}
            target = self.draft and self.draft.original.rules.ruleset.target
            names = dataset.column_names
            target_index = names.index(target) if target in names else dataset.guess_target_index()
            defaults = {"target": str(target_index), "mode": "default", "bag": "10"}
            self.training_form = defaults | checkboxes

    def reload_table(self, read_form: FormData) -> None:
        """Read the table with other options. Keep the training form if the columns are the same."""
        previous, training_form = self.require_dataset(), self.training_form
        with previous.path.open("rb") as content:
            self.load_table(previous.name, content, read_form)
        if self.require_dataset().column_names == previous.column_names:
            self.training_form = training_form

    def load_example(self, name: str) -> None:
        if (example := EXAMPLES.get(name)) is None:
            raise Id3genError(f"unknown example {name!r}.")
        with self._lock, open_example(name) as content:
            self.load_table(f"{name}.csv", content, {})
            target_index = self.require_dataset().column_names.index(example.target)
            self.training_form = {
                **self.training_form,
                "target": str(target_index),
                "mode": example.mode,
            }

    def load_new_table(self, name: str, content: IO[bytes], read_form: FormData) -> None:
        ruleset = self.require_draft().rules.ruleset
        dataset = self._read_dataset(name, content, read_form)
        try:
            dataset.match_rules(ruleset)
        except Id3genError as error:
            dataset.close()
            raise Id3genError(dataset.restore_file_name(str(error))) from None
        with self._lock:
            if self.new_dataset:
                self.new_dataset.close()
            self.new_dataset = dataset

    def open_rules(self, name: str, content: IO[bytes], discard: bool = False) -> None:
        version = read_version(self._directory, name, content)
        self._open_version(version, version.text, discard)

    def open_earlier_version(self, name: str, content: IO[bytes]) -> None:
        self.earlier_version = read_version(self._directory, name, content)

    def restore_draft(self, draft_id: str, discard: bool = False) -> None:
        store = self.require_store()
        saved = store.load_draft(draft_id)
        rules = Rules(parse_rules(saved.original_text, f"{saved.stem}.rules"))
        with self._lock:
            self._open_version(RuleVersion(rules, saved.title, saved.stem), saved.text, discard)
            self.select_export(saved.export_form)
            if self.store_error is None:
                store.delete_draft(draft_id)

    def require_store(self) -> DraftStore:
        if self.store is None:
            raise Id3genError("this studio keeps no drafts.")
        return self.store

    def require_dataset(self) -> Dataset:
        if self.dataset is None:
            raise Id3genError("there is no table yet. Choose a file or an example.")
        return self.dataset

    def require_new_dataset(self) -> Dataset:
        if self.new_dataset is None:
            raise Id3genError("there is no table of new rows yet. Choose a file.")
        return self.new_dataset

    def require_draft(self, revision: str | None = None) -> Draft:
        """Return the draft. If `revision` is given, it must be the current one."""
        if (draft := self.draft) is None:
            raise Id3genError("there are no rules yet. Train some, or open a rule file.")
        if revision not in (None, draft.revision):
            raise Id3genError(
                "the rules were changed in another tab after this page was shown. "
                "Reload the page to see them."
            )
        return draft

    def reset_state(self, discard: bool = False) -> None:
        with self._lock:
            self._check_discard_confirmed(discard)
            if self.new_dataset:
                self.new_dataset.close()
            self.new_dataset = self.draft = self.earlier_version = None
            self._replace_dataset(None)
            self.read_form, self.training_form = {}, {}
            if self.store and not self.store_error:
                self.store.delete_current_draft()

    def start_training(self, discard: bool = False) -> TrainingJob:
        with self._lock:
            dataset, discarded_draft = self.require_dataset(), self.draft
            options = READ_FORM.parse_values(self.read_form)
            options |= parse_training_form(dataset, self.training_form)
            self._check_discard_confirmed(discard)
            self.cancel_training()

            def train_rules(progress: ProgressCallback) -> None:
                rules = train(dataset.path, progress=progress, **options)
                # Reports would cross-validate anyway. Here it shows progress and can be cancelled.
                if deferred_evaluation := rules.provenance.deferred_evaluation:
                    deferred_evaluation.compute_result(progress)
                provenance = replace(rules.provenance, table_name=dataset.name)
                rules = replace(rules, provenance=provenance)
                version = RuleVersion(rules, TRAINED_TITLE, dataset.stem)
                text = version.text
                with self._lock:
                    progress("Done", 1.0)  # raises if the job was cancelled
                    # The confirmation did not cover an edit made while the job ran.
                    if self.draft and self.draft is not discarded_draft and self.is_edited:
                        text = self.draft.text
                    self.is_training_table = True
                    self._replace_draft(Draft(text, version, dataset))

            self.job = TrainingJob(train_rules)
            return self.job

    def cancel_training(self) -> None:
        with self._lock:
            if self.job:
                self.job.is_cancelled = True
            self.job = None

    def save_text(self, revision: str, text: str) -> Draft:
        """Replace the text of `revision`. Raise `EditConflictError` if it is not current."""
        with self._lock:
            draft = self.require_draft()
            if text == draft.text:
                return draft
            if revision != draft.revision:
                raise EditConflictError(draft)
            return self._replace_draft(replace(draft, text=text))

    def apply_edit(self, revision: str, edit_text: Callable[[Draft], str]) -> None:
        with self._lock:
            self.save_text(revision, edit_text(self.require_draft(revision)))

    def revert_edits(self, discard: bool = False) -> None:
        with self._lock:
            self._check_discard_confirmed(discard)
            draft = self.require_draft()
            self._replace_draft(replace(draft, text=draft.original.text))

    def select_export(self, export_form: FormData) -> FormData:
        with self._lock:
            if export_form != self.export_form:
                self.export_form = export_form
                self._store_draft()
            return export_form

    def _read_dataset(self, name: str, content: IO[bytes], read_form: FormData) -> Dataset:
        options = ReadOptions(**READ_FORM.parse_values(read_form))
        return Dataset(self._directory, name, content, options)

    def _replace_dataset(self, dataset: Dataset | None) -> None:
        self.cancel_training()
        if self.dataset:
            self.dataset.close()
        self.dataset, self.is_training_table = dataset, False
        if self.draft:
            self.draft = replace(self.draft, table=dataset)

    def _open_version(self, version: RuleVersion, text: str, discard: bool) -> None:
        with self._lock:
            self._check_discard_confirmed(discard)
            self.cancel_training()
            self.is_training_table = False
            self._replace_draft(Draft(text, version, self.dataset))

    def _replace_draft(self, draft: Draft) -> Draft:
        self.draft = draft
        self._store_draft()
        return draft

    def _store_draft(self) -> None:
        if self.store is None or (draft := self.draft) is None:
            return
        original = draft.original
        saved = SavedDraft(
            original.title,
            original.stem,
            original.stored_text,
            draft.text,
            dict(self.export_form),
            datetime.now().astimezone(),
        )
        try:
            self.store.save_draft(saved)
            self.store_error = None
        except (OSError, Id3genError) as error:
            self.store_error = str(error)

    def _check_discard_confirmed(self, discard: bool) -> None:
        if self.is_edited and not discard:
            raise UnconfirmedDiscardError
