import os

import pytest

from geotell.media.finding import FileKind, find_files, photos_and_videos
from geotell.support.errors import InputError
from tests.support.carriers import saved


def test_stills_are_told_from_the_rest(tmp_path):
    (tmp_path / "trip").mkdir()
    for name in ["b.JPG", "trip/a.png", "no-suffix", "raw.NEF", "._b.JPG", ".DS_Store"]:
        (tmp_path / name).write_bytes(saved())
    for name in ["clip.mov", "notes.txt"]:
        (tmp_path / name).write_text("words")
    (tmp_path / "broken.jpg").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.jpg")
    found = find_files([tmp_path])
    photos, _ = photos_and_videos(found)
    assert [path.name for path in photos] == ["b.JPG", "no-suffix", "a.png"]
    assert {path.name: kind for path, kind in found.items() if path not in photos} == {
        "broken.jpg": FileKind.UNREADABLE,
        "clip.mov": FileKind.VIDEO,
        "notes.txt": FileKind.UNKNOWN,
        "pipe.jpg": FileKind.UNREADABLE,
        "raw.NEF": FileKind.RAW,
    }


def test_links_are_followed_and_each_file_is_found_once(tmp_path):
    inside, elsewhere = tmp_path / "inside", tmp_path / "elsewhere"
    for folder in (inside, elsewhere):
        folder.mkdir()
        (folder / "a.jpg").write_bytes(saved())
    (inside / "again.jpg").symlink_to("a.jpg")
    (inside / "loop").symlink_to(inside)
    (inside / "more").symlink_to(elsewhere)
    found = find_files([inside, inside / "a.jpg"])
    assert list(found) == [inside / "a.jpg", inside / "more" / "a.jpg"]


def test_a_path_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InputError, match="gone does not exist"):
        find_files([tmp_path / "gone"])
