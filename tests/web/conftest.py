import threading
from contextlib import ExitStack

import pytest

from geotell.masking import pipeline
from geotell.masking.regions import Region
from geotell.masking.subject import models as networks
from geotell.models.locator import Profile
from geotell.support.files import scratch_folder
from geotell.web import models
from geotell.web.server import PageServer
from tests.support import PATIENCE_MS
from tests.support.page import (
    OBJECTS,
    SIGN,
    SIZE,
    BoxSegmenter,
    Gate,
    TowerSpotter,
    choose,
    plain,
    set_level,
)


@pytest.fixture
def stand_ins(monkeypatch):
    """In place of every network: the street has a sign, and its tower is a person."""
    load_model = models.load_model

    def open_model(model, progress):
        return TowerSpotter(Profile(model)) if isinstance(model, str) else load_model(model)

    def detect(image, **_):
        return [Region.from_box("code", *SIGN)] if image.size == SIZE else []

    monkeypatch.setattr(models, "load_model", open_model)
    monkeypatch.setattr(pipeline, "detect", detect)
    monkeypatch.setattr(pipeline, "detect_objects", lambda image: OBJECTS * (image.size == SIZE))
    monkeypatch.setattr(pipeline, "Segmenter", BoxSegmenter)
    monkeypatch.setattr(networks, "GRID_SIDE", SIZE[0])


@pytest.fixture
def street_page(stand_ins, serve, visit):
    """Opens the page with the street in it, uncropped so that its copy lines up with it."""

    def open_at(level="subject", **options):
        page = visit(serve(), **options)
        choose(page, **{"a.png": plain()})
        page.uncheck("#crop")
        set_level(page, level)
        return page

    return open_at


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
def serve(tmp_path):
    """Starts the page's server in this process, and gives the address that `ui` would print."""
    with ExitStack() as stack:

        def start(*models):
            server = PageServer(stack.enter_context(scratch_folder(tmp_path / "temp")), 0, models)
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
