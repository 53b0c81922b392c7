"""Every way in which a video holds a place is reported, and none of them reaches the copy."""

import csv
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import av
import numpy as np
import pytest

from geotell import protect
from geotell.audit.video import audit_video
from tests.support.clips import beep_after_first_frame, read_frames, write_clip
from tests.support.video_carriers import LAT, LON, POSITIONS, SECRET, WORDS


def findings(path):
    return list(audit_video(path, text=False).findings)


def copied(path, out):
    (file,) = protect(path, out, level="metadata")
    assert file.output, file.to_json()
    return file.output


def same_pictures(one, other):
    pairs = zip(read_frames(one), read_frames(other), strict=True)
    return all(np.array_equal(a, b) for (_, a), (_, b) in pairs)


@pytest.mark.parametrize("name", POSITIONS)
def test_a_position_is_found_and_left_out(name, tmp_path):
    clip = POSITIONS[name](tmp_path / name)
    places = [(f.point.lat, f.point.lon) for f in findings(clip) if f.point]
    assert pytest.approx((LAT, LON), abs=1e-3) in places
    copy = copied(clip, tmp_path / "out")
    assert findings(copy) == [] and b"GPRMC" not in copy.read_bytes()
    assert same_pictures(clip, copy)


@pytest.mark.parametrize("name", WORDS)
def test_words_and_pictures_beside_the_frames_are_found_and_left_out(name, tmp_path):
    write, kind = WORDS[name]
    clip = write(tmp_path / name)
    assert SECRET.encode() in clip.read_bytes() and kind in [f.kind for f in findings(clip)]
    assert SECRET.encode() not in copied(clip, tmp_path / "out").read_bytes()


def test_a_broadcasts_name_is_found_and_left_out(tmp_path):
    clip = write_clip(tmp_path / "a.mts", tags={"title": SECRET})
    assert any(SECRET in finding.detail for finding in findings(clip))
    assert SECRET.encode() not in copied(clip, tmp_path / "out").read_bytes()


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("a.mp4", "libx265", "aac"),
        ("a.mp4", "libsvtav1", "aac"),
        ("a.webm", "libvpx-vp9", "libopus"),
        ("a.mkv", "libx264", "flac"),
        ("a.avi", "mjpeg", "pcm_s16le"),
        ("a.mts", "libx264", "ac3"),
    ],
)
def test_picture_and_sound_are_copied_as_they_are(name, codec, sound, tmp_path):
    # Run as root, SVT-AV1 leaves its caller's thread at real-time priority, starving later tests.
    with ThreadPoolExecutor(1) as thread:
        clip = thread.submit(write_clip, tmp_path / name, codec=codec, sound=sound).result()
    copy = copied(clip, tmp_path / "out")
    assert same_pictures(clip, copy)
    assert beep_after_first_frame(copy) == pytest.approx(beep_after_first_frame(clip), abs=0.005)


@pytest.mark.parametrize("damage", ["cut off", "empty", "not a video", "sound only"])
def test_a_broken_video_gets_a_reason_and_no_copy(damage, geotell, tmp_path):
    clip = write_clip(tmp_path / "in" / "a.mp4", sound="aac", options={"movflags": "faststart"})
    whole = clip.read_bytes()
    if damage == "sound only":
        with av.open(BytesIO(whole)) as source, av.open(str(clip), "w") as file:
            sound = file.add_stream_from_template(source.streams.audio[0])
            for packet in filter(lambda packet: packet.size, source.demux(audio=0)):
                packet.stream = sound
                file.mux(packet)
    else:
        clip.write_bytes(
            {"cut off": whole[: len(whole) // 2], "empty": b"", "not a video": b"text" * 99}[damage]
        )
    done = geotell("protect", clip, "--out", tmp_path / "out", "--level", "metadata")
    assert done.status == 1 and "a.mp4: " in done.out
    assert not list((tmp_path / "out").glob("*"))


def look_of(path):
    with av.open(str(path)) as file:
        frame = next(file.decode(video=0))
        upright = np.rot90(np.empty((frame.height, frame.width)), frame.rotation // 90).shape
        # Players take colours that are not stated (2) for BT.709 (1).
        colours = [1 if code == 2 else code for code in (frame.color_trc, frame.color_primaries)]
        return upright, colours, frame.format.name


@pytest.mark.slow
def test_real_clips_by_exiftool(shared_data, tmp_path):
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not installed")
    with (shared_data / "videos" / "inventory.csv").open() as file:
        rows = list(csv.DictReader(file))
    copies = []
    for row in rows:
        clip = shared_data / row["file"]
        if row["lat"]:
            places = [(f.point.lat, f.point.lon) for f in findings(clip) if f.point]
            assert pytest.approx((float(row["lat"]), float(row["lon"])), abs=1e-3) in places, clip
        copies.append(copied(clip, tmp_path))
        assert look_of(copies[-1]) == look_of(clip), clip
    listed = subprocess.run(["exiftool", "-ee", "-j", "-G", *copies], capture_output=True).stdout
    telling = ("GPS", "Location", "Make", "Model", "Serial", "XMP", "Chapter", "Author", "Title")
    assert len(tags := json.loads(listed)) == len(rows)
    assert [name for file in tags for name in file if any(word in name for word in telling)] == []
