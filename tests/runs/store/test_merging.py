import shutil

import pytest

import geotell
from geotell.messages import Transcript
from geotell.runs.store.managing import merge
from geotell.runs.store.records import Setup
from tests.released.scenario import unpack
from tests.support.hosted import attempts_of, jpeg, picture, write_dataset


def spent(folder):
    with geotell.Run.open(folder) as run:
        return run.spent("attempts")


def test_shares_of_a_run_merge_into_the_whole(geotell, store, exported, out, tmp_path):
    kept = {"transcript": Transcript([{"role": "user", "parts": []}], {"ab": picture()})}
    whole = store(tmp_path / "whole", **kept)
    first = store(tmp_path / "a", samples=[0, 1, 2], **kept)
    store(first, samples=[3], reply=None, error="Overloaded.")
    second = store(tmp_path / "b", samples=[3, 4, 5], **kept)
    before = (second / "run.sqlite").read_bytes()
    assert geotell("merge", first, second, "--out", out).status == 0
    assert exported() == exported(whole) and spent(out) == 7 * 0.25
    assert (second / "run.sqlite").read_bytes() == before


def test_what_copies_of_a_run_share_is_counted_once(store, out, tmp_path):
    copy = shutil.copytree(store(samples=[0, 1]), tmp_path / "copy")
    store(copy, samples=[2])
    store(samples=[3])
    for added in (1, 0):
        assert merge([out, str(copy)], out).added == added
        assert attempts_of(out).height == 4 and spent(out) == 1.0


def test_format_1_merges_with_its_labels_masks_and_photos(exported, out, tmp_path):
    root = unpack(tmp_path / "then")
    merge([root / "mixed", root / "custom"], out)
    then = exported(root / "mixed") + exported(root / "custom")
    assert exported() == then and spent(out) == pytest.approx(spent(root / "mixed"))
    with geotell.Run.open(out) as run:
        assert len(run.artifact_names("regions text")) == 4 and run.photo_path("drawn-02")


def test_two_classifiers_labels_are_not_mixed(exported, out, tmp_path, caplog):
    root = unpack(tmp_path / "then")
    geotell.label_cues(root / "providers")
    merge([root / "mixed", root / "providers"], out)
    assert {row["cue_classifier"] for row in exported()} == {None, "judge openai-compatible:m"}
    assert "another classifier" in caplog.text


@pytest.mark.parametrize("into_first", [False, True])
@pytest.mark.parametrize(
    "cause", ["another answer", "other settings", "another photo", "is at", "by name"]
)
def test_runs_that_disagree_are_refused_whole(store, out, tmp_path, cause, into_first):
    first = store(tmp_path / "a", samples=[0, 1])
    other = write_dataset(tmp_path / "other", 6)
    if cause == "another photo":
        (other.parent / "1.jpg").write_bytes(jpeg(99))
    if cause == "is at":
        other.write_text(other.read_text().replace("1.01", "2.01"))
    second = store(
        tmp_path / "b",
        Setup("m", "m", settings={"temperature": 1} if cause == "other settings" else {}),
        samples=[2, 1],
        words="Palms." if cause == "another answer" else "Pines.",
        dataset=other,
    )
    if cause == "by name":
        geotell.reparse(second, place_names=True)
    with pytest.raises(geotell.InputError, match=cause):
        merge([first, second], first if into_first else out)
    assert not out.exists() and attempts_of(first)["id"].to_list() == ["0", "1"]


def test_a_mistyped_run_that_is_also_the_target_is_not_created(geotell, out):
    result = geotell("merge", out, "--out", out)
    assert "is not a run" in result.err and not out.exists()
