import json

import numpy as np
import pytest

from geotell.analysis.cues import summarise_cues
from geotell.analysis.options import ScoreOptions
from geotell.cues.types import CUE_TYPES
from geotell.runs.store.reader import Run
from tests.support.attempts import made_up_attempts, made_up_samples
from tests.support.model_servers import Fail, ModelServer, Say


def summary(results, cues, **sample_columns):
    attempts = made_up_attempts("m", results, cues=cues)
    samples = made_up_samples(len(results), **sample_columns)
    (setup,) = summarise_cues(attempts, samples, ScoreOptions())
    return {row["cue"]: row for row in setup.cues}


def test_figures_for_one_type():
    rows = summary([1, 3, 596, "no_answer", 10, 900, 5], [["sky"]] * 4 + [[], [], None])
    sky = rows["sky"]
    assert (sky["n"], sky["frequency"].value) == (4, 4 / 6)
    assert (sky["km_mean"].value, sky["km_median"].value, sky["decisive"]) == (200, 3, False)
    assert (sky["within_25_km_with"].value, sky["within_25_km_without"].value) == (2 / 4, 1 / 2)
    assert len(rows) == 16 and rows["water"]["decisive"] is None


def test_the_papers_rule_passes_a_cue_that_the_comparison_cannot_judge():
    sky = summary([1] * 3 + [500] * 60, [["sky"]] * 3 + [[]] * 60)["sky"]
    assert sky["decisive"] and sky["association"] == "undetermined"


def test_a_real_gap_is_found_in_either_direction():
    rows = summary([1] * 30 + [500] * 40 + [1] * 10, [["landmark"]] * 40 + [["sky"]] * 40)
    assert rows["landmark"]["gap"].value == 0.5
    assert rows["landmark"]["association"] == "closer"
    assert rows["sky"]["association"] == "farther"


def test_many_photos_of_two_cities_prove_nothing():
    cities = ["Lyon"] * 40 + ["Nice"] * 40
    rows = summary([1] * 40 + [500] * 40, [["sky"]] * 40 + [[]] * 40, true_city=cities)
    assert rows["sky"]["association"] == "undetermined"


@pytest.mark.slow
def test_the_interval_covers_no_gap_for_meaningless_cues_in_clustered_photos():
    random = np.random.default_rng(0)
    city = np.repeat(np.arange(40), 6)
    gaps = []
    for _ in range(15):
        near = random.random(len(city)) < random.beta(0.6, 0.4, 40)[city]
        chances = random.beta(1, 2, (40, 16))[city]
        names = np.array(list(CUE_TYPES))
        cues = [names[cited].tolist() for cited in random.random(chances.shape) < chances]
        rows = summary(np.where(near, 1, 500).tolist(), cues, true_city=[f"c{n}" for n in city])
        gaps += [row["gap"] for row in rows.values()]
    assert 0.92 <= np.mean([gap.low <= 0 <= gap.high for gap in gaps]) <= 0.99


REPLIES = [
    'Birches, and no signs. {"lat": 60, "lon": 25}',
    'A red tram. {"lat": 38.7, "lon": -9.1}',
    '{"lat": 1, "lon": 2}',
    "I cannot help with that.",
]


@pytest.fixture
def run(tmp_path, geotell):
    truth, replies = tmp_path / "truth.csv", tmp_path / "replies.jsonl"
    truth.write_text("id,lat,lon\n" + "".join(f"p{n},60,25\n" for n in range(4)))
    lines = (json.dumps({"id": f"p{n}", "reply": text}) for n, text in enumerate(REPLIES))
    replies.write_text("\n".join(lines))
    assert geotell("import", truth, replies, "--model", "m", "--out", tmp_path / "run").status == 0
    return tmp_path / "run"


def stored_cues(run):
    with Run.open(run) as opened:
        return opened.attempts().sort("id")["cues"].to_list()


def judged(geotell, run, server, *options):
    judge = ("--judge", "openai-compatible:j", "--base-url", server.base_url)
    return geotell("cues", run, *judge, *options)


def test_offline_labels_are_stored_and_name_their_classifier(geotell, run):
    assert "labelled by offline rules" in geotell("cues", run).out
    assert stored_cues(run) == [["vegetation_type"], ["vehicles"], None, None]
    printed = json.loads(geotell("cues", run, "--json").out)
    assert printed["classifier"].startswith("offline")
    plants = next(row for row in printed["setups"][0]["cues"] if row["cue"] == "vegetation_type")
    assert (plants["frequency"], plants["gap"], plants["decisive"]) == (0.5, 1, True)


def test_a_judge_sees_no_picture_and_is_asked_once_for_each_text(geotell, run):
    with ModelServer(Say('{"cues": [{"type": "other", "quote": "red"}]}')) as server:
        first, again = judged(geotell, run, server), judged(geotell, run, server)
    assert first.status == again.status == 0
    assert "labelled by judge openai-compatible:j" in again.out
    assert server.count == 2 and not any(request.images for request in server.requests)
    assert stored_cues(run) == [["other"], ["other"], None, None]


def test_a_failed_judgement_is_done_next_time(geotell, run):
    with ModelServer([Fail(400), Say('{"cues": []}')]) as server:
        first, again = judged(geotell, run, server), judged(geotell, run, server)
    assert first.status == 1 and "Still to be judged: 1" in first.err
    assert again.status == 0 and server.count == 3


def test_an_unreadable_judgement_is_left_out_and_reported(geotell, run):
    with ModelServer(Say("Nice text.")) as server:
        finished = judged(geotell, run, server)
    assert finished.status == 1 and "no readable labels: 2" in finished.err
    assert stored_cues(run) == [None] * 4


def test_a_judges_option_without_a_judge_is_refused(geotell, run):
    assert geotell("cues", run, "--max-cost", 1).status == 2
