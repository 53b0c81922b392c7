from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from geotell.geo.gazetteer import cities, find_cities
from geotell.geo.point import distance_km
from geotell.models.local import atlas as places
from geotell.models.local.atlas import (
    Atlas,
    choose_places,
    open_places,
    read_places,
    shipped_file,
)
from geotell.models.local.encoder import Encoder
from geotell.models.local.pretrained import PINNED
from geotell.support.progress import silent
from tests.support.tiny_models import save_siglip


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return Encoder(save_siglip(tmp_path_factory.mktemp("siglip")))


def opened(encoder):
    """The vectors of the places, and each count of texts that the progress bar was given."""
    counts = []
    _, vectors = open_places(
        "tiny", encoder, lambda task, done, total: counts.append((done, total))
    )
    return vectors, counts


def test_the_guess_is_the_place_of_best_expected_score_and_not_the_likeliest():
    names = ["Sydney", "Paris", "Brussels", "Amsterdam"]
    chosen = [places.Place(find_cities(name)[0], "", 0.0) for name in names]
    atlas = Atlas(chosen, np.eye(4, dtype=np.float32), scale=1)
    assert atlas.best_guess(np.array([0.4, 0.2, 0.2, 0.2])).name == "Brussels"
    assert atlas.best_guess(np.array([0.7, 0.1, 0.1, 0.1])).name == "Sydney"
    # Amsterdam is within 200 km of Brussels, and Paris is not.
    assert atlas.confidence(np.array([0.4, 0.3, 0.2, 0.1]), chosen[2].city) == pytest.approx(0.3)


@pytest.mark.slow
def test_the_shipped_vectors_are_those_of_the_pinned_weights(monkeypatch):
    repo = "google/siglip2-base-patch16-224"
    shipped, vectors = read_places(shipped_file(repo))
    monkeypatch.setattr(places, "choose_places", lambda: shipped[::700])
    whole = Encoder(repo, with_text=True)
    assert np.allclose(places.embed_places(whole, silent)[1], vectors[::700], atol=5e-3)
    assert whole.scale == pytest.approx(PINNED[repo].scale)


@pytest.mark.slow
def test_the_shipped_places_are_current_reach_every_country_and_keep_apart():
    fresh = choose_places()
    for repo in PINNED:
        assert read_places(shipped_file(repo))[0] == fresh, "Run scripts/make_place_vectors.py."
    chosen = [place.city for place in fresh]
    assert {city.country for city in chosen} == {city.country for city in cities()}
    italian = [city for city in chosen if city.country == "IT"]
    assert "Venice" in [city.name for city in italian]
    km = np.array([[distance_km(a.position, b.position) for a in italian] for b in italian])
    assert km[np.triu_indices(len(italian), 1)].min() >= places.SPACING_KM


def test_places_are_embedded_once_and_with_a_progress_bar(encoder, small_world):
    first, counts = opened(encoder)
    assert (counts[0], counts[-1]) == ((0, None), (16, 16))
    again, counts = opened(encoder)
    assert counts == []
    assert np.array_equal(first, again)


def test_of_several_that_ask_at_once_only_one_embeds(encoder, small_world):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(opened, [encoder] * 3))
    assert sum((16, 16) in counts for _, counts in results) == 1


def test_an_interrupted_first_use_leaves_nothing_half_made(encoder, small_world):
    def interrupt(task, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_places("tiny", encoder, interrupt)
    assert not list(small_world.glob("*.npz"))
    assert opened(encoder)[1]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "something else": lambda data: b"not an archive",
    "a changed vector": lambda data: flipped(data, 400),
    "a changed array header": lambda data: flipped(data, data.index(b"}")),
    "a changed compression method": lambda data: flipped(data, data.index(b"PK\x01\x02") + 10),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_again(encoder, small_world, damage):
    first, _ = opened(encoder)
    (file,) = small_world.glob("*.npz")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    again, counts = opened(encoder)
    assert counts
    assert np.array_equal(first, again)
    assert opened(encoder)[1] == []


def test_other_weights_or_prompts_never_meet_old_embeddings(
    encoder, small_world, tmp_path, monkeypatch
):
    opened(encoder)
    assert opened(Encoder(save_siglip(tmp_path / "retrained", seed=1)))[1]
    monkeypatch.setattr(places, "CITY_PROMPT", "{city} in {area}")
    assert opened(encoder)[1]
