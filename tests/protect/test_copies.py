from random import Random

import pytest
from PIL import Image, ImageOps, JpegImagePlugin

from geotell.masking.edits import Action, RegionEdit
from geotell.masking.fills import FILL
from geotell.masking.options import Level, MaskStyle
from geotell.masking.regions import Region, Regions
from geotell.media.photo.decode import open_photo, open_upright
from geotell.media.photo.encode import KeptTags
from geotell.media.photo.profiles import profile_for
from geotell.protect.copies import check_clean, check_opaque, copy_photo, make_copy
from geotell.protect.options import ProtectOptions
from geotell.support.errors import PhotoError
from tests.support.carriers import (
    QUARTERS,
    SECRET,
    carriers,
    exif,
    half_transparent,
    noise,
    opened,
    quarters,
    saved,
)

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"]
BOX = (11, 9, 43, 29)
MASK = [Region.from_box("user", *BOX)]


def copy_of(data, regions=(), style="fill", level="metadata", **settings):
    edits = [RegionEdit(Action.ADD, region) for region in regions]
    return copy_photo(data, ProtectOptions(level, style, **settings), edits)


@pytest.mark.parametrize("level", [Level.METADATA, Level.TEXT])
def test_an_upright_jpeg_with_nothing_to_mask_is_not_compressed_again(level):
    source = saved(noise(), progressive=True, comment=SECRET)
    assert copy_of(source, level=level).data.endswith(source[source.index(b"\xff\xdb") :])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_masks_land_on_the_upright_picture_in_its_own_format(format, orientation):
    stored = quarters()
    stored.getexif()[274] = orientation
    expected = ImageOps.exif_transpose(stored)
    mask = [Region.from_box("user", 0, 0, 24, 24)]
    image = opened(copy_of(saved(quarters(), format, exif=exif({274: orientation})), mask).data)
    assert (image.format, image.size) == (format, expected.size)
    assert image.getpixel((8, 8)) == pytest.approx(FILL, abs=4)
    for spot in [(image.width - 8, 8), (8, image.height - 8)]:
        assert image.getpixel(spot) == pytest.approx(expected.getpixel(spot), abs=8)


@pytest.mark.parametrize("quality", [5, 60, 98])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_a_jpeg_keeps_its_quality(quality, subsampling):
    source = saved(noise(), quality=quality, subsampling=subsampling)
    copy = copy_of(source, MASK)
    assert opened(copy.data).quantization == opened(source).quantization
    assert JpegImagePlugin.get_sampling(opened(copy.data)) == subsampling
    assert copy.masks_opaque


@pytest.mark.parametrize("format", FORMATS)
def test_wide_colour_looks_the_same_in_the_copy(format):
    source = saved(
        Image.new("RGB", (96, 64), (200, 90, 60)), format, icc_profile=profile_for(12, 13)
    )
    before, after = (
        open_upright(data).getpixel((80, 50)) for data in (source, copy_of(source, MASK).data)
    )
    assert before[0] > 210
    assert after == pytest.approx(before, abs=3)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("style", [MaskStyle.BLEND, MaskStyle.FILL])
def test_the_copy_does_not_depend_on_what_was_covered(format, style):
    photo = open_photo(data := saved(noise(), format))
    given = data, [Regions(tuple(MASK))], ProtectOptions(Level.TEXT, style), photo
    first = make_copy(*given).data
    photo.pixels.paste(noise(seed=1).crop(BOX), BOX)
    assert make_copy(*given).data == first


@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "TIFF"])
def test_transparency_stays_but_masks_are_opaque_and_hidden_colour_goes(format):
    source = saved(half_transparent(), format, exact=True)
    image = opened(copy_of(source, [Region.from_box("user", 30, 0, 70, 20)]).data)
    assert image.getpixel((60, 8)) == pytest.approx((*FILL, 255), abs=4)
    assert max(brightest for _, brightest in image.crop((64, 32, 96, 64)).getextrema()) <= 4


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("1", "PNG"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("I;16", "PNG"),
        ("CMYK", "TIFF"),
        ("LAB", "TIFF"),
        ("L", "AVIF"),
    ],
)
def test_odd_modes_are_masked(mode, format):
    source = saved(
        (quarters().convert("L") if mode == "I;16" else quarters()).convert(mode), format
    )
    image = open_upright(copy_of(source, MASK).data)
    assert image.getpixel((24, 20)) == pytest.approx(FILL, abs=4)
    assert image.getpixel((80, 50)) == pytest.approx(open_upright(source).getpixel((80, 50)), abs=6)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_a_lossless_file_keeps_every_pixel(format):
    assert (
        opened(copy_of(saved(noise(), format, lossless=True)).data).tobytes() == noise().tobytes()
    )


def test_what_is_lost_is_said():
    pages = copy_of(carriers()["pages.tif"][0])
    assert pages.notes == ["only one frame or page was kept"]
    assert opened(pages.data).getpixel((8, 8)) == QUARTERS[0]
    assert "8 bits" in copy_of(saved(Image.new("I;16", (8, 8)), "PNG")).notes[0]


def test_an_animated_avif_does_not_say_when_it_was_copied():
    copy = copy_of(carriers()["frames.avif"][0]).data
    assert opened(copy).n_frames == 2
    for header in (b"mvhd", b"tkhd", b"mdhd"):
        assert copy[copy.index(header) + 8 :].startswith(bytes(16))


def test_a_cropped_off_area_does_not_come_back():
    assert copy_of(carriers()["cropped.avif"][0]).size == (48, 32)


def test_a_blur_is_not_called_opaque():
    assert copy_of(saved(noise()), MASK, style="blur").masks_opaque is False


@pytest.mark.parametrize("name", carriers())
def test_the_check_fails_every_carrier(name):
    with pytest.raises(PhotoError, match="still held"):
        check_clean(carriers()[name][0], KeptTags(), 1)


def test_the_check_fails_a_mask_with_a_hole_or_a_see_through_one():
    image = Image.new("RGBA", (96, 64), (*FILL, 255))
    painted, covered = image.copy(), Image.new("L", image.size)
    covered.paste(255, BOX)
    check_opaque(open_photo(saved(image, "PNG")), painted, covered, 0)
    for flaw, allowed_error in [
        ((0, 0, 0, 255), 16),
        ((*FILL, 100), 16),
        ((129, 129, 129, 255), 0),
    ]:
        image.paste(flaw, (16, 16, 22, 22))
        with pytest.raises(PhotoError, match="not opaque"):
            check_opaque(open_photo(saved(image, "PNG")), painted, covered, allowed_error)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_damaged_jpeg_is_copied_only_if_it_decodes(options):
    sound, random = saved(**options), Random(0)
    outcomes = set()
    for _ in range(150):
        damaged = bytearray(sound)
        damaged[random.randrange(20, min(900, len(sound)))] = random.randrange(256)
        decodes, is_copied = (_succeeds(step, bytes(damaged)) for step in (open_photo, _plain_copy))
        assert is_copied == decodes
        outcomes.add(is_copied)
    assert outcomes == {True, False}


def _plain_copy(data):
    return make_copy(data, [], ProtectOptions(Level.METADATA))


def _succeeds(step, data):
    try:
        step(data)
    except PhotoError:
        return False
    return True
