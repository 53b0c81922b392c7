import numpy as np
import pytest
from PIL import Image

from geotell.defences.built_in import defend, parse_defences
from geotell.masking.fills import FILL
from geotell.masking.regions import Region
from geotell.support.errors import InputError

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 100, (300, 400, 3), dtype=np.uint8))
SIGN = [Region.from_box("text", 40, 30, 160, 130)]


def defended(name, seed=0):
    (defence,) = parse_defences([name])
    return defend(PHOTO, defence, SIGN, seed)


@pytest.mark.parametrize(
    ("name", "size", "masked", "filled"),
    [
        ("text", (400, 300), 0.1, 0.1),
        ("text-blur", (400, 300), 0.1, 0),
        ("random:text", (400, 300), 0.1, 0.1),
        ("random:text-blur", (400, 300), 0.1, 0),
        ("downscale", (128, 96), 0, 0),
        ("noise", (400, 300), 0, 0),
        ("crop", (200, 150), 0.75, 0),
    ],
)
def test_each_defence_changes_the_photo_and_gives_its_price(name, size, masked, filled):
    result = defended(name)
    assert result.image.size == size and 0 < result.similarity < 0.99
    assert result.masked_share == pytest.approx(masked, abs=0.005)
    grey = (np.asarray(result.image) == FILL).all(axis=2).mean()
    assert grey == pytest.approx(filled, abs=0.005)


@pytest.mark.parametrize("name", ["noise", "random:text"])
def test_the_seed_decides_what_is_random(name):
    assert defended(name, 1).image == defended(name, 1).image != defended(name, 2).image


def test_random_becomes_a_control_for_each_masking_defence():
    names = [each.name for each in parse_defences(["Text", "crop", "scene", "random"])]
    assert names == ["text", "crop", "scene", "random:text", "random:scene"]


@pytest.mark.parametrize("names", [["random"], ["random:noise"], ["cue:sky"], ["smudge"]])
def test_what_is_no_defence_is_refused(names):
    with pytest.raises(InputError):
        parse_defences(names)
