"""The arguments of `score` and `write_report`."""

import polars as pl
import pytest

from geotell import InputError, export, pack, score, write_report
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point
from geotell.messages import Reply
from geotell.runs.store.records import Attempt, Setup
from geotell.runs.store.writer import writing
from tests.support.stored_runs import store_varied_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return store_varied_run(tmp_path_factory.mktemp("varied"))


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [("resample_by", "town", "'city', 'location' or 'photo'"), ("seed", -1, "0"), ("by", 3, "")],
)
def test_a_bad_option_is_named(run, tmp_path, option, value, said):
    with pytest.raises(InputError, match=f"{option}.*{said}"):
        score(run, **{option: value})
    with pytest.raises(InputError, match=f"{option}.*{said}"):
        write_report(run, tmp_path / "page.html", **{option: value})


def test_one_column_stands_for_a_list_of_one(run):
    assert list(score(str(run), by="light").breakdowns) == ["light"]


def test_a_stored_reply_from_another_model_is_not_scored_under_the_name_asked(tmp_path):
    samples = [Sample(name, Point(48, 2)) for name in "ab"]
    with writing(tmp_path / "run", create=True) as writer:
        writer.register(Dataset(tmp_path, samples), samples, [Setup("m", "openai:gpt-4o", "")])
        writer.add(
            (("m", sample.id, 0), Attempt(Reply('{"lat": 48, "lon": 2}', served_model=served)))
            for sample, served in zip(samples, ["gpt-4o-2024-08-06", "gpt-5"], strict=True)
        )
    frame = score(tmp_path / "run").to_frame()
    assert frame.select("n", "errors", "answered", "marks").row(0) == (1, 1, 1, " ‡§")
    export(tmp_path / "run", tmp_path / "rows.parquet")
    pack(tmp_path / "run", tmp_path / "pack")
    for path in ("rows.parquet", "pack/attempts.parquet"):
        rows = pl.read_parquet(tmp_path / path)
        assert rows.select("outcome", "km", "geoscore").rows() == [
            *(("answered", 0, 5000), ("error", None, None))
        ]
        assert rows["error"].str.contains("another model").to_list() == [None, True]
    assert score(tmp_path / "pack").to_frame().equals(frame)


GUESSES = {
    "id": [1, 2, 1, 2],
    "model": ["a", "a", "b", "b"],
    "lat": [48.0, None, 48.0, 10.0],
    "lon": [2.0, None, 3.0, 10.0],
    "true_lat": [48.0, 10.0] * 2,
    "true_lon": [2.0, 10.0] * 2,
    "light": ["day", "night"] * 2,
}


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_data_frame_of_guesses_is_scored(library):
    scores = score(pytest.importorskip(library).DataFrame(GUESSES), by="light")
    assert scores.to_frame().select("name", "n", "answered", "within_25_km").rows() == [
        *(("a", 2, 1, 0.5), ("b", 2, 2, 0.5))
    ]
    assert scores.to_frame("by_light")["within_25_km"].to_list() == [1, 0, 0, 1]


def test_the_truth_may_be_apart_but_not_absent_or_in_conflict():
    frame = pl.DataFrame(GUESSES)
    bare, truth = frame.select("id", "lat", "lon")[2:], frame.select("id", "^true_.*$")[:2]
    assert score(bare, truth=truth).to_frame()["within_25_km"].to_list() == [0.5]
    with pytest.raises(InputError, match="true_lat"):
        score(bare)
    with pytest.raises(InputError, match="'1'"):
        score(frame.with_columns(true_lat=pl.Series([48.0, 10, 0, 10])))
