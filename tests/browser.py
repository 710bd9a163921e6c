"""A headless browser for the tests of the review page and the studio.

It is Chromium, unless `.ci/test-browsers` sets ID3GEN_BROWSER to `firefox`.
"""

import os
import shutil
from importlib.util import find_spec

import pytest
from engines import skip_or_fail
lazy from playwright.sync_api import expect, sync_playwright

# Only a failing test waits this long. The first training may have to compile the learner's kernels.
TIMEOUT_MS = 180_000
IS_FIREFOX = os.environ.get("ID3GEN_BROWSER") == "firefox"

_OFFLINE_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def find_executable(*names):
    return next(filter(None, map(shutil.which, names)), None) or skip_or_fail(names[0])


def launch_browser(playwright):
    if IS_FIREFOX:
        # This channel drives an unpatched Firefox through WebDriver BiDi.
        executable = find_executable("firefox")
        return playwright.firefox.launch(channel="moz-firefox", executable_path=executable)
    # The headless shell opens a page in a quarter of the time, because it has no browser UI.
    executable = find_executable(
        "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    )
    return playwright.chromium.launch(executable_path=executable, args=_OFFLINE_FLAGS)


@pytest.fixture(scope="module")
def web_browser():
    if not find_spec("playwright"):
        skip_or_fail("playwright")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright, launch_browser(playwright) as browser:
        yield browser


@pytest.fixture
def page(web_browser):
    """A browser page. The test fails if a script throws or the page requests a remote URL."""
    # Without a GPU, each frame of the studio's progress bar is drawn by the processor.
    options = {} if IS_FIREFOX else {"reduced_motion": "reduce"}
    context = web_browser.new_context(viewport={"width": 1280, "height": 800}, **options)
    errors = []
    context.set_default_timeout(TIMEOUT_MS)

    def record_remote_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            errors.append(request.url)

    context.on("weberror", lambda event: errors.append(event.error.stack))
    context.on("request", record_remote_request)
    yield context.new_page()
    context.close()
    assert not errors
