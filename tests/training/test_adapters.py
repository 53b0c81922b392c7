"""A few steps on a tiny model of a real architecture."""

import csv
import json
import os
import socket
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import pytest

import geotell as api

pytestmark = pytest.mark.slow


def weights_in(folder):
    from safetensors.torch import load_file

    return load_file(folder / "adapter_model.safetensors")


def differences(one, other):
    return [float((value - other[name]).abs().max()) for name, value in one.items()]


@pytest.fixture
def plan(examples, qwen, tmp_path):
    return api.SftPlan(examples, tmp_path / "sft", qwen, steps=8, batch=2, learning_rate=0.02)


def test_sft_learns_and_its_folder_runs_like_any_model(geotell, plan, manifest, tmp_path):
    trained = api.train_sft(plan)
    assert trained.end < trained.start
    # LoRA's second matrices start at zero.
    assert all(value.any() for name, value in weights_in(plan.out).items() if "lora_B" in name)
    assert (plan.out / "curves.png").exists()
    card = (plan.out / "README.md").read_text()
    assert all(word in card for word in ("qwen", "taught", "learning rate", "trl"))
    assert "position" not in card
    assert json.loads((plan.out / "training.json").read_text())["positions"] == [[1, 20]]

    models = ("-m", plan.model, "-m", f"hf:{plan.out}", "--prompt", "direct", "--max-tokens", 12)
    done = geotell("run", manifest, *models, "--limit", 2, "--out", tmp_path / "run")
    assert done.status == 0 and "was trained within 25 km of 2 of these 2" in done.err
    geotell("export", tmp_path / "run", "--out", tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row["reply"] for row in rows if row["id"] == rows[0]["id"]}) == 2


