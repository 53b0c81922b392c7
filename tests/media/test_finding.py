import os

import pytest

from geotell.media.finding import OtherKind, find_photos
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
    found = find_photos([tmp_path])
    assert [path.name for path in found.stills] == ["b.JPG", "no-suffix", "a.png"]
    assert {other.path.name: other.kind for other in found.others} == {
        "broken.jpg": OtherKind.UNREADABLE,
        "clip.mov": OtherKind.VIDEO,
        "notes.txt": OtherKind.UNKNOWN,
        "pipe.jpg": OtherKind.UNREADABLE,
        "raw.NEF": OtherKind.RAW,
    }


def test_links_are_followed_and_each_file_is_found_once(tmp_path):
    inside, elsewhere = tmp_path / "inside", tmp_path / "elsewhere"
    for folder in (inside, elsewhere):
        folder.mkdir()
        (folder / "a.jpg").write_bytes(saved())
    (inside / "again.jpg").symlink_to("a.jpg")
    (inside / "loop").symlink_to(inside)
    (inside / "more").symlink_to(elsewhere)
    found = find_photos([inside, inside / "a.jpg"])
    assert found.stills == [inside / "a.jpg", inside / "more" / "a.jpg"]


def test_a_path_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InputError, match="gone does not exist"):
        find_photos([tmp_path / "gone"])
