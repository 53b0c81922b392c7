"""`dataset build` from Panoramax's own server, on PostgreSQL with PostGIS."""

import csv
import io
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2
import pytest
from PIL import Image

from geotell.geo.point import Point, distance_km

# Name, position, colour, and whether it is a panorama. All are more than a search's reach apart.
PLACES = [
    ("Lyon", Point(45.76, 4.84), (200, 30, 30), True),
    ("Valparaiso", Point(-33.04, -71.62), (30, 200, 30), True),
    ("Hobart", Point(-42.88, 147.33), (30, 30, 200), False),
]
PANORAMA = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF '
    'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="" '
    'xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" '
    'GPano:ProjectionType="equirectangular"/></rdf:RDF></x:xmpmeta>'
)


def geotagged(point, colour, is_panorama):
    tags = Image.Exif()
    tags.get_ifd(0x8769)[0x9003] = "2026:05:04 12:00:00"
    tags.get_ifd(0x8825).update(
        {1: "NS"[point.lat < 0], 2: (abs(point.lat), 0, 0), 3: "EW"[point.lon < 0]}
        | {4: (abs(point.lon), 0, 0), 16: "T", 17: 90}
    )
    size = (4096, 2048) if is_panorama else (2400, 1800)
    grain = Image.effect_noise((64, 32), 80).resize(size).convert("RGB")
    image, file = Image.blend(Image.new("RGB", size, colour), grain, 0.4), io.BytesIO()
    image.save(file, "JPEG", exif=tags, xmp=PANORAMA.encode() if is_panorama else b"")
    return file.getvalue()


@pytest.fixture(scope="module")
def database(peer):
    controls = sorted(Path("/usr/share/postgresql").glob("*/extension/postgis.control"))
    assert controls, "Install PostGIS, as in: apt-get install postgresql postgresql-postgis"
    pg_ctl = f"/usr/lib/postgresql/{controls[-1].parents[1].name}/bin/pg_ctl"
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
    user, port = "postgres" if os.geteuid() == 0 else None, peer.free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [pg_ctl, "--silent", "-D", folder, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        control("init", "-o", "--username=panoramax --auth=trust --encoding=UTF8 --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgres://panoramax@127.0.0.1:{port}/postgres"
        control("stop", "--mode", "immediate")


@pytest.fixture(scope="module")
def api(peer, database):
    settings = {
        "DB_URL": database,
        "FS_URL": str(peer.folder),
        "FLASK_APP": "geovisio",
        "API_PICTURES_LICENSE_SPDX_ID": "CC-BY-SA-4.0",
        "API_PICTURES_LICENSE_URL": "https://spdx.org/licenses/CC-BY-SA-4.0.html",
    }
    peer.run("panoramax/bin/flask", "db", "upgrade", DB_CHECK_SCHEMA="false", **settings)
    url = f"http://127.0.0.1:{(port := peer.free_port())}/api"
    with (
        peer.serving("panoramax/bin/flask", "run", "--port", port, ready=f"{url}/", **settings),
        httpx2.Client(base_url=url, trust_env=False, timeout=120) as client,
    ):
        for name, *photo in PLACES:
            sequence = client.post("/collections", json={"title": name}).raise_for_status().json()
            files = {"picture": ("photo.jpg", geotagged(*photo), "image/jpeg")}
            items = f"/collections/{sequence['id']}/items"
            uploaded = client.post(items, data={"position": 1}, files=files)
            assert uploaded.is_success, uploaded.text
        deadline = time.monotonic() + 120
        while len(client.get("/search").json()["features"]) < len(PLACES):
            assert time.monotonic() < deadline, "the uploads were never published"
            time.sleep(0.5)
        yield url


@pytest.mark.parametrize("flat", [False, True])
def test_a_dataset_is_built_and_fetched_again(flat, api, geotell, write, tmp_path):
    rows = [f"{name},{point.lat},{point.lon}" for name, point, *_ in PLACES]
    cities, out = write("cities.csv", "\n".join(["city,lat,lng", *rows])), tmp_path / "streets"
    where = ("--cities", cities, "--points", 1, "--radius-km", 0.2, "--base-url", api)
    built = geotell("dataset", "build", out, *where, *["--flat"] * flat)

    manifest = (out / "manifest.csv").read_text().splitlines()
    found = {row["city"]: row for row in csv.DictReader(manifest)}
    expected = [place for place in PLACES if flat or place[3]]
    assert found.keys() == {name for name, *_ in expected}, built.err
    pictures = {}
    for name, point, colour, _ in expected:
        row = found[name]
        assert distance_km(point, Point(float(row["lat"]), float(row["lon"]))) < 0.001
        assert (row["licence"], row["date"]) == ("CC-BY-SA-4.0", "2026-05-04")
        with Image.open(path := out / row["file"]) as image:
            mean = image.resize((1, 1)).getpixel((0, 0))
            assert mean.index(max(mean)) == colour.index(200) and not image.getexif()
        pictures[path] = path.read_bytes()
        path.unlink()

    fetched = geotell("dataset", "fetch", out, "--base-url", api)
    assert fetched.status == 0, fetched.err
    assert {path: path.read_bytes() for path in pictures} == pictures
