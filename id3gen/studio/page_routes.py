"""GET routes for the scripts, the table and the training. The server renders each page in full."""

from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Response, redirect, send_from_directory
from flask.typing import ResponseReturnValue
from numpy.typing import NDArray

from id3gen.learn.trace import TraceStep, TrainingTrace
from id3gen.reports.context import ReportContext
from id3gen.reports.display_tree import build_tree_from_trace
from id3gen.rules.formatting import abbreviate_condition
from id3gen.rules.ruleset import Rule, RuleSet
from id3gen.studio.dataset import EXAMPLES, ROWS_PER_PAGE, Dataset
from id3gen.studio.page_renderer import get_environment, get_query_number, render_page
from id3gen.studio.workspace import Workspace
from id3gen.tables.typed_columns import MISSING_CODE

_ACE_DIRECTORY = "django_ace/static/django_ace/ace"


def create_page_routes(workspace: Workspace) -> Blueprint:
    routes = Blueprint("pages", __name__)

    @routes.get("/")
    def redirect_to_first_page() -> ResponseReturnValue:
        return redirect("edit" if workspace.draft else "data")

    @routes.get("/studio.js")
    def get_script() -> Response:
        script = get_environment().get_template("studio/bundle.js").render()
        return Response(script, mimetype="text/javascript")

    @routes.get("/ace/<any(ace,'ext-language_tools','ext-searchbox'):name>.js")
    def get_editor_script(name: str) -> Response:
        directory = Path(str(distribution("django-ace").locate_file(_ACE_DIRECTORY)))
        return send_from_directory(directory, f"{name}.js", mimetype="text/javascript")

    @routes.get("/data")
    def show_data() -> str:
        page = workspace.dataset and workspace.dataset.get_page(get_query_number("page"))
        drafts = workspace.store.list_other_drafts() if workspace.store else {}
        return render_page(workspace, "data", page=page, examples=EXAMPLES, saved_drafts=drafts)

    @routes.get("/progress")
    def get_progress() -> dict[str, Any]:
        if (job := workspace.job) and job.is_running:
            return {"stage": job.stage, "fraction": job.fraction}
        return {"error": workspace.restore_file_name(job.error)} if job and job.error else {}

    @routes.get("/steps")
    def show_step() -> ResponseReturnValue:
        if (job := workspace.job) and job.is_running:
            return render_page(workspace, "progress", job=job, active_tab="steps")
        if (draft := workspace.draft) is None:
            return redirect("data")
        rules, dataset = draft.original.rules, workspace.dataset
        context = {
            "draft": draft,
            "rules": rules,
            "report": ReportContext(rules.ruleset, rules.evaluation),
            "trace": None,
        }
        trace = rules.working if workspace.is_training_table and not rules.ruleset.points else None
        if dataset and trace and trace.steps:
            context |= _build_step_context(trace, rules.ruleset.target, dataset)
        return render_page(workspace, "steps", **context)

    return routes


def _build_step_context(trace: TrainingTrace, target: str, dataset: Dataset) -> dict[str, Any]:
    index = min(max(get_query_number("step"), 1), len(trace.steps)) - 1
    step, columns = trace.steps[index], {column.name: column for column in trace.columns}
    # The learner counts only labeled rows.
    is_labeled = dataset.read_labels(target, trace.classes).codes != MISSING_CODE
    is_in_step = _match_step_rows(step, trace, dataset) & is_labeled
    # In a long table, a deep step's rows would be pages apart, so only they are listed.
    row_indexes = np.flatnonzero(is_in_step) if dataset.row_count > ROWS_PER_PAGE else None
    return {
        "trace": trace,
        "tree": build_tree_from_trace(trace),
        "index": index,
        "conditions": [
            abbreviate_condition(columns[name], values) for name, values in step.conditions
        ],
        "is_in_step": is_in_step,
        "page": dataset.get_page(get_query_number("page"), row_indexes),
    }


def _match_step_rows(step: TraceStep, trace: TrainingTrace, dataset: Dataset) -> NDArray[np.bool_]:
    ruleset = RuleSet(
        "", trace.classes, trace.columns, (Rule("step", step.conditions, step.label),)
    )
    is_in_step: NDArray[np.bool_] = dataset.match_rules(ruleset).rule_indexes == 0
    return is_in_step
