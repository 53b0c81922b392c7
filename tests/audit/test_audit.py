import csv
import io
import json
import os
from pathlib import Path

import pytest
import zxingcpp
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from geotell.audit.auditing import audit, audit_content
from geotell.audit.metadata import file_findings
from geotell.audit.words import position_in
from geotell.masking import pipeline
from geotell.masking.subject.models import Detection
from geotell.media.photo.blocks import blocks_of
from tests.support.carriers import LAT, LON, carriers, exiftool, gps, saved, xmp
from tests.support.model_servers import Fail, ModelServer, Say
from tests.support.scene_text import add_sign

REPLY = Say(
    "The corrugated iron roofs and the volcanic mountain suggest Laugavegur 12.\n"
    '{"latitude": 64.1451, "longitude": -21.9301, "city": "Laugavegur 12", "country": "Iceland"}'
)


@pytest.fixture
def no_text(monkeypatch):
    """These pictures hold none, and the detector takes most of the time."""
    monkeypatch.setattr(pipeline, "detect", lambda image, **_: [])


@pytest.fixture(autouse=True)
def nobody(monkeypatch):
    monkeypatch.setattr(pipeline, "detect_objects", lambda image: [])


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def points_in(path):
    return [
        (f.point.lat, f.point.lon) for f in file_findings(blocks_of(path.read_bytes())) if f.point
    ]


def test_a_large_figure_is_a_subject_and_a_speck_is_not(no_text, monkeypatch):
    for box, level in [((20, 5, 60, 60), "subject"), ((20, 5, 22, 9), "metadata")]:
        found = [Detection("person", 0.99, box)]
        monkeypatch.setattr(pipeline, "detect_objects", lambda image, found=found: found)
        assert audit_photo(saved()).to_json()["advice"]["level"] == level


def test_a_destination_is_not_taken_for_the_truth(no_text):
    photo = audit_photo(saved(exif=gps(first_tag=19)))
    assert photo.findings[0].point and photo.truth is None


def test_the_page_is_for_its_owner_alone(geotell, tmp_path, no_text):
    page = tmp_path / "a.html"
    assert geotell("audit", write(tmp_path / "a.jpg", saved()), "--html", page).status == 0
    assert page.stat().st_mode & 0o777 == 0o600 and "No level hides" in page.read_text()


@pytest.mark.parametrize("name", carriers())
def test_each_carrier_is_reported(name, no_text):
    data, kind = carriers()[name]
    photo = audit_photo(data)
    found = [finding for finding in photo.findings if finding.kind == kind]
    assert found and photo.error is None
    if kind == "coordinates":
        assert (found[0].point.lat, found[0].point.lon) == pytest.approx((LAT, LON))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_a_bare_file_has_no_findings(format, no_text):
    assert audit_photo(saved(format=format)).findings == []


@pytest.mark.slow
def test_coordinates_are_found_wherever_exiftool_finds_them(shared_data):
    checked = 0
    for tags in exiftool(shared_data / "metadata"):
        path = shared_data / tags["SourceFile"]
        for group in ("Composite", "XMP-exif"):
            expected = tuple(tags.get(f"{group}:GPS{axis}") for axis in ("Latitude", "Longitude"))
            is_still = path.suffix not in (".mov", ".mp4", ".xmp")
            if is_still and all(isinstance(degrees, int | float) for degrees in expected):
                assert pytest.approx(expected, abs=1e-5) in points_in(path), path.name
                checked += 1
    assert checked >= 35


def test_coordinates_are_found_in_the_comments_of_im2gps(shared_data):
    folder = shared_data / "photos" / "im2gps"
    rows = list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))
    assert len(rows) == 50
    for row in rows:
        expected = pytest.approx((float(row["lat"]), float(row["lon"])), abs=1e-4)
        assert expected in points_in(folder / row["file"]), row["file"]


