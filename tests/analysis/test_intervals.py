import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.interval_coverage import DESIGNS, simulate
from geotell.analysis.intervals import Clusters, _student, _student_tails, holm, share_gap

ALONE = Clusters(np.arange(300))


def test_without_clusters_a_share_has_wilsons_interval():
    found = ALONE.share(np.arange(300) < 147)
    wilson = stats.binomtest(147, 300).proportion_ci(method="wilson")
    assert (found.value, found.low, found.high) == pytest.approx((0.49, wilson.low, wilson.high))


def test_copies_of_a_photo_narrow_nothing():
    hits = np.arange(30) < 12
    once = Clusters(np.arange(30)).share(hits)
    copied = Clusters(np.repeat(np.arange(30), 10)).share(np.repeat(hits, 10))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.sampled_from([0, 0, 0.3, 1, 1])), min_size=1, max_size=30
    )
)
def test_an_interval_has_width_and_holds_its_figure(rows):
    labels, values = map(np.array, zip(*rows, strict=True))
    clusters = Clusters(labels)
    for found in (clusters.share(values == 1), clusters.mean(values, 1)):
        assert 0 <= found.low <= found.value <= found.high <= 1
        assert found.high - found.low > 0.01
    change = clusters.difference(values - values[::-1] * (labels > 2), 1)
    assert -1 <= change.low <= change.value <= change.high <= 1
    assert change.low < change.high
    assert (change.p < 0.05) == (change.low > 0 or change.high < 0)
    median = clusters.median(values, 1)
    assert median.low <= median.value <= median.high


def test_the_seed_decides_the_bootstrap():
    km = np.random.default_rng(0).lognormal(5, 1.5, 300).clip(0, 20_000)
    assert ALONE.mean(km, 20_000, seed=1) == ALONE.mean(km, 20_000, seed=1)
    assert ALONE.mean(km, 20_000, seed=1) != ALONE.mean(km, 20_000, seed=2)


@pytest.mark.parametrize(("pairs", "real"), [(1, False), (3, False), (5, False), (8, True)])
def test_winning_every_pair_counts_only_when_a_coin_rarely_would(pairs, real):
    assert (Clusters(np.arange(pairs)).difference(np.ones(pairs), 1).p < 0.05) == real


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 5, 12, 299, 6000])
def test_students_distribution_agrees_with_scipy(degrees):
    assert _student(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-3)
    for t in (0, 0.7, 2.1, 3):
        assert _student_tails(t, degrees) == pytest.approx(2 * stats.t.sf(t, degrees), rel=1e-2)


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_gap_matches_newcombes_published_example():
    first = Clusters(np.arange(70)).share(np.arange(70) < 56)
    second = Clusters(np.arange(80)).share(np.arange(80) < 48)
    gap = share_gap(first, second)
    assert (gap.low, gap.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("design", DESIGNS[1:4], ids=lambda design: design.name)
@pytest.mark.slow
def test_coverage_is_close_to_95_percent(design):
    coverage = simulate(design, trials=400)
    assert coverage.pop("false leads") <= 0.07
    assert all(0.9 <= share <= 0.99 for share in coverage.values()), coverage


def test_few_clusters_err_on_the_wide_side():
    coverage = simulate(DESIGNS[4], trials=400)
    assert coverage.pop("false leads") <= 0.05
    assert min(coverage.values()) >= 0.92, coverage


def test_ignoring_clusters_would_overstate_certainty():
    coverage = simulate(DESIGNS[3], trials=100, by_city=False)
    assert coverage["share within 25 km"] < 0.8
