"""Chooses the samples and texts that fit in the page, and adds small copies of their pictures."""

import json
import logging
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from typing import Any

import polars as pl

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.analysis.places import own_columns
from geotell.cues import offline
from geotell.datasets.image_files import read_picture
from geotell.geo.gazetteer import nearest_city
from geotell.geo.names import fold
from geotell.geo.point import Point, distance_km
from geotell.media.photo.decode import thumbnail_jpeg
from geotell.media.video.formats import is_video
from geotell.report.cards import ORIGINAL, Card, SharedTexts, make_card, place_text, show_transcript
from geotell.report.templating import jpeg_address, size_as_json
from geotell.runs.pictures_seen import make_again, pictures_seen
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

log = logging.getLogger(__name__)

GALLERY_SIZE = 8
MOST_ATTEMPTS = 10_000
MOST_PHOTO_BYTES = 9_000_000
MOST_TEXT_BYTES = 9_000_000
WORST_MISSES = 10
"""Of each setup. They are in the explorer whatever else is left out."""

_CREDIT_WORDS = {"credit", "attribution", "creator", "author", "owner", "photographer", "username"}
_CREDIT_WORDS |= {"licence", "license", "copyright", "source", "url"}
_ROOM_FOR_MISSES = 1 / 3
_NEAR_A_CITY_KM = 30
_MOST_LARGE_PICTURES = 60
_LARGE_SIDE, _SMALLEST_SIDE = 720, 160
_MOST_WARNINGS = 3
_LOST = "Its photo cannot be found or read. “geotell report --dataset” can point at it."
_NO_ROOM = "Its photo was left out to keep this page small."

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
    why_no_photo: str = "The photos were left out of this report."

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


def with_pictures(
    run: Run, entries: Sequence[SampleEntry], progress: Progress
) -> list[SampleEntry]:
    """For as many entries as fit: first those of the gallery, then the worst misses."""
    setups = {setup.name: setup for setup in run.setups()}
    wanted = sum(1 + len(_keys(entry, setups)) for entry in entries)
    side = max(_SMALLEST_SIDE, round(_LARGE_SIDE * min(1, sqrt(_MOST_LARGE_PICTURES / wanted))))
    found: dict[str, SampleEntry] = {}
    faults: list[str] = []
    size, tried = 0, set[str]()
    for entry in _by_need(entries, found):
        if size >= MOST_PHOTO_BYTES:
            break
        tried.add(entry.id)
        own_side = _LARGE_SIDE if len(found) < GALLERY_SIZE else side
        if (shown := _with_own_pictures(run, entry, setups, own_side, faults)).pictures:
            found[entry.id] = shown
            size += sum(map(len, set(shown.pictures.values())))
            progress("adding photos", len(found), len(entries))
    if found:
        progress("adding photos", len(found), len(found))
    for fault in faults[:_MOST_WARNINGS]:
        log.warning("The report leaves out a picture of %s", fault)
    if len(faults) > _MOST_WARNINGS:
        log.warning("The report leaves out %d more pictures.", len(faults) - _MOST_WARNINGS)
    return [
        entry
        if entry.photo
        else replace(entry, why_no_photo=_LOST if entry.id in tried else _NO_ROOM)
        for entry in (found.get(entry.id, entry) for entry in entries)
    ]


def _by_need(
    entries: Sequence[SampleEntry], found: Mapping[str, SampleEntry]
) -> Iterator[SampleEntry]:
    start = 0
    while start < len(entries) and len(found) < GALLERY_SIZE:
        yield entries[start]
        start += 1
    yield from sorted(entries[start:], key=lambda entry: not entry.is_miss)


def _with_own_pictures(
    run: Run, entry: SampleEntry, setups: Mapping[str, Setup], side: int, faults: list[str]
) -> SampleEntry:
    pictures: dict[str, str] = {}
    path = run.photo_path(entry.id)
    try:
        if path and is_video(path):
            from geotell.media.video.frames import sharp_frames

            entry = replace(entry, is_video=True)
            pictures[ORIGINAL] = jpeg_address(thumbnail_jpeg(sharp_frames(path, 1)[0].image, side))
        elif path:
            pictures[ORIGINAL] = jpeg_address(thumbnail_jpeg(read_picture(path), side))
    except PhotoError as error:
        faults.append(f"{entry.id}: {error}")
    cards, tried = [], set[str]()
    for card in entry.cards:
        setup = setups[card.setup]
        keys = set(card.transcript.pictures) - tried
        if remade := _remade_key(card, setup):
            card, keys = replace(card, remade=remade), {remade} - tried
        tried |= keys
        try:
            if remade and keys and pictures:
                (image, *_) = pictures_seen(run, setup, entry.id)
                pictures[remade] = jpeg_address(thumbnail_jpeg(image, side))
            elif keys and not remade:
                parts = {key: card.transcript.pictures[key] for key in sorted(keys)}
                parts = {key: p for key, p in parts.items() if path or not p["source"]}
                made = make_again(run, setup, entry.id, list(parts.values()))
                for key, picture in zip(parts, made, strict=True):
                    pictures[key] = jpeg_address(thumbnail_jpeg(picture.data, side))
        except PhotoError as error:
            faults.append(f"{entry.id} for {setup.name}: {error}")
        cards.append(card)
    return replace(entry, cards=cards, pictures=pictures)


def _keys(entry: SampleEntry, setups: Mapping[str, Setup]) -> set[str | None]:
    remade = {_remade_key(card, setups[card.setup]) for card in entry.cards} - {None}
    return remade.union(*(card.transcript.pictures for card in entry.cards))


def _remade_key(card: Card, setup: Setup) -> str | None:
    """For a defended attempt from before transcripts. Setups with one key saw one picture."""
    if card.transcript.seen or setup.defence == NO_DEFENCE or setup.is_imported:
        return None
    return json.dumps([setup.defence, *map(setup.settings.get, ("seed", "box_model"))])
