"""Chooses the samples and texts that fit in the page."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from geotell.analysis.places import own_columns
from geotell.cues import offline
from geotell.geo.gazetteer import nearest_city
from geotell.geo.names import fold
from geotell.geo.point import Point, distance_km
from geotell.report.cards import ORIGINAL, Card, SharedTexts, make_card, place_text, show_transcript
from geotell.report.templating import size_as_json
from geotell.runs.store.reader import Run
from geotell.support.progress import Progress

MOST_ATTEMPTS = 10_000
MOST_TEXT_BYTES = 9_000_000
WORST_MISSES = 10
"""Of each setup. They are in the explorer whatever else is left out."""

_CREDIT_WORDS = {"credit", "attribution", "creator", "author", "owner", "photographer", "username"}
_CREDIT_WORDS |= {"licence", "license", "copyright", "source", "url"}
_ROOM_FOR_MISSES = 1 / 3
_NEAR_A_CITY_KM = 30

Row = Mapping[str, Any]


@dataclass(frozen=True)
class SampleEntry:
    """A sample, and the attempts at it."""

    id: str
    place: str
    credit: str
    cards: Sequence[Card]
    attempts: int
    """How many the run has, which may be more than the cards of a worst miss."""
    is_miss: bool = False
    drawn: bool = False
    """Whether it is part of the random draw. Only those may stand for the run."""
    pictures: Mapping[str, str] = field(default_factory=dict)
    """Their addresses, by the keys that the cards use."""
    is_video: bool = False

    @property
    def photo(self) -> str | None:
        return self.pictures.get(ORIGINAL)

    def to_json(self, texts: SharedTexts) -> dict[str, Any]:
        pictures = {key: texts.add(address) for key, address in self.pictures.items()}
        return vars(self) | {"cards": [card.to_json() for card in self.cards], "pictures": pictures}


def choose_entries(
    run: Run,
    attempts: pl.DataFrame,
    samples: pl.DataFrame,
    texts: SharedTexts,
    seed: int,
    progress: Progress,
) -> list[SampleEntry]:
    """Each setup's worst misses, and as many samples as fit. Those drawn at random come first."""
    most = max(1, min(samples.height, MOST_ATTEMPTS * samples.height // attempts.height))
    drawn = samples["id"].gather(random.Random(seed).sample(range(samples.height), most)).to_list()
    misses = _worst_misses(attempts)
    wanted = pl.col("id").is_in([*drawn, *misses])
    tried = attempts.filter(wanted).rows_by_key("id", named=True)
    rows = samples.filter(wanted).rows_by_key("id", named=True, include_key=True, unique=True)
    credits = [name for name in own_columns(samples) if _CREDIT_WORDS & set(fold(name).split())]

    def entry_of(sample_id: str, shown: Sequence[Row]) -> tuple[SampleEntry, int]:
        sample, cards = rows[sample_id], _cards(run, shown, texts)
        place, credit = _place(sample), _credit(sample, credits)
        entry = SampleEntry(sample_id, place, credit, cards, len(tried[sample_id]))
        return replace(entry, is_miss=sample_id in misses), size_as_json(entry.to_json(texts))

    held: dict[str, tuple[SampleEntry, int]] = {}
    size = 0
    for sample_id, worst in misses.items():
        has_room = size + texts.size < _ROOM_FOR_MISSES * MOST_TEXT_BYTES
        shown = [each for each in tried[sample_id] if has_room or each["attempt"] in worst]
        held[sample_id] = entry_of(sample_id, shown)
        size += held[sample_id][1]

    entries: list[SampleEntry] = []
    for sample_id in drawn:
        entry, counted = held.get(sample_id, (None, 0))
        if entry is None or len(entry.cards) < entry.attempts:
            entry, whole = entry_of(sample_id, tried[sample_id])
            size += whole - counted
        if size + texts.size > MOST_TEXT_BYTES and entries:
            break
        held.pop(sample_id, None)
        entries.append(replace(entry, drawn=True))
        progress("reading replies", len(entries), len(drawn))
    progress("reading replies", len(entries), len(entries))
    return entries + [entry for entry, _ in held.values()]


def _worst_misses(attempts: pl.DataFrame) -> dict[str, list[int]]:
    """The attempts' keys by sample: every setup's very worst, then their next worst, and so on."""
    farthest = (
        attempts.select("setup", "id", "attempt", "km")
        .drop_nulls("km")
        .filter(pl.col("km").rank("ordinal", descending=True).over("setup") <= WORST_MISSES)
        .sort(pl.col("km").rank("ordinal", descending=True).over("setup"), "attempt")
    )
    return dict(farthest.group_by("id", maintain_order=True).agg("attempt").iter_rows())


def _cards(run: Run, attempts: Sequence[Row], texts: SharedTexts) -> list[Card]:
    keys = [attempt["attempt"] for attempt in attempts]
    details, transcripts = run.details(keys), run.transcripts(keys)
    label = run.cue_classifier in (None, offline.NAME)
    return [
        make_card(
            attempt,
            details[key],
            show_transcript(transcripts.get(key, ()), attempt["defence"], texts),
            label=label,
        )
        for key, attempt in zip(keys, attempts, strict=True)
    ]


def _place(sample: Row) -> str:
    city, country, lat, lon = (sample[f"true_{x}"] for x in ("city", "country", "lat", "lon"))
    if not city:
        nearest = nearest_city(point := Point(lat, lon))
        if distance_km(point, nearest.position) <= _NEAR_A_CITY_KM:
            city = f"Near {nearest.name}"
    return place_text(city, country, lat, lon)


def _credit(sample: Row, columns: Sequence[str]) -> str:
    """A name or an address speaks for itself. A number needs its heading."""
    return " · ".join(
        value if re.search(r"[^\W\d]{2}", value) else f"{name.replace('_', ' ')}: {value}"
        for name in columns
        if (value := sample[name])
    )
