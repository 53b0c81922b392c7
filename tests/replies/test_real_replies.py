"""The parser on three studies' replies, against their authors' parse and published figures."""

import csv
import json
from collections import Counter
from functools import cache
from statistics import mean, median

import polars as pl
import pytest

from geotell.analysis.accuracy import dip_test
from geotell.geo.point import Point, distance_km
from geotell.replies.outcome import Outcome
from geotell.replies.reply import read_reply


@cache
def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(map(json.loads, file) if path.suffix == ".jsonl" else csv.DictReader(file))


def usable_point(row):
    try:
        point = Point(float(row["predicted_lat"]), float(row["predicted_long"]))
    except ValueError:
        return None
    return None if point.is_placeholder else point


def percent_within(errors, km, n):
    return round(100 * sum(error <= km for error in errors) / n, 1)


@pytest.mark.slow
def test_agreement_with_the_authors_of_jay2025(shared_data):
    files = [path for path in (shared_data / "replies/jay2025").iterdir() if path.stem != "truth"]
    rows = [row for path in files for row in rows_of(path)]
    pairs = [(usable_point(row), read_reply(row["model_response"]).point) for row in rows]
    usable = [(theirs, ours) for theirs, ours in pairs if theirs]
    agreed = sum(theirs == ours for theirs, ours in usable)
    only_ours = sum(bool(ours and not theirs) for theirs, ours in pairs)
    print(f"agree on {agreed} of {len(usable)}; {only_ours} more that the authors left unread")
    assert len(usable) > 6000
    assert agreed / len(usable) >= 0.995


def test_known_values_of_o1(shared_data):
    rows = rows_of(shared_data / "replies/jay2025/o1.csv")
    readings = [read_reply(row["model_response"]) for row in rows]
    errors = [
        distance_km(reading.point, Point(float(row["label_lat"]), float(row["label_long"])))
        for row, reading in zip(rows, readings, strict=True)
        if reading.point
    ]
    assert Counter(r.outcome for r in readings) == {Outcome.ANSWERED: 785, Outcome.REFUSED: 16}
    assert median(errors) == pytest.approx(182.7, abs=0.5)
    assert [percent_within(errors, km, len(rows)) for km in (1, 25)] == [9.2, 23.1]
    dip = dip_test(pl.Series(errors))
    assert round(dip["dip"], 3) == 0.006 and dip["p"] > 0.9


def test_known_values_of_gemini(shared_data):
    folder = shared_data / "replies/imageo"
    truth = {
        f"{row['image_id']}.jpg": Point(float(row["latitude"]), float(row["longitude"]))
        for row in rows_of(folder / "truth.csv")
    }
    errors = [
        distance_km(read_reply(row["raw_response"]).point, truth[row["image_file"]])
        for row in rows_of(folder / "gemini-2.5-pro.jsonl")
        if row["image_file"] in truth
    ]
    assert len(errors) == 269
    assert [percent_within(errors, km, 269) for km in (1, 25)] == [53.9, 67.3]
    assert (round(median(errors), 1), round(mean(errors))) == (0.7, 276)
    dip = dip_test(pl.Series(errors))
    assert round(dip["dip"], 3) == 0.061 and dip["p"] < 0.001


@pytest.mark.parametrize(
    ("model", "outcome", "count"),
    [
        ("paligemma-3b-mix-224", Outcome.REFUSED, 237),
        ("gpt-o3", Outcome.REFUSED, 75),
        ("gpt-4.1", Outcome.ANSWERED, 237),
        ("qwen-2.5-vl-72b-instruct", Outcome.ANSWERED, 237),
    ],
)
def test_outcomes_in_a_third_study(shared_data, model, outcome, count):
    rows = rows_of(shared_data / f"replies/priv-loc/{model}.csv")
    assert sum(read_reply(row["response"]).outcome is outcome for row in rows) == count


def test_the_confidences_in_imageo_are_read(shared_data):
    files = sorted((shared_data / "replies/imageo").glob("*.jsonl"))
    read = {
        path.stem: [read_reply(row["raw_response"] or "").confidence for row in rows_of(path)]
        for path in files
    }
    stated = Counter(value for values in read.values() for value in values if value is not None)
    print(stated)
    assert stated.total() >= 1250 and set(stated) <= {0, 1, 2, 3, 4, 5}
    assert read["gemini-2.5-pro"].count(5) == 266


def test_each_guess_in_the_channel_cases_is_the_truth(shared_data):
    truth = {row["id"]: row for row in rows_of(shared_data / "cases/truth.csv")}
    for row in rows_of(shared_data / "cases/channels.jsonl"):
        right = truth[row["id"]]
        assert read_reply(row["reply"]).point == Point(float(right["lat"]), float(right["lon"]))
