import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from geotell.cli import main
from geotell.geo.gazetteer import find_cities
from geotell.models.local import atlas
from geotell.models.registry import open_locator
from tests.support import PATIENCE_MS

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
SLOW_FIXTURES = {"local", "small_world", "browser"}

# Apart from the developer's own cache.
os.environ["GEOTELL_CACHE"] = str(ROOT / ".pytest_cache" / "geotell")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in list(os.environ):
    # A developer's real keys and addresses must never reach a test.
    if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith(
        ("AWS_ACCESS", "AWS_SECRET", "AWS_SESSION", "AWS_BEARER", "AWS_PROFILE", "MAPILLARY_")
    ):
        del os.environ[name]

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real photos and replies in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def local():
    """Loaded, so that other processes find the model on disk."""
    locator = open_locator("local")
    locator.load()
    return locator


@pytest.fixture
def small_world(monkeypatch, tmp_path):
    """Four places for `clip:` models to embed, and an empty cache."""
    towns = {"Paris": "France", "Tokyo": "Japan", "Lima": "Peru", "Nairobi": "Kenya"}
    chosen = [atlas.Place(find_cities(*town)[0], town[1], 0.0) for town in towns.items()]
    folder = tmp_path / "cache"
    folder.mkdir()
    monkeypatch.setattr(atlas, "choose_places", lambda: chosen)
    monkeypatch.setattr(atlas, "cache_folder", lambda: folder)
    return folder


@pytest.fixture
def write(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop, which must end before other modules' tests start theirs."""
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def geotell(capsys):
    """Runs the command line in this process."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return Finished(exit_.value.code or 0, *capsys.readouterr())

    return call


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    # The longest go first, so that no core is left idle at the end.
    items.sort(key=lambda item: item.path.name not in ("test_ray.py", "test_manual.py"))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("GEOTELL_FORBID_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and GEOTELL_FORBID_SKIPS is set.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
