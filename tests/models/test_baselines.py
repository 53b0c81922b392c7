import json

import pytest

from geotell.geo.gazetteer import find_cities
from geotell.messages import Prompt, Question
from geotell.models.registry import open_locator
from geotell.replies.reply import read_reply
from geotell.support.errors import InputError


@pytest.mark.parametrize(("photos", "floor"), [("osv5m", 611), ("im2gps", 1306)])
def test_the_constant_guess_scores_its_known_floor(geotell, shared_data, tmp_path, photos, floor):
    manifest = shared_data / "photos" / photos / "manifest.csv"
    assert geotell("run", manifest, "-m", "baseline:constant", "--out", tmp_path).status == 0
    (setup,) = json.loads(geotell("score", tmp_path, "--json").out)["setups"]
    assert setup["geoscore_mean"] == pytest.approx(floor, abs=1)


def test_a_random_city_is_a_real_one_that_depends_on_the_seed_alone():
    questions = [Question(Prompt("test", ""), seed=seed) for seed in range(40)]
    replies = open_locator("baseline:random-city").ask_many(questions)
    assert open_locator("baseline:random-city").ask_many(questions[::-1]) == replies[::-1]
    assert len({reply.text for reply in replies}) > 30
    for reply in replies:
        answer = json.loads(reply.text)
        named = find_cities(answer["city"], answer["country"])
        assert read_reply(reply.text).point in [city.position for city in named]


def test_an_unknown_baseline_is_told_the_known_ones():
    with pytest.raises(InputError, match="baseline:constant or baseline:random-city"):
        open_locator("baseline:random")
