"""The task and the scorer, run by Inspect itself."""

import json

import pytest
from PIL import Image

from tests.support.hosted import KEY, locating, write_dataset
from tests.support.model_servers import PARIS, Fail, ModelServer, Say

SIZE = 8


def test_inspect_gives_our_mean_and_sends_no_metadata(peer, geotell, tmp_path):
    manifest = write_dataset(tmp_path / "photos", SIZE)
    tags = Image.Exif()
    tags[0x010E] = "Taken in Kisangani"
    exif, photo = tags.tobytes(), tmp_path / "photos" / "7.jpg"
    segment = b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif
    photo.write_bytes(photo.read_bytes().replace(b"\xff\xd8", b"\xff\xd8" + segment, 1))
    number_of, place = locating(SIZE)
    odd = {
        0: Fail(400, "The picture cannot be read."),
        1: Say(PARIS, stop="refused"),
        2: Say("I will not say where this is."),
        3: Say("It is near 2.5° N, 21.25° E.", reasoning="Or else 40.1, 3.2."),
        4: Say('{"latitude": 1.04, "longitude": 2', stop="truncated"),
        5: Say(PARIS),
    }
    with ModelServer(lambda request: odd.get(number_of(request)) or place(request)) as server:
        peer.run(
            *("inspect/bin/inspect", "eval", "geotell/geolocation", "-T", f"dataset={manifest}"),
            *("--model", "openai-api/lab/vision", "--display", "plain", "--log-dir", tmp_path),
            LAB_BASE_URL=server.base_url,
            LAB_API_KEY=KEY,
        )
        theirs, server.requests = server.requests, []
        model = ("-m", "openai-compatible:vision", "--base-url", server.base_url)
        geotell("run", manifest, *model, "--out", tmp_path / "run")

    (path,) = tmp_path.glob("*.eval")
    log = json.loads(peer.run("inspect/bin/inspect", "log", "dump", "--header-only", path))
    (score,) = log["results"]["scores"]
    (ours,) = json.loads(geotell("score", tmp_path / "run", "--json").out)["setups"]
    assert score["scored_samples"] == SIZE - 1
    assert score["metrics"]["mean"]["value"] == pytest.approx(ours["geoscore_mean"])
    assert 2000 < ours["geoscore_mean"] < 2500
    assert {(*r.images, r.text) for r in theirs} == {(*r.images, r.text) for r in server.requests}
    assert not any(b"Kisangani" in request.images[0] for request in theirs)
