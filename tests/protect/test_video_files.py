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


def test_a_video_is_copied_once_and_its_sound_does_not_come_back_unasked(clip, out):
    mutes = False, False, True, False
    made = [protect(clip, out, level="metadata", keep_names=True, mute=mute)[0] for mute in mutes]
    assert [file.made_earlier for file in made] == [False, True, False, False]
    assert made[1].to_json() == made[0].to_json() | {"made_earlier": True}
    assert "made with no sound" in made[3].reason
    assert [path.name for path in out.iterdir()] == ["clip.mp4"]
    assert beep_after_first_frame(out / "clip.mp4") is None


def test_to_takes_a_name_that_suits_the_container(geotell, clip, out):
    assert geotell("protect", clip, "--to", out / "a.mkv", *METADATA).status == 2
    assert geotell("protect", clip, "--to", out / "a.mp4", *METADATA).status == 0
    assert [path.name for path in out.iterdir()] == ["a.mp4"]
