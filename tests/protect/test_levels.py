"""The default level, what stands in for it, and mask files."""

import json

import pytest
from PIL import Image, ImageDraw

import geotell as api
from geotell.masking.fills import FILL
from geotell.protect.results import NoSubjectError
from tests.support.carriers import noise, opened, saved
from tests.support.model_servers import ModelServer, Say

pytestmark = pytest.mark.usefixtures("nothing_found")

SIZE = (240, 160)
HERE = Say('{"latitude": 64.1466, "longitude": -21.9426}')


@pytest.fixture
def photo(write):
    return write("in/a.png", saved(noise(SIZE), "PNG"))


@pytest.fixture
def mask(tmp_path):
    outline = Image.new("L", SIZE)
    ImageDraw.Draw(outline).ellipse((100, 50, 140, 120), 255)
    outline.save(tmp_path / "mask.png")
    return tmp_path / "mask.png"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_no_subject_means_no_copy_and_the_choices(geotell, photo, out):
    done = geotell("protect", photo, "--out", out)
    assert done.status == 1 and "its scene cannot be hidden" in done.out and not out.exists()
    assert "--otherwise text" in done.err and "--keep-box" in done.err
    with pytest.raises(NoSubjectError):
        api.protect_bytes(photo.read_bytes())


@pytest.mark.parametrize("level", ["text", "metadata"])
def test_otherwise_gives_that_levels_copy_and_first_says_that_the_scene_shows(
    geotell, photo, out, level
):
    command = "protect", photo, "--out", out, "--otherwise", level, "--backdrop", "transparent"
    done = geotell(*command)
    assert done.status == 0 and "still shows the place" in done.out.splitlines()[1]
    (result,) = json.loads(geotell(*command, "--json").out)["photos"]
    assert (result["level"], result["made_earlier"], result["crop"]) == (level, True, None)
    same = api.protect_bytes(photo.read_bytes(), level=level)
    assert (out / "photo-001.png").read_bytes() == same.data


@pytest.mark.slow
def test_what_was_to_be_removed_is_masked_when_the_scene_stays(photo):
    box = api.parse_box("0,0,40,40", "remove")
    result = api.protect_bytes(photo.read_bytes(), otherwise="metadata", boxes=box, style="fill")
    assert result.level == "metadata" and opened(result.data).getpixel((20, 20)) == FILL


def test_a_mask_file_says_what_stays_and_the_json_gives_the_crop(geotell, photo, mask, out):
    command = "protect", photo, "--out", out, "--mask", mask, "--json"
    (result,) = json.loads(geotell(*command, "--backdrop", "transparent").out)["photos"]
    left, top, right, bottom = result["crop"]
    copy = Image.open(result["output"])
    assert result["level"] == "subject" and copy.size == (right - left, bottom - top) != SIZE
    assert copy.getpixel((120 - left, 85 - top)) == (*noise(SIZE).getpixel((120, 85)), 255)
    assert copy.getpixel((0, 0)) == (0, 0, 0, 0)
    (result,) = json.loads(geotell(*command, "--no-crop", "--backdrop", "red").out)["photos"]
    assert result["crop"] == [0, 0, *SIZE]
    assert Image.open(result["output"]).getpixel((0, 0)) == (255, 0, 0)


def test_a_saved_mask_gives_the_same_copy(photo, mask, tmp_path):
    Image.open(mask).resize((120, 80)).save(mask)
    first = api.protect_bytes(photo.read_bytes(), mask=mask, save_mask=tmp_path / "saved.png")
    assert Image.open(tmp_path / "saved.png").size == SIZE
    assert api.protect_bytes(photo.read_bytes(), mask=tmp_path / "saved.png").data == first.data


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out/m.png", "among the copies"),
        ("in/a.png", "is the original"),
        ("m.jpg", r"ends in \.png"),
        ("edited.png", "--overwrite"),
    ],
)
def test_a_mask_is_saved_neither_among_the_copies_nor_over_a_file(
    photo, mask, out, tmp_path, write, name, cause
):
    edited, before = write("edited.png", b"hours of work"), photo.read_bytes()
    with pytest.raises(api.InputError, match=cause):
        api.protect(photo, out, mask=mask, save_mask=tmp_path / name)
    assert (edited.read_bytes(), photo.read_bytes()) == (b"hours of work", before)
    assert not out.exists()


def test_a_mask_is_for_one_photo_and_an_empty_one_never_shows_the_scene(photo, mask, out, write):
    with pytest.raises(api.InputError, match="one photo at a time"):
        api.protect([photo, write("b.png", photo.read_bytes())], out, mask=mask)
    Image.new("L", SIZE).save(mask)
    (file,) = api.protect(photo, out, mask=mask, otherwise="text")
    assert file.output is None


def asked(geotell, *command):
    with ModelServer(HERE) as server:
        model = "-m", "openai-compatible:m", "--base-url", server.base_url, "--yes", "--json"
        done = geotell(*command, *model)
    return done.status, json.loads(done.out)["photos"][0]


def test_a_position_in_a_comment_is_the_truth(geotell, write, out):
    photo = write("a.jpg", saved(comment=b"We met at 64.1466, -21.9426"))
    status, result = asked(geotell, "protect", photo, "--out", out, "--level", "metadata")
    assert (status, result["after"]["closeness"]) == (1, "street")
    assert asked(geotell, "audit", photo)[1]["scene"]["closeness"] == "street"


def test_against_a_town_nothing_finer_than_the_city_is_claimed(geotell, photo, out):
    at = "--at", "Reykjavik, Iceland"
    status, result = asked(geotell, "protect", photo, "--out", out, "--otherwise", "text", *at)
    assert status == 1
    for guess in (result["after"], asked(geotell, "audit", photo, *at)[1]["scene"]):
        assert (guess["closeness"], guess["km"]) == ("city", 25) and "lat" not in guess


def test_a_copy_that_the_model_misplaces_is_done(geotell, photo, mask, out):
    assert asked(geotell, "protect", photo, "--out", out, "--mask", mask, "--at", "Lima")[0] == 0
