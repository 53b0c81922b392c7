import pytest

from geotell.report.page import write_report
from tests.support import PATIENCE_MS
from tests.support.stored_runs import store_varied_run


@pytest.fixture(scope="session")
def varied_run(tmp_path_factory):
    return store_varied_run(tmp_path_factory.mktemp("varied"))


@pytest.fixture(scope="session")
def report(varied_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(varied_run, folder / "report.html", figures=folder / "figures")
    return folder / "report.html"


@pytest.fixture
def visit(browser):
    """Opens a file with the network off. Any error, or request for another file, fails the test."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(PATIENCE_MS)

    def open_page(path, width=1280, fragment=""):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda asked: asked.url.partition("#")[0] == path.as_uri() or faults.append(asked.url),
        )
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def imported(geotell, tmp_path):
    """Makes a run with no images from a table of replies, whose ids count from 0."""

    def make(*lines, model="m"):
        truth, replies = tmp_path / "truth.csv", tmp_path / "replies.csv"
        rows = (f"{index},{48 + index / 10},2.35" for index in range(len(lines) - 1))
        truth.write_text("\n".join(["id,lat,lon", *rows]))
        replies.write_text("\n".join(lines), encoding="utf-8")
        done = geotell("import", truth, replies, "-m", model, "--out", tmp_path / "run")
        assert done.status == 0, done.err
        return tmp_path / "run"

    return make
