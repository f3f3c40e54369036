import os
import shutil
from contextlib import ExitStack

import httpx
import pytest

from sklearn_medcbir.viewer import Viewer

from . import archives

_QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    return archives.scans(tmp_path_factory.mktemp("scans"))


@pytest.fixture(scope="session")
def slides(tmp_path_factory):
    return archives.slides(tmp_path_factory.mktemp("slides"))


@pytest.fixture
def pictures(tmp_path):
    """An index that a test may spoil."""
    return archives.pictures(tmp_path)


@pytest.fixture
def serve():
    """Start a viewer on a free port. Gives a client that has its token, and it as `.viewer`."""
    with ExitStack() as running:

        def start(index, **options):
            viewer = running.enter_context(Viewer(index, port=0, **options))
            headers = {"Authorization": f"Bearer {viewer.token}"}
            client = httpx.Client(
                base_url=viewer.origin, headers=headers, timeout=120, trust_env=False, verify=False
            )
            client.viewer = viewer
            return running.enter_context(client)

        yield start


@pytest.fixture(scope="module")
def browser():
    """Chromium. Without it the tests skip, unless MEDCBIR_BROWSER=1 says that it must be there."""
    give_up = pytest.fail if os.environ.get("MEDCBIR_BROWSER") == "1" else pytest.skip
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        give_up("Playwright is not installed")
    if not path:
        give_up("Chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture
def visit(browser, serve):
    """Open an index in a laptop's window. A script error or a request elsewhere fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(60_000)
    faults, origins = [], []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    context.on("request", lambda sent: origins.append(sent.url.removeprefix("blob:").split("/")[2]))

    def open_page(index, address="", **options):
        page = context.new_page()
        page.client = serve(index, **options)
        page.goto(page.client.viewer.link + address)
        return page

    yield open_page
    context.close()
    assert not faults
    assert all(origin.startswith("127.0.0.1:") for origin in origins)
