import threading
from contextlib import ExitStack
from importlib import import_module
from types import SimpleNamespace

import pytest

from geotell.masking.regions import Region
from geotell.models.locator import Profile
from geotell.web import guessing, models, subjects
from geotell.web.server import PageServer
from tests.support import PATIENCE_MS
from tests.support.page import SIGN, TOWER, Gate, TowerSpotter, TwoThings


@pytest.fixture
def stand_ins(monkeypatch):
    """In place of every model: a sign is always found, and the tower tells the place."""
    open_viewer = models.open_viewer

    def open_model(model, progress):
        return TowerSpotter(Profile(model)) if isinstance(model, str) else open_viewer(model)

    scene = SimpleNamespace(regions=[Region.from_box("scene", *TOWER)])
    monkeypatch.setattr(models, "open_viewer", open_model)
    auditing = import_module("geotell.audit.auditing")
    monkeypatch.setattr(auditing, "detect", lambda *_, **__: [Region.from_box("text", *SIGN)])
    monkeypatch.setattr("geotell.masking.text.detection.detect", lambda *_, **__: [])
    monkeypatch.setattr(guessing, "find_scene_regions", lambda *_, **__: scene)
    monkeypatch.setattr(subjects, "SubjectFinder", TwoThings)


@pytest.fixture
def hold_up(monkeypatch):
    """Puts a shut gate before a module's function."""
    gates = []

    def shut(module, name):
        gates.append(Gate(getattr(module, name)))
        monkeypatch.setattr(module, name, gates[-1])
        return gates[-1]

    yield shut
    for gate in gates:
        gate.open()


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
            start.stop = lambda: (server.stop(), thread.join())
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
