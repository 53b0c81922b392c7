import polars as pl
import pytest

from tests.support.attempts import made_up_attempts, made_up_samples, score_attempts


def scored(*setups):
    return score_attempts(pl.concat(setups), made_up_samples(max(map(len, setups))))


def pairs(scores):
    return [(each.kind, each.setup, each.against) for each in scores.comparisons]


def test_models_are_compared_on_the_samples_that_both_tried():
    few = made_up_attempts("few", [100] * 20)
    scores = scored(few, made_up_attempts("all", [0] * 20 + [9000] * 80))
    assert [setup.has_all_samples for setup in scores.setups] == [False, True]
    (lead,) = scores.comparisons
    assert (lead.setup, lead.against, lead.n) == ("all", "few", 20)
    assert lead.within_km[25].value == 1
    assert lead.geoscore.significant


def test_a_lead_of_one_photo_is_not_real():
    pro, flash = [0.5] * 147 + [50] * 153, [0.5] * 146 + [50] * 154
    (lead,) = scored(made_up_attempts("pro", pro), made_up_attempts("flash", flash)).comparisons
    assert not lead.within_km[1].significant
    assert lead.within_km[1].low < 0 < lead.within_km[1].high


def test_more_comparisons_ask_for_more_evidence():
    ahead = made_up_attempts("ahead", [0] * 7 + [500] * 53)
    others = [made_up_attempts(f"other{n}", [500] * 60) for n in range(4)]
    alone, among_ten = (scored(ahead, *some).comparisons[0] for some in (others[:1], others))
    assert alone.geoscore.significant
    assert not among_ten.geoscore.significant
    assert among_ten.geoscore.p_corrected == pytest.approx(10 * alone.geoscore.p)


def test_each_variation_is_paired_with_its_own_model_and_control():
    scores = scored(
        made_up_attempts("a +text", [1]),
        made_up_attempts("a", [1]),
        made_up_attempts("a +random:text", [1]),
        made_up_attempts("a [direct]", [1], prompt="direct"),
        made_up_attempts("a +text [direct]", [1], prompt="direct"),
        made_up_attempts("a {zoom}", [1], tools="zoom"),
        made_up_attempts("a, thinking", [2], model="a"),
        made_up_attempts("local", [3], prompt=""),
    )
    assert pairs(scores) == [
        ("lead", "a", "a, thinking"),
        ("lead", "a", "local"),
        ("lead", "a, thinking", "local"),
        ("effect", "a +text", "a"),
        ("effect", "a +random:text", "a"),
        ("effect", "a [direct]", "a"),
        ("effect", "a +text [direct]", "a [direct]"),
        ("effect", "a +text [direct]", "a"),
        ("effect", "a {zoom}", "a"),
        ("control", "a +text", "a +random:text"),
    ]
    protected = [(each.setup, each.against) for each in scores.comparisons if each.protection_km]
    assert protected == [
        ("a +text", "a"),
        ("a +random:text", "a"),
        ("a +text [direct]", "a [direct]"),
    ]


def test_protection_keeps_refusals_apart_and_errors_out():
    before = [1, 1, 1, 1, 1, 900, "error"]
    after = [1, 900, "refused", "truncated", "error", 1, 900]
    masked = [0.1, 0.1, 0.2, 0.3, None, 0.3, 0.9]
    defended = made_up_attempts("m +text", after, masked_share=masked, similarity=0.75)
    (effect,) = scored(made_up_attempts("m", before), defended).comparisons
    assert (effect.n, effect.errors_left_out) == (5, 2)
    protection = effect.protection_km[25]
    assert (protection["rate"].hits, protection["rate"].n) == (3, 4)
    assert (protection["wrong_guess"], protection["refused"], protection["no_answer"]) == (1, 1, 1)
    assert protection["newly_located"] == 1
    assert effect.within_km[25].value == pytest.approx(-2 / 5)
    assert (effect.masked_share.value, effect.similarity.value) == pytest.approx((0.2, 0.75))


def test_a_defence_that_only_failed_claims_nothing():
    scores = scored(made_up_attempts("m", [1] * 30), made_up_attempts("m +text", ["error"] * 30))
    assert scores.comparisons == []


def test_there_is_no_protection_rate_where_nothing_was_located():
    (effect,) = scored(made_up_attempts("m", [99]), made_up_attempts("m +crop", [999])).comparisons
    assert effect.protection_km[25] is None
    assert effect.protection_km[200]["rate"].hits == 1


def test_a_picture_that_was_not_changed_is_not_protected():
    same = {"similarity": [1.0, 1.0, 1.0, 0.9, 0.9], "masked_share": [0.0, 0.0, 0.0, 0.1, 0.1]}
    defended = made_up_attempts("m +text", [900, 900, 1, 900, 1], **same)
    (effect,) = scored(made_up_attempts("m", [1, 1, 900, 1, 1]), defended).comparisons
    found = effect.protection_km[25]
    assert (found["rate"].hits, found["rate"].n, found["unchanged"], found["newly_located"]) == (
        1,
        2,
        2,
        0,
    )
    assert found["asking_again"] is None


def test_a_defence_that_changed_nothing_has_no_rate():
    defended = made_up_attempts("m +text", [900], similarity=1.0)
    (row,) = scored(made_up_attempts("m", [1]), defended).to_frame("protection").head(1).to_dicts()
    assert (row["n"], row["unchanged"], row["protected"]) == (0, 1, None)


def test_repeats_show_how_much_protection_is_chance():
    turns = ([1, 1, 1, 900], [1, 1, 900, 1])
    plain = [made_up_attempts("m", turn, repeat=n) for n, turn in enumerate(turns)]
    useless = [made_up_attempts("m +crop", turn, repeat=1 - n) for n, turn in enumerate(turns)]
    found = scored(*plain, *useless).comparisons[0].protection_km[25]
    assert (found["rate"].hits, found["asking_again"].hits, found["asking_again"].n) == (2, 2, 6)


def test_the_interval_of_a_price_stays_within_the_data():
    masked = [0.0] * 9 + [0.002, 0.004, 0.01, 0.01, 0.02, 0.03, 0.059]
    defended = made_up_attempts("m +text", [1] * 16, masked_share=masked, similarity=0.9)
    (effect,) = scored(made_up_attempts("m", [1] * 16), defended).comparisons
    assert 0 < effect.masked_share.low < effect.masked_share.value < effect.masked_share.high < 0.03
    assert (effect.similarity.low, effect.similarity.high) == (0.9, 0.9)
