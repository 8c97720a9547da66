"""Real Chromium, which fails a test for any error in the page or request out of it."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from support.reports import Made
from support.study import made_once, workflow_digest
from support.whole_study import WholeStudy


@pytest.fixture(scope="session")
def made(tmp_path_factory, orl):
    return Made(tmp_path_factory.mktemp("report"), orl)


@pytest.fixture(scope="session")
def whole():
    """The folder of a study that has nearly every section."""
    return made_once("whole study", WholeStudy, workflow_digest())


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(15_000)
        page, problems = context.new_page(), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("request", lambda r: is_its_own(r) or problems.append(r.url))
        yield page
    assert problems == []


def is_its_own(request):
    return request.is_navigation_request() or request.url.startswith("data:")


@pytest.fixture(params=["file", "http"])
def opened(request, made, page):
    """The page with the report in it, from the disk and from a server."""
    if request.param == "file":
        page.goto((made.out / "report.html").as_uri())
        yield page
        return
    handler = partial(SimpleHTTPRequestHandler, directory=made.out)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/report.html")
        yield page
        server.shutdown()
