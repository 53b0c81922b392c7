"""`local` beside a plain transformers loop with the same work and precision, turn about."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoModel, AutoProcessor

from benchmarks.harness import SHARED_DATA, Row
from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point, distance_km, geoscore
from geotell.media.prepare import prepare
from geotell.messages import Question
from geotell.models.local.atlas import Atlas
from geotell.models.local.places import texts_of
from geotell.models.local.pretrained import processor_dtype
from geotell.models.local.views import view_boxes
from geotell.models.prompts import load_prompt
from geotell.models.registry import DEFAULT_LOCAL_REPO, open_locator
from geotell.replies.reply import read_reply

PHOTO_SETS = ("osv5m", "im2gps", "global-streetscapes")
PHOTOS_A_TURN = 16
TEXTS_A_TURN = 128
PLAIN_TEXT_BATCH = 32
TARGET_RATIO = 2.0


class PlainLoop:
    """What the model card shows, with the same views, texts and choice of answer as `local`."""

    def __init__(self) -> None:
        self.model = AutoModel.from_pretrained(
            DEFAULT_LOCAL_REPO, local_files_only=True, dtype=processor_dtype()
        )
        self.processor = AutoProcessor.from_pretrained(DEFAULT_LOCAL_REPO, local_files_only=True)

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> list[np.ndarray]:
        rows = []
        for batch in in_batches(texts, PLAIN_TEXT_BATCH):
            inputs = self.processor(
                text=[text.lower() for text in batch],
                padding="max_length",
                max_length=64,
                return_tensors="pt",
            )
            rows.extend(unit(self.model.get_text_features(**inputs)))
        return rows

    @torch.no_grad()
    def locate(self, path: Path, atlas: Atlas) -> Point:
        image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        side = self.model.config.vision_config.image_size
        views = [
            image.resize((side, side), Image.Resampling.BICUBIC, box)
            for box in view_boxes(*image.size)
        ]
        inputs = self.processor(images=views, return_tensors="pt").to(self.model.dtype)
        belief = atlas.belief(unit(self.model.get_image_features(**inputs)))
        return atlas.best_guess(belief).position


class Timed:
    """Adds up the time that a function takes on batch after batch, and keeps its results."""

    def __init__(self, work: Callable[[Sequence], list]) -> None:
        self.work = work
        self.results: list = []
        self.wall = self.cpu = 0.0

    def __call__(self, batch: Sequence) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        self.results += self.work(batch)
        self.wall += time.perf_counter() - wall
        self.cpu += time.process_time() - cpu


def measure(quick: bool) -> list[Row]:
    local = open_locator("local")
    encoder, atlas = local.load()
    plain = PlainLoop()
    precision = str(processor_dtype()).removeprefix("torch.")

    # Every text is padded to one length, so a sample gives the rate for all.
    all_texts = texts_of(atlas.places)
    texts = all_texts[:: 24 if quick else 5]
    our_texts = Timed(lambda batch: [row for rows in encoder.embed_texts(batch) for row in rows])
    plain_texts = Timed(plain.embed_texts)
    race(our_texts, plain_texts, in_batches(texts, TEXTS_A_TURN))
    likeness = (np.array(our_texts.results) * plain_texts.results).sum(axis=1).min()

    def locate(paths: Sequence[Path]) -> list[Point]:
        questions = [Question(load_prompt("direct"), prepare(path)) for path in paths]
        return [read_reply(reply.text).point for reply in local.ask_many(questions)]

    paths, truths = zip(*photos()[:: 9 if quick else 1], strict=True)
    our_photos = Timed(locate)
    plain_photos = Timed(lambda batch: [plain.locate(path, atlas) for path in batch])
    race(our_photos, plain_photos, in_batches(paths, PHOTOS_A_TURN))

    return [
        speed_row(
            f"`local` ({precision}), {len(paths)} photos, cache warm", our_photos, plain_photos
        ),
        score_row(our_photos.results, plain_photos.results, truths),
        speed_row(
            f"`local` ({precision}), first use: {len(texts)} of its {len(all_texts):,} texts",
            our_texts,
            plain_texts,
        ),
        Row("`local`, those texts' vectors", f"cosine to the loop's at least {likeness:.5f}"),
    ]


def race(ours: Timed, peer: Timed, batches: Sequence[Sequence]) -> None:
    """Taking turns, so that a busy machine slows both alike."""
    for side in (ours, peer):
        side.work(batches[0][:2])
    for batch in batches:
        ours(batch)
        peer(batch)


def speed_row(work: str, ours: Timed, peer: Timed) -> Row:
    def in_words(side: Timed) -> str:
        rate = len(side.results) / side.wall
        return f"{side.wall:.1f} s, {rate:.1f} a second ({side.cpu:.0f} CPU s)"

    ratio = peer.wall / ours.wall
    return Row(
        work,
        in_words(ours),
        f"plain loop: {in_words(peer)}",
        f"{ratio:.2f}×",
        f"{TARGET_RATIO:g}×",
        ratio >= TARGET_RATIO,
    )


def score_row(ours: Sequence[Point], peer: Sequence[Point], truths: Sequence[Point]) -> Row:
    our_score, peer_score = (
        statistics.mean(map(geoscore, map(distance_km, guesses, truths)))
        for guesses in (ours, peer)
    )
    same = sum(a == b for a, b in zip(ours, peer, strict=True))
    change = our_score / peer_score - 1
    return Row(
        "`local`, mean GeoScore on those photos, with the same place vectors",
        f"{our_score:.0f} ({same} of {len(ours)} answers the same)",
        f"plain loop: {peer_score:.0f}",
        f"{change:+.2%}",
        "within 1%",
        abs(change) <= 0.01,
    )


def photos() -> list[tuple[Path, Point]]:
    datasets = [open_dataset(SHARED_DATA / "photos" / name / "manifest.csv") for name in PHOTO_SETS]
    return [(d.path_of(sample), sample.position) for d in datasets for sample in d.samples]


def in_batches(items: Sequence, size: int) -> list[list]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def unit(features) -> np.ndarray:
    return torch.nn.functional.normalize(features.pooler_output.float(), dim=-1).numpy()
