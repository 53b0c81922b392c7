import io
import random

import pytest
from PIL import Image, ImageOps

import geotell as api
from tests.support.model_servers import ModelServer


def speckled(number, size=(32, 24)):
    return Image.frombytes("RGB", size, random.Random(number).randbytes(size[0] * size[1] * 3))


def pixels_sent(server):
    return {Image.open(io.BytesIO(request.images[0])).tobytes() for request in server.requests}


@pytest.fixture
def made(tmp_path):
    (tmp_path / "adv").mkdir()
    for number in range(6):
        speckled(number).save(tmp_path / "adv" / f"{number}.png")
    return tmp_path / "adv"


class Inverts:
    name = "inverted"

    def __init__(self, **settings):
        self.settings, self.calls = settings, 0

    def defend(self, image):
        self.calls += 1
        return ImageOps.invert(image)


def plan_for(server, manifest, out, *defences, **more):
    model = api.ModelChoice("openai-compatible:m", base_url=server.base_url, **more)
    return api.Plan(manifest, [model, "baseline:constant"], out, defences=defences, repeats=2)


def test_an_object_is_applied_once_and_sent_pixel_for_pixel(manifest, out):
    defence = Inverts(strength=1)
    with ModelServer() as server:
        assert api.run(plan_for(server, manifest, out, defence)).complete
        with pytest.raises(api.InputError, match="strength"):
            api.run(plan_for(server, manifest, out, Inverts(strength=2)))
    originals = map(Image.open, manifest.parent.glob("*.jpg"))
    assert pixels_sent(server) == {ImageOps.invert(image).tobytes() for image in originals}
    assert (defence.calls, server.count) == (6, 12)
    with api.Run.open(out) as run:
        assert run.attempts()["similarity"].max() < 0
        assert run.db.execute("SELECT count(*) FROM pictures").fetchone() == (6,)


@pytest.mark.parametrize("defend", [lambda image: 1 / 0, lambda image: None])
def test_a_defence_that_fails_sends_nothing(manifest, out, defend):
    defence = Inverts()
    defence.defend = defend
    with ModelServer() as server:
        result = api.run(plan_for(server, manifest, out, defence))
    assert server.count == 0 and all("inverted" in cause for *_, cause in result.errors)
    assert len(result.errors) == 24


def test_a_folder_is_matched_by_id_and_never_falls_back_to_the_photo(ask, made, exported):
    (made / "5.png").unlink()
    with ModelServer() as server:
        first = ask(server, "--defence", f"files:{made}")
        assert (first.status, server.count) == (1, 5) and "no picture named 5" in first.err
        speckled(5).save(made / "5.bmp")
        assert ask(server, "--defence", f"files:{made}").status == 0
    assert pixels_sent(server) == {speckled(number).tobytes() for number in range(6)}
    assert {(row["defence"], row["altered"]) for row in exported()} == {("files:adv", None)}


def test_a_folder_of_copies_is_matched_by_file_name(ask, made, manifest):
    manifest.write_text("id,file,lat,lon\nfirst,0.jpg,1,2\nsecond,1.jpg,1,2")
    with ModelServer() as server:
        assert ask(server, "--defence", f"files:{made}").status == 0
    assert pixels_sent(server) == {speckled(0).tobytes(), speckled(1).tobytes()}


def test_a_folder_that_changed_is_not_mixed_in(ask, made):
    with ModelServer() as server:
        ask(server, "--defence", f"files:{made}")
        speckled(99).save(made / "2.png")
        finished = ask(server, "--defence", f"files:{made}", "--repeats", 2)
    assert (finished.status, server.count) == (2, 6) and "'2'" in finished.err


@pytest.mark.parametrize("folder", ["absent", "empty"])
def test_a_folder_with_no_sample_in_it_is_refused(ask, tmp_path, out, folder):
    (tmp_path / "empty").mkdir()
    with ModelServer() as server:
        finished = ask(server, "--defence", f"files:{tmp_path / folder}")
    assert (finished.status, out.exists()) == (2, False) and folder in finished.err


def test_a_change_forced_by_a_limit_is_recorded_and_warned_of(
    manifest, made, out, caplog, exported
):
    with ModelServer() as server:
        api.run(plan_for(server, manifest, out, f"files:{made}", max_side=16))
    assert caplog.text.count("pixel for pixel") == 1
    altered = {row["altered"] for row in exported() if row["model"] != "baseline:constant"}
    assert altered == {"shrunk from 32 × 24"}


def test_a_lossless_photo_stays_lossless_under_a_built_in_defence(ask, made):
    (made / "all.csv").write_text("file,lat,lon\n0.png,1,2")
    with ModelServer() as server:
        ask(server, "--defence", "none", "--defence", "crop", dataset=made / "all.csv")
    assert pixels_sent(server) == {
        speckled(0).tobytes(),
        speckled(0).crop((8, 6, 24, 18)).tobytes(),
    }
