"""Small pictures, datasets and one-shot requests for the tests of hosted models."""

import asyncio
import io
import json
import random
import subprocess
import sys

from PIL import Image

from geotell.media.picture import Picture
from geotell.messages import Prompt, Question
from geotell.models.hosted.catalogue import load_catalogue
from geotell.models.hosted.locator import HostedModel
from geotell.models.locator import Fault, ModelChoice, Price
from geotell.runs.store.reader import Run
from tests.support.model_servers import Say

KEY = "dummy-key-4f9a7c"
PRICE = Price(2, 10)
MODELS = [
    "openai:gpt-6.2-sol",
    "anthropic:claude-sonnet-5-5",
    "google:gemini-3.8-flash",
    "bedrock:us.amazon.nova-pro-v1:0",
    "dashscope:qvq-max",
    "ark:doubao-seed-2-1-pro-260915",
    "openrouter:vendor/model",
    "ollama:qwen3-vl:8b",
    "openai-compatible:served-here",
]


def jpeg(number, size=(32, 24)):
    """A different picture for each number."""
    noise = random.Random(number).randbytes(size[0] * size[1] * 3)
    encoded = io.BytesIO()
    Image.frombytes("RGB", size, noise).save(encoded, "JPEG")
    return encoded.getvalue()


def picture(number=0):
    return Picture(jpeg(number), "image/jpeg", 32, 24)


QUESTION = Question(Prompt("test", "Where is this?", "You place photos."), picture())


def hosted(name, server, **choices):
    choice = ModelChoice(name, **{"base_url": server.base_url, "price": PRICE} | choices)
    return HostedModel(choice, load_catalogue())


def ask_once(locator, *questions):
    """The last question's reply or fault, with no retry layer."""

    async def ask():
        for question in questions or [QUESTION]:
            try:
                answer = await locator.ask(question)
            except Fault as fault:
                answer = fault
        await locator.close()
        return answer

    return asyncio.run(ask())


def write_dataset(folder, size):
    """A manifest whose sample `n` is `jpeg(n)`, taken at latitude 1 + n / 100."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["id,file,lat,lon"]
    for number in range(size):
        (folder / f"{number}.jpg").write_bytes(jpeg(number))
        rows.append(f"{number},{number}.jpg,{1 + number / 100},20")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    return folder / "manifest.csv"


def locating(size):
    """A script that places each photo of `write_dataset` exactly, so that a mix-up shows."""
    numbers = {scan(jpeg(number)): number for number in range(size)}

    def number_of(request):
        return numbers[scan(request.images[0])]

    def place(request):
        return Say(json.dumps({"latitude": 1 + number_of(request) / 100, "longitude": 20}))

    return number_of, place


def scan(jpeg_bytes):
    """The end of the compressed pixels, which stripping metadata leaves alone."""
    return jpeg_bytes[-64:]


def attempts_of(folder):
    with Run.open(folder) as run:
        return run.attempts()


def start_geotell(*arguments, prelude="pass", **options):
    """The command line as a process of its own, after `prelude` has run in it."""
    program = f"{prelude}; from geotell.cli import main; main()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )
