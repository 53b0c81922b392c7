"""A copy holds what the original plays, in the shape that it plays in, and nothing more."""

import struct

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

from geotell import parse_box, protect
from geotell.audit.video import audit_video
from geotell.media.video.layout import nested
from tests.support.clips import LOCATION, SIZE, pan, read_frames, read_sound, write_clip
from tests.support.video_carriers import (
    LAT,
    LON,
    box,
    gopro_sample,
    with_timed_track,
)

MAGENTA = Image.new("RGB", SIZE, "magenta")
TABLES = b"moov trak mdia minf stbl"
PATHS = {"copied": [], "masked": [parse_box("0,0,4,4")]}


@pytest.fixture(params=PATHS)
def copy_of(request, tmp_path):
    def copy(clip):
        (file,) = protect(clip, tmp_path / "out", level="metadata", boxes=PATHS[request.param])
        return file.output, str(file.to_json())

    return copy


def told(clip):
    return [(f.kind, f.where) for f in audit_video(clip, text=False).findings]


def changed(clip, path, change, track=0):
    """Replace the contents of one box. `moov` comes last, so only its parents' sizes move."""
    data, kinds = bytearray(clip.read_bytes()), path.split()
    spans = [
        nested(bytes(data), kinds[:n])[track if n > 1 else 0] for n in range(1, len(kinds) + 1)
    ]
    old = bytes(data[spans[-1].start : spans[-1].end])
    data[spans[-1].start : spans[-1].end] = new = change(old)
    for span in spans:
        size = span.end - span.start + 8 + len(new) - len(old)
        data[span.start - 8 : span.start - 4] = size.to_bytes(4)
    clip.write_bytes(data)
    return clip


def edited(clip, stretches, track=0):
    """Give a track an edit list that plays only these stretches of seconds."""
    with av.open(str(clip)) as file:
        ticks = file.streams[track].time_base.denominator

    def edits(old):
        delay = int.from_bytes(old[12:16])
        rows = [(round((b - a) * 1000), delay + round(a * ticks), 2**16) for a, b in stretches]
        return struct.pack(">2I", 0, len(rows)) + b"".join(struct.pack(">3I", *r) for r in rows)

    return changed(clip, b"moov trak edts elst", edits, track)


def described(clip, extra):
    """Add a box to the picture's sample description."""
    return changed(clip, TABLES + b" stsd", lambda old: old[:8] + box(old[12:16], old[16:] + extra))


def holds_magenta(path):
    frames = read_frames(path, ignore_editlist="1")
    return any((np.abs(f.astype(int) - (255, 0, 255)).max(axis=2) < 40).any() for _, f in frames)


@pytest.mark.parametrize("played", [[(0.5, 2)], [(0, 0.6), (1.3, 2)], [(0, 0.7)], [(0, 1.0)]])
def test_trimmed_frames_are_reported_and_gone(played, copy_of, tmp_path):
    shown = [any(a <= n / 10 < b for a, b in played) for n in range(20)]
    pictures = [p if is_shown else MAGENTA for p, is_shown in zip(pan(20), shown, strict=True)]
    clip = edited(write_clip(tmp_path / "a.mov", pictures), played)
    assert holds_magenta(clip) and ("embedded_image", "trimmed off") in told(clip)
    copy, _ = copy_of(clip)
    assert not holds_magenta(copy)
    assert [time for time, _ in read_frames(copy)] == pytest.approx(np.arange(sum(shown)) / 10)


def test_frames_before_the_start_of_a_fragmented_file_are_gone(copy_of, tmp_path):
    options = {"movflags": "frag_keyframe+delay_moov"}
    times = [n / 10 for n in range(-5, 12)]
    clip = write_clip(tmp_path / "a.mp4", [MAGENTA] * 5 + pan(), times=times, options=options)
    copy, _ = copy_of(clip)
    assert holds_magenta(clip) and not holds_magenta(copy) and len(read_frames(copy)) == 12


