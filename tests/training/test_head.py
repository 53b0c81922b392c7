"""A head on a tiny model with random weights, whose zero-shot guesses are chance."""

import json

import pytest
from PIL import Image

from geotell import Run
from geotell.models.local.encoder import Encoder

TOWNS = {"red": (48.85, 2.35), "green": (35.69, 139.69), "blue": (-12.04, -77.03)}


@pytest.fixture
def model(small_world, tmp_path):
    from tests.support.tiny_models import save_siglip

    return f"clip:{save_siglip(tmp_path / 'siglip')}"


def photos(folder, towns):
    """Ten places round each town, 33 km apart, in the town's colour."""
    folder.mkdir()
    rows = ["file,lat,lon"]
    for colour, (lat, lon) in towns.items():
        for n in range(10):
            Image.new("RGB", (40 + n, 40), colour).save(folder / f"{colour}{n}.png")
            rows.append(f"{colour}{n}.png,{lat + 0.3 * (n - 5)},{lon}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


def test_a_head_learns_what_zero_shot_cannot_know(geotell, model, tmp_path, monkeypatch):
    data, head = photos(tmp_path / "photos", TOWNS), tmp_path / "head"
    command = ("train", "head", data, "-m", model, "--out", head, "--json")
    trained = json.loads(geotell(*command).out)
    assert trained["uses_head"] and trained["with_head"] > 4000 > trained["zero_shot"]

    done = geotell("run", data, "-m", f"clip:{head}", "--out", tmp_path / "run")
    assert "was trained within 25 km of 30 of these 30" in done.err
    (scored,) = json.loads(geotell("score", tmp_path / "run", "--json").out)["setups"]
    assert scored["geoscore_mean"] > 4000

    monkeypatch.setattr(Encoder, "embed_inputs", lambda *_: pytest.fail("embedded twice"))
    assert json.loads(geotell(*command).out) == trained


def test_zero_shot_stays_when_it_cannot_be_beaten(geotell, model, tmp_path):
    anywhere = photos(tmp_path / "anywhere", {"grey": (0, 0)})
    geotell("run", anywhere, "-m", model, "--limit", 1, "--out", tmp_path / "run")
    with Run.open(tmp_path / "run") as run:
        its_guess = run.attempts().select("lat", "lon").row(0)
    data = photos(tmp_path / "there", {"grey": its_guess})
    done = geotell("train", "head", data, "-m", model, "--out", tmp_path / "head")
    assert "zero-shot" in done.out and "The head is no better" in done.out


def test_a_broken_photo_is_left_out_and_other_files_are_left_alone(geotell, model, tmp_path):
    data = photos(tmp_path / "photos", TOWNS)
    data.with_name("red0.png").write_bytes(b"cut")
    done = geotell("train", "head", data, "-m", model, "--out", tmp_path / "head", "--json")
    assert json.loads(done.out)["samples"] == 29 and "1 of 30 samples are left out" in done.err
    refused = geotell("train", "head", data, "-m", model, "--out", data.parent)
    assert refused.status == 2 and "holds other files" in refused.err
