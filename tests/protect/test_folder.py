"""The folder for the copies holds only current ones, and loses nothing else."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pytest

import geotell as api
from geotell.support.files import scratch_folder
from tests.support.carriers import gps, noise, saved
from tests.support.clips import write_clip

pytestmark = pytest.mark.usefixtures("nothing_found")

METADATA = {"level": "metadata"}
BOXED = METADATA | {"boxes": api.parse_box("0,0,20,20")}


@pytest.fixture
def photos(write, tmp_path):
    for seed, name in enumerate(["a.jpg", "trip/b.jpg"]):
        write(f"in/{name}", saved(noise(seed=seed), exif=gps()))
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.mark.parametrize("first_keeps", [False, True])
@pytest.mark.parametrize("second_keeps", [False, True])
def test_a_new_copy_replaces_the_earlier_one(photos, out, tmp_path, first_keeps, second_keeps):
    first = api.protect(photos, out, **METADATA, keep_names=first_keeps)
    second = api.protect(photos, out, **BOXED, keep_names=second_keeps)
    api.protect(photos, tmp_path / "fresh", **BOXED, keep_names=second_keeps)
    assert contents(out) == contents(tmp_path / "fresh")
    assert (out / "trip").exists() == second_keeps
    assert [file.removed for file in second] == [[file.output] for file in first]


def test_an_original_is_known_after_a_move_and_in_another_format(photos, out):
    api.protect(photos, out, **METADATA, keep_names=True)
    moved = photos.rename(photos.with_name("moved"))
    api.protect(moved, out, **BOXED, format="png")
    assert sorted(contents(out)) == ["photo-001.png", "photo-002.png"]


def test_the_earlier_copy_goes_when_there_can_be_no_new_one(geotell, photos, out):
    api.protect(photos, out, **METADATA)
    done = geotell("protect", photos, "--out", out)
    assert done.status == 1 and not contents(out)
    assert "photo-001.jpg was deleted" in done.out


def test_no_weaker_copy_outlasts_a_stronger_run_that_is_stopped(photos, out):
    def interrupt(task, done, total, note=""):
        if done == 1:
            raise KeyboardInterrupt

    api.protect(photos, out, **METADATA)
    with pytest.raises(KeyboardInterrupt):
        api.protect(photos, out, level="text", progress=interrupt)
    assert len(contents(out)) == 1


@pytest.mark.parametrize(
    ("strong", "weak", "cause"),
    [
        ({"level": "text"}, METADATA, "at --level text"),
        ({"level": "text"}, {"otherwise": "metadata"}, "at --level text"),
        (BOXED, {"level": "text"}, "with --add-box 0,0,20,20"),
        (BOXED, METADATA | {"boxes": api.parse_box("0,0,20,19")}, "with --add-box"),
        (BOXED, BOXED | {"style": "blur"}, "cannot be reversed"),
        (METADATA | {"hide": "people"}, METADATA, "with --hide people"),
        ({"level": "text"}, {"level": "text", "boxes": api.parse_box("0,0,9,9", "drop")}, "drop"),
    ],
)
def test_a_weaker_copy_needs_overwrite(photos, out, strong, weak, cause):
    api.protect(photos, out, **strong)
    before = contents(out)
    assert all(cause in file.reason for file in api.protect(photos, out, **weak))
    assert contents(out) == before
    assert all(file.is_done for file in api.protect(photos, out, **weak, overwrite=True))
    assert contents(out).keys() == before.keys()


def test_a_larger_box_is_not_weaker(photos, out):
    api.protect(photos, out, **BOXED)
    files = api.protect(photos, out, **METADATA, boxes=api.parse_box("0,0,30,20"))
    assert all(file.is_done for file in files)


@pytest.mark.parametrize("first_keeps", [False, True])
@pytest.mark.parametrize("second_keeps", [False, True])
def test_without_the_cache_other_settings_stop_before_writing(
    photos, out, cache, first_keeps, second_keeps
):
    first = api.protect(photos, out, **METADATA, keep_names=first_keeps)
    before = contents(out)
    shutil.rmtree(cache / "copies")
    for options in (BOXED, {}):
        with pytest.raises(api.InputError, match=first[0].output.name):
            api.protect(photos, out, **options, keep_names=second_keeps, overwrite=True)
    assert contents(out) == before


def test_copies_that_were_recognised_without_the_cache_can_be_replaced(photos, out, cache, write):
    api.protect(photos, out, **METADATA)
    shutil.rmtree(cache / "copies")
    write("in/0 new.jpg", saved(noise(seed=5)))
    assert [f.made_earlier for f in api.protect(photos, out, **METADATA)] == [False, True, True]
    assert all(file.removed for file in api.protect(photos, out, **BOXED))
    assert len(contents(out)) == 3


def test_a_link_under_a_copys_name_is_not_written_through(photos, out, tmp_path):
    out.mkdir()
    (out / "a.jpg").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(api.InputError, match="cannot show that it wrote"):
        api.protect(photos, out, **METADATA, keep_names=True)
    assert not (tmp_path / "elsewhere").exists()


def test_other_files_and_other_originals_copies_stay_and_are_named(geotell, photos, out, write):
    write("out/notes.txt", "mine")
    api.protect(photos / "a.jpg", out, **METADATA)
    done = geotell("protect", photos / "trip", "--out", out, "--level", "text")
    assert done.status == 0 and "notes.txt" in done.err and "photo-001.jpg" in done.err
    assert len(contents(out)) == 3


@pytest.mark.parametrize("given", ["in", "in/a.jpg", "in/trip", "link"])
def test_no_original_may_lie_among_the_copies(photos, tmp_path, given):
    (tmp_path / "link").mkdir()
    (tmp_path / "link" / "c.jpg").symlink_to(photos / "a.jpg")
    before = contents(photos)
    with pytest.raises(api.InputError, match="shared along with the copies"):
        api.protect(tmp_path / given, photos, **METADATA)
    assert contents(photos) == before


def test_an_original_in_an_inner_output_folder_is_listed(geotell, photos):
    for _ in range(2):
        done = geotell("protect", photos, "--out", photos / "trip", "--level", "metadata", "--json")
        copied, left = json.loads(done.out)["photos"]
        assert done.status == 1 and copied["clean"]
        assert left["path"].endswith("b.jpg") and not left["clean"]


def test_a_second_command_on_the_folder_is_refused(photos, out):
    def start_another(*_):
        with pytest.raises(api.InputError, match="Another geotell is writing"):
            api.protect(photos, out, **METADATA)

    api.protect(photos, out, **METADATA, progress=start_another)
    assert sorted(path.name for path in out.iterdir()) == ["photo-001.jpg", "photo-002.jpg"]


def test_a_scratch_folder_that_is_in_use_is_left_alone(out):
    with scratch_folder(out) as first, scratch_folder(out), scratch_folder(out, alone=True):
        assert first.is_dir() and first.parent.stat().st_mode & 0o777 == 0o700
    assert not list(out.iterdir())


STALLED = """
import pathlib, sys, time
from geotell.cli import main
from geotell.protect import video

