"""A client that requests the studio's routes as a browser would."""

import re
import threading
from contextlib import contextmanager
from html import unescape
from io import BytesIO

import pytest

from id3gen.studio.draft_store import DraftStore
from id3gen.studio.server import create_app, open_studio
from id3gen.studio.workspace import Workspace


class StudioClient:
    origin = "http://127.0.0.1:8000"

    def __init__(self, directory, draft_directory):
        self.directory = directory
        self.workspace = Workspace(directory, DraftStore(draft_directory))
        self.app = create_app(self.workspace, "token", 8000)
        self.client = self.app.test_client()

    def get(self, route):
        return self.client.get(f"{self.origin}/token/{route}")

    def post(self, route, **arguments):
        url, headers = f"{self.origin}/token/{route}", {"Origin": self.origin}
        return self.client.post(url, headers=headers, **arguments)

    def get_text(self, route):
        response = self.get(route)
        assert response.status_code == 200
        text = re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "", response.text)
        return " ".join(unescape(text).split())

    def upload_table(self, name, content, route="upload", **options):
        return self.post(route, data={"file": (BytesIO(content), name), **options})

    def train_rules(self, route="train", **fields):
        response = self.post(route, data={**self.workspace.training_form, **fields})
        if response.status_code == 200:
            self.workspace.job.join(120)
        return response

    def edit_rules(self, old, new, count=-1):
        draft = self.workspace.draft
        assert old in draft.text
        text = draft.text.replace(old, new, count)
        return self.post("text", json={"revision": draft.revision, "text": text})

    def submit_edit(self, route, **fields):
        return self.post(route, data={"revision": self.workspace.draft.revision, **fields})


@pytest.fixture
def start_studio(tmp_path):
    """Each call is a new run of the studio, with the same directory of drafts."""
    studios = []

    def create_client():
        directory = tmp_path / f"studio{len(studios)}"
        directory.mkdir()
        studios.append(StudioClient(directory, tmp_path / "drafts"))
        return studios[-1]

    yield create_client
    for studio in studios:
        studio.workspace.reset_state(discard=True)


@pytest.fixture
def run_server(tmp_path, monkeypatch):
    """A context manager that serves a studio in a thread, and yields its URL."""
    monkeypatch.setattr("id3gen.studio.server.user_state_path", lambda _: tmp_path / "state")

    @contextmanager
    def serve_studio():
        with open_studio() as (server, _, url):
            thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02})
            thread.start()
            try:
                yield url
            finally:
                server.shutdown()
                thread.join()

    return serve_studio


@pytest.fixture
def studio(start_studio):
    return start_studio()


@pytest.fixture
def trained(studio):
    studio.post("example", data={"name": "credit_risk"})
    studio.train_rules()
    return studio


@pytest.fixture
def edited(trained):
    trained.edit_rules("20000", "25000")
    return trained
