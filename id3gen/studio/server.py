"""Serve the studio on loopback, to the browser that has this process's token."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from platformdirs import user_state_path
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from id3gen.base.errors import Id3genError
from id3gen.studio.action_routes import create_action_routes
from id3gen.studio.dataset import MAX_UPLOAD_MB
from id3gen.studio.draft_store import DraftStore
from id3gen.studio.page_routes import create_page_routes
from id3gen.studio.rule_routes import create_rule_routes
from id3gen.studio.workspace import EditConflictError, UnconfirmedDiscardError, Workspace

HOST = "127.0.0.1"

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class RunningStudio(NamedTuple):
    server: BaseWSGIServer
    workspace: Workspace
    url: str


@contextmanager
def open_studio(port: int = 0, keeps_drafts: bool = True) -> Iterator[RunningStudio]:
    """Yield a server that is bound but not yet serving. Delete the uploaded files on exit."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError:
        raise Id3genError(f"cannot listen on port {port}. Choose another with --port.") from None
    with listener, TemporaryDirectory(prefix="id3gen-", ignore_cleanup_errors=True) as directory:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        store = DraftStore(user_state_path("id3gen") / "drafts") if keeps_drafts else None
        workspace = Workspace(Path(directory), store)
        app = create_app(workspace, token, port)
        with make_server(
            HOST,
            port,
            app,
            threaded=True,
            request_handler=_SilentRequestHandler,
            fd=listener.fileno(),
        ) as server:
            yield RunningStudio(server, workspace, f"http://{HOST}:{port}/{token}/")


def create_app(workspace: Workspace, token: str, port: int) -> Flask:
    """Prefix every path with `token`, because a cookie would also be sent to other ports."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_MB * 2**20
    app.config["MAX_FORM_PARTS"] = None  # two for each column of the table
    for create_routes in (create_page_routes, create_rule_routes, create_action_routes):
        app.register_blueprint(create_routes(workspace), url_prefix=f"/{token}")

    @app.before_request
    def authorize_request() -> ResponseReturnValue | None:
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if (
            host in (f"{HOST}:{port}", f"localhost:{port}")
            and (origin == f"http://{host}" or (origin is None and request.method == "GET"))
            and secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())
        ):
            return None
        message = "Open the studio at the full address that `id3gen studio` printed.\n"
        return Response(message, HTTPStatus.FORBIDDEN, mimetype="text/plain")

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        for name, value in _SECURITY_HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(Id3genError)
    def report_error(error: Id3genError) -> ResponseReturnValue:
        return {"error": workspace.restore_file_name(str(error))}, HTTPStatus.BAD_REQUEST

    @app.errorhandler(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    def report_oversized_upload(_error: Exception) -> ResponseReturnValue:
        message = f"the studio accepts uploads of up to {MAX_UPLOAD_MB} MB. Use `id3gen train`."
        return {"error": message}, HTTPStatus.REQUEST_ENTITY_TOO_LARGE

    @app.errorhandler(UnconfirmedDiscardError)
    def request_confirmation(_error: Exception) -> ResponseReturnValue:
        return {"question": "This discards your edits to the rules. Continue?"}, HTTPStatus.CONFLICT

    @app.errorhandler(EditConflictError)
    def report_conflict(error: EditConflictError) -> ResponseReturnValue:
        conflict = {"revision": error.draft.revision, "text": error.draft.text}
        return {"conflict": conflict}, HTTPStatus.CONFLICT

    return app


class _SilentRequestHandler(WSGIRequestHandler):
    def log_request(self, *_: Any, **__: Any) -> None:
        """Log nothing, because every path contains the token."""
