import re

import polars as pl
import pytest

from geotell.analysis.options import ScoreOptions
from geotell.report.headline import headline
from tests.support.attempts import made_up_attempts, made_up_samples, score_attempts

NEAR, FAR = [1] * 40, [5000] * 40


def opening(setups, **options):
    attempts = pl.concat(made_up_attempts(name, errors) for name, errors in setups.items())
    return headline(score_attempts(attempts, made_up_samples(80), ScoreOptions(**options)))


@pytest.mark.parametrize(
    ("setups", "verdict"),
    [
        ({"b": FAR, "a": NEAR}, "Its lead is real: +4821 points against b, on the 40 samples"),
        ({"a": NEAR, "b": [900, *NEAR[1:]], "c": FAR}, "Its lead over b could be chance: +"),
        ({"a": NEAR, "b": NEAR}, "It has no lead: it is level with b."),
        ({"a": NEAR, "b": ["error"] * 40 + FAR}, "Its lead cannot be tested"),
        ({"a": NEAR}, "It is the only model with results"),
        ({"a": NEAR, "a +text": FAR}, "The largest real change is that of a +text: −4821 points"),
        ({"a": NEAR, "a +text": [900, *NEAR[1:]]}, "No change is clearly real"),
    ],
)
def test_it_says_who_leads_and_whether_that_is_real(setups, verdict):
    found = opening(setups)
    assert found.who_leads.startswith("a ")
    assert "100% of its attempts within 25 km" in found.who_leads
    assert found.is_it_real.startswith(verdict)


def test_a_model_that_tried_only_the_easy_photos_does_not_lead_by_that():
    found = opening({"easy": [100] * 40, "all": NEAR + FAR, "all +crop": NEAR * 2}, sort="geoscore")
    assert [setup.name for setup, _ in found.ranks] == ["all", "easy"]
    assert found.ranks[0][1] == "a real lead over the next, on 40 shared samples"


def test_it_says_that_p_is_corrected_and_the_interval_is_not():
    others = {f"other{n}": [500] * 60 for n in range(4)}
    verdict = opening({"a": [0] * 7 + [500] * 53, **others}).is_it_real
    assert re.search(
        r"could be chance.*\+\d+ to \+\d+ for this pair alone.*corrected for 10", verdict
    )


def test_errors_are_named():
    assert "leaving out 2 that ended in an error" in opening({"a": [1, "error", "error"]}).who_leads
    assert opening({"a": ["error"]}).who_leads == "There are no results."
