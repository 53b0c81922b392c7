import gzip
import json
import logging
import shutil
import time

import pytest
from filelock import FileLock
from PIL import Image

from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point
from tests.support.imagery_servers import (
    COMPASS_COLOURS,
    KEY,
    Reply,
    Shot,
    compass_panorama,
    graph_error,
    jpeg,
    scenery,
)

SOURCES = ["panoramax", "mapillary", "google"]
CITIES = "city,lat,lng,iso2\nLyon,45.75,4.85,FR\nWindhoek,-22.56,17.08,NA\n"


def in_lyon(count=2, **fields):
    """Each is 11 m further from the centre than the last."""
    return [Shot(f"10{n}", 45.75 + n / 10_000, 4.85, **fields) for n in range(1, count + 1)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "streets"


@pytest.fixture
def build(geotell, write, out):
    def run(source, *options, cities=CITIES):
        place = ["--cities", write("cities.csv", cities), "--points", 1, "--radius-km", 0.001]
        access = ["--source", source, "--i-have-permission", "--rpm", 600_000]
        return geotell("dataset", "build", out, *place, *access, *options)

    return run


def ids_in(out):
    return [sample.extra["source_id"] for sample in open_dataset(out).samples]


@pytest.mark.parametrize("source", SOURCES)
def test_a_build_gives_compass_strips_at_the_cameras_position(source, serve, build, out):
    serve(source, in_lyon()[::-1])
    done = build(source, "--crop-bottom", 40)
    assert done.status == 0
    dataset = open_dataset(out)
    (sample,) = dataset.samples
    assert (sample.position, sample.city, sample.country) == (Point(45.7501, 4.85), "Lyon", "FR")
    assert sample.origin == (source, "101")
    assert sample.extra["author"] == "camera-1"
    assert sample.extra["date"].startswith("2024-05") and sample.extra["licence"]
    strip = Image.open(dataset.path_of(sample))
    assert strip.size == (2560, 600)
    for view, colour in enumerate(COMPASS_COLOURS.values()):
        for x in (60, 580):
            assert strip.getpixel((640 * view + x, 300)) == pytest.approx(colour, abs=25)
    assert b"secret" not in dataset.path_of(sample).read_bytes()
    assert dataset.settings["version"] == 1 and dataset.settings["build"]["crop_bottom"] == 40
    lines = [line.split() for line in done.out.splitlines()]
    assert ["France", "1", "1", "100%"] in lines and ["Namibia", "1", "0", "0%"] in lines
    assert "1  no picture nearby" in done.out


@pytest.mark.parametrize("source", SOURCES)
def test_one_panorama_is_never_used_twice(source, serve, build, out):
    serve(source, in_lyon(1))
    done = build(source, "--points", 3)
    assert ids_in(out) == ["101"]
    assert "2  its picture belongs to another point" in done.out


def test_the_result_does_not_depend_on_which_search_ends_first(serve, build, out):
    service = serve("panoramax", in_lyon(3))
    service.fault = lambda request: time.sleep(0.1) if request is service.requests[0] else None
    build("panoramax", "--points", 3)
    assert ids_in(out) == ["101", "102", "103"]


def test_gone_and_broken_images_give_way_to_the_next_picture(serve, build, out):
    shots = in_lyon(3)
    shots[0].has_image, shots[1].image = False, shots[1].file()[:700]
    serve("panoramax", shots)
    assert build("panoramax").status == 0
    assert ids_in(out) == ["103"]


@pytest.mark.parametrize("source", ["panoramax", "mapillary"])
def test_flat_photos_are_an_option(source, serve, build, out):
    serve(source, in_lyon(1, is_panorama=False))
    nothing = build(source)
    assert nothing.status == 1 and "--flat" in nothing.err
    shutil.rmtree(out)
    build(source, "--flat", "--crop-bottom", 20)
    assert Image.open(out / "images/c0001-p1.jpg").size == (320, 220)


@pytest.mark.parametrize("source", ["panoramax", "mapillary"])
def test_a_search_crosses_the_antimeridian(source, serve, build, out):
    serve(source, [Shot("7", -16.8, -179.999)])
    build(source, cities="name,position\nTaveuni,16.8 S 179.999 E\n")
    (sample,) = open_dataset(out).samples
    assert (sample.position.lon, sample.country) == (-179.999, "FJ")


def test_a_panoramax_instance_without_the_filter_is_filtered_here(serve, build, out):
    shots = in_lyon()
    shots[0].is_panorama = False
    serve("panoramax", shots).is_catalogue = False
    build("panoramax")
    assert ids_in(out) == ["102"]


def test_a_resumed_build_asks_only_for_what_is_missing(serve, build, out):
    service = serve("panoramax", in_lyon())
    service.fault = lambda request: Reply(503, b"busy") if request.path == "/cdn/102" else None
    first = build("panoramax", "--points", 2)
    assert first.status == 1 and "run the command again" in first.out
    assert ids_in(out) == ["101"]

    with (out / "build.journal").open("a") as journal:
        journal.write('\n{"target": "c0001-p2", "sav')
    service.fail_first()
    service.requests.clear()
    assert build("panoramax", "--points", 2).status == 0
    assert build("panoramax", "--points", 2).status == 0
    assert [request.path for request in service.requests] == ["/cdn/102"]
    assert ids_in(out) == ["101", "102"]


def test_a_folder_is_never_mixed_with_another_build(serve, build, out, write):
    serve("panoramax", in_lyon())
    build("panoramax")
    refused = build("panoramax", "--seed", 5)
    assert refused.status == 2 and "seed was 0" in refused.err
    assert "city list differs" in build("panoramax", cities=CITIES.replace("4.85", "4.9")).err
    with FileLock(out / ".lock"):
        assert "another build is running" in build("panoramax").err
    (out / "manifest.settings.json").unlink()
    assert "already holds other files" in build("panoramax").err


def test_retry_after_is_obeyed(serve, build):
    service = serve("panoramax", in_lyon())
    times = []

    def throttle_once(request):
        times.append(time.monotonic())
        return Reply(429, b"slow down", {"Retry-After": "0.3"}) if len(times) == 1 else None

    service.fault = throttle_once
    assert build("panoramax", "--concurrency", 1).status == 0
    assert times[1] - times[0] >= 0.3


def test_a_service_that_is_down_stops_the_build_early(serve, build):
    service = serve("panoramax")
    service.fault = lambda request: Reply(502, b"<html>Bad gateway</html>")
    done = build("panoramax", "--points", 500)
    assert done.status == 1 and "keeps failing" in done.err
    assert len(service.requests) < 60


def test_an_authors_name_cannot_become_a_formula(serve, build, out):
    serve("panoramax", in_lyon(author="=1+1"))
    build("panoramax")
    assert ",'=1+1," in (out / "manifest.csv").read_text()
    assert open_dataset(out).samples[0].extra["author"] == "=1+1"


@pytest.mark.parametrize(
    "reply",
    [graph_error(500, 2, "Service unavailable"), graph_error(403, 4, "Request limit reached")],
)
def test_mapillarys_passing_faults_are_tried_again(reply, serve, build, out):
    service = serve("mapillary", in_lyon())
    service.fail_first(reply)
    assert build("mapillary").status == 0
    assert ids_in(out) == ["101"]
    images = [request for request in service.requests if request.path.startswith("/cdn")]
    assert [request.headers.get("Authorization") for request in images] == [None]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (None, 2),
        (graph_error(200, 190, "Invalid token"), 2),
        (graph_error(500, 100, "Tried accessing nonexisting field"), 1),
    ],
)
def test_mapillarys_permanent_errors_stop_at_once(reply, status, serve, build, monkeypatch):
    service = serve("mapillary", in_lyon())
    service.fault = lambda request: reply
    monkeypatch.setenv("MAPILLARY_ACCESS_TOKEN", "MLY|1|wrong")
    done = build("mapillary", "--concurrency", 1)
    assert (done.status, len(service.requests)) == (status, 1)
    assert "Mapillary refused" in done.err and "MLY|1|wrong" not in done.err


