import numpy as np
import pytest
from geotell.defences.cut_out import cut_out
from geotell.defences.subject_writing import showing_on
from PIL import Image, ImageDraw

from geotell.masking.options import MaskStyle
from geotell.masking.pipeline import read_backdrop
from geotell.masking.regions import Region
from geotell.support.errors import InputError

COAT, GRASS, WHITE = (190, 30, 40), (20, 170, 60), (255, 255, 255)
SIZE, BODY = (600, 400), (200, 100, 400, 400)


def portrait(background):
    """Drawn large and shrunk, so that the edge mixes both colours as a lens does."""
    large = background.resize([side * 4 for side in SIZE], Image.Resampling.NEAREST)
    ImageDraw.Draw(large).rectangle([edge * 4 + 2 for edge in BODY], COAT)
    return large.reduce(4)


def outline(error):
    left, top, right, _ = BODY
    return [Region.from_box("subject", left - error, top - error, right + error, SIZE[1])]


@pytest.mark.parametrize("error", [-2, 0, 2])
def test_the_edge_is_soft_and_carries_no_halo_of_the_old_background(error):
    kept = cut_out(portrait(Image.new("RGB", SIZE, GRASS)), outline(error))
    picture = np.asarray(kept.over(WHITE), int)
    assert (picture[..., 1] - picture[..., 0]).max() <= 2
    assert (picture[110:, 210:390] == COAT).all() and (picture[:, :195] == WHITE).all()
    assert len(set(np.asarray(kept.opacity)[250, 195:205].tolist())) > 2


@pytest.mark.parametrize("backdrop", [None, WHITE, Image.new("RGB", (30, 90), "navy")])
def test_the_copy_owes_nothing_to_the_scene_away_from_the_subject(backdrop):
    def copy_with_scene(seed):
        scene = np.random.default_rng(seed).integers(0, 256, (*SIZE[::-1], 3), np.uint8)
        scene[60:, 160:440] = GRASS
        return cut_out(portrait(Image.fromarray(scene)), outline(0)).over(backdrop).tobytes()

    assert copy_with_scene(1) == copy_with_scene(2)


@pytest.mark.parametrize("left", [180, 201])
def test_writing_at_the_edge_is_blended_from_the_subject_and_leaves_the_backdrop_alone(left):
    image = portrait(Image.new("RGB", SIZE, GRASS))
    ImageDraw.Draw(image).text((215, 200), "LISBOA", "blue", font_size=24)
    kept = cut_out(image, outline(0))
    writing = [Region.from_box("text", left, 190, 320, 240)]
    picture = np.asarray(kept.masked(writing, MaskStyle.BLEND).over(WHITE), int)
    assert np.abs(picture[190:240, 205:320] - COAT).max() < 30
    assert (picture[:, :195] == WHITE).all()


def test_a_mask_on_the_edge_takes_no_colour_from_another_thing_that_is_kept():
    image, dish = portrait(Image.new("RGB", SIZE, GRASS)), (100, 20, 180, 390)
    image.paste("yellow", dish)
    kept = cut_out(image, [*outline(0), Region.from_box("subject", *dish)])
    masked = kept.masked([Region.from_box("text", 194, 90, 330, 300)], MaskStyle.BLEND)
    assert np.abs(np.asarray(masked.over(WHITE), int)[105:300, 204:330] - COAT).max() < 15


@pytest.mark.parametrize("zoom", [1, 3])
@pytest.mark.parametrize("style", [MaskStyle.BLEND, MaskStyle.FILL])
def test_the_copy_is_the_same_whatever_a_mask_on_the_edge_covers(style, zoom):
    size = [side * zoom for side in SIZE]
    subject = [region.scaled(zoom, zoom) for region in outline(0)]
    box = [edge * zoom for edge in (190, 190, 320, 240)]

    def copy_with(ink):
        image = portrait(Image.new("RGB", SIZE, GRASS)).resize(size)
        image.paste(ink, box)
        return cut_out(image, subject).masked([Region.from_box("text", *box)], style).over(None)

    assert copy_with(GRASS).tobytes() == copy_with(WHITE).tobytes()


@pytest.mark.parametrize("typed", ["#dde6ee", "DDE6EE", " rgb(221, 230, 238) "])
def test_a_colour_as_people_type_it(typed):
    nothing = cut_out(Image.new("RGB", SIZE), [])
    assert nothing.over(read_backdrop(typed)).getcolors() == [(SIZE[0] * SIZE[1], (221, 230, 238))]


def test_a_backdrop_that_is_neither_colour_nor_picture_is_refused():
    with pytest.raises(InputError, match="'blu' is neither a colour"):
        read_backdrop("blu")


@pytest.mark.parametrize(("first_letter", "is_masked"), [(403, False), (350, True)])
def test_a_line_across_the_edge_is_masked_only_if_it_has_letters_on_the_subject(
    first_letter, is_masked
):
    image = portrait(Image.new("RGB", SIZE, GRASS))
    ImageDraw.Draw(image).text((first_letter, 215), "LISBOA 24", "white", font_size=24)
    line = Region.from_box("text", 335, 205, 475, 255)
    assert showing_on(cut_out(image, outline(0)), [line]) == [line] * is_masked


def in_studio(colour, *boxes):
    figures = [Region.from_box("subject", *box) for box in boxes]
    return np.asarray(cut_out(Image.new("RGB", SIZE, colour), figures).over(None), int)[..., 1]


def test_the_wall_dims_with_the_subject():
    assert in_studio((40, 40, 40), BODY)[50, 300] < in_studio(WHITE, BODY)[50, 300] - 25


def test_a_standing_figure_has_a_shadow_and_one_in_the_air_has_none():
    picture = in_studio(WHITE, (100, 100, 200, 340), (400, 40, 500, 160))
    assert picture[342, 150] < picture[380, 150] - 10
    assert abs(picture[162, 450] - picture[200, 450]) < 6


def with_strands(background, colour, lengths):
    image = portrait(background)
    for number, length in enumerate(lengths):
        image.paste(colour, (220 + 12 * number, 100 - length, 221 + 12 * number, 101))
    return image


def test_hair_against_a_plain_background_is_kept_with_none_of_that_between_its_strands():
    image = with_strands(Image.new("RGB", SIZE, GRASS), COAT, [5] * 12)
    picture = np.asarray(cut_out(image, outline(0)).over(WHITE), int)
    assert (picture[97, 220:360:12, 1] < 140).all()
    assert (picture[97, 226:360:12] == WHITE).all()
    assert (picture[..., 1] - picture[..., 0]).max() <= 12


def test_a_fence_of_the_subjects_colour_leaves_no_whiskers():
    image = with_strands(Image.new("RGB", SIZE, GRASS), COAT, [100] * 12)
    assert np.asarray(cut_out(image, outline(0)).opacity)[:97].max() < 40
