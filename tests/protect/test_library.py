"""A large folder: resuming, the record, shrinking and credit."""

import csv
import shutil

import pytest

import geotell as api
from geotell.protect import protecting
from tests.support.carriers import exif, gps, noise, opened, saved

METADATA = {"level": "metadata"}


@pytest.fixture
def library(write, tmp_path):
    for seed, name in enumerate(["Lisbon flat.jpg", "b.jpg", "trip/=c.jpg"]):
        write(f"in/{name}", saved(noise(seed=seed), exif=gps()))
    return tmp_path / "in"


@pytest.fixture
def worked_on(monkeypatch):
    calls, real = [], protecting.copy_photo
    monkeypatch.setattr(
        protecting, "copy_photo", lambda data, *a, **k: calls.append(data) or real(data, *a, **k)
    )
    return calls


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("keep_names", [False, True])
def test_the_same_call_does_only_what_is_missing(library, tmp_path, worked_on, write, keep_names):
    out = tmp_path / "out"
    options = METADATA | {"keep_names": keep_names, "boxes": api.parse_box("0,0,20,20")}
    first = api.protect(library, out, **options)
    first[1].output.unlink()
    write("in/a new one.jpg", saved(noise(seed=9)))
    worked_on.clear()
    again = {file.path: file for file in api.protect(library, out, **options)}
    assert len(worked_on) == 2 and len(listing(out)) == 4
    assert again[first[0].path].to_json() == first[0].to_json() | {"made_earlier": True}
    assert again[first[0].path].data == first[0].output.read_bytes()


@pytest.mark.parametrize("keep_names", [False, True])
def test_without_the_cache_there_is_still_no_duplicate(library, tmp_path, cache, keep_names):
    shutil.copy(library / "b.jpg", library / "b again.jpg")
    first = api.protect(library, tmp_path / "out", **METADATA, keep_names=keep_names)
    shutil.rmtree(cache / "copies")
    again = api.protect(library, tmp_path / "out", **METADATA, keep_names=keep_names)
    assert len(listing(tmp_path / "out")) == 4
    assert {file.output for file in again} == {file.output for file in first}


def test_a_changed_original_copy_or_option_is_not_taken_for_done(library, tmp_path):
    out = tmp_path / "out"
    first = api.protect(library, out, **METADATA)
    first[0].path.write_bytes(saved(noise(seed=7)))
    first[1].output.write_bytes(first[1].path.read_bytes())
    with pytest.raises(api.InputError, match=r"002.+ which geotell cannot show"):
        api.protect(library, out, **METADATA)
    first[1].output.unlink()
    assert [f.made_earlier for f in api.protect(library, out, **METADATA)] == [False, False, True]
    assert len(listing(out)) == 3
    assert not any(f.made_earlier for f in api.protect(library, out, **METADATA, max_side=32))


def test_resuming_keeps_no_name_or_place(library, tmp_path, cache):
    api.protect(library, tmp_path / "out", **METADATA)
    assert listing(tmp_path / "out") == [f"photo-00{number}.jpg" for number in (1, 2, 3)]
    (kept,) = (cache / "copies").iterdir()
    assert not any(word in kept.read_text() for word in ("Lisbon", "trip", "64.1", tmp_path.name))


def test_the_record_is_kept_as_the_work_goes(library, tmp_path, geotell):
    out, record = tmp_path / "out", library / "record.csv"

    def interrupt(task, done, total, note=""):
        if done == 2:
            raise KeyboardInterrupt

    def rows():
        return list(csv.DictReader(record.read_text("utf-8-sig").splitlines()))

    with pytest.raises(KeyboardInterrupt):
        api.protect(library, out, **METADATA, record=record, progress=interrupt)
    assert len(rows()) == len(listing(out)) == 2
    finished = geotell("protect", library, "--out", out, "--level", "metadata", "--record", record)
    assert finished.status == 0 and "3 of 3 files" in finished.out and "2 of them" in finished.out
    assert "also holds" not in finished.err
    assert len(rows()) == 3 and record.stat().st_mode & 0o777 == 0o600
    for row in rows():
        original, copy = (opened((tmp_path / row[name]).read_bytes()) for name in row)
        assert original.tobytes() == copy.tobytes()


def test_the_record_goes_neither_among_the_copies_nor_over_another_file(library, tmp_path):
    out, before = tmp_path / "out", (library / "b.jpg").read_bytes()
    for record, cause in [
        (out / "a" / "r.csv", "among the copies"),
        (library / "b.jpg", "not a rec"),
    ]:
        with pytest.raises(api.InputError, match=cause):
            api.protect(library, out, **METADATA, record=record)
    assert (library / "b.jpg").read_bytes() == before and not out.exists()


def test_a_photo_is_shrunk_and_never_enlarged():
    sizes = [
        opened(api.protect_bytes(saved(noise()), **METADATA, max_side=side).data).size
        for side in (48, 500)
    ]
    assert sizes == [(48, 32), (96, 64)]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_the_credit_is_kept_on_request_and_nothing_else(format):
    tags = exif({315: "A. Owner", 33432: "CC BY 4.0", 270: "Our street", 271: "Maker"})
    original = saved(noise(), format, exif=tags)
    assert b"Owner" not in api.protect_bytes(original, **METADATA).data
    copy = api.protect_bytes(original, **METADATA, keep_credit=True).data
    kept = opened(copy).getexif()
    assert (kept[315], kept[33432]) == ("A. Owner", "CC BY 4.0")
    assert b"street" not in copy and b"Maker" not in copy
