from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from geotell.geo.point import Point, distance_km
from geotell.masking.fills import apply_masks
from geotell.masking.geometry import masked_share
from geotell.masking.scene import SceneSearch
from geotell.media.photo.decode import jpeg_of, open_upright
from geotell.media.prepare import prepare
from geotell.messages import Prompt, Question
from geotell.models.registry import open_locator
from geotell.replies.reply import read_reply
from tests.support.hosted import jpeg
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


def test_a_masked_photo_stays_misplaced_when_saved_and_halved(local, st_pauls):
    image = open_upright(st_pauls)
    regions = SceneSearch(image, LONDON).find()
    assert km_off(local, image) < 25 and 0 < masked_share(image.size, regions) <= 0.25
    saved = Image.open(BytesIO(jpeg_of(apply_masks(image, regions), 80)))
    assert km_off(local, saved.reduce(2)) > 200


def test_a_photo_that_is_far_off_already_gets_no_masks(st_pauls):
    assert SceneSearch(open_upright(st_pauls), LIMA).find() == []


def test_the_heat_lies_on_the_telling_part_of_a_panorama(st_pauls):
    panorama = Image.new("RGB", (1200, 400), (120, 160, 210))
    panorama.paste(open_upright(st_pauls).resize((400, 400)), (800, 0))
    heat = SceneSearch(panorama, LONDON).heat
    assert (heat.min(), heat.max()) == (0, 1)
    assert heat[:, 2 * heat.shape[1] // 3 :].sum() > 0.9 * heat.sum()


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (64, 32), (90, 70)])
def test_any_shape_keeps_within_the_budget_under_any_clip(size, small_world, tmp_path):
    guide = open_locator(f"clip:{save_clip(tmp_path / 'clip')}")
    image = Image.open(BytesIO(jpeg(1, size)))
    search = SceneSearch(image, None, guide)
    assert masked_share(size, search.find()) <= 0.25
    assert np.isfinite(search.heat).all()
