"""Chooses the samples, texts and photos that fit in the page."""

import logging
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from geotell.analysis.places import own_columns
from geotell.cues import offline
from geotell.geo.names import fold
from geotell.report.cards import Card, make_card, place_text
from geotell.report.templating import jpeg_address, size_as_json
from geotell.runs.store.reader import Run
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 10_000
MOST_TEXT_BYTES = 9_000_000
MOST_PHOTO_BYTES = 6_000_000

_CREDIT_WORDS = {"credit", "attribution", "creator", "author", "owner", "photographer", "username"}
_CREDIT_WORDS |= {"licence", "license", "copyright", "source", "url"}
_MOST_LARGE_PHOTOS = 80
_LARGE_SIDE, _SMALL_SIDE = 720, 440


@dataclass(frozen=True)
class SampleEntry:
    """A sample, and every setup's attempt at it."""

    id: str
    place: str
    credit: str
    cards: Sequence[Card]
    photo: str | None = None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"cards": [vars(card) for card in self.cards]}


def choose_entries(
    run: Run, attempts: pl.DataFrame, samples: pl.DataFrame, seed: int, progress: Progress
) -> list[SampleEntry]:
    """All the samples, or as many as fit. Their order is random, so the first are a fair draw."""
    most = max(1, MOST_ATTEMPTS // attempts["setup"].n_unique())
    drawn = samples[random.Random(seed).sample(range(samples.height), min(most, samples.height))]
    credits = [name for name in own_columns(samples) if _CREDIT_WORDS & set(fold(name).split())]
    by_sample = attempts.filter(pl.col("id").is_in(drawn["id"].implode())).rows_by_key(
        "id", named=True
    )
    label = run.cue_classifier in (None, offline.NAME)
    entries: list[SampleEntry] = []
    size = 0
    for sample in drawn.iter_rows(named=True):
        own = by_sample[sample["id"]]
        details = run.details(attempt["attempt"] for attempt in own)
        entry = SampleEntry(
            id=sample["id"],
            place=place_text(*(sample[f"true_{x}"] for x in ("city", "country", "lat", "lon"))),
            credit=_credit(sample, credits),
            cards=[make_card(each, details[each["attempt"]], label=label) for each in own],
        )
        size += size_as_json(entry.to_json())
        if size > MOST_TEXT_BYTES and entries:
            break
        entries.append(entry)
        progress("reading replies", len(entries), drawn.height)
    progress("reading replies", len(entries), len(entries))
    return entries


def with_photos(
    run: Run, entries: Sequence[SampleEntry], progress: Progress
) -> Iterator[SampleEntry]:
    """Small copies without metadata, for as many of the entries as fit."""
    from geotell.media.photo.decode import thumbnail_jpeg

    side = _LARGE_SIDE if len(entries) <= _MOST_LARGE_PHOTOS else _SMALL_SIDE
    size = 0
    for done, entry in enumerate(entries, start=1):
        path = run.photo_path(entry.id) if size < MOST_PHOTO_BYTES else None
        try:
            photo = jpeg_address(thumbnail_jpeg(path, side)) if path else None
        except PhotoError as error:
            log.warning("The report leaves out the photo of %s: %s", entry.id, error)
            photo = None
        size += len(photo or "")
        if size:
            progress("adding photos", done, len(entries))
        yield replace(entry, photo=photo)


def _credit(sample: Mapping[str, Any], columns: Sequence[str]) -> str:
    """A name or an address speaks for itself. A number needs its heading."""
    return " · ".join(
        value if re.search(r"[^\W\d]{2}", value) else f"{name.replace('_', ' ')}: {value}"
        for name in columns
        if (value := sample[name])
    )
