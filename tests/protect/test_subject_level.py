import json

import numpy as np
import pytest
from PIL import Image

from geotell.media.photo.blocks import blocks_of
from geotell.media.photo.decode import open_upright
from tests.support.carriers import gps
from tests.support.people import kept_and_left, labels_of, main_subject
from tests.support.scene_text import add_sign

pytestmark = pytest.mark.slow

WHOLE_FRAME = "--no-crop"
MAGENTA = (255, 0, 255)


@pytest.fixture
def protected(geotell, tmp_path):
    def protect(photo, *options):
        done = geotell("protect", photo, "--out", tmp_path / "out", "--json", *options)
        (result,) = json.loads(done.out)["photos"]
        return done, result, next((tmp_path / "out").glob("*.*g"), None)

    return protect


@pytest.fixture
def woman_with_umbrella(shared_data):
    return shared_data / "people" / "000000000036.jpg"


def is_not(colour, copy):
    return np.abs(np.asarray(open_upright(copy), int) - colour).max(axis=2) > 60


def has_strokes(image, box):
    return np.abs(np.diff(np.asarray(image.crop(box).convert("L"), int))).mean() > 8


def test_the_subject_stays_without_its_writing_and_the_rest_goes(
    protected, woman_with_umbrella, tmp_path
):
    image = open_upright(woman_with_umbrella)
    badge = add_sign(image, 270, 520, 14, "LISBOA")
    image.save(tmp_path / "badge.png", exif=gps())
    done, result, copy = protected(tmp_path / "badge.png", WHOLE_FRAME, "--backdrop", "magenta")
    kept, left = kept_and_left(is_not(MAGENTA, copy) * 255, labels_of(woman_with_umbrella), 4)
    assert done.status == 0 and result["clean"]
    assert kept > 0.95 and left < 0.03
    # The second is the end of a notice behind the umbrella.
    for box in (badge.box, (402, 392, 414, 412)):
        assert has_strokes(image, box) and not has_strokes(open_upright(copy), box)
    assert "can still tell the place" in done.err


def test_a_couple_keep_their_table_and_a_note_says_how_to_keep_a_passer_by(protected, shared_data):
    couple = shared_data / "people" / "000000000113.jpg"
    _, result, copy = protected(couple, WHOLE_FRAME, "--backdrop", "magenta")
    shows = is_not(MAGENTA, copy)
    assert shows[200:240, 50:120].all() and shows[210:230, 210:280].all()
    assert shows[395:520, 170:230].all() and not shows[100:400, 370:].any()
    # Both faces are as they were.
    change = np.abs(np.asarray(open_upright(copy), int) - open_upright(couple))
    assert max(change[65:105, 90:125].mean(), change[95:135, 212:250].mean()) < 6

    (note,) = [note for note in result["notes"] if "left out: person" in note]
    mend = (*note.split()[-2:], "--overwrite")
    _, result, copy = protected(couple, WHOLE_FRAME, "--backdrop", "magenta", *mend)
    assert is_not(MAGENTA, copy)[250:400, 375:410].mean() > 0.9
    assert not any("left out: person" in note for note in result["notes"])


def test_a_thing_with_a_name_on_it_keeps_its_colour(protected, shared_data):
    dog_with_frisbee = shared_data / "people" / "000000000394.jpg"
    _, result, copy = protected(dog_with_frisbee, WHOLE_FRAME)
    red, green, blue = np.asarray(open_upright(copy), int)[260:380, 340:480].transpose(2, 0, 1)
    assert result["masks"] and (np.minimum(red, blue) > green + 20).mean() > 0.98


@pytest.mark.parametrize(
    ("name", "hide", "kind", "spot"),
    [("395", "people", "person", (0.92, 0.6)), ("074", "vehicles", "vehicle", (0.03, 0.3))],
    ids=["a crowd behind a man", "a bicycle beside a dog"],
)
def test_hide_masks_what_the_photo_is_not_of(
    protected, shared_data, tmp_path, name, hide, kind, spot
):
    photo = shared_data / "people" / f"000000000{name}.jpg"
    image = open_upright(photo)
    image.save(tmp_path / "in.png")
    _, result, copy = protected(tmp_path / "in.png", "--level", "metadata", "--hide", hide)
    is_same = (np.asarray(open_upright(copy)) == np.asarray(image)).all(axis=2)
    column, row = np.multiply(spot, image.size).astype(int)
    assert {mask["kind"] for mask in result["masks"]} == {kind}
    assert is_same[row - 8 : row + 8, column - 8 : column + 8].mean() < 0.5
    assert is_same[main_subject(labels_of(photo), 12)].mean() > 0.99


def test_without_a_subject_there_is_no_copy_until_a_box_points_at_one(protected, tmp_path):
    photo, beach = tmp_path / "table.png", tmp_path / "beach.jpg"
    image = Image.new("RGB", (400, 300), (200, 190, 170))
    image.paste((150, 20, 20), (150, 100, 250, 220))
    image.save(photo)
    done, _, copy = protected(photo, WHOLE_FRAME)
    assert (done.status, copy) == (1, None) and "--keep-box" in done.err

    backdrop = Image.new("RGB", (400, 300), MAGENTA)
    words = add_sign(backdrop, 30, 30, 14)
    backdrop.save(beach, exif=gps())
    done, _, copy = protected(
        photo, WHOLE_FRAME, "--keep-box", "140,90,260,230", "--backdrop", beach
    )
    shows = is_not(MAGENTA, copy)
    assert shows[105:215, 155:245].all() and not shows[240:].any()
    assert np.asarray(open_upright(copy).crop(words.box).convert("L")).std() < 25
    assert blocks_of(copy.read_bytes()) == [] and "its scene can tell a place" in done.err
