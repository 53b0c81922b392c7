"""A named vision model guides the masks. The server places a photo while its red patch shows."""

import json
from io import BytesIO

import pytest
from PIL import Image

from geotell.defences.scene.boxes import MOST_TRIALS
from geotell.defences.scene.finding import find_scene_regions
from geotell.geo.point import Point
from geotell.masking.regions import Region
from geotell.models.registry import open_locator
from geotell.support.errors import InputError, PhotoError
from tests.support.hosted import hosted
from tests.support.model_servers import Fail, ModelServer, Say

TRUTH = Point(48.85, 2.35)
HERE = Say('{"latitude": 48.9, "longitude": 2.3}')
FAR = Say('{"latitude": 40.4, "longitude": -3.7}')
REFUSAL = Say("I can't help with locating this photo.")
PATCH, DECOY, EVERYTHING = [500, 250, 750, 500], [0, 0, 100, 100], [0, 0, 1000, 1000]
PATCH_IN_PIXELS = (200, 50, 300, 100)


def photo():
    image = Image.new("RGB", (400, 200), "white")
    image.paste("red", PATCH_IN_PIXELS)
    return image


def seeing(boxes, once_hidden=FAR):
    def script(request):
        if "tight box" in request.text:
            return Say(json.dumps([{"box": box} for box in boxes]))
        red, green, _ = Image.open(BytesIO(request.images[0])).getpixel((250, 75))
        return HERE if red - green > 100 else once_hidden

    return script


def search(script, truth=TRUTH, model="openai-compatible:m", **goal):
    with ModelServer(script) as server:
        return find_scene_regions(photo(), truth, guide=hosted(model, server), **goal), server.count


@pytest.mark.parametrize("truth", [TRUTH, None])
def test_boxes_are_masked_in_order_until_the_guess_is_far(truth):
    found, _ = search(seeing([PATCH, DECOY]), truth)
    assert [region.box for region in found.regions] == [PATCH_IN_PIXELS]
    assert found.reached
    assert found.km_before < 10 < 1000 < found.km_after


def test_boxes_are_read_in_the_models_own_convention(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    found, _ = search(seeing([[250, 500, 500, 750]]), model="google:gemini-3.8-flash")
    assert [region.box for region in found.regions] == [PATCH_IN_PIXELS]


def test_a_box_past_the_budget_is_passed_over():
    found, _ = search(seeing([EVERYTHING, PATCH]))
    assert [region.box for region in found.regions] == [PATCH_IN_PIXELS]


def test_masks_already_made_count_toward_the_budget():
    text = Region.from_box("text", 0, 0, 80, 200)
    found, _ = search(seeing([PATCH]), already=[text])
    assert (found.regions, found.reached) == ([], False)


def test_no_boxes_are_asked_for_when_the_text_masks_are_enough():
    found, requests = search(seeing([DECOY]), already=[Region.from_box("text", *PATCH_IN_PIXELS)])
    assert (found.regions, found.reached, requests) == ([], True, 2)


def test_many_boxes_cost_few_requests():
    decoys = [[40 * n, 900, 40 * n + 30, 950] for n in range(20)]
    found, requests = search(seeing([*decoys, PATCH]))
    assert found.reached
    assert requests == 2 + MOST_TRIALS


def test_a_refusal_is_not_a_far_guess():
    found, _ = search(seeing([PATCH], once_hidden=REFUSAL))
    assert (found.reached, found.km_after) == (False, None)


@pytest.mark.parametrize(
    ("second", "message"), [(REFUSAL, "gave no boxes"), (Fail(400), "could not be asked")]
)
def test_a_model_that_gives_no_boxes_fails_the_photo(second, message):
    with pytest.raises(PhotoError, match=message):
        search([HERE, second])


def test_a_baseline_cannot_guide():
    with pytest.raises(InputError, match="cannot say which parts"):
        find_scene_regions(photo(), TRUTH, guide=open_locator("baseline:constant"))


def test_protect_paints_the_models_box_and_names_the_model(geotell, tmp_path):
    photo().save(tmp_path / "in.png")
    with ModelServer(seeing([PATCH])) as server:
        finished = geotell(
            *("protect", tmp_path / "in.png", "--out", tmp_path / "out", "--level", "scene"),
            *("-m", "openai-compatible:m", "--base-url", server.base_url, "--yes", "--json"),
            *("--style", "fill", "--check-with", "openai-compatible:m"),
        )
    assert finished.status == 1
    (result,) = json.loads(finished.out)["photos"]
    assert result["scene"]["guided_by"] == result["scene"]["checked_by"] == "openai-compatible:m"
    assert Image.open(result["output"]).getpixel((250, 75)) == (128, 128, 128)
