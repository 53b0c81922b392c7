from statistics import mean

import numpy as np
import pytest
import zxingcpp
from PIL import Image, ImageDraw, ImageFont

from geotell.masking.fills import apply_masks
from geotell.masking.geometry import coverage
from geotell.masking.text.detection import detect
from geotell.media.photo.decode import open_upright
from tests.support.scene_text import BOARD, add_sign, count_hidden, icdar_photos, msra_photos

pytestmark = pytest.mark.slow

WALL = (200, 190, 170)
SCRIPTS = {
    "Latin": "Rua Augusta",
    "Cyrillic": "улица Ленина",
    "Greek": "Οδός Ερμού",
    "Arabic": "شارع النيل",
    "Hebrew": "רחוב הרצל",
    "Georgian": "რუსთაველი",
    "Armenian": "Աբովյան փողոց",
    "Lao": "ຖະໜົນລ້ານຊ້າງ",
}


def font(size):
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except OSError:
        pytest.skip("the DejaVu fonts are not installed")


def lettering(words, size, degrees=0):
    stencil = Image.new("L", font(size).getbbox(words)[2:])
    ImageDraw.Draw(stencil).text((0, 0), words, 255, font(size))
    return stencil.rotate(degrees, Image.Resampling.BICUBIC, expand=True)


def ink_left_showing(covered, stencil, at):
    ink = Image.new("L", covered.shape[::-1])
    ink.paste(stencil, at)
    return int(np.count_nonzero((np.asarray(ink) > 64) & ~covered))


def test_text_in_any_script_is_masked_whether_or_not_it_is_read():
    image = Image.new("RGB", (520, 320), WALL)
    lines = {
        script: (lettering(words, 24), (20 + 250 * (number % 2), 20 + 75 * (number // 2)))
        for number, (script, words) in enumerate(SCRIPTS.items())
    }
    for stencil, at in lines.values():
        image.paste("black", at, stencil)
    regions = detect(image, read=True)
    covered = coverage(image.size, regions)
    showing = {script: ink_left_showing(covered, *line) for script, line in lines.items()}
    assert showing == dict.fromkeys(SCRIPTS, 0)
    assert covered.mean() < 0.7
    read = {region.text for region in regions}
    assert SCRIPTS["Latin"] in read and SCRIPTS["Georgian"] not in read
    assert [region.polygon for region in detect(image)] == [region.polygon for region in regions]


def test_text_is_masked_at_any_slant_and_at_the_edge():
    image = Image.new("RGB", (480, 320), WALL)
    lines = [
        (lettering("Market Street", 22, degrees), at)
        for degrees, at in [(90, (30, 40)), (40, (110, 40)), (180, (290, 90)), (0, (350, 298))]
    ]
    for stencil, at in lines:
        image.paste("black", at, stencil)
    covered = coverage(image.size, detect(image))
    assert [ink_left_showing(covered, *line) for line in lines] == [0] * 4


@pytest.mark.parametrize(("shape", "left"), [("rectangle", 130), ("ellipse", 130), ("ellipse", -9)])
def test_the_whole_face_of_a_sign_goes_and_the_wall_stays(shape, left):
    image = Image.new("RGB", (400, 300), WALL)
    draw = ImageDraw.Draw(image)
    getattr(draw, shape)((left, 95, left + 140, 205), BOARD)
    draw.text((left + 70, 150), "LISBOA", "white", font(26), anchor="mm")
    regions = detect(image)
    masked = np.asarray(apply_masks(image, regions))
    assert {region.kind for region in regions} == {"text", "sign"}
    assert not (masked == BOARD).all(axis=2).any()
    assert (masked == WALL).all(axis=2).mean() > 0.75


@pytest.mark.parametrize("degrees", [0, 30])
def test_codes_no_longer_scan(degrees):
    contents = {"QRCode": "geo:38.71,-9.13", "EAN13": "5601234567892", "Aztec": "Gate 12"}
    image = Image.new("RGB", (960, 440), "white")
    for left, (format, text) in zip((10, 210, 780), contents.items(), strict=True):
        code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat[format])
        drawn = Image.fromarray(code.to_image(scale=4))
        turned = drawn.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
        image.paste(turned, (left, 20))
    regions = detect(image, read=True)
    assert {region.text for region in regions if region.kind == "code"} >= set(contents.values())
    masked = apply_masks(image, regions)
    assert zxingcpp.read_barcodes(masked.rotate(-degrees, expand=True)) == []
    assert np.count_nonzero(np.asarray(masked) < 64) < np.count_nonzero(np.asarray(image) < 64) / 50


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000), (320, 240)])
def test_a_blank_picture_of_any_shape_gets_no_mask(size):
    assert detect(Image.new("L", size, 90)) == []


def test_a_flower_is_not_taken_for_a_huge_letter(shared_data):
    flower = open_upright(shared_data / "metadata" / "exif-samples" / "IMG_5195.HEIC")
    assert coverage(flower.size, detect(flower)).mean() < 0.02


def test_one_huge_letter_is_masked_though_it_cannot_be_read():
    image, letter = Image.new("RGB", (400, 300), WALL), lettering("ფ", 200)
    image.paste("black", (110, 10), letter)
    assert ink_left_showing(coverage(image.size, detect(image)), letter, (110, 10)) == 0


@pytest.mark.parametrize("digit", [2, 8])
def test_a_lone_digit_is_masked_and_the_sky_round_a_word_is_no_sign(shared_data, digit):
    folder = shared_data / "metadata" / "exif-orientation-examples"
    image = open_upright(folder / f"Landscape_{digit}.jpg")
    regions = detect(image)
    assert coverage(image.size, regions)[530:650, 860:940].all()
    assert {region.kind for region in regions} == {"text"}


def test_small_signs_are_found_all_over_a_12_megapixel_photo(shared_data):
    landscape = shared_data / "metadata" / "exif-samples" / "DSCN0010.jpg"
    image = open_upright(landscape).resize((4000, 3000))
    # A diagonal crosses the seams between tiles, wherever they fall.
    signs = [add_sign(image, 20 + 205 * step, 15 + 155 * step, 6 + step % 5) for step in range(20)]
    covered = coverage(image.size, detect(image))
    assert count_hidden(covered, signs) == len(signs)
    assert covered.mean() < 0.05


@pytest.mark.parametrize(
    ("photos", "step", "least_hidden", "most_masked"),
    [(icdar_photos, 11, 0.9, 0.11), (msra_photos, 9, 0.85, 0.5)],
)
def test_labelled_text_in_real_streets_is_hidden(
    shared_data, photos, step, least_hidden, most_masked
):
    """A few photos, to catch a fault. benchmarks/text_recall.py measures the whole sets."""
    hidden, total, shares = 0, 0, []
    for path, labels in list(photos(shared_data))[::step]:
        image = open_upright(path)
        covered = coverage(image.size, detect(image))
        hidden += count_hidden(covered, labels)
        total += len(labels)
        shares.append(covered.mean())
    assert hidden / total >= least_hidden
    assert mean(shares) <= most_masked


def test_a_flower_that_fills_the_picture_is_no_letter(shared_data):
    (photo,) = (shared_data / "metadata").rglob("IMG_5195.HEIC")
    assert detect(open_upright(photo).crop((80, 1336, 2192, 3147))) == []
