"""Render the studio's pages and send its downloads."""

from functools import cache
from io import BytesIO
from typing import Any
from urllib.parse import quote

from flask import Response, request, send_file
from jinja2 import Environment

from id3gen.reports.template_filters import create_report_environment
from id3gen.studio import exports, forms, new_rows
from id3gen.studio.completions import list_completions
from id3gen.studio.dataset import MAX_UPLOAD_MB
from id3gen.studio.workspace import Workspace

# A previewed report runs in an opaque origin, from which it cannot reach the studio.
_SANDBOX_POLICY = "sandbox allow-scripts allow-forms; frame-ancestors 'self'"


@cache
def get_environment() -> Environment:
    return create_report_environment()


def render_page(workspace: Workspace, name: str, **context: Any) -> str:
    defaults = {
        "view": name,
        "workspace": workspace,
        "dataset": workspace.dataset,
        "draft": workspace.draft,
        "forms": forms,
        "exports": exports,
        "list_completions": list_completions,
        "scored_extensions": new_rows.SCORED_EXTENSIONS,
        "max_upload_mb": MAX_UPLOAD_MB,
    }
    return get_environment().get_template(f"studio/{name}.html.j2").render(defaults | context)


def send_download(content: bytes, file_name: str) -> Response:
    """Send an attachment or, with the query parameter `preview`, a sandboxed page."""
    response = send_file(
        BytesIO(content), download_name=file_name, as_attachment="preview" not in request.args
    )
    response.headers.update(
        {
            "Content-Security-Policy": _SANDBOX_POLICY,
            "Cache-Control": "no-store",
            "X-File-Name": quote(file_name),
        }
    )
    return response


def get_query_number(name: str) -> int:
    return request.args.get(name, 1, int)
