import json

import pytest

import geotell
from geotell.models.local import pretrained
from tests.support.hosted import write_dataset

REASONING = "Red soil and acacia trees suggest central Africa."


@pytest.fixture
def manifest(tmp_path):
    return write_dataset(tmp_path / "photos", 6)


@pytest.fixture
def taught(manifest, write, tmp_path):
    """A run with three near replies, a near one with no reasoning, a far one and a refusal."""
    near = "Latitude: 1.0, Longitude: 20.0"
    replies = [f"{REASONING}\n{near}"] * 3 + [
        '{"latitude": 1, "longitude": 20}',
        f"{REASONING}\nLatitude: 50, Longitude: 8",
    ]
    rows = [{"id": str(n), "reply": text} for n, text in enumerate([*replies, "I cannot help."])]
    file = write("replies.jsonl", "\n".join(map(json.dumps, rows)))
    geotell.import_replies(manifest, file, out=tmp_path / "taught", model="teacher")
    return tmp_path / "taught"


@pytest.fixture
def examples(taught, tmp_path):
    geotell.write_examples(geotell.ExamplesPlan(taught, tmp_path / "examples", answers_only=True))
    return tmp_path / "examples"


@pytest.fixture
def qwen(tmp_path):
    from tests.support.tiny_qwen import save_qwen

    yield f"hf:{save_qwen(tmp_path / 'qwen')}"
    pretrained.unload(str(tmp_path / "qwen"))