def stall(source, target, *_, **__):
    target.write_bytes(b"half a video")
    pathlib.Path("started").touch()
    time.sleep(600)

video.protect_video = stall
main(sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
@pytest.mark.parametrize("where", [("--out", "out"), ("--to", "out/a.mp4")])
def test_a_signal_leaves_no_partial_video(photos, out, tmp_path, name, where):
    clip = write_clip(tmp_path / "clip.mp4")
    command = [sys.executable, "-c", STALLED, "protect", clip, *where, "--level", "metadata"]
    # The tests may themselves run under nohup.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=tmp_path, **heed) as process:
        while process.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.01)
        assert b"half a video" in contents(out).values()
        process.send_signal(signal.Signals[name])
    assert bool(contents(out)) == (name == "SIGKILL")
    api.protect(photos / "a.jpg", out, **METADATA)
    assert [path.name for path in out.iterdir()] == ["photo-001.jpg"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["clip.mp4", "in/a.jpg"])
def test_a_limit_on_a_files_size_is_explained(photos, out, tmp_path, source):
    resource = pytest.importorskip("resource")
    write_clip(tmp_path / "clip.mp4")
    command = ["protect", source, "--to", f"out/a{source[-4:]}", "--level", "metadata"]
    done = subprocess.run(
        [sys.executable, "-B", "-m", "geotell", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
    )
    assert done.returncode == 1 and "the copy cannot be written: File too large" in done.stdout
    assert not out.exists()
