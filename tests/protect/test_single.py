"""One photo, in a program."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import geotell as api
from tests.support.carriers import gps, noise, opened, saved

METADATA = ("--level", "metadata")
ORIGINAL = saved(noise(), exif=gps())


@pytest.mark.parametrize("given", [bytes, bytearray, memoryview, io.BytesIO])
def test_bytes_or_a_file_go_in_and_bytes_come_out(given):
    result = api.protect_bytes(given(ORIGINAL), level="metadata")
    assert result.data == result.copy.data and b"Exif" not in result.data
    assert opened(result.data).tobytes() == opened(ORIGINAL).tobytes()


def test_what_is_no_photo_is_explained():
    with pytest.raises(api.InputError, match="use `protect`"):
        api.protect_bytes("a.jpg")
    with pytest.raises(api.PhotoError, match="not a still image"):
        api.protect_bytes(b"plain words")


@pytest.mark.slow
def test_threads_get_what_one_would():
    photos = [saved(noise((200, 120), seed)) for seed in range(6)]
    protect = partial(api.protect_bytes, level="text")
    with ThreadPoolExecutor(6) as pool:
        together = [result.data for result in pool.map(protect, photos)]
    assert together == [protect(photo).data for photo in photos]


def test_a_written_copy_has_its_data(write, tmp_path):
    (file,) = api.protect(write("a.jpg", ORIGINAL), tmp_path / "out", level="metadata")
    assert file.data == file.output.read_bytes() != b""


@pytest.mark.parametrize(("name", "format"), [("b.JPG", "JPEG"), ("b.png", "PNG"), ("b", "JPEG")])
def test_the_name_after_to_sets_the_format(geotell, write, tmp_path, name, format):
    source = write("a.jpg", ORIGINAL)
    for _ in range(2):
        assert geotell("protect", source, "--to", tmp_path / name, *METADATA).status == 0
    assert opened((tmp_path / name).read_bytes()).format == format
    assert {path.name for path in tmp_path.iterdir()} == {"a.jpg", name}


def test_to_replaces_another_file_only_when_told_and_the_original_never(geotell, write):
    source, other = write("a.jpg", ORIGINAL), write("b.jpg", b"precious")
    assert geotell("protect", source, "--to", other, *METADATA).status == 2
    assert other.read_bytes() == b"precious"
    assert geotell("protect", source, "--to", other, *METADATA, "--overwrite").status == 0
    assert geotell("protect", source, "--to", source, *METADATA, "--overwrite").status == 2
    assert source.read_bytes() == ORIGINAL != other.read_bytes() != b"precious"


@pytest.mark.slow
def test_a_pipe_carries_the_copy_and_nothing_else(tmp_path):
    command = [sys.executable, "-m", "geotell", "protect", "-", "--to", "-", *METADATA]
    good, bad = (
        subprocess.run(command, input=sent, capture_output=True, cwd=tmp_path)
        for sent in (ORIGINAL, b"plain words")
    )
    assert good.stdout == api.protect_bytes(ORIGINAL, level="metadata").data
    assert (good.returncode, bad.returncode, bad.stdout) == (0, 1, b"")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["clean.jpg", "-"])
def test_out_still_makes_a_folder_and_points_to_to(geotell, write, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    finished = geotell("protect", write("a.jpg", ORIGINAL), "--out", name, *METADATA)
    assert (tmp_path / name / "photo-001.jpg").exists() and f"--to {name}" in finished.err
