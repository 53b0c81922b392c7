import json
import runpy

import polars as pl
import pytest
from PIL import Image

from geotell import Point
from geotell.training.rewards import distance_reward, form_reward, strict_answer
from tests.support.hosted import write_dataset
from tests.support.model_servers import ModelServer, Say
from tests.training.conftest import REASONING

ANSWER = '{"latitude": 1.0, "longitude": 20.0}'
OTHER_FORMS = [
    "1.0, 20.0",
    f"{ANSWER} or so",
    f"{ANSWER} {ANSWER}",
    '{"latitude": 91, "longitude": 20}',
    '{"latitude": NaN, "longitude": 20}',
    '{"latitude": true, "longitude": 20}',
]


def rows_in(folder):
    return [json.loads(line) for line in (folder / "examples.jsonl").read_text().splitlines()]


def test_near_attempts_become_examples_and_the_rest_are_counted(geotell, taught, tmp_path):
    done = geotell("train", "examples", taught, "--out", tmp_path / "e", "--verl", "--json")
    assert json.loads(done.out)["left_out"] == {
        "no answer": 1,
        "further than 25 km": 1,
        "no reasoning (see --answers-only)": 1,
    }
    rows = rows_in(tmp_path / "e")
    assert [row["id"] for row in rows] == ["0", "1", "2"]
    said = rows[0]["completion"][0]["content"][0]["text"]
    assert said.startswith(REASONING) and strict_answer(said) == Point(1, 20)
    assert not Image.open(tmp_path / "e" / rows[0]["images"][0]).getexif()

    verl = pl.read_parquet(tmp_path / "e" / "verl.parquet").row(1, named=True)
    assert json.loads(verl["reward_model"]["ground_truth"]) == {"latitude": 1.01, "longitude": 20}
    assert verl["prompt"][-1]["content"].count("<image>") == len(verl["images"]) == 1
    score = runpy.run_path(tmp_path / "e" / "verl_reward.py")["compute_score"]
    for reply in [said, f"<think>{ANSWER}</think> {ANSWER}", *OTHER_FORMS]:
        ours = sum(reward(reply, Point(1.01, 20)) for reward in (distance_reward, form_reward))
        theirs = score(verl["data_source"], reply, verl["reward_model"]["ground_truth"])
        assert theirs == pytest.approx(ours)
    assert "verl_reward.py" in (tmp_path / "e" / "verl.sh").read_text()
    # The photos are at 1.0, 1.01 and 1.02 degrees north.
    assert json.loads((tmp_path / "e" / "summary.json").read_text())["positions"] == [[1, 20]]


def test_tool_rounds_keep_their_pictures(geotell, manifest, tmp_path):
    zoom = {"left": 0, "top": 0, "right": 500, "bottom": 500}

    def script(request):
        return (
            Say(ANSWER)
            if len(request.images) > 1
            else Say("Let me look.", tool_calls=[("zoom", zoom)])
        )

    with ModelServer(script) as server:
        model = ("-m", "openai-compatible:m", "--base-url", server.base_url, "--tools", "zoom")
        assert geotell("run", manifest, *model, "--limit", 1, "--out", tmp_path / "r").status == 0
    assert geotell("train", "examples", tmp_path / "r", "--out", tmp_path / "e").status == 0
    call, answer = rows_in(tmp_path / "e")
    assert call["completion"][0]["tool_calls"][0]["function"]["arguments"] == zoom
    assert [len(row["images"]) for row in (call, answer)] == [1, 2]
    assert "tool" in [message["role"] for message in answer["prompt"]] and answer["tools"]


def test_another_dataset_with_the_same_ids_is_refused(geotell, taught, tmp_path):
    other = write_dataset(tmp_path / "other", 2)
    other.write_text(other.read_text().replace(",20\n", ",30\n"))
    done = geotell("train", "examples", taught, "--dataset", other, "--out", tmp_path / "e")
    assert done.status == 2 and "another place" in done.err


def test_a_folder_of_other_files_is_left_alone(geotell, taught, write):
    mine = write("mine/notes.txt", "mine")
    assert geotell("train", "examples", taught, "--out", mine.parent).status == 2
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.parametrize("reply", OTHER_FORMS)
def test_a_reply_in_another_form_earns_nothing(reply):
    assert distance_reward(reply, Point(1, 20)) == form_reward(reply, Point(1, 20)) == 0


def test_the_reward_falls_with_distance():
    rewards = [distance_reward(ANSWER, Point(*at)) for at in ((1, 20), (1.1, 20), (-1, -160))]
    assert rewards == pytest.approx([1, 0.748, 0], abs=0.001)
