from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import geotell
from geotell import InputError, Plan


def test_a_plan_keeps_what_it_was_given():
    plan = Plan("photos", ["local"], Path("run"), ("direct",), limit=np.int64(3))
    assert (plan.dataset, plan.models, plan.out) == ("photos", ["local"], Path("run"))
    assert (plan.prompts, replace(plan, seed=4).limit) == (("direct",), 3)


def test_one_item_stands_for_a_list_and_a_dataset_for_its_path(manifest, out):
    dataset = geotell.open_dataset(manifest)
    two = replace(dataset, samples=dataset.samples[:2])
    assert geotell.run(Plan(two, "baseline:constant", out, "direct", "crop", "none")).complete
    with geotell.Run.open(out) as run:
        assert run.attempts()["setup"].to_list() == ["baseline:constant +crop"] * 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("dataset", 3),
        ("defences", [3]),
        ("defences", object()),
        ("models", []),
        ("prompts", None),
        ("limit", "many"),
        ("seed", -1),
        ("max_cost", float("nan")),
        ("columns", "lat=y"),
    ],
)
def test_a_bad_option_is_named(manifest, name, value):
    with pytest.raises(InputError, match=name.removesuffix("s")):
        geotell.estimate(Plan(**{"dataset": manifest, "models": "baseline:constant", name: value}))
