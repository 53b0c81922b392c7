"""Masks that follow text through a video, judged on the frames of the copy."""

import errno

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

from geotell import audit, parse_box, protect
from geotell.media.video import encoding
from tests.support.clips import beep_after_first_frame, read_frames, texture, with_sign, write_clip

SIZE = (480, 272)
STEP = 6


def is_filled(pixels, box):
    left, top, right, bottom = (max(0, round(side)) for side in box)
    return np.abs(pixels[top:bottom, left:right].astype(int) - 128).max() < 16


def masked(clip, out, **options):
    (file,) = protect(clip, out, **{"style": "fill", "level": "text"} | options)
    assert file.output, file.to_json()
    return file


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """A pan that a sign enters from the right, a cut, and a still shot with another sign."""
    scene, first = with_sign(texture((720, 272)), "RUA AUGUSTA", (470, 60))
    still, second = with_sign(texture(SIZE, seed=1), "VIA ROMA", (60, 180))
    pictures = [scene.crop((STEP * n, 0, STEP * n + SIZE[0], SIZE[1])) for n in range(36)]
    boxes = [np.subtract(first, (STEP * n, 0, STEP * n, 0)) for n in range(36)]
    path = tmp_path_factory.mktemp("street") / "street.mp4"
    return write_clip(path, pictures + [still] * 8, rate=20, sound="aac"), boxes + [second] * 8


@pytest.mark.slow
def test_a_sign_is_covered_from_its_first_frame_to_its_last(street, tmp_path):
    clip, boxes = street
    copy = masked(clip, tmp_path).output
    frames = read_frames(copy)
    assert [time for time, _ in frames] == [time for time, _ in read_frames(clip)]
    for number, ((_, pixels), box) in enumerate(zip(frames, boxes, strict=True)):
        assert box[0] > SIZE[0] - 8 or is_filled(pixels, box), number
    assert not is_filled(frames[-1][1], boxes[35]), "a mask outlived the cut"
    assert beep_after_first_frame(copy) == pytest.approx(beep_after_first_frame(clip), abs=0.005)


@pytest.mark.slow
def test_audit_says_when_text_shows(street):
    findings = audit(street[0]).photos[0].findings
    (roma,) = [f for f in findings if f.kind == "text" and "ROMA" in f.detail]
    assert roma.seconds == pytest.approx((1.8, 2.15), abs=0.06)


@pytest.mark.slow
def test_burnt_in_coordinates_stay_covered_while_the_scene_moves(tmp_path):
    scene = texture((900, 272))
    stamped = [
        with_sign(
            scene.crop((12 * n, 0, 12 * n + 480, 272)), f"N64.14{n:02} W21.9426", (20, 230), 20
        )
        for n in range(30)
    ]
    clip = write_clip(tmp_path / "dashcam.mp4", [picture for picture, _ in stamped], rate=20)
    frames = read_frames(masked(clip, tmp_path / "out").output)
    assert all(
        is_filled(pixels, box) for (_, pixels), (_, box) in zip(frames, stamped, strict=True)
    )


def test_a_box_holds_for_its_time_and_uneven_time_stamps_stay(tmp_path):
    times = [0, 0.1, 0.15, 0.4, 0.5, 0.52, 0.7, 0.9, 1.0, 1.3, 1.4, 1.5]
    clip = write_clip(tmp_path / "a.mkv", times=times)
    box = parse_box("16,16,80,64@0.4-0.9")
    frames = read_frames(masked(clip, tmp_path / "out", level="metadata", boxes=[box]).output)
    assert [time for time, _ in frames] == pytest.approx(times)
    covered = [time for time, pixels in frames if is_filled(pixels, (18, 18, 78, 62))]
    assert covered == pytest.approx(times[3:8])


def test_a_portrait_clip_is_masked_as_it_is_seen(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", rotation=-90)
    box = parse_box("0%,0%,100%,25%")
    copy = masked(clip, tmp_path / "out", level="metadata", boxes=[box]).output
    with av.open(str(copy)) as file:
        frame = next(file.decode(video=0))
    seen = np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
    assert seen.shape[:2] == (160, 96)
    assert is_filled(seen, (0, 0, 96, 38)) and not is_filled(seen, (0, 120, 96, 160))


def test_a_blend_owes_nothing_to_what_it_hides(tmp_path):
    copies = []
    for colour in ("red", "blue"):
        picture = texture((160, 96))
        picture.paste(colour, (48, 32, 80, 64))
        clip = write_clip(tmp_path / f"{colour}.mkv", [picture] * 3, codec="ffv1")
        box = parse_box("40,24,88,72")
        copy = masked(clip, tmp_path / colour, level="metadata", style="blend", boxes=[box])
        copies.append(copy.output.read_bytes())
    assert copies[0] == copies[1]


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_stop_midway_leaves_no_partial_copy(fault, geotell, monkeypatch, tmp_path):
    write = encoding.VideoEncoder.write

    def failing(self, *arguments):
        if self.frames == 5:
            raise fault
        write(self, *arguments)

    monkeypatch.setattr(encoding.VideoEncoder, "write", failing)
    clip, out = write_clip(tmp_path / "a.mp4"), tmp_path / "out"
    done = geotell("protect", clip, "--out", out, "--level", "metadata", "--add-box", "0,0,40,40")
    assert done.status != 0 and not list(out.glob("*"))


def captioned(pictures, strengths):
    """The pictures with an address laid over them at these opacities, and its box."""
    layer = Image.new("L", pictures[0].size)
    draw, words = ImageDraw.Draw(layer), ((150, 200), "12 Rue Cler Paris")
    draw.text(*words, 255, font_size=18)
    for picture, strength in zip(pictures, strengths, strict=True):
        picture.paste("white", mask=layer.point(lambda level, s=strength: round(level * s)))
    return pictures, layer.getbbox()


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["still", "restless"])
def test_text_that_fades_in_and_out_between_key_frames_is_found(scene, tmp_path):
    waves = (texture(SIZE, seed=1), texture(SIZE, seed=2))
    shares = [0.5 + 0.5 * np.sin(n / 3) * (scene == "restless") for n in range(12)]
    pictures = [Image.blend(*waves, share).point(lambda v: v * 2 // 3) for share in shares]
    strengths = [0, 0, 0.2, 0.4, 0.6, 0.8, 0.8, 0.6, 0.4, 0.2, 0, 0]
    pictures, box = captioned(pictures, strengths)
    clip = write_clip(tmp_path / "a.mp4", pictures, rate=25)
    frames = read_frames(masked(clip, tmp_path / "out").output)
    assert all(is_filled(pixels, box) for _, pixels in frames[2:10])
    assert any("Cler" in finding.detail for finding in audit(clip).photos[0].findings)
