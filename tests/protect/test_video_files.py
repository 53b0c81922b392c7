"""Videos among the files given to the commands."""

import json

import pytest

from geotell import audit, protect
from tests.support.clips import LOCATION, beep_after_first_frame, write_clip

METADATA = ("--level", "metadata")


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "in" / "clip.mp4", sound="aac", tags={"location": LOCATION})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_video_is_audited_then_copied_without_its_position(geotell, clip, out):
    done = geotell("audit", clip)
    assert "64.1465" in done.out and "Sound" in done.out

    done = geotell("protect", clip.parent, "--out", out, *METADATA)
    assert done.status == 0 and "--mute" in done.out
    assert [path.name for path in out.iterdir()] == ["video-001.mp4"]
    assert [finding.kind for finding in audit(out).photos[0].findings] == ["sound"]


def test_mute_drops_the_sound(geotell, clip, out):
    done = geotell("protect", clip, "--out", out, "--mute", "--json", *METADATA)
    (copy,) = json.loads(done.out)["photos"]
    assert (copy["sound"], copy["frames"], copy["seconds"]) == (False, 12, 1.2)
    assert beep_after_first_frame(out / "video-001.mp4") is None


def test_a_second_copy_takes_the_place_of_none(clip, out):
    made = [protect(clip, out, level="metadata", keep_names=True, mute=n > 1) for n in range(3)]
    assert [file.made_earlier for (file,) in made] == [False, True, False]
    assert made[1][0].to_json() == made[0][0].to_json() | {"made_earlier": True}
    assert sorted(path.name for path in out.iterdir()) == ["clip-2.mp4", "clip.mp4"]


def test_the_subject_level_refuses_a_video_by_name(geotell, clip, out):
    done = geotell("protect", clip, "--out", out, "--level", "subject")
    assert done.status == 1 and "clip.mp4: it is a video" in done.out
    assert "use --level text" in done.out and not list(out.glob("*"))
