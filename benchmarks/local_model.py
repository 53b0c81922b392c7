"""`local` and `hf:` in a whole run, beside plain batched transformers loops on the same device."""

import os
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import torch
import transformers
from PIL import Image, ImageOps
from torch.utils.data import DataLoader

import geotell
from benchmarks.harness import SHARED_DATA, Row
from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point, distance_km, geoscore
from geotell.models.local.contrastive import view_boxes
from geotell.models.local.pretrained import (
    best_device,
    cpu_dtype,
    default_batch_size,
    quiet_transformers,
)
from geotell.models.prompts import PROMPTS
from geotell.models.registry import open_locator
from geotell.training.plans import SMALL_MODEL

PHOTOS = SHARED_DATA / "photos" / "im2gps" / "manifest.csv"
REPLY_TOKENS = 48
ON_CPU = best_device().type == "cpu"
# With one thread, CPU time leaves out whatever else the machine is doing.
clock = time.process_time if ON_CPU and torch.get_num_threads() == 1 else time.perf_counter
WORKERS = 0 if clock is time.process_time else os.cpu_count()


@quiet_transformers()
def measure(quick: bool) -> list[Row]:
    with TemporaryDirectory() as scratch:
        numbers = count()

        def run(model: str, limit: int, **more: object) -> dict[str, dict]:
            out = Path(scratch, str(next(numbers)))
            geotell.run(geotell.Plan(PHOTOS, model, out, "direct", limit=limit, **more))
            with geotell.Run.open(out) as done:
                rows = done.attempts().to_dicts()
                details = done.details([row["attempt"] for row in rows])
            return {row["id"]: row | {"reply": details[row["attempt"]].reply} for row in rows}

        return [*contrastive(run, 24 if quick else 50), *generative(run, 8 if quick else 16)]


def contrastive(run: Callable, limit: int) -> list[Row]:
    local = open_locator("local")
    encoder, atlas = local.load()
    dtype = cpu_dtype() if ON_CPU else torch.float16
    model = transformers.SiglipVisionModel.from_pretrained(local.repo, dtype=dtype).to(
        best_device()
    )
    processor = transformers.SiglipImageProcessorPil.from_pretrained(local.repo)

    def collate(paths: list[Path]) -> tuple[object, list[int]]:
        size = encoder.side, encoder.side
        views = [
            [image.resize(size, Image.Resampling.BICUBIC, box) for box in view_boxes(*image.size)]
            for image in map(opened, paths)
        ]
        inputs = processor(images=[view for own in views for view in own], return_tensors="pt")
        return inputs, list(map(len, views))

    @torch.no_grad()
    def plain(ids: list[str]) -> list[Point]:
        guesses = []
        for inputs, counts in loader(ids, local.batch_size(), collate):
            features = model(**inputs.to(model.device, dtype)).pooler_output.float()
            for views in torch.nn.functional.normalize(features, dim=-1).cpu().split(counts):
                guesses.append(atlas.best_guess(atlas.belief(views.numpy())).position)
        return guesses

    plain(list(run("local", 1)))
    seconds, ours = timed(partial(run, "local", limit))
    plain_seconds, guesses = timed(partial(plain, list(ours)))
    truths = [Point(row["true_lat"], row["true_lon"]) for row in ours.values()]
    score = fmean(row["geoscore"] for row in ours.values())
    plain_score = fmean(map(geoscore, map(distance_km, guesses, truths)))
    change = score / plain_score - 1
    return [
        speed_row(f"`local`, {limit} photos", limit, seconds, plain_seconds, 1.0),
        Row(
            "`local`, mean GeoScore on them",
            f"{score:.0f}",
            f"plain loop: {plain_score:.0f}",
            f"{change:+.2%}",
            "within 1%",
            abs(change) <= 0.01,
        ),
    ]


def generative(run: Callable, limit: int) -> list[Row]:
    ask = partial(run, f"hf:{SMALL_MODEL}", max_tokens=REPLY_TOKENS)
    dtype = cpu_dtype() if ON_CPU else "auto"
    model = transformers.AutoModelForImageTextToText.from_pretrained(SMALL_MODEL, dtype=dtype)
    model.to(best_device())
    processor = transformers.AutoProcessor.from_pretrained(SMALL_MODEL, do_image_splitting=False)
    words = f"{PROMPTS['direct'].system}\n\n{PROMPTS['direct'].user}"
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": words}]}]
    text = processor.apply_chat_template(chat, add_generation_prompt=True)

    def collate(paths: list[Path]) -> object:
        images = [[opened(path)] for path in paths]
        return processor(text=[text] * len(paths), images=images, return_tensors="pt")

    def plain(ids: list[str], tokens: int = REPLY_TOKENS) -> None:
        for inputs in loader(ids, default_batch_size(), collate):
            inputs = inputs.to(model.device, model.dtype)
            processor.batch_decode(model.generate(**inputs, max_new_tokens=tokens, do_sample=False))

    plain(list(ask(1, max_tokens=2)), 2)
    seconds, batched = timed(partial(ask, limit))
    plain_seconds, _ = timed(partial(plain, list(batched)))
    single_seconds, single = timed(partial(ask, limit, batch_size=1))
    same = sum(row["reply"] == single[id_]["reply"] for id_, row in batched.items())
    return [
        speed_row(f"`hf:` SmolVLM-256M, {limit} photos", limit, seconds, plain_seconds, 0.9),
        Row(
            "`hf:`, batched and one at a time",
            f"{seconds:.1f} s; {same} of {limit} replies the same",
            f"--batch-size 1: {single_seconds:.1f} s",
            f"{single_seconds / seconds:.2f}×",
        ),
    ]


def opened(path: Path) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def loader(ids: list[str], size: int, collate: Callable) -> DataLoader:
    dataset = open_dataset(PHOTOS)
    paths = [dataset.path_of(s) for id_ in ids for s in dataset.samples if s.id == id_]
    return DataLoader(paths, size, collate_fn=collate, num_workers=WORKERS)


def timed(work: Callable) -> tuple[float, object]:
    began = clock()
    result = work()
    return clock() - began, result


def speed_row(work: str, photos: int, ours: float, plain: float, target: float) -> Row:
    return Row(
        f"{work} on the {best_device().type}",
        f"{photos / ours:.2f} a second",
        f"plain loop: {photos / plain:.2f} a second",
        f"{plain / ours:.2f}×",
        f"{target:g}×",
        plain / ours >= target,
    )
