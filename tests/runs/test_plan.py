from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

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
        ("concurrency", 0),
        ("rpm", 0),
        ("prompts", "~no-such-user/mine.txt"),
        ("prompts", "Where is this? " * 40),
        ("models", geotell.ModelChoice("baseline:constant", label="two\nlines")),
    ],
)
def test_a_bad_option_is_named(manifest, name, value):
    with pytest.raises(InputError, match=name.removesuffix("s")):
        geotell.estimate(Plan(**{"dataset": manifest, "models": "baseline:constant", name: value}))


@pytest.mark.parametrize("settings", [{"weights": Path("x")}, {"gain": float("nan")}, None])
def test_settings_that_a_run_cannot_store_are_refused(manifest, out, settings):
    own = SimpleNamespace(locate=lambda image, prompt: None, settings=settings)
    with pytest.raises(InputError, match="JSON values"):
        geotell.run(Plan(manifest, own, out))
    assert not out.exists()


def test_a_path_in_place_of_a_plan_is_refused(manifest):
    with pytest.raises(InputError, match="plan"):
        geotell.run(manifest)


def test_a_run_file_cannot_lose_models_to_a_second_spelling(write):
    file = write("run.toml", 'dataset = "x"\nmodels = ["local"]\nmodel = "baseline:constant"')
    with pytest.raises(InputError, match="'models' is given twice"):
        geotell.load_plan(file)
    with pytest.raises(InputError, match="Cannot read"):
        geotell.load_plan(file.with_name("absent.toml"))
