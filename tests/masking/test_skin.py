import numpy as np
import pytest
from PIL import Image, ImageDraw
from shapely import box

from geotell.masking.skin import is_dark_spot_on_skin

SKINS = [(240, 200, 175), (200, 150, 110), (140, 90, 60), (85, 55, 40)]
BOARDS = [(245, 245, 245), (230, 200, 30), (200, 20, 25), (20, 60, 150)]


@pytest.mark.parametrize("ground", SKINS + BOARDS)
def test_an_eye_is_known_on_any_skin_and_a_mark_on_a_board_is_not_one(ground):
    image = Image.new("RGB", (80, 60), ground)
    ImageDraw.Draw(image).ellipse((28, 24, 52, 36), (20, 15, 15))
    assert is_dark_spot_on_skin(np.asarray(image), box(26, 22, 54, 38)) == (ground in SKINS)
