"""A check of the training machinery: SmolVLM-256M learns to place drawn streets by their signs.

Only the sign tells the town, since every other feature of a drawing is random. One set of drawings
trains, a second is for `eval`, and a third, which chose no checkpoint, scores `train rl`. That
starts from an adapter whose teacher left out most minus signs, which only the reward can mend.
"""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
from PIL import Image

import geotell
from benchmarks.harness import Row
from benchmarks.training_data import with_interval, work_folder
from geotell.geo.gazetteer import find_cities
from geotell.models.locator import reply_naming
from scripts.draw_streets import Backdrop, Roof, Street, Tree, draw_street

TOWNS = (
    *("Paris", "Oslo", "Madrid", "Athens", "Moscow", "Cairo", "Lagos", "Nairobi", "Dakar"),
    *("Durban", "Luanda", "Dubai", "Tehran", "Delhi", "Bangkok", "Jakarta", "Manila", "Beijing"),
    *("Tokyo", "Perth", "Sydney", "Auckland", "Seattle", "Denver", "Toronto", "Miami", "Bogota"),
    *("Lima", "Recife", "Santiago"),
)
DRAWINGS_OF_A_TOWN = {"train": 4, "eval": 1, "test": 6}
SIDE = 320
PROMPT = "Where is this?"
ANSWER_TOKENS = 40
SFT_GAIN = 1000
FURTHER = {"epochs": 1.5, "seed": 1, "eval": None}
UNSIGNED = 0.75


def measure(quick: bool) -> list[Row]:
    with work_folder() as folder:
        prepare(folder)
        held_out, prompt = folder / "eval" / "manifest.csv", folder / "where.txt"
        sft = geotell.SftPlan(
            examples_in(folder, "examples", unsigned=0),
            folder / "sft",
            eval=held_out,
            epochs=2,
            learning_rate=1e-3,
            max_side=SIDE,
        )
        tuned = geotell.train_sft(sft).evaluation
        # GRPO learns only from replies that it samples, so the start must often be right.
        start, end = folder / "careless", folder / "mended"
        lessons = examples_in(folder, "careless-examples", UNSIGNED)
        geotell.train_sft(replace(sft, data=lessons, out=start, model=f"hf:{sft.out}", **FURTHER))
        rl = geotell.RlPlan(
            folder / "train" / "manifest.csv",
            end,
            f"hf:{start}",
            eval=held_out,
            prompt=prompt,
            steps=4 if quick else 24,
            batch=4,
            generations=8,
            max_tokens=ANSWER_TOKENS,
            learning_rate=1.5e-4,
            save_every=4,
        )
        geotell.train_rl(rl)
        before, after = (score_on_test(folder, f"hf:{adapter}") for adapter in (start, end))
        constant = score_on_test(folder, "baseline:constant")
    gains = after - before
    untrained, best = tuned.geoscores[0], tuned.geoscores[tuned.best_step]
    return [
        Row(
            f"`train sft`, mean GeoScore on the {tuned.samples} drawings of `eval`",
            f"{best:.0f}",
            f"untrained: {untrained:.0f}",
            "{:+.0f} ({:+} to {:+})".format(best - untrained, *tuned.gain_interval),
            f"{SFT_GAIN:+}",
            best - untrained >= SFT_GAIN,
        ),
        Row(
            f"`train sft` again, by the careless teacher, on {len(before)} other drawings",
            with_interval(before),
            f"a constant guess: {constant.mean():.0f}",
        ),
        Row(
            "`train rl`, on those",
            with_interval(after),
            f"before it: {before.mean():.0f}",
            with_interval(gains, "+"),
            "an interval above 0",
            gains.mean() > 1.96 * gains.std(ddof=1) / len(gains) ** 0.5,
        ),
        Row(
            "`train rl`, with towns resampled in place of drawings",
            with_interval(gains.reshape(-1, len(TOWNS)).mean(axis=0), "+"),
        ),
    ]


def score_on_test(folder: Path, model: str) -> np.ndarray:
    """Return a GeoScore for each test drawing, in the order in which they were drawn."""
    test, out = folder / "test" / "manifest.csv", folder / "scored" / re.split("[:/]", model)[-1]
    geotell.run(geotell.Plan(test, model, out, folder / "where.txt", max_tokens=ANSWER_TOKENS))
    with geotell.Run.open(out) as run:
        return run.attempts().sort(pl.col("id").cast(int))["geoscore"].to_numpy()


def draw_town(town: str, random: Random) -> Image.Image:
    def colour(darkest: int, lightest: int) -> str:
        return "#" + "".join(f"{random.randint(darkest, lightest):02x}" for _ in range(3))

    street = Street(
        town,
        "",
        ("Books", "Cafe"),
        colour(0, 110),
        (colour(110, 230), colour(215, 255)),
        tuple(colour(90, 240) for _ in range(5)),
        *(random.choice(list(kind)) for kind in (Roof, Backdrop, Tree)),
        colour(40, 230),
    )
    seed, side = random.randrange(10**9), random.randint(250, 330)
    # The signpost stands on the left for an even seed.
    left = (760 if seed % 2 else 270) - side // 2 + random.randint(-20, 20)
    top = 400 - side // 2 + random.randint(-50, 30)
    return draw_street(street, seed).resize((SIDE, SIDE), box=(left, top, left + side, top + side))


def write_drawings(folder: Path, count: int) -> None:
    """A dataset, and the replies of a teacher who is right to a whole degree."""
    folder.mkdir()
    random, rows, replies = Random(folder.name), [("id", "file", "lat", "lon")], []
    towns = [(name, find_cities(name)[0]) for name in TOWNS]
    for number, (name, city) in enumerate(towns * count):
        draw_town(name, random).save(folder / f"{number}.jpg", quality=92)
        rows.append((number, f"{number}.jpg", city.position.lat, city.position.lon))
        answer = json.loads(reply_naming(city).text)
        answer |= {key: round(answer[key]) for key in ("latitude", "longitude")}
        replies.append(json.dumps({"id": str(number), "reply": json.dumps(answer)}))
    (folder / "replies.jsonl").write_text("\n".join(replies))
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def prepare(folder: Path) -> None:
    (folder / "where.txt").write_text(PROMPT)
    for name, count in DRAWINGS_OF_A_TOWN.items():
        if not (folder / name).exists():
            write_drawings(folder / name, count)


def examples_in(folder: Path, name: str, unsigned: float) -> Path:
    """Make examples by a teacher who leaves the minus signs out of this share of the replies."""
    if (out := folder / name).exists():
        return out
    lines = (folder / "train" / "replies.jsonl").read_text().splitlines()
    count = round(unsigned * len(lines))
    lines[:count] = [line.replace(": -", ": ") for line in lines[:count]]
    (replies := folder / f"{name}.jsonl").write_text("\n".join(lines))
    teacher, prompt = folder / f"{name}-teacher", folder / "where.txt"
    geotell.import_replies(folder / "train" / "manifest.csv", replies, out=teacher, model="teacher")
    geotell.write_examples(
        geotell.ExamplesPlan(teacher, out, within_km=20040, prompt=prompt, answers_only=True)
    )
    return out
