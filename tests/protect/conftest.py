import pytest

from geotell.masking import pipeline
from geotell.protect import folder


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Holds the ledgers of this test's folders."""
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(folder, "cache_folder", lambda: path)
    return path


@pytest.fixture
def nothing_found(monkeypatch):
    """For pictures that hold no text and nobody, since the detectors take most of the time."""
    monkeypatch.setattr(pipeline, "detect", lambda image, **_: [])
    monkeypatch.setattr(pipeline, "detect_objects", lambda image: [])
