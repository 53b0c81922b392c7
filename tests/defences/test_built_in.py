import numpy as np
import pytest
from PIL import Image

from geotell.defences.built_in import parse_defences
from geotell.defences.custom import Defence
from geotell.masking.fills import FILL
from geotell.masking.regions import Region, Regions
from geotell.support.errors import InputError

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 100, (300, 400, 3), dtype=np.uint8))
SIGN = [Region.from_box("text", 40, 30, 160, 130)]


def defended(name, seed=0):
    (defence,) = parse_defences([name])
    return defence.apply(PHOTO, Regions(tuple(SIGN) if defence.finder else ()), seed)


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
        ("text:blend", (400, 300), 0.1, 0),
        ("downscale:200", (200, 150), 0, 0),
        ("jpeg:5", (400, 300), 0, 0),
        ("blur:4", (400, 300), 0, 0),
        ("blank", (400, 300), 1, 1),
        ("text+downscale:40", (40, 30), 0.1, 0.04),
    ],
)
def test_each_defence_changes_the_photo_and_gives_its_price(name, size, masked, filled):
    result = defended(name)
    assert result.image.size == size and 0 < result.similarity < 0.99
    assert result.masked_share == pytest.approx(masked, abs=0.005)
    grey = (np.asarray(result.image) == FILL).all(axis=2).mean()
    assert grey == pytest.approx(filled, abs=0.03 if "+" in name else 0.005)


@pytest.mark.parametrize("name", ["noise", "random:text"])
def test_the_seed_decides_what_is_random(name):
    assert defended(name, 1).image == defended(name, 1).image != defended(name, 2).image


def test_random_becomes_a_control_for_each_masking_defence():
    names = [each.name for each in parse_defences(["Text", "crop", "scene", "random"])]
    assert names == ["text", "crop", "scene", "random:text", "random:scene"]


@pytest.mark.parametrize(
    "names", [("noise:2", "noise:20"), ("jpeg:90", "jpeg:5"), ("blur:200", "blur:4")]
)
def test_a_stronger_defence_costs_the_picture_more(names):
    weak, strong = (defended(name).similarity for name in names)
    assert 1 > weak > strong


def test_blur_keeps_only_its_cells_averages():
    mirrored = np.asarray(PHOTO).reshape(300, 4, 100, 3)[:, :, ::-1].reshape(300, 400, 3)
    (blur,) = parse_defences(["blur:4"])
    assert blur.defend(Image.fromarray(mirrored)) == blur.defend(PHOTO)


def test_one_defence_is_one_row_however_it_is_spelt():
    (defence,) = parse_defences(["JPEG:030 + noise:2.50", "jpeg:30+noise:2.5"])
    assert defence.name == "jpeg:30+noise:2.5" and isinstance(defence, Defence)


def test_only_the_same_pixels_have_a_similarity_of_one():
    assert defended("noise:0").similarity == 1 > defended("noise:0.3").similarity


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("random", "Name that one too"),
        ("random:noise", "paints no masks"),
        ("cue:sky", "not a cue type"),
        ("smudge", "not a defence"),
        ("jpeg:0", "from 1 to 100"),
        ("blur:nan", "a number"),
        ("crop:2", "no strength"),
        ("jpeg+text", "must come first"),
        ("text+", "not a defence"),
    ],
)
def test_what_is_no_defence_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        parse_defences([name])
