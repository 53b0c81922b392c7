"""Inspect, the peer of the `run` and start-up benchmarks, in an environment of its own."""

import os
import subprocess
import sys
from pathlib import Path

from geotell.support.files import cache_folder

VERSION = "0.3.298"

TASK = """
import json
import math
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample, csv_dataset
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentImage, ContentText
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate


@scorer(metrics=[mean()])
def kilometres():
    async def score(state, target):
        guess = json.loads(state.output.completion)
        lat, lon = math.radians(guess["latitude"]), math.radians(guess["longitude"])
        true_lat, true_lon = (math.radians(float(part)) for part in target)
        across = math.cos(lat) * math.cos(true_lat) * math.cos(lon - true_lon)
        return Score(value=6371 * math.acos(math.sin(lat) * math.sin(true_lat) + across))

    return score


@task
def locate(manifest):
    prompt = json.loads(Path(__file__).with_name("prompt.json").read_text())

    def sample(row):
        photo = ContentImage(image=str(Path(manifest).with_name(row["file"])))
        system = [ChatMessageSystem(content=prompt["system"])] if prompt["system"] else []
        user = ChatMessageUser(content=[photo, ContentText(text=prompt["user"])])
        return Sample(input=[*system, user], target=[row["lat"], row["lon"]], id=row["file"])

    return Task(csv_dataset(manifest, sample), solver=generate(), scorer=kilometres())
"""


def inspect_command() -> Path:
    """Installed on first use, since its dependencies need not agree with geotell's."""
    folder = cache_folder() / "benchmarks" / f"inspect-{VERSION}"
    ready = folder / "ready"
    if not ready.exists():
        print(f"Installing inspect-ai {VERSION} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin" / "pip", "install", "--quiet", f"inspect-ai=={VERSION}", "openai"]
        subprocess.run(pip, check=True, stdout=sys.stderr)
        ready.touch()
    return folder / "bin" / "inspect"


def keyless_environment(scratch: Path) -> dict[str, str]:
    """No key, address or proxy of the user's can reach either program."""
    kept = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
    return kept | {"HOME": str(scratch), "GEOTELL_CACHE": str(cache_folder())}