def test_mapillarys_box_shrinks_in_a_dense_area(serve, build, out):
    serve("mapillary", in_lyon()).widest_box = 0.002
    assert build("mapillary").status == 0
    assert ids_in(out) == ["101"]


def test_mapillarys_box_shrinks_when_a_page_is_cut_off(serve, build, out):
    serve("mapillary", [Shot(f"9{n}", 45.754, 4.85) for n in range(2000)] + in_lyon())
    build("mapillary")
    assert ids_in(out) == ["101"]


def test_google_needs_the_users_word_that_they_have_permission(serve, geotell, out):
    service = serve("google")
    done = geotell("dataset", "build", out, "--source", "google")
    assert done.status == 2 and "forbid" in done.err and "--i-have-permission" in done.err
    assert not service.requests and not out.exists()


def test_googles_placeholder_is_never_kept(serve, build, out):
    serve("google", in_lyon(1, has_image=False))
    assert "gone or a placeholder" in build("google").out
    assert not (out / "images").exists()


def test_googles_passing_statuses_are_tried_again(serve, build, out):
    replies = [Reply(200, {"status": s}) for s in ("UNKNOWN_ERROR", "OVER_QUERY_LIMIT")]
    serve("google", in_lyon()).fail_first(*replies)
    assert build("google", "--concurrency", 1).status == 0
    assert ids_in(out) == ["101"]


