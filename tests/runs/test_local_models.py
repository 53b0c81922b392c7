"""Runs of models that geotell loads: their weights, seeds, limits, memory and tools."""

import json
from pathlib import Path

import pytest
from PIL import Image

import geotell as api
from geotell.models.local import pretrained
from tests.support.hosted import write_dataset
from tests.support.model_servers import PARIS

pytestmark = pytest.mark.slow

ZOOM = {"name": "zoom", "arguments": {"left": 0, "top": 0, "right": 1000, "bottom": 500}}


@pytest.fixture
def qwen(tmp_path):
    from tests.support.tiny_qwen import save_qwen

    yield save_qwen(tmp_path / "qwen")
    pretrained.unload(str(tmp_path / "qwen"))


def plan_for(manifest, out, folder, **more):
    return api.Plan(manifest, f"hf:{folder}", out, "direct", **{"limit": 1, "max_tokens": 4} | more)


def settings_in(out):
    with api.Run.open(out) as run:
        return run.setups()[0].settings


def test_a_retrained_folder_is_not_mixed_with_the_old(manifest, out, qwen):
    from tests.support.tiny_qwen import save_qwen

    assert api.run(plan_for(manifest, out, qwen)).complete
    save_qwen(qwen)
    assert api.run(plan_for(manifest, out, qwen, limit=2)).complete
    save_qwen(qwen, seed=1)
    with pytest.raises(api.InputError, match="weights"):
        api.run(plan_for(manifest, out, qwen, limit=3))


def test_weights_that_changed_are_loaded_again(manifest, tmp_path, qwen, exported):
    from tests.support.tiny_qwen import save_qwen

    api.run(plan_for(manifest, tmp_path / "old", qwen, max_tokens=16))
    save_qwen(qwen, seed=1)
    api.run(plan_for(manifest, tmp_path / "new", qwen, max_tokens=16))
    assert exported(tmp_path / "old")[0]["reply"] != exported(tmp_path / "new")[0]["reply"]


def test_a_sampled_setup_keeps_its_seed(manifest, out, tmp_path, qwen, exported):
    # As Qwen ships it, which would leave the temperature nothing to choose between.
    Path(qwen, "generation_config.json").write_text('{"do_sample": true, "top_k": 1}')
    sampled = {"temperature": 1, "repeats": 2, "seed": 5, "max_tokens": 16}
    for folder in (out, tmp_path / "again"):
        assert api.run(plan_for(manifest, folder, qwen, **sampled)).complete
    first, second = (row["reply"] for row in exported())
    assert first != second
    assert [row["reply"] for row in exported(tmp_path / "again")] == [first, second]
    assert settings_in(out)["seed"] == 5
    with pytest.raises(api.InputError, match="seed"):
        api.run(plan_for(manifest, out, qwen, **sampled | {"seed": 6}))


def test_max_side_is_obeyed(manifest, out, qwen, exported):
    model = api.ModelChoice(f"hf:{qwen}", max_side=16)
    api.run(api.Plan(manifest, model, out, limit=1, max_tokens=1))
    picture = exported()[0]["transcript"][1]["parts"][0]
    assert (picture["width"], picture["height"]) == (16, 12)


def test_one_model_is_unloaded_before_the_next(manifest, out, qwen, tmp_path):
    from tests.support.tiny_qwen import save_qwen

    other = save_qwen(tmp_path / "other")
    api.run(api.Plan(manifest, [f"hf:{other}", f"hf:{qwen}"], out, limit=1, max_tokens=1))
    assert {repo for _, repo in pretrained._loaded} & {qwen, other} == {qwen}


def test_a_model_whose_template_has_tools_calls_them(manifest, out, qwen, exported, monkeypatch):
    """Random weights call nothing, so what they write is replaced once they have run."""
    import torch
    from transformers import AutoTokenizer, GenerationMixin

    tokenizer, generate, asked = AutoTokenizer.from_pretrained(qwen), GenerationMixin.generate, []
    calls = [ZOOM, {"name": "gazetteer", "arguments": {"name": "Oslo"}}]
    script = iter(["".join(f"<tool_call>\n{json.dumps(c)}\n</tool_call>" for c in calls), PARIS])

    def scripted(model, **inputs):
        generate(model, **inputs)
        asked.append((tokenizer.decode(inputs["input_ids"][0]), len(inputs["image_grid_thw"])))
        written = tokenizer(f"{next(script)}<|im_end|>", return_tensors="pt").input_ids
        return torch.cat([inputs["input_ids"], written], dim=1)

    monkeypatch.setattr(GenerationMixin, "generate", scripted)
    assert api.run(plan_for(manifest, out, qwen, tools="zoom", max_tokens=1)).complete
    (first, one), (second, two) = asked
    assert "Look closely" in first and "Not run: the tools are zoom" in second
    assert (one, two) == (1, 2)
    (row,) = exported()
    assert (row["outcome"], row["tool_calls"], len(row["tool_log"])) == ("answered", 1, 2)


def test_a_model_whose_template_has_none_runs_without(manifest, out, tmp_path, exported, caplog):
    from tests.support.tiny_qwen import save_qwen

    plain = save_qwen(tmp_path / "plain", takes_tools=False)
    assert api.run(plan_for(manifest, out, plain, tools=["none", "zoom"])).complete
    assert "cannot call tools" in caplog.text
    assert [row["setup"] for row in exported()] == [f"hf:{plain} [direct]"]


def replies_by_id(rows):
    return {row["id"]: row["reply"] for row in rows}


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_reply_does_not_depend_on_its_batch(tmp_path, qwen, exported, temperature):
    """The pictures differ in size, so the prompts are padded. Qwen ships these settings."""
    for side in (60, 120, 200):
        Image.effect_noise((side, 90), side).convert("RGB").save(tmp_path / f"{side}.png")
    manifest = tmp_path / "sizes.csv"
    manifest.write_text("file,lat,lon\n60.png,1,1\n120.png,2,2\n200.png,3,3")
    shipped = {"repetition_penalty": 1.5, "eos_token_id": [2, 0], "pad_token_id": 0}
    Path(qwen, "generation_config.json").write_text(json.dumps(shipped))
    more = {"limit": None, "max_tokens": 12, "temperature": temperature}
    for size in (1, 3):
        assert api.run(
            plan_for(manifest, tmp_path / f"{size}", qwen, batch_size=size, **more)
        ).complete
    assert replies_by_id(exported(tmp_path / "1")) == replies_by_id(exported(tmp_path / "3"))


def test_running_out_of_memory_halves_the_batch(out, tmp_path, qwen, monkeypatch):
    import torch
    from transformers import GenerationMixin

    generate, sizes = GenerationMixin.generate, []

    def in_little_memory(model, **inputs):
        sizes.append(len(inputs["input_ids"]))
        if sizes[-1] > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return generate(model, **inputs)

    monkeypatch.setattr(GenerationMixin, "generate", in_little_memory)
    manifest = write_dataset(tmp_path / "many", 16)
    assert api.run(plan_for(manifest, out, qwen, limit=None, batch_size=8)).complete
    assert sizes == [8, 4, *[2] * 8]
