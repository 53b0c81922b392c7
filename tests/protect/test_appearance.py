"""A copy looks like its original, holds no hidden byte, and says what it lost."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageFont, ImageSequence, PngImagePlugin

import geotell as api
from geotell.media.photo.decode import open_upright
from geotell.media.photo.encode import KeptTags
from geotell.protect.copies import check_clean
from tests.support.carriers import exif, noise, opened, saved, xmp

SECRET = b"48.8584N 2.2945E"


def cleaned(data, **options):
    return api.protect_bytes(data, **{"level": "metadata"} | options).copy


def png_with(kind, content, colour):
    info = PngImagePlugin.PngInfo()
    info.add(kind, content)
    return saved(Image.new("RGB", (16, 16), colour), "PNG", pnginfo=info)


def before_the_end(jpeg):
    return jpeg[:-2] + SECRET + jpeg[-2:]


def in_a_profile():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    profile[100:116] = SECRET
    return saved(noise(), icc_profile=bytes(profile))


def in_an_unused_table():
    jpeg = saved(noise())
    return jpeg[:2] + b"\xff\xdb\x00\x43\x03" + SECRET * 4 + jpeg[2:]


HIDING_PLACES = {
    "after the scan": lambda: before_the_end(saved(noise())),
    "after a progressive scan": lambda: before_the_end(saved(noise(), progressive=True)),
    "before a restart": lambda: saved(noise(), restart_marker_rows=1).replace(
        b"\xff\xd1", SECRET + b"\xff\xd1", 1
    ),
    "in a profile": in_a_profile,
    "in an unused table": in_an_unused_table,
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_hidden_bytes_are_gone_and_the_check_can_see_them(place):
    original = HIDING_PLACES[place]()
    copy = cleaned(original).data
    assert SECRET in original and SECRET not in copy
    assert opened(copy).tobytes() == opened(original).tobytes()
    with pytest.raises(api.PhotoError, match="still held"):
        check_clean(original, KeptTags(), 1)


def test_a_linear_png_stays_as_bright():
    copy = cleaned(png_with(b"gAMA", struct.pack(">I", 100_000), (55, 55, 55))).data
    assert open_upright(copy).getpixel((8, 8)) == pytest.approx((128, 128, 128), abs=1)


def test_a_wide_gamut_stays_as_vivid():
    colour = (180, 90, 60)
    p3_corners = (31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    tags = Image.Exif()
    tags[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    for original in (
        png_with(b"cICP", bytes([12, 13, 0, 1]), colour),
        png_with(b"cHRM", struct.pack(">8I", *p3_corners), colour),
        saved(Image.new("RGB", (16, 16), colour), exif=tags.tobytes()),
    ):
        copy = opened(cleaned(original).data)
        stated, srgb = io.BytesIO(copy.info["icc_profile"]), ImageCms.createProfile("sRGB")
        red, _, blue = ImageCms.profileToProfile(copy, stated, srgb).getpixel((8, 8))
        assert red > 188 and blue < 57


def test_a_panorama_keeps_its_shape_and_loses_its_heading():
    facts = {"ProjectionType": "equirectangular", "FullPanoWidthPixels": 96}
    facts["PoseHeadingDegrees"] = 123.4
    inside = "".join(
        f'<GPano:{name} xmlns:GPano="http://ns.google.com/photos/1.0/panorama/">{value}</GPano:{name}>'
        for name, value in facts.items()
    )
    copy = cleaned(saved(noise(), xmp=xmp(inside.encode())), max_side=48).data
    assert b">equirectangular<" in copy and b"FullPanoWidthPixels>48<" in copy
    assert b"Heading" not in copy and b"64," not in copy


def test_the_loss_of_a_gain_map_is_noted():
    original = saved(noise(), xmp=xmp(b"<hdrgm:Version>1.0</hdrgm:Version>"), exif=exif())
    assert any("gain map" in note for note in cleaned(original).notes)


def lettered(ground, ink, left=20):
    image = Image.new("RGBA", (480, 200), ground)
    ImageDraw.Draw(image).text((left, 70), "BAKER STREET", ink, ImageFont.load_default(48))
    return image


@pytest.mark.slow
@pytest.mark.parametrize("ink", ["black", "grey", "white"])
def test_writing_on_a_clear_ground_is_masked_in_any_ink(ink):
    copy = cleaned(saved(lettered((0, 0, 0, 0), ink), "PNG"), level="text", style="fill")
    assert np.ptp(np.asarray(opened(copy.data).convert("RGBA"))[85:118, 25:330], (0, 1)).max() == 0


@pytest.mark.slow
@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_every_frame_of_an_animation_is_masked(format):
    grounds = [(255, 255, 255 - 40 * number) for number in range(3)]
    first, *later = (lettered(ground, "black", 20 + 9 * n) for n, ground in enumerate(grounds))
    original = saved(first, format, save_all=True, append_images=later, duration=120, loop=0)
    copy = opened(cleaned(original, level="text").data)
    darkest = [frame.convert("L").getextrema()[0] for frame in ImageSequence.Iterator(copy)]
    assert (copy.format, len(darkest), copy.info["duration"]) == (format, 3, 120)
    assert min(darkest) > 150


def test_a_bmp_is_copied():
    copy = opened(cleaned(saved(noise(), "BMP") + SECRET).data)
    assert (copy.format, copy.tobytes()) == ("BMP", noise().tobytes())
