import numpy as np
import pytest
from PIL import Image, ImageDraw

from geotell.masking.geometry import coverage
from geotell.masking.options import MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.pipeline import paint, read_backdrop
from geotell.masking.regions import Region, Regions
from geotell.masking.subject.matting import matte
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


def cut_out(image, shapes):
    return Image.fromarray(matte(coverage(image.size, shapes), np.asarray(image)))


def painted(image, opacity, backdrop=WHITE, masks=(), **options):
    chosen = MaskOptions(backdrop=backdrop, **{"crop": False} | options)
    return np.asarray(paint(image, Regions(tuple(masks), opacity), chosen), int)


def figure(*boxes):
    shapes = [Region.from_box("subject", *box) for box in boxes]
    return Image.fromarray(coverage(SIZE, shapes)).convert("L")


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (*SIZE[::-1], 3), np.uint8)


@pytest.mark.parametrize("error", [-2, 0, 2])
def test_the_edge_is_soft_and_carries_no_halo_of_the_old_background(error):
    image = portrait(Image.new("RGB", SIZE, GRASS))
    opacity = cut_out(image, outline(error))
    picture = painted(image, opacity)
    assert (picture[..., 1] - picture[..., 0]).max() <= 2
    assert (picture[110:, 210:390] == COAT).all() and (picture[:, :195] == WHITE).all()
    assert len(set(np.asarray(opacity)[250, 195:205].tolist())) > 2


@pytest.mark.parametrize(
    "backdrop",
    [NamedBackdrop.STUDIO, NamedBackdrop.TRANSPARENT, WHITE, Image.new("RGB", (30, 90), "navy")],
)
def test_other_backdrops_use_no_removed_pixel(backdrop):
    standing = figure((250, 80, 330, 330))

    def copy_with_scene(seed):
        scene = Image.composite(Image.fromarray(noise(0)), Image.fromarray(noise(seed)), standing)
        return painted(scene, standing, backdrop, crop=True)

    assert (copy_with_scene(1) == copy_with_scene(2)).all()


