"""An audit that can be read, and the positions that maps and exports carry."""

import json

import pytest
from PIL import Image, TiffImagePlugin

import geotell as api
from geotell.audit.findings import Audit, Finding, Kind, PhotoAudit
from geotell.audit.metadata import file_findings, is_boilerplate
from geotell.audit.sidecars import findings_beside
from geotell.cli.audit import print_audit
from geotell.geo.gazetteer import places_named_in
from geotell.masking import pipeline
from geotell.masking.regions import Region
from geotell.media.photo.blocks import blocks_of
from tests.support.carriers import saved
from tests.support.clips import write_clip
from tests.support.video_carriers import DJI_SUBTITLE, LAT, LON

LONG = "PXL_20240607_101112131.PORTRAIT.ORIGINAL.from-the-old-phone"


def geotiff(tie, keys):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[33922], tags.tagtype[33922] = (0.0, 0.0, 0.0, *tie, 0.0), 12
    entries = [number for key, value in keys.items() for number in (key, 0, 1, value)]
    tags[34735], tags.tagtype[34735] = (1, 1, 0, len(keys), *entries), 3
    found = file_findings(blocks_of(saved(Image.new("RGB", (8, 8)), "TIFF", tiffinfo=tags)))
    (finding,) = (each for each in found if each.kind is Kind.COORDINATES)
    return finding


def test_a_geotiff_gives_its_position_or_says_that_it_has_one():
    assert geotiff((7.25, 46.5), {1024: 2}).point == api.Point(46.5, 7.25)
    mercator = geotiff((807066.3, 5860839.8), {1024: 1, 3072: 3857}).point
    assert api.distance_km(mercator, api.Point(46.5, 7.25)) < 0.1
    projected = geotiff((50.0, 20.0), {1024: 1, 3072: 32632})
    assert projected.point is None and "georeferenced in EPSG:32632" in projected.detail


@pytest.mark.parametrize(
    ("photo", "sidecar"),
    [
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a.jpg", "a.jpg.suppl.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a-edited.jpg", "a.jpg.supplemental-metadata.json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
    ],
)
def test_takeouts_sidecars_are_linked_to_their_photo(write, photo, sidecar):
    write(sidecar, json.dumps({"geoData": {"latitude": 46.5, "longitude": 7.25}}))
    found = findings_beside(write(photo, b""))
    assert api.Point(46.5, 7.25) in [each.point for each in found]
    assert not findings_beside(write("a(2).jpg", b""))


def test_boilerplate_is_no_caption():
    made = ["OLYMPUS DIGITAL CAMERA", "SONY DSC", "Lavc58.19.100", "DCIM\\100GOPRO\\GOPR0482.JPG"]
    made += ["CREATOR: gd-jpeg v1.0 (using IJG JPEG v62), quality = 90", "Created with GIMP", "dav"]
    made += ["filter: 0; fileterIntensity: 0.0; filterMask: 0; captureOrientation: 0;"]
    written = ["Canon Street at night", "Our house", "Luang Prabang - 199", "a: b " * 100 + "!"]
    assert list(filter(is_boilerplate, made + written)) == made


def test_a_brand_is_not_a_forgotten_name_of_a_city():
    assert places_named_in("KIRIN BEER, Piter, Takao") == []
    signs = "München Lisboa Wien Roma Warszawa Moskva Milano Napoli Sevilla Bruxelles"
    assert len(places_named_in(signs)) == len(signs.split())


def seen(text, number=0):
    region = Region("text", ((number, 0), (9, 9)), text)
    return Finding(Kind.TEXT, "picture", text or "may be text", region=region)


def test_the_summary_leads_and_what_is_folded_is_counted(capsys):
    findings = [*(seen(f"line {n}") for n in range(11)), *(seen(None, n) for n in range(5))]
    audit = Audit(
        [PhotoAudit("a.jpg", findings, (9, 9)), PhotoAudit("b.jpg", findings[-1:], (9, 9))]
    )
    print_audit(audit, show_all=False)
    brief = capsys.readouterr().out
    assert brief.startswith("2 files: text in 1.") and brief.count("Advice") == 2
    assert "3 more lines of text; 5 shapes that may be text" in brief
    print_audit(audit, show_all=True)
    assert capsys.readouterr().out.count("[picture ") == 17


def test_the_advice_leads_with_what_hides_the_place():
    def advice(findings, has_subject):
        return PhotoAudit("a.jpg", findings, (9, 9), has_subject=has_subject).advice

    position = Finding(Kind.COORDINATES, "EXIF GPS", "1, 2")
    assert advice([position, seen("Main St")], True).reason.startswith("--level subject")
    assert "if a person or pet is in it" in advice([], None).reason
    for findings, level in [([position], "metadata"), ([position, seen("Main St")], "text")]:
        assert advice(findings, False).level == level
        assert advice(findings, False).reason.startswith("No level hides this place")


def test_a_drones_subtitles_give_its_video_a_position(write, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "detect", lambda image, **_: [])
    write_clip(tmp_path / "flight.mp4")
    write("flight.SRT", f"1\n00:00:00,000 --> 00:00:01,000\n{DJI_SUBTITLE}\n")
    (audited,) = api.audit(tmp_path).photos
    assert audited.truth == api.Point(LAT, LON)
    assert (Kind.SIDECAR, "flight.SRT") in [(each.kind, each.where) for each in audited.findings]
