import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from geotell.messages import Prompt, Question
from geotell.models.local import encoder as encoding
from geotell.models.local import pretrained
from geotell.models.local.pretrained import cpu_dtype
from geotell.models.locator import Fault
from geotell.models.registry import open_locator
from geotell.support.errors import InputError
from tests.support.hosted import QUESTION, attempts_of, picture, write_dataset
from tests.support.tiny_models import SIDE, save_clip, save_siglip


@pytest.mark.slow
def test_local_places_real_photos_far_better_than_a_constant_guess(geotell, shared_data, tmp_path):
    manifest = shared_data / "photos" / "im2gps" / "manifest.csv"
    models = ["-m", "local", "-m", "baseline:constant"]
    assert geotell("run", manifest, *models, "--limit", 16, "--out", tmp_path).status == 0
    setups = json.loads(geotell("score", tmp_path, "--json").out)["setups"]
    scores = {setup["name"]: setup["geoscore_mean"] for setup in setups}
    assert [setup["outcomes"]["answered"] for setup in setups] == [16, 16]
    assert scores["local"] > scores["baseline:constant"] + 500


def test_an_answer_depends_on_neither_its_batch_nor_its_process(local):
    questions = [Question(QUESTION.prompt, picture(number)) for number in range(3)]
    copy = pickle.loads(pickle.dumps(local))
    assert local.ask_many(questions) == [copy.ask_many([one])[0] for one in questions]


def test_local_gives_its_probability_and_loads_only_the_vision_half(local):
    (reply,) = local.ask_many([QUESTION])
    assert 0 < json.loads(reply.text)["confidence"] < 1
    assert not hasattr(local.load()[0].model, "text_model")


def test_a_question_with_no_picture_is_a_fault(local):
    with pytest.raises(Fault, match="about a picture"):
        local.ask_many([Question(Prompt("test", "Which cues are cited?"))])


@pytest.mark.parametrize("save", [save_clip, save_siglip])
@pytest.mark.parametrize("dtype", sorted({torch.float32, cpu_dtype()}, key=str), ids=str)
@pytest.mark.slow
def test_embeddings_are_those_of_plain_transformers(save, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "cpu_dtype", lambda: dtype)
    error = 2e-3 if dtype == torch.float32 else 2e-2
    folder = save(tmp_path)
    texts = ["lima", "a much longer text about paris"]
    noise = np.random.default_rng(0).integers(0, 255, (2, SIDE, SIDE, 3), dtype=np.uint8)
    pictures = list(map(Image.fromarray, noise))
    inputs = transformers.AutoProcessor.from_pretrained(folder)(
        text=texts,
        images=pictures,
        padding="max_length",
        max_length=64,
        return_attention_mask=save is save_clip,
        return_tensors="pt",
    )
    with torch.no_grad():
        plain = transformers.AutoModel.from_pretrained(folder)(**inputs)

    encoder = encoding.Encoder(folder)
    assert np.allclose(next(encoder.embed_texts(texts)), plain.text_embeds, atol=error)
    assert np.allclose(encoder.embed_pictures(pictures), plain.image_embeds, atol=error)


def test_clip_takes_a_folder(geotell, small_world, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    save_clip(tmp_path / "mine")
    manifest = write_dataset(tmp_path / "photos", 2)
    assert geotell("run", manifest, "-m", "clip:~/mine", "--out", tmp_path / "run").status == 0
    assert list(attempts_of(tmp_path / "run")["outcome"]) == ["answered"] * 2


def without_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["visual_projection.weight"]
    save_file(weights, folder / "model.safetensors")


def configured(**config):
    return lambda folder: (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (configured(model_type="gpt2"), "is of the type gpt2, and clip: takes a CLIP-like"),
        (configured(model_type="idefics3"), "Name it as hf:"),
        (configured(model_type="mine", auto_map={"AutoConfig": "mine.Config"}), "never runs"),
        (without_a_weight, "lacks 1 of its weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot load"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "Cannot load"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(tmp_path, spoil, message):
    spoil(Path(save_clip(tmp_path)))
    with pytest.raises(InputError, match=message):
        open_locator(f"clip:{tmp_path}").ask_many([QUESTION])


@pytest.mark.parametrize("error", [OSError, TypeError, ValueError, AttributeError])
def test_what_a_half_downloaded_model_lacks_is_fetched(monkeypatch, error):
    def from_pretrained(repo, local_files_only=False, **source):
        if local_files_only:
            raise error("The vocabulary is not on the disk.")
        return "fetched"

    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", from_pretrained)
    assert pretrained.load_part("AutoTokenizer", "owner/model") == "fetched"


@pytest.mark.parametrize("kind", ["clip", "hf"])
def test_a_name_that_is_no_model_stops_the_run(geotell, tmp_path, caplog, kind):
    manifest = write_dataset(tmp_path / "photos", 2)
    name = f"{kind}:{tmp_path}/no/such/folder"
    finished = geotell("run", manifest, "-m", name, "--out", tmp_path / "run")
    assert finished.status != 0
    assert "neither a folder nor a name" in " ".join((finished.err + caplog.text).split())


@pytest.mark.parametrize("name", ["local", "clip:a/b", "hf:a/b"])
def test_without_torch_the_message_says_what_to_install(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"needs the 'local' extra.*pip install"):
        open_locator(name)