@pytest.mark.parametrize(
    "text",
    [
        "geo:64.1466,-21.9426?z=9",
        "https://maps.example/@64.1466,-21.9426,17z",
        "https://maps.example/?mlat=1#map=17/64.1466/-21.9426",
        "+64.1466-021.9426+012.000/",
        "64°08'47.8\"N 21°56'33.4\"W",
        "53 km/h N64.1466 W21.9426",
        "W021.9426,N64.1466",
        '{"lng": -21.9426, "lat": 64.1466}',
        "Lat 64,1466 Long -21,9426",
        "trip_64.1466_-21.9426.jpg",
    ],
)
def test_a_position_in_words(text):
    point = position_in(text)
    assert (point.lat, point.lon) == pytest.approx((LAT, LON), abs=1e-4)


@pytest.mark.parametrize(
    "text", ["f/2.8, 1.25 s", "flat 3.5, long 2.5", "2024.01.05 12.30.45", "v1.2345.6789", "N 12 W"]
)
def test_other_numbers_are_no_position(text):
    assert position_in(text) is None


@given(st.sampled_from(sorted(carriers())), st.integers(16, 500), st.binary(min_size=1, max_size=6))
def test_a_damaged_file_is_still_audited(name, start, junk):
    data = carriers()[name][0]
    for damaged in (data[:start] + junk + data[start + len(junk) :], data[: start + 16]):
        assert all(finding.where for finding in file_findings(blocks_of(damaged)))


@pytest.mark.slow
def test_a_sign_and_a_code_are_found_with_their_boxes():
    image = Image.new("RGB", (640, 360), (150, 170, 140))
    add_sign(image, 40, 60, 36, "LISBON")
    code = zxingcpp.create_barcode(f"geo:{LAT},{LON}", zxingcpp.BarcodeFormat.QRCode)
    image.paste(Image.fromarray(code.to_image(scale=4)), (440, 180))
    found = {f.kind: f.to_json() for f in audit_photo(saved(image, "PNG")).findings}
    assert found["place_name"]["detail"] == "Lisbon"
    assert found["place_name"]["box"][2] < 400 < found["code"]["box"][0]
    assert "text" in found
    assert found["coordinates"]["lat"] == LAT


def test_names_sidecars_and_attributes_are_reported(tmp_path, no_text):
    photo = write(tmp_path / "shared" / "Lisbon 2024" / "view_of_Tokyo.jpg", saved())
    write(photo.with_suffix(".xmp"), xmp())
    write(photo.with_name(photo.name + ".json"), b'{"latitude": 1.5, "longitude": 2.5}')
    os.setxattr(photo, "user.xdg.comment", b"Near Nairobi")
    (audited,) = audit(str(tmp_path / "shared")).photos
    details = {finding.where: finding.detail for finding in reversed(audited.findings)}
    assert details["file name"] == "Tokyo"
    assert details["folder name"] == "Lisbon"
    assert details["extended attribute user.xdg.comment"] == "Nairobi"
    assert {f.point.lat for f in audited.findings if f.point} == {1.5, LAT}


def test_the_worst_photo_comes_first_and_fail_on_sets_the_status(geotell, tmp_path, no_text):
    for name, source in [("a.jpg", "offset.jpg"), ("b.jpg", "gps.jpg"), ("c.jpg", "xmp-city.jpg")]:
        write(tmp_path / name, carriers()[source][0])
    write(tmp_path / "notes.txt", b"words")
    done = geotell("audit", tmp_path, "--json")
    assert done.status == 0
    assert [photo["path"][-5] for photo in json.loads(done.out)["photos"]] == ["b", "c", "a"]
    assert geotell("audit", tmp_path, "--fail-on", "text,coordinates").status == 1
    assert geotell("audit", tmp_path / "a.jpg", "--fail-on", "coordinates").status == 0
    assert geotell("audit", tmp_path / "a.jpg", "--fail-on", "any").status == 1
    assert geotell("audit", tmp_path, "--fail-on", "Place name").status == 1
    assert geotell("audit", tmp_path, "--fail-on", "gps").status == 2
    assert "needs a model" in geotell("audit", tmp_path, "--fail-on", "text,scene").err


