"""Folders that geotell 0.2 trained on the tiny models. Their base's path is left to fill in."""

import json
import shutil
from pathlib import Path

import pytest

import geotell as api
from geotell.models.local.trained import read_record

pytestmark = pytest.mark.slow


def released(name, base, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("released") / name, tmp_path / name)
    for file in folder.glob("*.json"):
        file.write_text(file.read_text().replace('"BASE"', json.dumps(base)))
    return folder


def test_a_head_still_runs_and_warns(geotell, manifest, tmp_path):
    from tests.support.tiny_models import save_siglip

    head = released("head", save_siglip(tmp_path / "siglip"), tmp_path)
    done = geotell("run", manifest, "-m", f"clip:{head}", "--out", tmp_path / "run")
    assert done.status == 0 and "within 25 km of 6 of these 6" in done.err


def test_an_adapter_runs_and_trains_further_with_coarser_positions(
    geotell, qwen, manifest, examples, tmp_path
):
    adapter = released("adapter", qwen.removeprefix("hf:"), tmp_path)
    assert "1.01" in (adapter / "training.json").read_text()
    model = ("-m", f"hf:{adapter}", "--prompt", "direct", "--max-tokens", 2)
    done = geotell("run", manifest, *model, "--out", tmp_path / "run")
    assert done.status == 0 and "within 25 km of 6 of these 6" in done.err
    further = api.train_sft(api.SftPlan(examples, tmp_path / "more", f"hf:{adapter}", steps=1))
    assert len(read_record(further.folder).stages) == 2
    assert "1.01" not in (further.folder / "training.json").read_text()
