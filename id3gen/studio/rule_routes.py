"""GET routes that need rules: the editor, the strategy, comparisons, scoring and exports."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue

from id3gen.analysis.diff import diff_rulesets
from id3gen.api.output_checksum import embed_text_checksum
from id3gen.base.errors import Id3genError
from id3gen.studio import exports, new_rows
from id3gen.studio.editor_state import Draft
from id3gen.studio.page_renderer import get_query_number, render_page, send_download
from id3gen.studio.rule_version import RuleVersion
from id3gen.studio.workspace import Workspace

type _Context = dict[str, Any]


def create_rule_routes(workspace: Workspace) -> Blueprint:
    routes = Blueprint("rules", __name__)

    def register_page(name: str) -> Callable[[Callable[[Draft], _Context]], None]:
        """Serve the template `name`. An `Id3genError` from its context becomes `error`."""

        def register(build_context: Callable[[Draft], _Context]) -> None:
            def show_page() -> ResponseReturnValue:
                if (draft := workspace.draft) is None:
                    return redirect("data")
                try:
                    context = {"error": None, **build_context(draft)}
                except Id3genError as error:
                    context = {"error": workspace.restore_file_name(str(error))}
                return render_page(workspace, name, draft=draft, query=request.args, **context)

            routes.add_url_rule(f"/{name}", name, show_page)

        return register

    def build_editor_context(draft: Draft) -> _Context:
        is_comparable = draft.is_edited and not draft.diagnostics.error
        return _build_changes(draft, draft.original) if is_comparable else {}

    register_page("edit")(build_editor_context)
    register_page("diagnostics")(build_editor_context)

    @register_page("strategy")
    def build_strategy_context(draft: Draft) -> _Context:
        if error := draft.diagnostics.error:
            raise Id3genError(error.message)
        return {}

    @register_page("compare")
    def build_comparison_context(draft: Draft) -> _Context:
        old = workspace.earlier_version or draft.original
        context = _build_changes(draft, old)
        counts = context["changes"].counts if context else None
        difference = diff_rulesets(old.rules.ruleset, draft.rules.ruleset, counts)
        # The page has its own swap tables.
        _, *details = replace(difference, swaps=None, action_swaps=None).report_lines()
        return context | {"difference_lines": [difference.report_lines()[0], *details]}

    @register_page("score")
    def build_score_context(draft: Draft) -> _Context:
        ruleset, dataset = draft.rules.ruleset, workspace.new_dataset
        page_number = get_query_number("page")
        preview = dataset and new_rows.preview_scores(ruleset, dataset, request.args, page_number)
        return {"preview": preview}

    @register_page("monitor")
    def build_monitor_context(draft: Draft) -> _Context:
        ruleset, dataset = draft.rules.ruleset, workspace.new_dataset
        return {"drift": dataset and new_rows.build_drift_page(ruleset, dataset, request.args)}

    @register_page("export")
    def build_export_context(draft: Draft) -> _Context:
        selection = workspace.select_export(
            exports.parse_selection(request.args, workspace.export_form)
        )
        return {"preview": exports.build_preview(draft, selection)}

    @routes.get("/file")
    def download_rules() -> Response:
        draft = workspace.require_draft(request.args.get("revision"))
        selection = workspace.select_export(
            exports.parse_selection(request.args, workspace.export_form)
        )
        content = exports.render_export(draft, selection)
        return send_download(content, exports.build_file_name(draft, selection))

    @routes.get("/scored")
    def download_scored_rows() -> Response:
        draft = workspace.require_draft(request.args.get("revision"))
        dataset = workspace.require_new_dataset()
        content = new_rows.render_scored_file(draft.rules.ruleset, dataset, request.args)
        stem = exports.sanitize_stem(dataset.stem)
        return send_download(content, f"{stem}_scored.{request.args['format']}")

    @routes.get("/drift")
    def download_drift_page() -> Response:
        draft = workspace.require_draft(request.args.get("revision"))
        dataset = workspace.require_new_dataset()
        page = new_rows.build_drift_page(draft.rules.ruleset, dataset, request.args).html
        return send_download(
            embed_text_checksum(page.encode()), f"{exports.sanitize_stem(dataset.stem)}_drift.html"
        )

    return routes


def _build_changes(draft: Draft, old: RuleVersion) -> _Context:
    if draft.dataset is None or (changes := draft.compare_with(old)) is None:
        return {}
    page = draft.dataset.get_page(get_query_number("page"), changes.row_indexes)
    return {"changes": changes, "page": page}
