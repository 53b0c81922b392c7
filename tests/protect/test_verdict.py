from dataclasses import replace

import pytest

from geotell.protect.verdict import Verdict

MET = Verdict("guide", "checker", 200, 0.25, True, 3, 900, truth_known=True, independent=True)


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({}, "reached"),
        ({"km_after": 150}, "still_placed"),
        ({"guide_put_off": False}, "still_placed"),
        ({"km_before": 800}, "never_placed"),
        ({"km_before": None}, "never_placed"),
        ({"independent": False}, "no_other_checker"),
        ({"truth_known": False}, "position_unknown"),
        ({"km_after": None}, "no_guess"),
    ],
)
def test_only_another_model_that_placed_the_original_and_lost_the_copy_counts(change, outcome):
    said = replace(MET, **change).to_json()
    assert (said["outcome"], said["reached"]) == (outcome, outcome == "reached")
    assert ("--level subject" in said["verdict"]) == (outcome != "reached")