def test_hdr_keeps_its_depth_when_trimmed_frames_force_an_encoding(tmp_path):
    hlg = {"color_trc": 18, "color_primaries": 9, "colorspace": 9}
    clip = write_clip(tmp_path / "a.mov", codec="libx265", layout="yuv420p10le", colour=hlg)
    (file,) = protect(edited(clip, [(0.5, 1.2)]), tmp_path / "out", level="metadata")
    assert "it was encoded again, to drop the frames" in str(file.to_json())
    with av.open(str(file.output)) as copy:
        frame = next(copy.decode(video=0))
    assert (frame.format.name, frame.color_trc, frame.color_primaries) == ("yuv420p10le", 18, 9)
    assert np.abs(frame.to_ndarray(format="rgb24") - read_frames(clip)[0][1].astype(int)).mean() < 3


@pytest.mark.parametrize("played", [[(0.7, 1.2)], [(0, 0.4), (0.7, 1.2)], [(0, 0.4)]])
def test_trimmed_sound_is_gone(played, copy_of, tmp_path):
    clip = edited(write_clip(tmp_path / "a.mp4", sound="aac"), played, track=1)
    assert read_sound(clip, ignore_editlist="1").max() > 0.3
    sound = read_sound(copy_of(clip)[0], ignore_editlist="1")
    assert np.abs(sound).max() < 0.01
    assert len(sound) / 48_000 == pytest.approx(sum(b - a for a, b in played), abs=0.08)


