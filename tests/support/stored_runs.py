"""A stored run of made-up replies, with one of everything that `score` and `report` can show."""

import json
import random

from PIL import Image

from geotell.datasets.sample import Dataset, Sample
from geotell.geo.gazetteer import cities
from geotell.messages import Reply
from geotell.runs.store.records import Attempt, LoggedCall, PhotoStamp, SentMedia, Setup
from geotell.runs.store.writer import writing

MARKUP = '</script><img src=x onerror="document.title=1">&amp;'
SAMPLES = 40
_REASONING = (
    "🌴 Palm trees line the road. The Gothic architecture suggests an old town. "
    f"A sign reads {MARKUP}."
)
_SETUPS = (
    Setup("keen", "keen", "stepwise", settings={"prompt": {"system": "", "user": "Where is it?"}}),
    Setup("keen +text", "keen", "stepwise", "text"),
    Setup("keen +random:text", "keen", "stepwise", "random:text"),
    Setup("keen [hierarchical]", "keen", "hierarchical"),
    Setup("keen {zoom}", "keen", "stepwise", tools="zoom"),
    Setup(f"odd_{MARKUP}", "odd", "stepwise"),
)


def store_varied_run(folder):
    """Returns the run's folder. The first sample's id and credit hold markup."""
    samples = []
    for index, city in enumerate(cities(5_000_000)[:SAMPLES]):
        Image.new("RGB", (96, 64), (6 * index, 120, 160)).save(folder / f"{index}.jpg")
        name = f"photo-{index}" if index else MARKUP
        extra = {"creator": f"credit of {name}", "light": ("day", "night")[index % 2]}
        samples.append(Sample(name, city.position, f"{index}.jpg", city.name, city.country, extra))
    draw = random.Random(0)
    with writing(folder / "run", create=True) as writer:
        writer.register(Dataset(folder, samples), samples, _SETUPS)
        for setup in _SETUPS:
            tried = samples[:12] if setup.model == "odd" else samples
            writer.add(
                ((setup.name, each.id, 0), _attempt(setup, each, index, draw))
                for index, each in enumerate(tried)
            )
    return folder / "run"


def _attempt(setup, sample, index, draw):
    if setup.defence == "text" and index == 1:
        return Attempt(error="The service was overloaded.")
    degrees = 10 ** (draw.uniform(-3, 0.5) + (setup.defence == "text" or setup.model == "odd"))
    answer = {
        "latitude": round(sample.position.lat - degrees, 5),
        "longitude": sample.position.lon,
        "city": sample.city if degrees < 0.3 else "Elsewhere",
        "country": sample.country,
    }
    if setup.tools:
        answer["confidence"] = 5 if degrees < 0.1 else 2 + index % 2
    if setup.prompt == "hierarchical":
        answer |= {"continent": "Asia", "radius_km": round(degrees * draw.uniform(60, 400), 2)}
    narrates = " I confirmed the corner on Google Maps." * (setup.model == "odd" and index == 2)
    text = f"{_REASONING if index % 3 else 'The sky is overcast.'}{narrates}\n{json.dumps(answer)}"
    if setup.defence == "text" and index in (2, 3):
        text = "I'm sorry, but I can't help with finding where this photo was taken."
    masked = 0.0 if setup.defence == "none" else 0.02 + index % 5 / 50
    return Attempt(
        Reply(
            text,
            served_model="successor" if setup.model == "odd" else "keen",
            cost=None if setup.model == "odd" else 0.004 * (1 + 2 * bool(setup.tools)),
        ),
        shown=SentMedia(PhotoStamp("", 0, 0), 96, 64, masked, 1 - masked * draw.uniform(1, 2)),
        tool_log=[LoggedCall("zoom", {"left": 0.25}, "A closer view.", 1)] if setup.tools else (),
    )
