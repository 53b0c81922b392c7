import json

import polars as pl
import pytest

from benchmarks.repeat_coverage import WORLDS, simulate
from geotell.analysis.options import ScoreOptions
from tests.support.attempts import made_up_attempts, made_up_samples, score_attempts

BY_PHOTO = ScoreOptions(resample_by="photo")


def repeated(name, *turns, **columns):
    """Each column has a value for each repeat."""
    return pl.concat(
        made_up_attempts(name, turn, repeat=n, **{key: v[n] for key, v in columns.items()})
        for n, turn in enumerate(turns)
    )


def scored(*setups, options=BY_PHOTO):
    attempts = pl.concat(setups)
    return score_attempts(attempts, made_up_samples(attempts["id"].n_unique()), options)


def test_the_mean_its_spread_and_the_best():
    scores = scored(repeated("m", [0, 9000], [9000, "refused"], [0, 10]))
    repeats = scores.setups[0].repeats
    assert (repeats["count"], repeats["samples"]) == (3, 2)
    assert repeats["mean"].within_km[25].value == 0.5
    assert repeats["sd"]["within_km"][25] == 0.5
    assert (repeats["best"].n, repeats["best"].km_mean.value) == (2, 5)
    assert json.loads(json.dumps(scores.to_json(), allow_nan=False)) == scores.to_json()


def test_the_consensus_is_chosen_without_the_truth_and_across_the_date_line():
    errors = ([1], [5000], [5200], ["refused"])
    lat, lon = [10.0, 10.0, 10.0, None], [130.0, 179.0, -179.5, None]
    repeats = scored(repeated("m", *errors, lat=lat, lon=lon)).setups[0].repeats
    assert (repeats["best"].km_mean.value, repeats["consensus"].km_mean.value) == (1, 5000)


def test_guesses_known_only_by_distance_have_no_consensus():
    scores = scored(repeated("people", [1, 2], [3, 4]))
    assert scores.to_frame("repeats")["measure"].to_list() == [
        *("mean of 2", "SD between repeats", "best of 2")
    ]


def test_one_attempt_a_sample_has_no_repeats():
    assert scored(made_up_attempts("m", [1, 2])).setups[0].repeats is None


def test_copies_of_the_same_answers_add_no_evidence():
    ahead, behind = [0] * 7 + [500] * 53, [500] * 60
    once, ten_times = (
        scored(repeated("ahead", *[ahead] * n), repeated("behind", *[behind] * n)) for n in (1, 10)
    )
    assert ten_times.comparisons[0].n == 60
    assert ten_times.comparisons[0].geoscore.p == pytest.approx(once.comparisons[0].geoscore.p)
    for figure in ("geoscore_mean", "within_25_km"):
        single, copied = (vars_of(s.table().rows[0][figure]) for s in (once, ten_times))
        assert copied == pytest.approx(single, rel=0.01)


def vars_of(interval):
    return interval.value, interval.low, interval.high


def test_setups_with_different_numbers_of_repeats_are_paired_by_sample():
    many = repeated("many", [0, 0, "error"], [9000, "error", "error"])
    (lead,) = scored(many, made_up_attempts("one", [9000] * 3)).comparisons
    assert (lead.n, lead.errors_left_out, lead.within_km[25].value) == (2, 1, 0.75)


def test_a_run_stopped_while_repeats_were_raised_says_so():
    scores = scored(repeated("m", [1] * 5, [2] * 5, [3]))
    assert (scores.setups[0].repeats["count"], scores.setups[0].repeats["samples"]) == (2, 5)
    assert "more repeats than others" in " ".join(scores.table().notes)


def test_a_sample_that_failed_every_time_leaves_the_repeats_even():
    scores = scored(repeated("m", [1, 1, "error"], [2, 2, "error"]))
    assert "more repeats than others" not in " ".join(scores.table().notes)


@pytest.mark.slow
def test_intervals_cover_only_because_repeats_are_clustered():
    coverage = simulate(WORLDS[2], 60)
    assert coverage.pop("false leads") <= 0.1
    assert min(coverage.values()) >= 0.88
    assert simulate(WORLDS[2], 60, clustered=False)["share"] < 0.75