def test_sound_that_is_switched_off_is_gone(copy_of, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", sound="aac")
    changed(clip, b"moov trak tkhd", lambda old: bytes(4) + old[4:], track=1)
    assert [kind for kind, _ in told(clip)].count("sound") == 1
    with av.open(str(copy_of(clip)[0])) as copy:
        assert not copy.streams.audio


def remuxed(clip, path, bitstream_filter="null"):
    with av.open(str(clip)) as source, av.open(str(path), "w") as file:
        old = source.streams.video[0]
        new = file.add_stream_from_template(old)
        change = av.BitStreamFilterContext(bitstream_filter, old, new)
        for packet in (
            p for whole in source.demux(old) if whole.size for p in change.filter(whole)
        ):
            packet.stream = new
            file.mux(packet)
    return path


@pytest.mark.parametrize("kind", ["clap", "Matroska", "in the coded picture"])
def test_a_cropped_border_is_reported_and_gone(kind, copy_of, tmp_path):
    pictures = pan()
    for picture in pictures:
        picture.paste("magenta", (0, 68, *SIZE))
    clip = write_clip(tmp_path / "a.mov", pictures)
    if kind == "in the coded picture":
        clip = remuxed(clip, tmp_path / "b.mp4", "h264_metadata=crop_bottom=32")
    else:
        described(clip, box(b"clap", struct.pack(">8i", 160, 1, 64, 1, 0, 1, -16, 1)))
        clip = clip if kind == "clap" else remuxed(clip, tmp_path / "b.mkv")
    assert ("embedded_image", "cropped off") in told(clip)
    copy, _ = copy_of(clip)
    with av.open(str(copy)) as file:
        next(file.decode(video=0))
        assert file.streams.video[0].codec_context.coded_height == 64
    assert not holds_magenta(copy)


@pytest.mark.parametrize("aim", ["the header", "another track"])
def test_an_index_that_points_at_a_position_gives_no_copy(aim, copy_of, tmp_path):
    if aim == "the header":
        clip = write_clip(tmp_path / "a.mov", sound="pcm_s16le", tags={"location": LOCATION})
    else:
        clip = with_timed_track(tmp_path / "a.mp4", b"mebx", [LOCATION.encode()])
    at = clip.read_bytes().index(LOCATION.encode()).to_bytes(4)
    changed(clip, TABLES + b" stco", lambda old: old[:-4] + at, track=int(aim == "the header"))
    copy, said = copy_of(clip)
    assert copy is None and "the video is damaged" in said


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mts"])
def test_a_blank_end_is_reported_as_a_loss(name, copy_of, tmp_path):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    clip = write_clip(tmp_path / name, pan(60, (320, 192), 9), options=options, sound="aac")
    whole = clip.read_bytes()
    clip.write_bytes(whole[: len(whole) * 6 // 10].ljust(len(whole), b"\0"))
    copy, said = copy_of(clip)
    assert 10 < len(read_frames(copy)) < 60
    assert "frames between" in said or "is lost" in said


def test_a_damaged_bitstream_gets_a_reason(copy_of, tmp_path):
    clip = write_clip(tmp_path / "a.avi", codec="mpeg4")
    clip.write_bytes(clip.read_bytes().replace(b"\0\0\1\xb6", b"\0\0\2\xb6"))
    copy, said = copy_of(clip)
    assert copy is None and "the video is damaged" in said


def test_a_pixel_shape_that_only_matroska_states_is_kept(shared_data, copy_of):
    with av.open(str(copy_of(shared_data / "cases/videos/wide-pixels.mkv")[0])) as copy:
        picture = copy.streams.video[0]
        assert picture.width * (picture.sample_aspect_ratio or 1) == 4 * picture.height / 3


def test_a_disc_stays_round_when_the_size_changes(tmp_path):
    parts = []
    for size in (SIZE, SIZE[::-1]):
        picture = Image.new("RGB", size)
        ImageDraw.Draw(picture).circle((size[0] / 2, size[1] / 2), 30, "white")
        parts.append(write_clip(tmp_path / "a.mts", [picture] * 6).read_bytes())
    (tmp_path / "a.mts").write_bytes(b"".join(parts))
    (file,) = protect(tmp_path / "a.mts", tmp_path / "out", level="metadata", boxes=PATHS["masked"])
    rows, columns = np.nonzero(read_frames(file.output)[-1][1][..., 0] > 200)
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=2) and np.ptp(rows) > 30


def test_spatial_video_becomes_ordinary_video(tmp_path):
    eyes = box(b"vexu", box(b"eyes", box(b"stri", b"\0\0\0\0\3")))
    clip = write_clip(tmp_path / "a.mov", codec="libx265")
    described(
        clip,
        box(b"lhvC", b"\1\xf0\0\xfc\xcf\1\xa2\0\1\0\7" + bytes.fromhex("44094ac172b462")) + eyes,
    )
    assert ("embedded_video", "second view") in told(clip)
    (file,) = protect(clip, tmp_path / "out", level="metadata")
    assert b"vexu" not in file.output.read_bytes() and "second view" in str(file.to_json())


def test_sound_that_cannot_be_decoded_is_called_sound(tmp_path):
    clip = write_clip(tmp_path / "a.mov", sound="pcm_s16le")
    clip.write_bytes(clip.read_bytes().replace(b"sowt", b"apaq"))
    assert {kind for kind, _ in told(clip)} == {"sound", "metadata"}


def positions(clip):
    findings = audit_video(clip, text=False).findings
    return [(f.point.lat, f.point.lon) for f in findings if f.point]


def test_a_camm_position_counts_wherever_it_lies_if_it_has_a_fix(tmp_path):
    gyro = struct.pack("<2H3f", 0, 2, 0, 0, 0)
    fixes = [struct.pack("<2Hdi2d7f", 0, 6, 0, fix, LAT + 3 - fix, LON, *[0] * 7) for fix in (0, 3)]
    clip = with_timed_track(tmp_path / "a.mp4", b"camm", [fixes[0], gyro + fixes[1]])
    assert positions(clip) == [pytest.approx((LAT, LON))]


def test_a_gopro_route_starts_at_its_first_fix(shared_data, tmp_path):
    start = positions(shared_data / "videos" / "karma.mp4")[0]
    assert start == pytest.approx((33.1254, -117.3311), abs=1e-4)
    samples = [gopro_sample(key=key, has_fix=False) for key in (b"GPS5", b"GPS9")]
    assert not positions(with_timed_track(tmp_path / "a.mp4", b"gpmd", samples))
