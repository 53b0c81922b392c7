import json
from io import BytesIO

import numpy as np
import pytest
from geotell.defences.scene.finding import find_scene_regions, heat_map
from PIL import Image

from geotell.geo.point import Point, distance_km
from geotell.masking.fills import apply_masks
from geotell.masking.geometry import masked_share
from geotell.masking.regions import Region
from geotell.media.photo.decode import jpeg_of, open_upright
from geotell.media.prepare import prepare
from geotell.messages import Prompt, Question
from geotell.models.registry import open_locator
from geotell.replies.reply import read_reply
from geotell.support.errors import InputError
from tests.support.hosted import jpeg
from tests.support.model_servers import ModelServer, Say
from tests.support.tiny_models import save_clip

pytestmark = pytest.mark.slow

LONDON, LIMA = Point(51.51, -0.1), Point(-12.05, -77.04)


@pytest.fixture(scope="module")
def st_pauls(shared_data):
    (path,) = (shared_data / "photos" / "im2gps").glob("London_00163_*")
    return path


def km_off(locator, image):
    (reply,) = locator.ask_many([Question(Prompt("test", ""), prepare(image))])
    return distance_km(read_reply(reply.text).point, LONDON)


def protected(geotell, photo, out, *options):
    level = ("--level", "scene", "--check-with", "local")
    finished = geotell("protect", photo, "--out", out, *level, "--json", *options)
    return finished.status, json.loads(finished.out)["photos"][0]


def test_a_protected_copy_stays_misplaced_when_saved_and_halved(geotell, local, st_pauls, tmp_path):
    status, result = protected(geotell, st_pauls, tmp_path, "--at", "51.51,-0.1")
    assert (status, result["scene"]["outcome"]) == (1, "no_other_checker")
    assert result["scene"]["guide_put_off"] and not result["scene"]["reached"]
    assert result["before"]["km"] < 25
    assert 0 < result["masked_share"] <= 0.25
    saved = Image.open(BytesIO(jpeg_of(Image.open(result["output"]), 80)))
    assert km_off(local, saved.resize((saved.width // 2, saved.height // 2))) > 200


def test_without_the_truth_the_guess_is_moved_twice_as_far_from_the_first(local, st_pauls):
    image = open_upright(st_pauls)
    found = find_scene_regions(image, None)
    assert found.km_before < 1 < 400 < found.km_after
    assert km_off(local, apply_masks(image, found.regions)) > 200


def test_a_budget_that_cannot_do_it_is_kept_and_advised_against(geotell, st_pauls, tmp_path):
    status, result = protected(geotell, st_pauls, tmp_path, "--at", "51.51,-0.1", "--budget", "2%")
    assert (status, result["scene"]["reached"]) == (1, False)
    assert result["masked_share"] <= 0.02
    assert "advise against sharing" in result["scene"]["verdict"]


def test_a_checker_that_still_places_the_photo_overrules_the_guide(geotell, tmp_path):
    (tmp_path / "in.jpg").write_bytes(jpeg(0))
    with ModelServer(Say('{"latitude": -77.8, "longitude": 166.7}')) as server:
        status, result = protected(
            *(geotell, tmp_path / "in.jpg", tmp_path / "out", "--at=-77.8,166.7", "--yes"),
            *("--check-with", "openai-compatible:m", "--base-url", server.base_url),
        )
    verdict = result["scene"]
    assert (verdict["guided_by"], verdict["checked_by"]) == ("local", "openai-compatible:m")
    assert (status, verdict["guide_put_off"], verdict["reached"]) == (1, True, False)


def test_a_photo_that_is_far_off_already_gets_no_masks(st_pauls):
    found = find_scene_regions(open_upright(st_pauls), LIMA)
    assert (found.regions, found.reached) == ([], True)


def test_the_heat_lies_on_the_telling_part_of_a_panorama(st_pauls):
    panorama = Image.new("RGB", (1200, 400), (120, 160, 210))
    panorama.paste(open_upright(st_pauls).resize((400, 400)), (800, 0))
    heat = heat_map(panorama, LONDON)
    assert (heat.min(), heat.max()) == (0, 1)
    assert heat[:, 2 * heat.shape[1] // 3 :].sum() > 0.9 * heat.sum()


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (64, 32), (90, 70)])
def test_any_shape_keeps_within_the_budget_under_any_clip(size, small_world, tmp_path):
    guide = open_locator(f"clip:{save_clip(tmp_path / 'clip')}")
    image = Image.open(BytesIO(jpeg(1, size)))
    text = [Region.from_box("text", 0, 0, size[0], size[1] // 10)]
    found = find_scene_regions(image, None, beyond_km=19_000, already=text, guide=guide)
    assert not found.reached
    least = 0 if size == (1, 1) else 0.15
    assert least <= masked_share(size, [*text, *found.regions]) <= 0.25
    assert np.isfinite(found.heat).all()


@pytest.mark.parametrize("goal", [{"beyond_km": 0}, {"beyond_km": float("nan")}, {"budget": 25}])
def test_an_impossible_goal_is_refused(goal):
    with pytest.raises(InputError, match="not "):
        find_scene_regions(Image.new("RGB", (8, 8)), None, **goal)
