"""POST routes that change the workspace. Each returns the next page to show, if any."""

from typing import IO

from flask import Blueprint, request

from id3gen.base.errors import Id3genError
from id3gen.studio import strategy_edits
from id3gen.studio.workspace import Workspace

# Long enough for a small table to skip the progress page.
_TRAINING_WAIT_SECONDS = 0.5

type ActionResponse = dict[str, str]


def create_action_routes(workspace: Workspace) -> Blueprint:
    routes = Blueprint("actions", __name__)

    @routes.post("/upload")
    def upload_table() -> ActionResponse:
        name, content = _get_upload()
        if name.lower().endswith(".rules"):
            return open_rules()
        workspace.load_table(name, content, request.form.to_dict())
        return {"next": "data"}

    @routes.post("/reload")
    def reload_table() -> ActionResponse:
        workspace.reload_table(request.form.to_dict())
        return {"next": "data"}

    @routes.post("/example")
    def load_example() -> ActionResponse:
        workspace.load_example(request.form["name"])
        return {"next": "data"}

    @routes.post("/open")
    def open_rules() -> ActionResponse:
        workspace.open_rules(*_get_upload(), _is_discard_confirmed())
        return {"next": "edit"}

    @routes.post("/earlier")
    def open_earlier_version() -> ActionResponse:
        workspace.open_earlier_version(*_get_upload())
        return {"next": "compare"}

    @routes.post("/original")
    def close_earlier_version() -> ActionResponse:
        workspace.earlier_version = None
        return {"next": "compare"}

    @routes.post("/new-table")
    def upload_new_table() -> ActionResponse:
        workspace.load_new_table(*_get_upload(), request.form.to_dict())
        return {"next": "monitor" if request.form.get("view") == "monitor" else "score"}

    @routes.post("/restore")
    def restore_draft() -> ActionResponse:
        workspace.restore_draft(request.form["id"], _is_discard_confirmed())
        return {"next": "edit"}

    @routes.post("/delete")
    def delete_draft() -> ActionResponse:
        if not _is_discard_confirmed():
            return {"question": "This deletes the draft permanently. Continue?"}
        workspace.require_store().delete_draft(request.form["id"])
        return {"next": "data"}

    @routes.post("/form")
    def save_training_form() -> ActionResponse:
        workspace.training_form = request.form.to_dict()
        return {}

    @routes.post("/train")
    def start_training() -> ActionResponse:
        workspace.training_form = request.form.to_dict()
        job = workspace.start_training(_is_discard_confirmed())
        job.join(_TRAINING_WAIT_SECONDS)
        if job.error:
            raise Id3genError(job.error)
        return {"next": "steps"}

    @routes.post("/cancel")
    def cancel_training() -> ActionResponse:
        workspace.cancel_training()
        return {"next": "data"}

    @routes.post("/text")
    def save_rule_text() -> ActionResponse:
        edit = request.get_json()
        # JSON can carry lone surrogates, which cannot be encoded as UTF-8.
        text = edit["text"].encode(errors="replace").decode()
        return {"revision": workspace.save_text(edit["revision"], text).revision}

    @routes.post("/policy")
    def add_policy_rule() -> ActionResponse:
        fields = [request.form.get(name, "") for name in ("condition", "action", "reason")]
        workspace.apply_edit(
            request.form["revision"], lambda draft: strategy_edits.add_policy_rule(draft, *fields)
        )
        return {"next": "strategy"}

    @routes.post("/cutoff")
    def set_cutoffs() -> ActionResponse:
        rates = [request.form.get(name, "").strip() for name in ("accept_rate", "refer_rate")]
        workspace.apply_edit(
            request.form["revision"], lambda draft: strategy_edits.set_cutoffs(draft, *rates)
        )
        return {"next": "strategy"}

    @routes.post("/order")
    def allow_overlaps() -> ActionResponse:
        workspace.apply_edit(request.form["revision"], strategy_edits.allow_overlaps)
        return {"next": "edit"}

    @routes.post("/revert")
    def revert_edits() -> ActionResponse:
        workspace.revert_edits(_is_discard_confirmed())
        return {"next": "edit"}

    @routes.post("/reset")
    def reset_workspace() -> ActionResponse:
        workspace.reset_state(_is_discard_confirmed())
        return {"next": "data"}

    return routes


def _get_upload() -> tuple[str, IO[bytes]]:
    file = request.files.get("file")
    if not file or not file.filename:
        raise Id3genError("choose a file first.")
    return file.filename, file.stream


def _is_discard_confirmed() -> bool:
    return "discard" in request.args
