import io
import struct

import pytest
from PIL import Image, ImageCms, ImageOps

from geotell.media.photo.decode import BACKDROP, image_of, open_upright, thumbnail_jpeg
from geotell.media.photo.profiles import clean_profile, profile_for
from geotell.media.prepare import prepare
from geotell.support.errors import PhotoError
from tests.support.carriers import (
    QUARTERS,
    avif_with,
    cropped_avif,
    exif,
    half_transparent,
    jpeg_with,
    noise,
    opened,
    quarters,
    saved,
)


def near(colour, tolerance=6):
    return pytest.approx(colour, abs=tolerance)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(format, orientation):
    stored = quarters()
    stored.getexif()[274] = orientation
    expected = ImageOps.exif_transpose(stored)
    image = open_upright(saved(quarters(), format, exif=exif({274: orientation})))
    assert image.size == expected.size
    for spot in [(8, 8), (image.width - 8, 8)]:
        assert image.getpixel(spot) == near(expected.getpixel(spot))


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("P", "GIF"), ("RGB", "BMP")],
)
def test_odd_modes_keep_their_colours(mode, format):
    image = quarters().quantize(4) if mode == "P" else quarters().convert(mode)
    assert open_upright(saved(image, format)).getpixel((8, 8)) == near(QUARTERS[0])


@pytest.mark.parametrize(
    ("mode", "level", "format"),
    [("I;16", 16448, "PNG"), ("I;16B", 16448, "TIFF"), ("F", 0.25, "TIFF")],
)
def test_deep_grey_is_scaled_not_clipped(mode, level, format):
    assert open_upright(saved(Image.new(mode, (8, 8), level), format)).getpixel((0, 0)) == (64,) * 3


def test_colour_under_transparency_is_not_shown():
    image = open_upright(saved(half_transparent(), "PNG"))
    assert image.crop((48, 0, 96, 64)).getcolors() == [(48 * 64, BACKDROP)]


def test_an_avif_is_cropped_as_viewers_crop_it():
    image = open_upright(cropped_avif())
    assert image.size == (48, 32)
    assert image.getpixel((40, 24)) == near(QUARTERS[0])


def test_wide_colour_is_converted_whether_it_comes_as_a_profile_or_a_code():
    red_of_srgb = Image.new("RGB", (32, 32), (234, 51, 35))
    coded = avif_with([(b"colr", b"nclx" + struct.pack(">3HB", 12, 13, 6, 128))], image=red_of_srgb)
    for data in (saved(red_of_srgb, "PNG", icc_profile=profile_for(12, 13)), coded):
        assert open_upright(data).getpixel((8, 8)) == near((255, 0, 0), 8)


def test_a_cleaned_profile_gives_the_colours_of_the_real_one(shared_data):
    paths = (shared_data / "metadata").glob("*/*.jpg")
    profiles = {Image.open(path).info.get("icc_profile") for path in paths} - {None}
    assert len(profiles) >= 4
    for profile in profiles:
        cleaned = clean_profile(profile)
        shown = [
            ImageCms.profileToProfile(noise(), io.BytesIO(version), ImageCms.createProfile("sRGB"))
            for version in (profile, cleaned)
        ]
        assert shown[0].tobytes() == shown[1].tobytes()
        assert b"opyright" not in cleaned.replace(b"\0", b"")
        assert clean_profile(cleaned) == cleaned


def test_damaged_metadata_does_not_stop_a_jpeg():
    assert open_upright(jpeg_with(0xE1, b"Exif\0\0MM\0*" + b"\xff" * 40)).size == (96, 64)


def test_a_huge_picture_is_refused_from_its_header():
    data = saved()
    size = data.index(b"\xff\xc0") + 5
    with pytest.raises(PhotoError, match="400 megapixels, and the limit is 250"):
        open_upright(data[:size] + struct.pack(">HH", 20_000, 20_000) + data[size + 4 :])


def test_a_raw_file_is_known_under_any_name():
    with pytest.raises(PhotoError, match="RAW"):
        open_upright(saved(format="TIFF", tiffinfo={0xC612: b"\1\4\0\0"}))


def test_reduced_decoding_keeps_the_short_side_asked_for():
    data = saved(quarters((1600, 800)))
    assert image_of(prepare(data), at_least=150).size == (400, 200)
    assert opened(thumbnail_jpeg(data, 100)).size == (100, 50)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP"])
def test_pillows_own_limit_on_pixels_is_neither_applied_nor_changed(format, monkeypatch):
    files = [saved(format=format), cropped_avif()]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert [open_upright(data).size for data in files] == [(96, 64), (48, 32)]
    assert Image.MAX_IMAGE_PIXELS == 100