@pytest.mark.parametrize("upright", [False, True])
def test_the_soft_backdrop_holds_only_the_averages_of_four_by_three_cells(upright):
    scene = (noise(1) // 2 + np.linspace(0, 127, SIZE[0])[:, None]).astype(np.uint8)
    opacity = np.asarray(figure((330, 200, *SIZE)))
    shuffled, moved = scene.copy(), scene.copy()
    for top, bottom in ((0, 133), (133, 266), (266, 400)):
        for left in range(0, 600, 150):
            cell = np.s_[top:bottom, left : left + 150]
            removed = opacity[cell] == 0
            shuffled[cell][removed] = np.random.default_rng(2).permutation(scene[cell][removed])
    moved[:100, :150] = scene[:100, 450:]

    def copy_of(pixels):
        turned = (Image.fromarray(a.swapaxes(0, 1) if upright else a) for a in (pixels, opacity))
        return painted(*turned, NamedBackdrop.SOFT, crop=True)

    assert (copy_of(scene) == copy_of(shuffled)).all()
    assert (copy_of(scene) != copy_of(moved)).any()


def street(floor):
    """A small figure who stands at y = 300, under a sky."""
    image = Image.new("RGB", SIZE, (120, 170, 240))
    image.paste(floor, (0, 250, *SIZE))
    return image, figure((280, 180, 320, 300))


def test_the_ground_stays_under_the_feet_and_fades_smoothly():
    picture = painted(*street(GRASS), NamedBackdrop.SOFT)
    assert np.abs(picture[312, 250] - GRASS).max() < 25
    assert np.abs(np.diff(picture[:, 240], axis=0)).max() < 20


def test_the_scene_far_from_the_feet_gives_only_its_averages():
    image, standing = street(GRASS)
    pixels = np.array(image)
    pixels[270:, :100] = noise(1)[270:, :100]
    mirrored = pixels.copy()
    mirrored[:, :100] = pixels[:, 99::-1]
    first, second = (
        painted(Image.fromarray(scene), standing, NamedBackdrop.SOFT)
        for scene in (pixels, mirrored)
    )
    assert (first == second).all()


@pytest.mark.parametrize("tile", [3, 8, 24])
def test_a_patterned_pavement_is_flattened(tile):
    rows, columns = np.indices((150, 600)) // tile
    tiles = Image.fromarray(((rows + columns) % 2 * 200 + 20).astype(np.uint8)).convert("RGB")
    under = painted(*street(tiles), NamedBackdrop.SOFT)[312:335, 250:350, 0]
    assert np.abs(under[:, tile:] - under[:, :-tile]).mean() < 30


def test_the_ground_is_itself_at_the_feet_and_only_a_grain_further_off():
    gravel = np.random.default_rng(0).normal(120, 12, (150, 600))
    image, standing = street(Image.fromarray(gravel.astype(np.uint8)).convert("RGB"))
    photo = np.asarray(image, int)[..., 1]
    copy = painted(image, standing, NamedBackdrop.SOFT)[..., 1]

    def likeness(part):
        return np.corrcoef(*(np.diff(picture[part]).ravel() for picture in (photo, copy)))[0, 1]

    assert likeness(np.s_[301:308, 280:320]) > 0.8
    assert abs(likeness(further := np.s_[290:340, 365:420])) < 0.2
    assert np.diff(copy[further]).std() > 4


def test_the_crop_leaves_margins_but_none_where_the_frame_cuts_the_subject():
    image = Image.new("RGB", SIZE, COAT)
    small = (painted(image, figure((400, 150, 440, 270)), crop=True) == COAT).all(axis=2)
    assert small.shape[0] < 200 and small.shape[1] < 200 and small.sum() == 40 * 120
    assert not (small[:8].any() or small[-8:].any() or small[:, :8].any() or small[:, -8:].any())
    assert (painted(image, figure(BODY), crop=True)[-1] == COAT).any()


@pytest.mark.parametrize("left", [180, 201])
def test_text_at_the_edge_is_blended_from_the_subject_and_leaves_the_backdrop_alone(left):
    image = portrait(Image.new("RGB", SIZE, GRASS))
    ImageDraw.Draw(image).text((215, 200), "LISBOA", "blue", font_size=24)
    masks = [Region.from_box("text", left, 190, 320, 240)]
    picture = painted(image, cut_out(image, outline(0)), masks=masks)
    assert np.abs(picture[190:240, 205:320] - COAT).max() < 30
    assert (picture[:, :195] == WHITE).all()


@pytest.mark.parametrize("zoom", [1, 3])
@pytest.mark.parametrize("style", [MaskStyle.BLEND, MaskStyle.FILL])
@pytest.mark.parametrize(
    "box", [(190, 190, 320, 240), (150, 335, 260, 360)], ids=["edge", "ground"]
)
def test_the_copy_is_the_same_whatever_a_mask_covers(style, zoom, box):
    box = [edge * zoom for edge in box]

    def copy_with(ink):
        image = portrait(Image.new("RGB", SIZE, GRASS)).resize([side * zoom for side in SIZE])
        image.paste(ink, box)
        masks = [Region.from_box("text", *box)]
        return painted(image, figure((200, 100, 400, 330)), NamedBackdrop.SOFT, masks, style=style)

    assert (copy_with(GRASS) == copy_with(WHITE)).all()


@pytest.mark.parametrize("typed", ["#dde6ee", "DDE6EE", " rgb(221, 230, 238) "])
def test_a_colour_as_people_type_it(typed):
    assert read_backdrop(typed) == (221, 230, 238)


def test_a_backdrop_that_is_neither_colour_nor_picture_is_refused():
    with pytest.raises(InputError, match="'blu' is not soft, studio"):
        read_backdrop("blu")


def in_studio(colour, *boxes):
    return painted(Image.new("RGB", SIZE, colour), figure(*boxes), NamedBackdrop.STUDIO)[..., 1]


def test_the_wall_dims_with_the_subject():
    assert in_studio((40, 40, 40), BODY)[50, 300] < in_studio(WHITE, BODY)[50, 300] - 25


def test_a_standing_figure_has_a_shadow_and_a_ball_in_the_air_has_none():
    picture = in_studio(WHITE, (100, 100, 200, 340), (430, 120, 470, 160))
    assert picture[342, 150] < picture[380, 150] - 10
    assert abs(picture[162, 450] - picture[200, 450]) < 6


def with_strands(lengths):
    image = portrait(Image.new("RGB", SIZE, GRASS))
    for number, length in enumerate(lengths):
        image.paste(COAT, (220 + 12 * number, 100 - length, 221 + 12 * number, 101))
    return image


def test_hair_against_a_plain_background_is_kept_with_none_of_that_between_its_strands():
    image = with_strands([5] * 12)
    picture = painted(image, cut_out(image, outline(0)))
    assert (picture[97, 220:360:12, 1] < 140).all()
    assert (picture[97, 226:360:12] == WHITE).all()
    assert (picture[..., 1] - picture[..., 0]).max() <= 12


def test_a_fence_of_the_subjects_colour_leaves_no_whiskers():
    assert np.asarray(cut_out(with_strands([100] * 12), outline(0)))[:97].max() < 40
