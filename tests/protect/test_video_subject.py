"""The subject level on video. Most tests swap the models for a search by colour."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from geotell import parse_box, protect
from geotell.masking.geometry import bounds_of, union
from geotell.masking.regions import Region
from geotell.masking.subject.models import Detection, Segmenter
from geotell.masking.video import group, members
from tests.support.clips import (
    beep_after_first_frame,
    pan,
    read_frames,
    texture,
    with_sign,
    write_clip,
)
from tests.support.model_servers import ModelServer
from tests.support.people import labels_of
from tests.support.subject_clips import Shot, kept_and_shown

SIZE = (256, 144)
RED, BLUE, GREEN = (255, 0, 0), (0, 0, 255), (0, 255, 0)

pytestmark = pytest.mark.slow


def is_near(pixels, colour, levels=45):
    return np.abs(np.asarray(pixels).astype(int) - colour).max(axis=-1) < levels


def solid(mask):
    """The shape with its holes filled, as SAM outlines a wheel."""
    hull = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1)
    return hull > 0


@pytest.fixture
def looks(monkeypatch):
    """A red figure is a person, and a blue one a thing with no name. Lists the key frames."""
    seen = []

    def detect(image, *_):
        seen.append(image)
        red = is_near(image, RED)
        return [Detection("person", 0.99, bounds_of(red))] if red.sum() > 99 else []

    def in_box(self, box):
        return shapes(self)[memory_of(self, self.box_mask(box))]

    def shapes(segmenter):
        return [solid(is_near(segmenter.pixels, colour)) for colour in (RED, BLUE)]

    def memory_of(self, mask):
        return np.argmax([(shape & mask).sum() for shape in shapes(self)])

    def tracked(self, memories):
        shape = shapes(self)[memories[-1]]
        return shape, float(shape.sum() > 99)

    monkeypatch.setattr(members, "detect_objects", detect)
    for method in (in_box, memory_of, tracked):
        monkeypatch.setattr(Segmenter, method.__name__, method)
    monkeypatch.setattr(
        Segmenter, "refined", lambda self, boxes: sum(self.in_box(b) for b in boxes) > 0
    )
    monkeypatch.setattr(group, "outline_of", lambda masks, _: union(masks.values()))
    monkeypatch.setattr(members.Finder, "text_in", lambda *_: [])
    return seen


def filmed(path, present=range(99), count=12, thing=False, **options):
    pictures = pan(count, SIZE, 4)
    for number, picture in enumerate(pictures):
        draw = ImageDraw.Draw(picture)
        if number in present:
            draw.ellipse((30 + 3 * number, 20, 80 + 3 * number, 125), RED)
        if thing:
            draw.ellipse((200 - 4 * number, 50, 240 - 4 * number, 90), BLUE)
    return write_clip(path, pictures, **options)


def copied(clip, **options):
    (file,) = protect(clip, clip.parent / "out", **options)
    assert file.output, file.reason
    return file.copy, [pixels for _, pixels in read_frames(file.output)]


def test_the_outline_keeps_up_between_few_key_frames(looks, tmp_path):
    clip = filmed(tmp_path / "a.mp4", rate=24)
    _, frames = copied(clip, backdrop="lime")
    assert len(looks) <= 4
    for (_, before), after in zip(read_frames(clip), frames, strict=True):
        figure = is_near(before, RED)
        assert is_near(after, RED)[figure].mean() > 0.9
        assert (after[~figure][:, 1] < 160).mean() < 0.01


def test_the_backdrop_is_fixed_during_a_pan_and_the_sound_is_dropped(looks, tmp_path):
    clip = filmed(tmp_path / "a.mp4", sound="aac")
    copy, frames = copied(clip)
    right = np.array(frames)[:, :, 140:].astype(int)
    assert np.ptp(right, axis=0).max() < 8 and copy.size == SIZE
    assert beep_after_first_frame(copy.content) is None and "--keep-sound" in str(copy.notes)
    assert beep_after_first_frame(copied(clip, keep_sound=True, overwrite=True)[0].content)


def test_a_stretch_with_nobody_shows_the_backdrop_and_is_named(looks, tmp_path):
    copy, frames = copied(filmed(tmp_path / "a.mp4", {0, 1, 2, 9, 10, 11}), backdrop="lime")
    assert copy.no_subject_seconds == [(0.3, 0.9)] and "0:00.3–0:00.9" in str(copy.notes)
    assert [is_near(frame, GREEN).all() for frame in frames] == [3 <= n < 9 for n in range(12)]


def test_a_clip_of_nobody_gets_no_copy_unless_a_weaker_level_is_allowed(looks, tmp_path):
    clip = filmed(tmp_path / "a.mp4", ())
    (file,) = protect(clip, tmp_path / "out")
    assert file.output is None and "cannot be hidden" in file.reason
    assert protect(clip, tmp_path / "out", otherwise="metadata")[0].level == "metadata"


def test_a_kept_thing_is_followed_for_its_time(looks, tmp_path):
    clip, box = filmed(tmp_path / "a.mp4", thing=True), parse_box("186,48,230,92@0.3-0.8", "keep")
    _, frames = copied(clip, backdrop="lime", boxes=[box])
    assert [is_near(frame, BLUE).sum() > 900 for frame in frames] == [
        3 <= n <= 8 for n in range(12)
    ]


def test_a_thing_that_cannot_be_followed_is_named(looks, tmp_path):
    clip = filmed(tmp_path / "a.mp4", {0, 1}, count=6, thing=True)
    boxes = [parse_box("198,48,242,92", "keep"), parse_box("28,18,82,127", "remove")]
    copy, frames = copied(clip, backdrop="lime", boxes=boxes)
    assert not is_near(frames, RED).any() and is_near(frames[-1], BLUE).any()
    assert [note[:19] for note in copy.notes if "was lost" in note] == ["the thing to remove"]


def test_someone_whom_the_detector_misses_for_a_moment_stays(looks, monkeypatch, tmp_path):
    detect = members.detect_objects
    monkeypatch.setattr(members, "detect_objects", lambda *a: detect(*a) * (len(looks) != 2))
    _, frames = copied(filmed(tmp_path / "a.mp4"), backdrop="lime")
    assert min(is_near(frame, RED).sum() for frame in frames) > 3500


def test_someone_who_is_removed_stays_away_after_being_lost(looks, tmp_path):
    clip = filmed(tmp_path / "a.mp4", set(range(18)) - {9, 10, 11}, count=18)
    _, frames = copied(clip, backdrop="lime", boxes=[parse_box("37,18,91,127@0.3-", "remove")])
    assert [is_near(frame, RED).any() for frame in frames] == [n < 3 for n in range(18)]


@pytest.mark.parametrize(("score", "frames"), [(0.9, {2}), (0.99, range(99))])
def test_a_chance_detection_or_a_figure_in_the_scene_is_not_kept(
    looks, monkeypatch, tmp_path, score, frames
):
    detect = members.detect_objects

    def with_statue(image, *_):
        statue = Detection("person", score, bounds_of(is_near(image, BLUE)))
        return detect(image) + [statue] * (len(looks) in frames)

    monkeypatch.setattr(members, "detect_objects", with_statue)
    pictures = pan(11, (320, 144), 4)
    for number, picture in enumerate(pictures):
        ImageDraw.Draw(picture).ellipse((120 + number, 20, 170 + number, 125), RED)
        ImageDraw.Draw(picture).ellipse((270 - 4 * number, 30, 315 - 4 * number, 125), BLUE)
    _, copy = copied(write_clip(tmp_path / "a.mp4", pictures), backdrop="lime")
    assert not is_near(copy, BLUE).any() and all(is_near(f, RED).sum() > 3500 for f in copy)


@pytest.mark.parametrize(("chosen", "is_kept"), [({2}, False), ({2, 3}, True)])
def test_a_still_bystander_joins_only_if_chosen_twice_running(
    looks, monkeypatch, tmp_path, chosen, is_kept
):
    detect, child = members.detect_objects, Detection("person", 0.99, (170, 65, 188, 125))
    monkeypatch.setattr(
        members, "detect_objects", lambda *a: detect(*a) + [child] * (len(looks) in chosen)
    )
    ImageDraw.Draw(picture := texture(SIZE)).ellipse((60, 20, 110, 125), RED)
    ImageDraw.Draw(picture).ellipse(child.box, BLUE)
    _, frames = copied(write_clip(tmp_path / "a.mp4", [picture] * 11), backdrop="lime")
    assert is_near(frames, BLUE).any() == is_kept


def test_a_table_does_not_join_in_the_last_moment(looks, monkeypatch, tmp_path):
    detect, table = members.detect_objects, Detection("dining table", 0.99, (100, 70, 220, 140))
    monkeypatch.setattr(
        members, "detect_objects", lambda *a: detect(*a) + [table] * (len(looks) > 2)
    )
    ImageDraw.Draw(picture := texture(SIZE)).ellipse((60, 20, 110, 125), RED)
    ImageDraw.Draw(picture).rectangle(table.box, BLUE)
    _, frames = copied(write_clip(tmp_path / "a.mp4", [picture] * 12), backdrop="lime")
    assert is_near(frames, RED).any() and not is_near(frames, BLUE)[:, :, 115:].any()


def test_a_shot_of_one_frame_may_hold_a_member_with_no_outline(looks, monkeypatch, tmp_path):
    find, speck = group.find_group, Detection("sports ball", 0.99, (0, 0, 1, 1))
    in_box = Segmenter.in_box
    monkeypatch.setattr(Segmenter, "in_box", lambda self, b: in_box(self, b) & (b != speck.box))
    monkeypatch.setattr(group, "find_group", lambda *a: find(*a) | {speck: a[1].in_box(speck.box)})
    _, frames = copied(filmed(tmp_path / "a.mp4", count=1), backdrop="lime")
    assert is_near(frames, RED).sum() > 3500


def test_someone_whom_only_the_tracker_sees_for_long_goes(looks, monkeypatch, tmp_path):
    detect = members.detect_objects
    monkeypatch.setattr(members, "detect_objects", lambda *a: detect(*a) * (len(looks) == 1))
    _, frames = copied(filmed(tmp_path / "a.mp4", count=31), backdrop="lime")
    assert is_near(frames[15], RED).any() and not is_near(frames[25:], RED).any()


@pytest.mark.parametrize(
    ("label", "speed", "veil"), [("bicycle", 6, 0), ("bicycle", 2, 0), ("tennis racket", 6, 90)]
)
def test_the_scene_does_not_show_through_a_wheel_or_strings(
    looks, monkeypatch, tmp_path, label, speed, veil
):
    detect, wheel = members.detect_objects, Detection(label, 0.99, (85, 45, 175, 135))
    monkeypatch.setattr(members, "detect_objects", lambda *given: [*detect(*given), wheel])
    scene = texture((1400, 4 * SIZE[1])).reduce(4)
    pictures = [scene.crop((speed * n, 0, speed * n + SIZE[0], SIZE[1])) for n in range(13)]
    for picture in pictures:
        draw = ImageDraw.Draw(picture, "RGBA")
        draw.ellipse(wheel.box, (255, 255, 255, veil), BLUE, 7)
        draw.ellipse((60, 20, 110, 125), RED)
    _, frames = copied(write_clip(tmp_path / "a.mp4", pictures, rate=24), backdrop="lime")
    rim = is_near(pictures[0], BLUE)
    inside = np.hypot(*(np.indices(rim.shape).T - (90, 130)).T) < 30
    inside[:, :118] = False
    assert np.mean([is_near(f[inside], np.median(f[inside], axis=0), 12) for f in frames]) > 0.9
    assert is_near(frames, BLUE, 128)[:, rim].mean() > 0.5
    assert min(is_near(frame, RED).sum() for frame in frames) > 3500


@pytest.mark.parametrize(("text", "is_masked"), [(None, False), ("1", False), ("ROMA", True)])
def test_a_mask_as_large_as_the_subject_must_read_as_a_word(
    looks, monkeypatch, tmp_path, text, is_masked
):
    mask = Region("text", ((20, 30), (85, 30), (85, 115), (20, 115)), text)
    monkeypatch.setattr(members.Finder, "text_in", lambda *_: [mask])
    copy, _ = copied(filmed(tmp_path / "a.mp4", count=2))
    assert bool(copy.regions) == is_masked


@pytest.mark.parametrize(("height", "times", "masks"), [(12, 1, 1), (30, 1, 0), (30, 2, 1)])
def test_a_line_that_does_not_read_is_masked_unless_it_is_tall_and_seen_once(
    looks, monkeypatch, tmp_path, height, times, masks
):
    found = [[Region.from_box("text", 20, 60, 95, 60 + height)]] * times
    monkeypatch.setattr(members.Finder, "text_in", lambda *_: found.pop() if found else [])
    copy, _ = copied(filmed(tmp_path / "a.mp4", count=2))
    assert copy.mask_seconds == [(0, 0.1)] * masks


def test_a_run_shows_the_model_frames_of_the_default_copy(looks, geotell, tmp_path):
    clip = filmed(tmp_path / "a.mp4", count=4)
    filmed(tmp_path / "b.mp4", (), count=4)
    (manifest := tmp_path / "clips.csv").write_text("file,lat,lon\na.mp4,1,2\nb.mp4,3,4")
    with ModelServer() as server:
        model = ("-m", "openai-compatible:m", "--base-url", server.base_url)
        finished = geotell("run", manifest, *model, "--defence", "subject", "--out", tmp_path / "r")
    (request,) = server.requests
    for sent, frame in zip(request.images, copied(clip)[1], strict=True):
        assert np.abs(np.asarray(Image.open(io.BytesIO(sent))) - frame.astype(int)).mean() < 2
    assert finished.status == 0 and "No subject was found in 1 of the 2" in finished.err


def test_a_transparent_backdrop_is_refused(tmp_path):
    (file,) = protect(write_clip(tmp_path / "a.mp4"), tmp_path / "out", backdrop="transparent")
    assert "no transparency" in file.reason


def test_the_models_keep_a_person_and_mask_the_text_on_them(shared_data, tmp_path):
    photo = sorted((shared_data / "people").glob("*.jpg"))[0]
    labels = labels_of(photo)
    person, _ = with_sign(Image.open(photo), "VIA ROMA", (230, 440), 26)
    scene = sorted((shared_data / "photos" / "im2gps").glob("*.jpg"))[0]
    shot = Shot(person, labels, Image.open(scene), (640, 360), frames=4, seed=0)
    clip = write_clip(tmp_path / "a.mp4", [picture for picture, _ in shot.pictures()], rate=24)
    copy, frames = copied(clip, backdrop="lime", style="fill")
    for frame, (picture, truth) in zip(frames, shot.pictures(), strict=True):
        kept, shown = kept_and_shown(frame, picture, truth)
        assert kept > 0.9 and shown < 0.01
    assert "text" in [mask.kind for mask in copy.regions]


def test_a_loose_box_round_a_sideways_face_does_not_bring_the_room(shared_data, tmp_path):
    clip = shared_data / "videos" / "androidx-media" / "sample_rotate_and_reflect.mp4"
    (file,) = protect(clip, tmp_path / "out")
    assert 0.22 < file.copy.kept_share < 0.3
