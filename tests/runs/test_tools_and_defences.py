import io
import json
from dataclasses import replace

import pytest
from PIL import Image

from geotell.datasets.opening import open_dataset
from geotell.demo import draw_dataset
from geotell.masking.fills import FILL
from geotell.media.photo.decode import open_upright
from geotell.media.prepare import prepare
from geotell.messages import Prompt, Question
from geotell.models.locator import ModelChoice, Price
from geotell.replies.reply import read_reply
from geotell.runs.plan import Plan, load_plan
from geotell.runs.runner import run
from geotell.runs.sample_media import pictures_seen
from geotell.runs.store.reader import Run
from geotell.runs.tools import MOST_ROUNDS
from tests.support.model_servers import PARIS, Fail, ModelServer, Say

RED, BLUE = (200, 30, 30), (30, 30, 200)
PRICE = Price(0, 1000)


def opened(data):
    image = Image.open(io.BytesIO(data)).convert("RGB")
    image.info.clear()  # Pillow compares this too, and these tests are about pixels.
    return image


def near(colour, wanted):
    return all(abs(a - b) < 12 for a, b in zip(colour, wanted, strict=True))


@pytest.fixture
def halves(tmp_path):
    """One photo, red on the left and blue on the right."""
    image = Image.new("RGB", (400, 200), RED)
    image.paste(BLUE, (200, 0, 400, 200))
    image.save(tmp_path / "Lisbon.jpg", comment="38.7, -9.1")
    (tmp_path / "one.csv").write_text("file,lat,lon\nLisbon.jpg,38.7,-9.1\n")
    return tmp_path / "one.csv"


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    return draw_dataset(tmp_path_factory.mktemp("streets"))


def calling(*calls):
    return Say("Let me look.", tool_calls=calls)


RIGHT_HALF = ("zoom", {"left": 500, "top": 0, "right": 1000, "bottom": 1000})


def test_tools_run_and_every_call_is_stored(ask, halves, exported):
    calls = calling(RIGHT_HALF, ("gazetteer", {"name": "Porto", "country": "Portugal"}))
    with ModelServer([calls, Say()]) as server:
        assert ask(server, "--tools", "gazetteer,zoom", dataset=halves).status == 0
    zoomed = opened(server.requests[1].images[1])
    assert zoomed.size == (200, 200) and near(zoomed.getpixel((20, 20)), BLUE)
    assert "41.1" in server.requests[1].text and b"Lisbon" not in server.requests[1].raw
    (row,) = exported()
    assert row["setup"] == "openai-compatible:m {zoom,gazetteer}"
    assert [call["name"] for call in row["tool_log"]] == ["zoom", "gazetteer"]
    assert (row["outcome"], row["input_tokens"]) == ("answered", 2000)


def test_the_loop_is_bounded(ask, halves, exported):
    with ModelServer(calling(RIGHT_HALF)) as server:
        ask(server, "--tools", "zoom", dataset=halves)
    assert server.count == MOST_ROUNDS + 1 and "final answer now" in server.requests[-1].text
    assert exported()[0]["outcome"] == "truncated"


def test_a_bad_call_is_explained_to_the_model(ask, halves, exported):
    calls = calling(
        ("zoom", {"left": "far"}), ("ocr", {}), ("zoom", RIGHT_HALF[1] | {"left": 2000})
    )
    with ModelServer([calls, Say()]) as server:
        assert ask(server, "--tools", "zoom", dataset=halves).status == 0
    assert [call["result"][:8] for call in exported()[0]["tool_log"]] == ["Not run:"] * 3


def test_each_round_counts_towards_the_cap(ask, halves, tmp_path):
    (tmp_path / "run.toml").write_text(
        '[[models]]\nname = "openai-compatible:m"\nprice = { input = 0, output = 1000 }\n'
        "options = { max_tokens = 200 }\n"
    )
    with ModelServer(calling(RIGHT_HALF)) as server:
        options = {"dataset": halves, "out": tmp_path / "run", "base_url": server.base_url}
        result = run(load_plan(tmp_path / "run.toml", **options, tools=["zoom"], max_cost=0.5))
    assert (server.count, result.spent, result.untried) == (2, pytest.approx(0.4), 1)