def test_googles_key_is_never_shown_or_stored(serve, build, out, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "httpx2")
    serve("google", in_lyon())
    monkeypatch.setenv("GOOGLE_MAPS_API_KEY", KEY + "-wrong")
    refused = build("google")
    assert refused.status == 2 and "refused the key" in refused.err
    monkeypatch.setenv("GOOGLE_MAPS_API_KEY", KEY)
    assert build("google").status == 0
    stored = b"".join(path.read_bytes() for path in out.glob("*.*"))
    assert "streetview/metadata" in caplog.text
    assert KEY not in refused.err + caplog.text + stored.decode()


def test_a_dry_run_gives_the_papers_requests_and_cost(serve, geotell, out):
    service = serve("google")
    done = geotell("dataset", "build", out, "--source", "google", "--dry-run")
    assert all(text in done.out for text in ("1,000 cities", "5,000 searches", "20,000", "$140.00"))
    assert not service.requests and not out.exists()


@pytest.mark.parametrize("source", SOURCES)
def test_a_manifest_alone_gives_the_same_image_again(source, serve, build, out, geotell, write):
    service = serve(source, in_lyon())
    build(source, "--crop-bottom", 30)
    service.shots[0].heading, service.shots[0].image = 10, service.shots[0].file()
    shared = write("elsewhere/manifest.csv", (out / "manifest.csv").read_bytes())
    assert geotell("dataset", "fetch", shared, "--i-have-permission").out == "1 fetched\n"
    image = "images/c0001-p1.jpg"
    assert (shared.parent / image).read_bytes() == (out / image).read_bytes()
    assert geotell("dataset", "fetch", shared).out == "1 already there\n"


@pytest.mark.parametrize("source", ["panoramax", "mapillary"])
def test_fetch_reports_what_is_gone_or_changed(source, serve, build, out, geotell):
    service = serve(source, in_lyon(4, is_panorama=False))
    build(source, "--points", 4, "--flat")
    shutil.rmtree(out / "images")
    service.shots[1].image = jpeg(scenery("repainted"))
    service.shots[2].lat += 0.01
    del service.shots[3]
    done = geotell("dataset", "fetch", out, "--json", "--rpm", 600_000)
    states = [image["state"] for image in json.loads(done.out)["images"]]
    assert (done.status, states) == (1, ["fetched", "changed", "changed", "gone"])
    assert len(list(out.glob("images/*"))) == 1
    geotell("dataset", "fetch", out, "--keep-changed", "--rpm", 600_000)
    assert len(list(out.glob("images/*"))) == 3