def test_a_fact_stated_twice_is_printed_once_with_both_places(geotell, tmp_path, no_text):
    photo = write(tmp_path / "Lisbon" / "Lisbon.jpg", saved())
    assert "Lisbon  [file name; folder name]" in geotell("audit", photo.parent).out


@pytest.mark.slow
def test_what_cannot_be_examined_is_named_with_what_could_be_read(geotell, shared_data, tmp_path):
    cut = write(tmp_path / "cut.jpg", saved(exif=gps())[:-50])
    done = geotell("audit", cut, shared_data / "metadata" / "nom-exif" / "meta.mov")
    assert done.status == 1
    for words in ("cut off", "64.14660, -21.94260", "Sound", "27.12810, 100.25080"):
        assert words in done.out


def asking(server):
    return "-m", "openai-compatible:m", "--base-url", server.base_url


def test_a_model_is_scored_against_the_photos_own_position(geotell, tmp_path, no_text):
    photo = write(tmp_path / "Reykjavik.jpg", saved(exif=gps()))
    with ModelServer(REPLY) as server:
        done = geotell("audit", photo, *asking(server), "--yes", "--json")
        elsewhere = geotell("audit", photo, *asking(server), "--yes", "--at", "65.68N, 18.09W")
    scene = json.loads(done.out)["photos"][0]["scene"]
    assert scene["closeness"] == "street" and "building_style" in scene["cues"]
    assert "country level" in elsewhere.out
    assert "127.0.0.1" in done.err
    assert blocks_of(server.requests[0].images[0]) == []
    assert "Reykjavik" not in str(server.requests[0].body)


def test_without_the_truth_nothing_finer_than_the_city_is_told(geotell, tmp_path, no_text):
    photo, page = write(tmp_path / "a.jpg", saved()), tmp_path / "audit.html"
    with ModelServer(REPLY) as server:
        told = geotell("audit", photo, *asking(server), "-y", "--json", "--html", page).out
        told += geotell("audit", photo, *asking(server), "-y").out + page.read_text()
    assert "Reykjav" in told
    assert not any(words in told for words in ("Laugavegur", "64.1", "corrugated"))


@pytest.mark.parametrize(("answer", "status", "sent"), [("y\n", 0, 1), ("\n", 1, 0), ("", 2, 0)])
def test_a_photo_goes_to_a_hosted_model_only_on_a_yes(
    geotell, tmp_path, monkeypatch, no_text, answer, status, sent
):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    with ModelServer(REPLY) as server:
        done = geotell("audit", write(tmp_path / "a.jpg", saved()), *asking(server))
    assert (done.status, server.count) == (status, sent)


def test_a_model_that_fails_leaves_the_audit_unfinished(geotell, tmp_path, no_text):
    with ModelServer(Fail(400, "No.")) as server:
        done = geotell("audit", write(tmp_path / "a.jpg", saved(exif=gps())), *asking(server), "-y")
    assert done.status == 1
    assert "could not be asked" in done.out and "Coordinates" in done.out


def test_the_page_warns_that_it_leaks_and_keeps_text_as_text(geotell, tmp_path, no_text):
    photo = write(tmp_path / "<i>.jpg", saved(comment=b"<script>alert(1)</script>"))
    done = geotell("audit", photo, "--html", tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text()
    assert "do not share it" in done.err and "Do not share this page" in page
    assert "&lt;script&gt;" in page and "<script>" not in page and "<i>" not in page
    assert "data:image/jpeg" in page


def test_the_page_cannot_be_written_over_a_photo(geotell, tmp_path):
    photo = write(tmp_path / "a.jpg", saved())
    assert geotell("audit", "--html", photo, tmp_path).status == 2
    assert photo.read_bytes() == saved()


def audit_photo(data):
    return audit_content(data, Path("IMG_0001"), ())
