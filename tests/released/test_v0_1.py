"""Runs and datasets that version 0.1 stored open whole."""

import json

import pytest

import geotell
from tests.released import scenario
from tests.support.imagery_servers import Panoramax
from tests.support.model_servers import Fail, ModelServer

pytestmark = pytest.mark.slow


@pytest.fixture
def root(tmp_path):
    return scenario.unpack(tmp_path)


def rows_in(path):
    return [scenario.as_exported_now(json.loads(line)) for line in path.read_text().splitlines()]


def exported(root, run="mixed"):
    geotell.export(root / run, root / "now.jsonl")
    return {(row["setup"], row["id"]): row for row in rows_in(root / "now.jsonl")}


def holds(now, then):
    """Whether `now` is `then`, with perhaps more fields at any depth."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def test_a_run_is_read_whole_and_left_as_it_was(root):
    before = (root / "mixed" / "run.sqlite").read_bytes()
    assert holds(list(exported(root).values()), rows_in(root / "mixed.jsonl"))
    then = json.loads((root / "mixed.json").read_text())
    now = json.loads(scenario.command("score", root / "mixed", "--json")[1])
    for old, new in zip(then["setups"], now["setups"], strict=True):
        # That version counted an error as a miss.
        scores = () if old["outcomes"]["error"] else ("n", "geoscore_mean", "within_km")
        assert holds(new, {name: old[name] for name in ("name", "outcomes", "cost", *scores)})
    assert len(now["comparisons"]) == len(then["comparisons"])
    assert scenario.command("report", root / "mixed", "--out", root / "page.html")[0] == 0
    assert "data:image/jpeg" in (root / "page.html").read_text("utf-8")
    assert (root / "mixed" / "run.sqlite").read_bytes() == before


def test_a_setup_that_was_sent_other_pictures_is_refused_until_it_is_renamed(root):
    plan = geotell.Plan(root / "photos", [scenario.Equator()], root / "custom")
    with pytest.raises(geotell.InputError, match=r"0\.1.*setups rename .* equator NEW_NAME"):
        geotell.run(plan)
    (then,) = exported(root, "custom").values()
    geotell.rename_setup(root / "custom", "equator", "old")
    assert geotell.run(plan).complete
    now = exported(root, "custom")
    assert len(now) == 6 and now["old", then["id"]]["km"] == then["km"]


def test_the_local_model_that_is_gone_still_scores_and_is_not_resumed(root):
    status, _, err = scenario.run_local(root, 2)
    assert status == 2 and "setups rename" in err
    assert [setup for setup, _ in exported(root, "local")] == ["local"]
    assert scenario.command("report", root / "local", "--out", root / "page.html")[0] == 0


def test_what_was_judged_or_imported_is_not_done_again(root):
    with ModelServer(Fail(400)) as server:
        assert scenario.judge(root, server)[0] == 0
    assert scenario.import_guesses(root)[0] == 0
    assert server.count == 0
    assert holds(list(exported(root).values()), rows_in(root / "mixed.jsonl"))


def test_a_build_resumes(tmp_path):
    with Panoramax(scenario.SHOTS) as service:
        root = scenario.unpack(tmp_path, service.url)
        (first,) = geotell.open_dataset(root / "streets").samples
        status, _, err = scenario.build(root, service)
    assert status == 0, err
    assert [request.path for request in service.requests] == ["/cdn/102"]
    dataset = geotell.open_dataset(root / "streets")
    assert [sample.extra["source_id"] for sample in dataset.samples] == ["101", "102"]
    assert (dataset.samples[0].id, dataset.samples[0].position) == (first.id, first.position)
    assert geotell.check_dataset(root / "streets").problems == []