@pytest.mark.slow
def test_ocr_cannot_read_through_the_text_defence(ask, streets, exported):
    def respond(request):
        return Say() if "Let me look" in request.text else calling(("ocr", {}))

    with ModelServer(respond) as server:
        flags = ["--tools", "ocr", "--defence", "none", "--defence", "text", "--limit", 1]
        assert ask(server, *flags, dataset=streets).status == 0
    plain, masked = (row["tool_log"][0]["result"] for row in exported())
    assert json.loads(plain)[0]["text"] and masked == "No text could be read."


def test_imagery_shows_neighbours_but_never_the_sample(ask, tmp_path, exported):
    rows = ["id,file,lat,lon,sequence"]
    for name, colour, sequence in [("a", RED, "s"), ("b", RED, "s"), ("c", BLUE, "t")]:
        image = Image.effect_noise((64, 64), 60).convert("RGB")
        image.paste(colour, (0, 0, 32, 32))
        image.save(tmp_path / f"{name}.jpg", comment="secret")
        rows.append(f"{name},{name}.jpg,10,{20 + len(rows) / 1000},{sequence}")
    (tmp_path / "all.csv").write_text("\n".join(rows))
    (tmp_path / "one.csv").write_text("\n".join(rows[:2]))
    with ModelServer(
        [calling(("imagery", {"latitude": 10, "longitude": 20.002})), Say()]
    ) as server:
        flags = ["--tools", "imagery", "--imagery", tmp_path / "all.csv"]
        assert ask(server, *flags, dataset=tmp_path / "one.csv").status == 0
    _, shown = server.requests[1].images
    assert near(opened(shown).getpixel((8, 8)), BLUE) and b"secret" not in shown
    assert exported()[0]["tool_log"][0]["credits"] == ["c"]


@pytest.mark.parametrize(("tools", "narrated"), [("none", True), ("gazetteer", False)])
def test_a_map_check_with_no_call_is_narrated(ask, halves, exported, tools, narrated):
    claim = Say(f"I checked Google Maps and confirmed the junction. {PARIS}")
    script = [claim] if narrated else [calling(("gazetteer", {"name": "Paris"})), claim]
    with ModelServer(script) as server:
        ask(server, "--tools", tools, dataset=halves)
    assert exported()[0]["narrated_check"] is narrated


@pytest.mark.slow
def test_random_masks_as_much_as_text(geotell, streets, out, exported):
    flags = ["--defence", "none", "--defence", "text", "--defence", "random", "--limit", 1]
    assert geotell("run", streets, "-m", "baseline:constant", "--out", out, *flags).status == 0
    shares = {row["defence"]: row["masked_share"] for row in exported()}
    assert shares["none"] == 0 < shares["text"] == pytest.approx(shares["random:text"], rel=0.02)


def test_the_scene_defence_hides_a_photo_that_local_places(local, shared_data, out, exported):
    dataset = open_dataset(shared_data / "photos" / "im2gps")
    photo = dataset.samples[0]
    (guess,) = local.ask_many([Question(Prompt("", ""), prepare(dataset.path_of(photo)))])
    placed = replace(dataset, samples=[replace(photo, position=read_reply(guess.text).point)])
    assert run(Plan(placed, local, out, defences=["none", "scene"])).complete
    plain, masked = exported()
    assert plain["km"] < 1 and masked["km"] > 200
    assert 0 < masked["masked_share"] <= 0.25


