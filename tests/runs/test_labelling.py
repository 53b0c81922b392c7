import json

import pytest

from geotell.runs.store.reader import Run
from tests.support.model_servers import Fail, ModelServer, Say

VERDICT = Say('{"cues": [{"type": "sky", "quote": "overcast"}]}')


@pytest.fixture(autouse=True)
def replies(geotell, manifest, out, write):
    """Two setups, which say the same of photo 0."""
    for name, said in (("a", "Palm trees"), ("b", "Pine trees")):
        rows = f'id,reply\n0,"It is overcast. 1.5, 20"\n1,"{said} stand here. 1.5, 20"\n'
        geotell("import", manifest, write("r.csv", rows), "-m", name, "--out", out)


@pytest.fixture
def judge(geotell, out):
    def call(server, *more):
        model = ("--judge", "openai-compatible:j", "--base-url", server.base_url)
        return geotell("cues", out, *model, "--concurrency", 1, *more)

    return call


@pytest.fixture
def priced(write):
    prices = '[models."openai-compatible:j"]\nprice = { input = 100, output = 100 }\n'
    return "--catalogue", write("prices.toml", prices)


def test_a_judge_that_fails_leaves_the_earlier_labels(geotell, judge, out, exported):
    geotell("cues", out)
    before = exported()
    with ModelServer(Fail(401)) as server:
        finished = judge(server)
    assert (finished.status, finished.out) == (1, "") and "Still to be judged: 4" in finished.err
    assert exported() == before and before[1]["cues"] == ["vegetation_type"]


def test_what_a_judge_did_not_reach_is_unlabelled_and_not_none(judge, out, exported):
    with ModelServer([VERDICT, Fail(401)]) as server:
        assert judge(server).status == 1
    with Run.open(out) as run:
        assert run.unlabelled() == {"a": 1, "b": 1}
        assert run.attempts()["cues"].to_list() == [["sky"], None, ["sky"], None]


def test_a_dry_run_counts_what_is_left_and_changes_nothing(judge, out, priced):
    with ModelServer(VERDICT) as server:
        judge(server, "--setup", "a")
        before = (out / "run.sqlite").read_bytes()
        assert "unknown" in judge(server, "--dry-run").out
        estimate = json.loads(judge(server, "--dry-run", "--json", *priced).out)
    assert (estimate["texts"], estimate["requests"], server.count) == (4, 1, 2)
    assert 0 < estimate["cost"] < estimate["ceiling"]
    assert (out / "run.sqlite").read_bytes() == before


def test_setups_can_be_labelled_one_at_a_time(geotell, out, exported):
    for name, labelled in (("b", 2), ("a", 4)):
        printed = json.loads(geotell("cues", out, "--setup", name, "--json").out)
        assert [setup["name"] for setup in printed["setups"]] == [name]
        assert sum(row["cue_classifier"] is not None for row in exported()) == labelled
    assert geotell("cues", out, "--setup", "c").status == 2


def test_judging_without_a_price_counts_against_a_later_cap(judge, priced):
    with ModelServer(VERDICT) as server:
        judge(server, "--setup", "a")
        finished = judge(server, *priced, "--max-cost", 0.6, "--json")
    assert json.loads(finished.out)["spent"] == pytest.approx(2 * 0.12) and server.count == 2
