import numpy as np
import pytest

from geotell.masking.subject.refinement import merged, tidied

COAT, WALL = (190, 30, 40), (200, 205, 210)
SIDE, CELL = 512, 8
BODY = np.s_[96:416, 160:352]
SLEEVE, BADGE, BELT = np.s_[160:224, 352:416], np.s_[192:256, 224:288], np.s_[304:320, 160:352]


def mask_of(*parts, without=()):
    mask = np.zeros((SIDE, SIDE), np.bool_)
    for part in parts:
        mask[part] = True
    for part in without:
        mask[part] = False
    return mask


def settle(generous, close, truth):
    """The picture and its features show `truth`."""
    pixels = np.where(truth[..., None], COAT, WALL).astype(np.uint8)
    features = np.random.default_rng(0).normal(0, 0.2, (SIDE // CELL, SIDE // CELL, 8))
    features[..., 0] += truth[::CELL, ::CELL] * 2
    return merged(generous, close, pixels, features.astype(np.float32))


@pytest.mark.parametrize("is_own", [True, False])
@pytest.mark.parametrize(
    ("piece", "generous", "close"),
    [
        (SLEEVE, mask_of(BODY, SLEEVE), mask_of(BODY)),
        (SLEEVE, mask_of(BODY), mask_of(BODY, SLEEVE)),
        (BADGE, mask_of(BODY, without=[BADGE]), mask_of(BODY, without=[BADGE])),
        (BELT, mask_of(BODY, without=[BELT]), mask_of(BODY, without=[BELT])),
    ],
    ids=["in the generous outline", "in the close one", "a hole in both", "a crack in both"],
)
def test_a_piece_in_doubt_stays_only_if_it_looks_like_the_thing(piece, generous, close, is_own):
    truth = mask_of(BODY, piece) if is_own else mask_of(BODY, without=[piece])
    result = settle(generous, close, truth)
    assert (result[piece] == is_own).mean() > 0.9
    assert (result == truth)[~mask_of(piece)].all()


def test_a_large_view_between_the_thing_and_the_frame_is_never_taken_in():
    corner = np.s_[352:, :160]
    thing = mask_of(np.s_[192:, :], without=[corner])
    assert not settle(thing, thing, mask_of(np.s_[192:, :]))[368:, :144].any()


@pytest.mark.parametrize("thing", [mask_of(), mask_of(np.s_[:]), mask_of(np.s_[10:14, 10:14])])
def test_with_nothing_to_learn_from_the_generous_outline_stands(thing):
    assert (settle(thing, thing, thing) == thing).all()


GRASS, DARK, COAT, BADGE = (40, 160, 50), (10, 10, 10), (230, 225, 220), (200, 30, 30)


@pytest.mark.parametrize(
    ("behind", "in_gap", "is_closed"),
    [(GRASS, GRASS, False), (GRASS, BADGE, True), (GRASS, COAT, True), (DARK, DARK, True)],
)
def test_a_pinhole_is_closed_unless_the_background_plainly_shows_in_it(behind, in_gap, is_closed):
    mask = np.zeros((300, 300), np.bool_)
    mask[50:250, 50:250] = mask[5:9, 5:9] = True
    pixels = np.where(mask[..., None], COAT, behind).astype(np.uint8)
    gap = np.s_[100:110, 100:110]
    mask[gap], pixels[gap] = False, in_gap
    tidy = tidied(mask, pixels)
    assert (tidy[gap] == is_closed).all() and not tidy[:40].any()
