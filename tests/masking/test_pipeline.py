import numpy as np
import pytest
from PIL import Image, ImageDraw

from geotell.masking.edits import Action, OutlineEdit, RegionEdit, read_outline
from geotell.masking.geometry import coverage
from geotell.masking.options import Level, MaskOptions, MaskStyle
from geotell.masking.pipeline import Finder, edit, find, find_in_frames, paint
from geotell.masking.regions import Region, Regions
from geotell.media.photo.decode import open_upright
from geotell.support.errors import InputError, PhotoError
from tests.support.scene_text import add_sign, faces

TEXT = MaskOptions(Level.TEXT)
SIZE = (200, 150)


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (*SIZE[::-1], 3), np.uint8)


@pytest.mark.parametrize("kind", ["text", "sign", "code", "person", "vehicle", "user"])
@pytest.mark.parametrize("style", [MaskStyle.BLEND, MaskStyle.FILL])
@pytest.mark.parametrize("level", [Level.TEXT, Level.SUBJECT])
def test_a_mask_of_any_kind_is_painted_whole(kind, style, level):
    mask, options = Region.from_box(kind, 40, 30, 160, 110), MaskOptions(level, style)
    outline = Image.new("L", SIZE, 255) if level is Level.SUBJECT else None

    def copy_with(seed):
        covered = coverage(SIZE, [mask])[..., None]
        image = Image.fromarray(np.where(covered, noise(seed), noise(0)))
        edits = [RegionEdit(Action.ADD, mask)]
        return paint(image, edit(Finder(image), Regions((), outline), edits, options), options)

    assert copy_with(1) == copy_with(2)


@pytest.mark.slow
def test_an_eye_is_no_letter_in_a_large_portrait(shared_data):
    image = open_upright(shared_data / "people-large" / "bar.jpg").crop((2200, 500, 4000, 2700))
    covered = coverage(image.size, find(Finder(image), TEXT).masks)
    face, shirt = np.s_[450:1100, 640:1060], np.s_[1720:1900, 400:1150]
    assert covered[shirt].all() and not covered[face].any()


@pytest.mark.slow
@pytest.mark.parametrize("is_print", [False, True])
def test_a_flowered_dress_is_no_letter_but_an_unread_print_is(shared_data, is_print):
    image = open_upright(shared_data / "people" / "000000000036.jpg")
    if is_print:
        draw = ImageDraw.Draw(image)
        draw.rectangle((235, 470, 365, 600), "navy")
        draw.line([(260, 500), (340, 520), (265, 540), (335, 575), (300, 495)], "white", 8)
    finder = Finder(image)
    finder.text = [Region.from_box("text", 235, 470, 365, 600)]
    assert bool(find(finder, MaskOptions(Level.TEXT, MaskStyle.FILL)).masks) is is_print


@pytest.mark.slow
def test_a_sign_behind_a_head_is_masked_round_the_face(shared_data):
    path, (face,) = next(pair for pair in faces(shared_data) if pair[0].stem.endswith("459"))
    original = open_upright(path)
    left, top, right, bottom = face.box
    image = original.copy()
    words = add_sign(image, 20, (top + bottom) // 2 - 10, 22, "RUA NOVA DO ALMADA 24")
    with Image.open(path.with_suffix(".mask.png")) as labels:
        person = labels.convert("L").point(lambda level: 255 * (level == 255))
    image.paste(original, mask=person)
    covered = coverage(image.size, find(Finder(image), TEXT).masks)
    assert not covered[top + 15 : bottom - 15, left + 15 : right - 15].any()
    assert covered[coverage(image.size, [words]) & (np.asarray(person) == 0)].mean() > 0.9


@pytest.mark.slow
def test_the_subject_level_searches_only_what_is_kept():
    image, outline = Image.new("RGB", (600, 400), "tan"), Image.new("L", (600, 400))
    outline.paste(255, (300, 100, 600, 400))
    add_sign(image, 30, 30, 14)
    worn = add_sign(image, 380, 250, 14)
    (regions,) = find_in_frames([Finder(image)], MaskOptions(), [OutlineEdit(outline)])
    covered = coverage(image.size, regions.masks)
    assert covered[coverage(image.size, [worn])].all() and not covered[:100].any()


def drawn(mode, background, ink):
    mask = Image.new(mode, SIZE, background)
    ImageDraw.Draw(mask).ellipse((50, 30, 150, 120), ink)
    return mask


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("grey.png", drawn("L", 0, 255)),
        ("colour.jpg", drawn("RGB", "black", "white")),
        ("white-on-clear.png", drawn("RGBA", (255, 255, 255, 0), "white")),
        ("black-on-clear.png", drawn("RGBA", 0, "black")),
        ("cut-out.png", drawn("RGBA", 0, "brown")),
    ],
)
def test_a_mask_file_as_editors_save_it(tmp_path, name, mask):
    mask.save(tmp_path / name)
    levels = np.asarray(read_outline(tmp_path / name).outline)
    assert levels[50:100, 75:125].min() == 255 and levels[:20].max() == 0


def test_a_photo_or_a_mask_of_another_shape_is_refused(tmp_path):
    Image.fromarray(noise(0)).save(tmp_path / "photo.png")
    with pytest.raises(InputError, match="white where things stay"):
        read_outline(tmp_path / "photo.png")
    with pytest.raises(PhotoError, match="before any crop"):
        OutlineEdit(Image.new("L", (150, 200))).fitted_to(SIZE)
