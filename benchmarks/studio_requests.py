"""Benchmark of the studio's server: the requests of an analyst, for each kind of model."""

import re
import tempfile
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path

from loan_data import generate_loans
from settings import Settings
from timing import create_call_job, format_measurement, measure_medians, print_header, print_row

lazy from id3gen.studio.server import create_app
lazy from id3gen.studio.workspace import Workspace

ORIGIN = "http://127.0.0.1:8000"
POINT_MODES = ("scorecard", "boost", "bag")


class StudioClient:
    """Sends requests to an in-process studio."""

    def __init__(self, settings: Settings, row_count: int) -> None:
        self._csv_bytes = generate_loans(row_count, settings.seed).to_csv(index=False).encode()
        self._workspace = Workspace(Path(tempfile.mkdtemp(dir=settings.temp_directory)))
        self._client = create_app(self._workspace, "token", 8000).test_client()
        self._edit_count = 0

    def send_request(self, route: str, **body: object) -> str:
        send = self._client.post if body else self._client.get
        response = send(f"{ORIGIN}/token/{route}", headers={"Origin": ORIGIN}, **body)
        if response.status_code != 200:
            raise RuntimeError(f"{route} returned {response.status_code}: {response.text}")
        return response.text

    def upload_table(self) -> None:
        self.send_request("upload", data={"file": (BytesIO(self._csv_bytes), "loans.csv")})

    def train_rules(self, mode: str = "default") -> None:
        self.send_request("train?discard", data={**self._workspace.training_form, "mode": mode})
        self._workspace.job.join(1800)
        if error := self._workspace.job.error:
            raise RuntimeError(f"training in mode {mode!r} failed: {error}")

    def validate_edit(self) -> None:
        """Change a threshold of the model to a new value, and request the diagnostics."""
        draft = self._workspace.draft
        self._edit_count += 1
        text = re.sub(
            r"(?<= < )[\d.]+",
            lambda match: f"{float(match[0]) * (1 + self._edit_count / 1000):.6f}",
            draft.original.text,
            count=1,
        )
        self.send_request("text", json={"revision": draft.revision, "text": text})
        if "stale: the model has changed" not in (page := self.send_request("diagnostics")):
            raise RuntimeError(f"the edit did not change the model: {page[:1000]}")
        if error := self._workspace.draft.diagnostics.error:
            raise RuntimeError(f"the edited rules cannot run: {error.message}")


def benchmark_studio(settings: Settings) -> None:
    row_counts = (1000, settings.scale_row_count(100_000))
    clients = [StudioClient(settings, row_count) for row_count in row_counts]

    def measure_request(title: str, send_request: Callable[[StudioClient], object]) -> None:
        jobs = (create_call_job(send_request, client) for client in clients)
        print_row(title, *map(format_measurement, measure_medians(settings, *jobs)))

    print_header("Studio server", "Request", *(f"{count:,} rows" for count in row_counts))
    measure_request("upload", StudioClient.upload_table)
    measure_request("show the table", partial(StudioClient.send_request, route="data?page=2"))
    measure_request("train a tree", StudioClient.train_rules)
    measure_request("show a step", partial(StudioClient.send_request, route="steps?step=2"))
    measure_request("validate an edit, tree", StudioClient.validate_edit)
    for mode in POINT_MODES:
        for client in clients:
            client.train_rules(mode)
        measure_request(f"validate an edit, {mode}", StudioClient.validate_edit)
