import pytest

from geotell.geo.gazetteer import find_cities
from geotell.locators.local import atlas, places


@pytest.fixture
def small_world(monkeypatch, tmp_path):
    """Four places and an empty folder for their embeddings. Not for use with `local`."""
    towns = {"Paris": "France", "Tokyo": "Japan", "Lima": "Peru", "Nairobi": "Kenya"}
    chosen = [places.Place(find_cities(*town)[0], town[1], 0.0) for town in towns.items()]
    folder = tmp_path / "cache"
    folder.mkdir()
    monkeypatch.setattr(places, "choose_places", lambda: chosen)
    monkeypatch.setattr(atlas, "cache_folder", lambda: folder)
    return folder
