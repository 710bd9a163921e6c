"""`id3gen studio`: do the whole job in a browser."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
lazy import signal
lazy import threading
lazy import webbrowser

import typer

from id3gen.base.errors import Id3genError
from id3gen.cli.console import print_to_stderr
lazy from id3gen.studio.server import open_studio


def run_studio(
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="A table to start with.")
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A rule file to start with.")
    ] = None,
    drafts: Annotated[
        bool, typer.Option(help="Save the rules as you edit, so that they survive a restart.")
    ] = True,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port, or 0 for any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Train, edit and export rules in a browser."""
    if not all(map(find_spec, ("flask", "django_ace", "platformdirs"))):
        raise Id3genError(
            "the studio needs Flask and two more packages. Install id3gen with its `studio` extra."
        )

    # SIGTERM is the normal way to stop a server, so it exits with 0, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_studio(port, drafts) as (server, workspace, url):
        if rules is not None:
            with rules.open("rb") as content:
                workspace.open_rules(rules.name, content)
        if data is not None:
            with data.open("rb") as content:
                workspace.load_table(data.name, content, {})
        typer.echo(url)
        print_to_stderr(["The studio is running at this address. Stop it with Ctrl-C."])
        if browser:  # in a thread, because a text-mode browser blocks until the page is served
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        server.serve_forever()
