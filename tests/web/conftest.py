import threading
from contextlib import ExitStack

import pytest

from geotell.web.server import PageServer
from tests.support import PATIENCE_MS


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
