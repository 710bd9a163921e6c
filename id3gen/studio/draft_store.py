"""Drafts on disk, so that they survive a restart. A draft has rules, and no row of any table."""

import secrets
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from id3gen.base.errors import Id3genError
from id3gen.base.file_io import write_files_atomically


class SavedDraft(msgspec.Struct, frozen=True):
    title: str
    stem: str
    original_text: str
    """The complete rule file that was trained or opened."""
    text: str
    export_form: dict[str, str]
    saved_at: datetime


class DraftStore:
    """Each store writes a file of its own, so concurrent studios do not overwrite each other."""

    def __init__(self, directory: Path) -> None:
        self.directory, self._id = directory, secrets.token_hex(8)

    def save_draft(self, draft: SavedDraft) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_files_atomically({self._get_path(self._id): msgspec.json.encode(draft)})

    def list_other_drafts(self) -> dict[str, SavedDraft]:
        """Return the readable drafts of other runs by id, the newest first."""
        drafts = {}
        for path in self.directory.glob("*.json"):
            with suppress(OSError, msgspec.DecodeError):
                drafts[path.stem] = msgspec.json.decode(path.read_bytes(), type=SavedDraft)
        drafts.pop(self._id, None)
        return dict(sorted(drafts.items(), key=lambda item: item[1].saved_at, reverse=True))

    def load_draft(self, draft_id: str) -> SavedDraft:
        if (draft := self.list_other_drafts().get(draft_id)) is None:
            raise Id3genError("that draft no longer exists.")
        return draft

    def delete_draft(self, draft_id: str) -> None:
        self.load_draft(draft_id)  # Only a listed id becomes a path.
        self._get_path(draft_id).unlink()

    def delete_current_draft(self) -> None:
        self._get_path(self._id).unlink(missing_ok=True)

    def _get_path(self, draft_id: str) -> Path:
        return self.directory / f"{draft_id}.json"
