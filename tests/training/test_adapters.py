"""A few steps on a tiny model of a real architecture."""

import csv
import json
import os
import socket
import subprocess
import sys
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

    models = ("-m", plan.model, "-m", f"hf:{plan.out}", "--prompt", "direct", "--max-tokens", 12)
    done = geotell("run", manifest, *models, "--limit", 2, "--out", tmp_path / "run")
    assert done.status == 0 and "was trained within 25 km of 2 of these 2" in done.err
    geotell("export", tmp_path / "run", "--out", tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row["reply"] for row in rows if row["id"] == rows[0]["id"]}) == 2


def test_a_stopped_job_resumes_to_the_same_weights(plan, tmp_path):
    plan, steps = replace(plan, steps=5, save_every=2), []

    def stop(task, done, total, note=""):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.train_sft(plan, stop)
    with pytest.raises(api.InputError, match="changed: seed"):
        api.train_sft(replace(plan, seed=1))
    api.train_sft(plan, lambda task, done, total, note="": steps.append(done))
    assert steps == [2, 3, 4, 5]
    whole = api.train_sft(replace(plan, out=tmp_path / "whole")).folder
    assert max(differences(weights_in(plan.out), weights_in(whole))) < 1e-6


def test_rl_follows_a_reward_of_ones_own(plan, manifest, tmp_path):
    def letters(reply, truth):
        assert truth.lon == 20
        return sum(map(str.isalpha, reply)) / 8

    api.train_sft(replace(plan, steps=1))
    further = api.RlPlan(manifest, tmp_path / "rl", f"hf:{plan.out}", steps=2, max_tokens=8)
    trained = api.train_rl(replace(further, rewards=letters))
    assert trained.measure == "reward" and 0 < trained.end <= 1
    assert max(differences(weights_in(plan.out), weights_in(trained.folder))) > 0
    assert "letters" in (trained.folder / "README.md").read_text()


def test_a_model_too_large_is_refused_without_its_weights(geotell, plan, tmp_path):
    (tmp_path / "qwen" / "model.safetensors").unlink()
    config = json.loads((file := tmp_path / "qwen" / "config.json").read_text())
    config["text_config"]["intermediate_size"] = 10**11
    file.write_text(json.dumps(config))
    command = ("train", "sft", plan.data, "-m", plan.model, "--out", plan.out)
    dry, real = geotell(*command, "--dry-run"), geotell(*command)
    assert dry.status == 1 and "Steps: 1\n" in dry.out and "does not fit" in dry.err
    assert real.status == 2 and "Choose a smaller model" in real.err and not plan.out.exists()


def test_two_processes_under_accelerate(plan):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launcher += ["--num_processes", "2", "--main_process_ip", "127.0.0.1"]
    job = ["train", "sft", plan.data, "-m", plan.model, "--out", plan.out, "--batch", "1", "--json"]
    done = subprocess.run(
        [*launcher, "--main_process_port", port, "-m", "geotell", *job],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # Four examples, one for each process in a step.
    assert json.loads(done.stdout[done.stdout.index("{") :])["steps"] == 2
    assert "| processes | `2` |" in (plan.out / "README.md").read_text()
