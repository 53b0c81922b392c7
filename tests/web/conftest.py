import shutil
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from geotell.web.server import PageServer

# Generous, since a pass never waits this long and the machine may be busy.
PATIENCE_MS = 90_000


@pytest.fixture
def serve():
    """Starts the page's server in this process, and gives the address that `ui` would print."""
    with ExitStack() as stack:

        def start(*models):
            server = PageServer(0, models)
            thread = threading.Thread(target=server.run, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            return server.url

        yield start


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop, which must end before other modules' tests start theirs."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an address. A script's error, or a request to anywhere else, fails the test."""
    faults = []

    def open_page(url, **options):
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}} | options)
        page.set_default_timeout(PATIENCE_MS)
        origin = url.partition("?")[0]
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not faults