@pytest.mark.parametrize("file", ["../outside.jpg", "notes.txt"])
def test_fetch_writes_only_jpegs_inside_the_manifests_folder(file, serve, geotell, write):
    service = serve("panoramax", in_lyon())
    manifest = write("a/m.csv", f"file,lat,lon,source,source_id\n{file},45.75,4.85,panoramax,101")
    done = geotell("dataset", "fetch", manifest)
    assert done.status == 2 and "inside the manifest's folder" in done.err
    assert not service.requests


PAGE = b"\n<!DOCTYPE html><title>Checking your browser</title>"


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("reply", [Reply(403, PAGE), Reply(200, PAGE), Reply(200, b"")])
@pytest.mark.slow
def test_a_403_or_a_page_in_place_of_any_reply_is_tried_again(source, reply, serve, build, out):
    service = serve(source, in_lyon(is_panorama=source == "google"))
    service.fault = lambda request: reply if len(service.requests) % 2 else None
    options = [] if source == "google" else ["--flat"]
    assert build(source, "--concurrency", 1, *options).status == 0
    assert ids_in(out) == ["101"]


def test_a_withheld_image_is_given_up_only_an_hour_later(serve, build, out, monkeypatch):
    service = serve("panoramax", in_lyon(is_panorama=False))
    service.fault = lambda request: Reply(403, PAGE) if request.path == "/cdn/101" else None
    for _ in range(2):
        assert "run the command again" in build("panoramax", "--flat").out
    monkeypatch.setattr("geotell.datasets.builder.building.WITHHELD_FOR_GOOD_SECONDS", 0)
    assert build("panoramax", "--flat").status == 0
    assert ids_in(out) == ["102"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(200, b" " * 5000, seconds_a_byte=0.02), "too slowly"),
        (Reply(200, gzip.compress(b" " * 3_000_000), {"Content-Encoding": "gzip"}), "over 1 MB"),
    ],
)
def test_a_dripping_or_endless_reply_is_left_for_later(
    reply, cause, serve, build, out, monkeypatch
):
    monkeypatch.setattr("geotell.datasets.imagery.client.BODY_SECONDS", 0.1)
    monkeypatch.setattr("geotell.datasets.imagery.client.MOST_BYTES", 1_000_000)
    service = serve("panoramax", in_lyon(is_panorama=False))
    service.fault = lambda request: reply if request.path == "/cdn/101" else None
    done = build("panoramax", "--flat")
    assert done.status == 1 and cause in done.err
    assert [request.path for request in service.requests].count("/cdn/101") == 2
    monkeypatch.setattr("geotell.datasets.imagery.client.BODY_SECONDS", 10)
    service.fail_first()
    assert build("panoramax", "--flat").status == 0
    assert ids_in(out) == ["101"]


@pytest.mark.parametrize(("azimuth", "yaw"), [(40, 90), (130, 130), (None, 130), (310, 180)])
def test_panoramaxs_yaw_turns_the_pictures_centre(azimuth, yaw, serve, build, out):
    image = jpeg(compass_panorama(130))
    serve("panoramax", in_lyon(1, heading=azimuth, image=image, pose={"yaw": yaw}))
    build("panoramax")
    north = Image.open(out / "images/c0001-p1.jpg").getpixel((320, 320))
    assert north == pytest.approx(COMPASS_COLOURS[0], abs=25)


def test_a_tilted_panorama_is_levelled_credited_and_made_again(serve, build, out, geotell):
    # The camera faces north and looks 20° up, so the horizon ahead is 20° below the middle.
    panorama = Image.new("RGB", (720, 360))
    panorama.paste("white", (356, 216, 364, 224))
    service = serve("panoramax", in_lyon(1, heading=0, image=jpeg(panorama), pose={"pitch": 20}))
    build("panoramax")
    path = out / "images/c0001-p1.jpg"
    assert Image.open(path).convert("L").getpixel((320, 320)) > 200
    assert open_dataset(out).samples[0].extra["url"] == f"{service.url}/#focus=pic&pic=101"

    built = path.read_bytes()
    path.unlink()
    service.shots[0].pose = {}
    assert geotell("dataset", "fetch", out).status == 0
    assert path.read_bytes() == built