@pytest.mark.parametrize(
    ("latitudes", "kept", "verdict"),
    [((40, 20, 1, 9, 60), 4, "Training helped"), ((1, 30, 40, 9, 60), 6, "Training did not help")],
)
def test_eval_keeps_the_best_checkpoint_and_says_if_it_helped(
    geotell, plan, manifest, monkeypatch, latitudes, kept, verdict
):
    """Random weights place nothing, so what they write is replaced once they have run."""
    from peft import get_peft_model_state_dict

    from geotell.models.local.generative import Writer

    prepare, script, weights = Writer.prepare, iter(latitudes), []

    def scripted(writer, questions):
        weights.append(deepcopy(get_peft_model_state_dict(writer.model)))
        answer = json.dumps({"latitude": next(script), "longitude": 20})
        return lambda: [replace(reply, text=answer) for reply in prepare(writer, questions)()]

    monkeypatch.setattr(Writer, "prepare", scripted)
    job = (plan.data, "-m", plan.model, "--steps", 8, "--batch", 1, "--out", plan.out)
    done = geotell("train", "sft", *job, "--eval", manifest)
    assert verdict in done.out and f"at step {kept}" in done.out and "will flatter" in done.err
    assert verdict in (plan.out / "README.md").read_text()
    assert max(differences(weights_in(plan.out), weights[kept // 2])) == 0
    assert max(differences(weights_in(plan.out), weights[-1])) > 0
    with (plan.out / "curves.csv").open(newline="") as file:
        scored = [row["step"] for row in csv.DictReader(file) if row["eval_geoscore"]]
    assert scored == ["0", "2", "4", "6", "8"] and not (plan.out / "checkpoints").exists()


def test_a_tracker_gets_the_logs_and_a_missing_one_is_refused(plan, manifest, monkeypatch):
    from transformers import TrainerCallback, integrations

    plan, logged = replace(plan, steps=1, report_to="mine", eval=manifest), set()
    with pytest.raises(api.InputError, match="no tracker named"):
        api.train_sft(plan)

    class Tracker(TrainerCallback):
        def on_log(self, *_, logs, **__):
            logged.update(logs)

    monkeypatch.setitem(integrations.INTEGRATION_TO_CALLBACK, "mine", Tracker)
    monkeypatch.setattr(integrations, "get_available_reporting_integrations", lambda: ["mine"])
    api.train_sft(plan)
    assert {"loss", "eval_geoscore"} <= logged


def test_several_gpus_with_no_launcher_train_on_one(plan, monkeypatch, caplog):
    import trl

    set_up = trl.SFTConfig.__post_init__

    def seeing_two(config):
        set_up(config)
        config._n_gpu = 2

    monkeypatch.setattr(trl.SFTConfig, "__post_init__", seeing_two)
    assert api.train_sft(replace(plan, steps=1)).steps == 1
    assert "accelerate launch" in caplog.text


def test_smolvlm_keeps_a_tile_that_it_can_read_and_sees_each_picture_once(examples, tmp_path):
    import torch
    from PIL import Image

    from geotell.models.local.generative import load_chat_model
    from geotell.training.adapter_job import _cache_picture_features
    from geotell.training.trainers import SftJob

    job = SftJob(api.SftPlan(examples, tmp_path / "out", max_side=128))
    images = [[Image.new("RGB", (99, 66), colour)] for colour in ("red", "blue", "red")]
    inputs = job.processor(text=["<image>?"] * 3, images=images, return_tensors="pt")
    assert inputs["pixel_values"].shape[-1] == 320
    model, passes = load_chat_model(job.repo).float(), []
    plain = model(**inputs).logits
    _cache_picture_features(model)
    model.model.vision_model.register_forward_hook(lambda *_: passes.append(1))
    assert torch.allclose(model(**inputs).logits, plain, atol=1e-2) and len(passes) == 2


def test_a_stopped_job_resumes_to_the_same_weights(plan, manifest, tmp_path):
    plan, steps = replace(plan, steps=5, save_every=2, eval=manifest), []

    def stop(task, done, total, note=""):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.train_sft(plan, stop)
    with pytest.raises(api.InputError, match="changed: seed"):
        api.train_sft(replace(plan, seed=1))
    resumed = api.train_sft(plan, lambda task, done, total, note="": steps.append(done))
    assert steps == [2, 3, 4, 5] and list(resumed.evaluation.geoscores) == [0, 2, 3, 4, 5]
    whole = api.train_sft(replace(plan, out=tmp_path / "whole")).folder
    assert max(differences(weights_in(plan.out), weights_in(whole))) < 1e-6


def test_rl_follows_a_reward_of_ones_own(plan, manifest, write, tmp_path):
    def letters(reply, truth):
        assert truth.lon == 20
        return sum(map(str.isalpha, reply)) / 8

    # Qwen ships this. Obeyed, it would make all replies alike, and nothing would be learned.
    (tmp_path / "qwen" / "generation_config.json").write_text('{"do_sample": true, "top_k": 1}')
    api.train_sft(replace(plan, steps=1))
    assert any(value.any() for name, value in weights_in(plan.out).items() if "lora_B" in name)
    further = api.RlPlan(manifest, tmp_path / "rl", f"hf:{plan.out}", steps=2, max_tokens=8)
    prompt = write("where.txt", "Where?")
    trained = api.train_rl(replace(further, rewards=letters, eval=manifest, prompt=prompt))
    assert list(trained.evaluation.geoscores) == [0, 1, 2]
    assert trained.measure == "reward" and 0 < trained.end <= 1
    assert max(differences(weights_in(plan.out), weights_in(trained.folder))) > 0
    card = (trained.folder / "README.md").read_text()
    assert "letters" in card and "--prompt PROMPT_FILE" in card


def test_a_model_too_large_is_refused_without_its_weights(geotell, plan, tmp_path):
    (tmp_path / "qwen" / "model.safetensors").unlink()
    config = json.loads((file := tmp_path / "qwen" / "config.json").read_text())
    config["text_config"]["intermediate_size"] = 10**11
    file.write_text(json.dumps(config))
    command = ("train", "sft", plan.data, "-m", plan.model, "--out", plan.out)
    dry, real = geotell(*command, "--dry-run"), geotell(*command)
    assert dry.status == 1 and "Steps: 1\n" in dry.out and "does not fit" in dry.err
    assert real.status == 2 and "Choose a smaller model" in real.err and not plan.out.exists()
    assert "Time: roughly" in dry.out
    assert "Cannot load the model" in geotell(*command, "--no-check-memory").err


def test_training_sets_a_block_size_that_trl_reads():
    import inspect

    from trl.trainer.utils import add_fused_lm_head

    assert "_CHUNKED_LOGPROB_CHUNK_SIZE" in inspect.getsource(add_fused_lm_head)


def test_two_processes_under_accelerate(plan, manifest):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launcher += ["--num_processes", "2", "--main_process_ip", "127.0.0.1"]
    job = ["train", "sft", plan.data, "-m", plan.model, "--out", plan.out, "--batch", "1", "--json"]
    done = subprocess.run(
        [*launcher, "--main_process_port", port, "-m", "geotell", *job, "--eval", manifest],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # Four examples, one for each process in a step.
    trained = json.loads(done.stdout[done.stdout.index("{") :])
    assert (trained["steps"], trained["evaluation"]["samples"]) == (2, 6)
    assert "| processes | `2` |" in (plan.out / "README.md").read_text()