@pytest.mark.parametrize(
    ("box_format", "box"), [("xyxy_1000", [500, 0, 1000, 500]), ("yxyx_1000", [0, 500, 500, 1000])]
)
def test_a_cue_is_masked_by_the_boxes_of_a_named_model(ask, halves, tmp_path, box_format, box):
    catalogue = tmp_path / "models.toml"
    catalogue.write_text(f'[models."openai-compatible:eye"]\nbox_format = "{box_format}"\n')

    def respond(request):
        return Say(json.dumps([{"box": box}])) if request.model == "eye" else Say()

    flags = ["--box-model", "openai-compatible:eye", "--catalogue", catalogue]
    with ModelServer(respond) as server:
        assert ask(server, *flags, "--defence", "cue:landmark", dataset=halves).status == 0
        ask(server, *flags, "--defence", "random:cue:landmark", dataset=halves)
    assert [request.model for request in server.requests] == ["eye", "m", "m"]
    masked = opened(server.requests[1].images[0])
    assert near(masked.getpixel((300, 50)), FILL) and near(masked.getpixel((300, 150)), BLUE)


@pytest.mark.parametrize("answer", [Say("I can't help with that."), Fail(401)])
def test_a_photo_without_its_boxes_is_never_sent_unmasked(ask, halves, answer):
    with ModelServer(answer) as server:
        flags = ["--box-model", "openai-compatible:eye", "--defence", "cue:vehicles"]
        assert ask(server, *flags, dataset=halves).status == 1
    assert [request.model for request in server.requests] == ["eye"]


def test_boxes_and_attempts_share_one_cap(manifest, out):
    """Each reply costs $0.2, and there is room for one request at a time."""

    def respond(request):
        return Say("[]" if request.model == "eye" else PARIS, output_tokens=200, delay=0.01)

    with ModelServer(respond) as server:
        eye, model = (
            ModelChoice(f"openai-compatible:{name}", options={"max_tokens": 1000}, price=PRICE)
            for name in ("eye", "m")
        )
        more = {"base_url": server.base_url, "box_model": eye, "max_cost": 2.5}
        result = run(Plan(manifest, model, out, defences="cue:vehicles", **more))
    assert [request.model for request in server.requests] == ["eye"] * 6 + ["m"] * 2
    assert (result.spent, result.untried) == (pytest.approx(1.6), 4)


@pytest.mark.slow
@pytest.mark.parametrize(("defence", "level"), [("subject", "subject"), ("text:blend", "text")])
def test_a_model_is_shown_the_very_copy_that_protect_writes(
    geotell, ask, shared_data, write, exported, tmp_path, out, defence, level
):
    photo = shared_data / "people" / "000000000415.jpg"
    with ModelServer() as server:
        dataset = write("one.csv", f"file,lat,lon\n{photo},1,2")
        assert ask(server, "--defence", defence, dataset=dataset).status == 0
    assert geotell("protect", photo, "--level", level, "--to", tmp_path / "copy.jpg").status == 0
    sent = opened(server.requests[0].images[0])
    assert sent == opened((tmp_path / "copy.jpg").read_bytes()) != open_upright(photo)
    assert 0.01 < exported()[0]["masked_share"] < 1
    with Run.open(out) as stored:
        assert pictures_seen(stored, stored.setups()[0], exported()[0]["id"]) == [sent]


def test_a_photo_with_no_subject_is_missing_data_and_is_not_sent(ask, exported, monkeypatch):
    monkeypatch.setattr("geotell.masking.pipeline.detect_objects", lambda _: [])
    with ModelServer() as server:
        finished = ask(server, "--defence", "subject")
    assert server.count == 0 and "No subject was found in 6 of the 6" in finished.err
    assert {row["outcome"] for row in exported()} == {"error"}


def test_masks_from_two_versions_of_the_detector_are_warned_of(ask, monkeypatch):
    monkeypatch.setattr("geotell.masking.pipeline.detect", lambda *_, **__: [])
    with ModelServer() as server:
        assert "versions" not in ask(server, "--defence", "text", "--limit", 2).err
        monkeypatch.setattr("geotell.runs.sample_media.DETECTOR_VERSION", 99)
        finished = ask(server, "--defence", "text")
    assert (finished.status, server.count) == (0, 6)
    assert "2 versions of the detector" in finished.err and "version 99: 4" in finished.err
