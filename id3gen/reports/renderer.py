"""Render a report through its `report/report.EXT.j2` template."""

from functools import cache
from pathlib import Path

from jinja2 import Environment

from id3gen.emit.jinja_environment import render_template
from id3gen.reports.context import ReportContext
from id3gen.reports.template_filters import create_report_environment


def render_report_template(context: ReportContext, extension: str, templates: Path | None) -> str:
    return render_template(
        create_report_environment(templates) if templates else _get_built_in_environment(),
        f"report/report.{extension}.j2",
        {"dossier": context, "ruleset": context.ruleset},
        templates,
    )


@cache
def _get_built_in_environment() -> Environment:
    """Return a shared environment, because compiling the templates outlasts most renderings."""
    return create_report_environment()
