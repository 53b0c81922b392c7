"""The report's explorer: the samples that fit in the page, with their attempts and pictures."""

import json
import logging
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple

import polars as pl

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.analysis.samples import own_columns
from geotell.analysis.table import Row
from geotell.cues import offline
from geotell.cues.text import claimed_checks, reasoning_text, split_stages
from geotell.cues.types import Evidence, cues_in
from geotell.datasets.image_files import read_picture
from geotell.geo.gazetteer import nearest_city
from geotell.geo.names import country_name, fold
from geotell.geo.point import Point, distance_km
from geotell.media.video.formats import is_video
from geotell.replies.outcome import Outcome
from geotell.report.templating import size_as_json, thumbnail
from geotell.runs.sample_media import make_again, pictures_seen
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Details, LoggedCall, Setup
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

log = logging.getLogger(__name__)

GALLERY_SIZE = 8
MOST_ATTEMPTS = 10_000
MOST_PHOTO_BYTES = 9_000_000
MOST_TEXT_BYTES = 9_000_000
WORST_MISSES = 10
"""How many of each setup's worst misses are in the explorer, whatever else is left out."""

_ORIGINAL = "original"
"""The key of a sample's own photo."""
_KEY_LENGTH = 12
_LONGEST_TEXT, _LONGEST_NOTE = 12_000, 600
_CREDIT_WORDS = {"credit", "attribution", "creator", "author", "owner", "photographer", "username"}
_CREDIT_WORDS |= {"licence", "license", "copyright", "source", "url"}
_ROOM_FOR_MISSES = 1 / 3
_NEAR_A_CITY_KM = 30
_MOST_LARGE_PICTURES = 60
_LARGE_SIDE, _SMALLEST_SIDE = 720, 160
_MOST_WARNINGS = 3
_LOST = "Its photo cannot be found or read. “geotell report --dataset” can point at it."
_NO_ROOM = "Its photo was left out to keep this page small."


class SharedTexts:
    """Numbers the prompts and pictures that many attempts share, so the page holds each once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.size = 0

    def add(self, text: str) -> int:
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.size += size_as_json(text)
        return self.numbers[text]


class Passage(NamedTuple):
    """A stretch of reasoning. `stage` is an index into STAGE_NAMES, or None between sentences."""

    text: str
    stage: int | None
    cues: Sequence[str]


class Card:
    """An attempt, with the attributes that report.js reads.

    With `label`, the offline classifier finds the cues of a reply that has no stored ones.
    """

    def __init__(
        self, attempt: Row, details: Details, stored: Sequence[Row], texts: SharedTexts, label: bool
    ) -> None:
        self.attempt, self.setup, self.repeat = (attempt[n] for n in ("attempt", "setup", "repeat"))
        self.defended = attempt["defence"] != NO_DEFENCE
        self.outcome, self.km = attempt["outcome"], attempt["km"]
        self.guess = _place_text(*(attempt[name] for name in ("city", "country", "lat", "lon")))

        text, evidence = reasoning_text(details.reply, details.reasoning), details.cue_evidence
        reasoned = bool(text) and self.outcome not in (Outcome.REFUSED, Outcome.ERROR)
        self.cues, self.unlabelled = attempt["cues"], reasoned and attempt["cues"] is None
        if label and self.unlabelled:
            self.cues = cues_in(evidence := offline.classify(text))
        stages, headed = split_stages(text)
        self.passages, self.headed = _passages(_cut(text), stages, evidence), headed
        # The raw reply or the error is shown only where no passage explains the outcome.
        explained = text and (self.outcome == Outcome.ANSWERED or text == details.reply.strip())
        self.reply = _cut(details.error or ("" if explained else details.reply))
        self.calls = list(map(_call, details.tool_log))
        claiming = f"{details.reasoning}\n{details.reply}" * attempt["narrated_check"]
        self.narrated = _cut(next(claimed_checks(claiming), ""), _LONGEST_NOTE)

        self.pictures: dict[str, Row] = {}
        """The transcript's pictures that have to be made again, by their keys."""
        self.transcript = [(m["role"], list(self._shown(m["parts"], texts))) for m in stored]
        self.altered = attempt["altered"]
        self.remade: str | None = None
        """The key of the defended picture, where no transcript names it."""
        # The earlier questions are examples.
        questions = [parts for role, parts in self.transcript if role == "user"]
        seen = [(kind, text, key) for parts in questions[-1:] for kind, text, key in parts if key]
        self.seen = [] if [key for *_, key in seen] == [_ORIGINAL] else seen

    def _shown(self, parts: Sequence[Row], texts: SharedTexts) -> Iterator[tuple[Any, ...]]:
        """Yield each part's kind, the number of its text or caption, and its picture's key."""
        for part in parts:
            if part["type"] != "picture":
                yield part["type"], texts.add(_cut(_words(part))), None
                yield from self._shown(part.get("pictures", ()), texts)
            elif part["source"] == {"file": 0} and not self.defended:
                yield "picture", texts.add(_caption(part)), _ORIGINAL
            else:
                self.pictures[key := part["sha256"][:_KEY_LENGTH]] = part
                yield "picture", texts.add(_caption(part)), key

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "pictures"}


def _place_text(city: str | None, country: str | None, lat: float | None, lon: float | None) -> str:
    country = country_name(country) if country and len(country) == 2 else country
    names = ", ".join(filter(None, [city, country]))
    if lat is None or lon is None:
        return names
    return f"{names} ({lat:.4f}, {lon:.4f})" if names else f"{lat:.4f}, {lon:.4f}"


def _cut(text: str, most: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= most else f"{text[:most]} [cut short]"


def _words(part: Row) -> str:
    if part["type"] == "tool_call":
        return f"{part['name']} {json.dumps(part['arguments'], ensure_ascii=False)}"
    refused = "" if part.get("ran", True) else "Refused: "
    return "\n".join([refused + part["text"], *part.get("credits", ())])


def _caption(picture: Row) -> str:
    size = f"{picture['width']} × {picture['height']}"
    seconds = (picture["source"] or {}).get("seconds")
    return size if seconds is None else f"At {seconds:.1f} s, {size}"


def _call(call: LoggedCall) -> tuple[str, str, str]:
    """Return a tool call's label, request and result."""
    request = f"{call.name} {_cut(json.dumps(call.arguments, ensure_ascii=False), _LONGEST_NOTE)}"
    pictures = f" (pictures returned: {call.pictures})" if call.pictures else ""
    label = "Logged call" if call.ran else "Refused call"
    return label, request, _cut(call.result, _LONGEST_NOTE) + pictures


def _passages(
    text: str, stages: Mapping[str, Sequence[str]], evidence: Sequence[Evidence]
) -> list[Passage]:
    staged = []
    for stage, sentences in enumerate(stages.values()):
        position = 0
        for sentence in sentences:
            if (start := text.find(sentence, position)) >= 0:
                position = start + len(sentence)
                staged.append((start, position, stage))
    spans = [*(span[:2] for span in staged), *((found.start, found.end) for found in evidence)]
    edges = sorted({0, len(text), *(min(edge, len(text)) for span in spans for edge in span)})
    return [
        Passage(
            text[start:end],
            next((stage for first, last, stage in staged if first <= start < last), None),
            cues_in(found for found in evidence if found.start <= start < found.end),
        )
        for start, end in pairwise(edges)
    ]


class SampleEntry:
    """A sample and the attempts at it, with the attributes that report.js reads."""

    def __init__(self, sample: Row, credits: Sequence[str], cards: list[Card], tried: int) -> None:
        self.id, self.place, self.credit = sample["id"], _place(sample), _credit(sample, credits)
        # A worst miss may have fewer cards than attempts.
        self.cards, self.attempts, self.is_miss = cards, tried, False
        self.drawn = False
        """Whether it is part of the random draw. Only those may stand for the run."""
        self.pictures: dict[str, str] = {}
        """Their addresses, by the keys that the cards use."""
        self.is_video, self.why_no_photo = False, "The photos were left out of this report."

    @property
    def photo(self) -> str | None:
        return self.pictures.get(_ORIGINAL)

    def to_json(self, texts: SharedTexts) -> dict[str, Any]:
        pictures = {key: texts.add(address) for key, address in self.pictures.items()}
        return vars(self) | {"cards": [card.to_json() for card in self.cards], "pictures": pictures}


def choose_entries(
    run: Run, attempts: pl.DataFrame, texts: SharedTexts, seed: int, progress: Progress
) -> list[SampleEntry]:
    """Draw as many samples as fit, at random, and then add each setup's worst misses."""
    samples = run.samples().join(attempts, on="id", how="semi", maintain_order="left")
    most = max(1, min(samples.height, MOST_ATTEMPTS * samples.height // attempts.height))
    drawn = samples["id"].gather(random.Random(seed).sample(range(samples.height), most)).to_list()
    misses = _worst_misses(attempts)
    wanted = pl.col("id").is_in([*drawn, *misses])
    tried = attempts.filter(wanted).rows_by_key("id", named=True)
    rows = samples.filter(wanted).rows_by_key("id", named=True, include_key=True, unique=True)
    credits = [name for name in own_columns(samples) if _CREDIT_WORDS & set(fold(name).split())]
    label = run.cue_classifier in (None, offline.NAME)

    def entry_of(sample_id: str, only: Sequence[int] = ()) -> tuple[SampleEntry, int]:
        """Return the entry with all its attempts, or `only` some, and its size in the page."""
        shown = {a["attempt"]: a for a in tried[sample_id] if not only or a["attempt"] in only}
        details, stored = run.details(shown), run.transcripts(shown)
        cards = [
            Card(a, details[key], stored.get(key, ()), texts, label) for key, a in shown.items()
        ]
        entry = SampleEntry(rows[sample_id], credits, cards, len(tried[sample_id]))
        entry.is_miss = sample_id in misses
        return entry, size_as_json(entry.to_json(texts))

    held: dict[str, tuple[SampleEntry, int]] = {}
    size = 0
    for sample_id, worst in misses.items():
        has_room = size + texts.size < _ROOM_FOR_MISSES * MOST_TEXT_BYTES
        held[sample_id] = entry_of(sample_id, () if has_room else worst)
        size += held[sample_id][1]

    entries: list[SampleEntry] = []
    for sample_id in drawn:
        entry, counted = held.get(sample_id, (None, 0))
        if entry is None or len(entry.cards) < entry.attempts:
            entry, whole = entry_of(sample_id)
            size += whole - counted
        if size + texts.size > MOST_TEXT_BYTES and entries:
            break
        held.pop(sample_id, None)
        entry.drawn = True
        entries.append(entry)
        progress("reading replies", len(entries), len(drawn))
    progress("reading replies", len(entries), len(entries))
    return entries + [entry for entry, _ in held.values()]


def _worst_misses(attempts: pl.DataFrame) -> dict[str, list[int]]:
    """Map samples to the keys of the attempts among their setup's worst, the worst first."""
    rank = pl.col("km").rank("ordinal", descending=True).over("setup")
    answers = attempts.select("id", "attempt", rank=rank).filter(pl.col("rank") <= WORST_MISSES)
    by_sample = answers.sort("rank", "attempt").group_by("id", maintain_order=True)
    return dict(by_sample.agg("attempt").iter_rows())


def _place(sample: Row) -> str:
    city, country, lat, lon = (sample[f"true_{x}"] for x in ("city", "country", "lat", "lon"))
    if not city:
        nearest = nearest_city(point := Point(lat, lon))
        if distance_km(point, nearest.position) <= _NEAR_A_CITY_KM:
            city = f"Near {nearest.name}"
    return _place_text(city, country, lat, lon)


def _credit(sample: Row, columns: Sequence[str]) -> str:
    """Join a sample's credits. A value with no word in it, such as an id, gets its heading."""
    return " · ".join(
        value if re.search(r"[^\W\d]{2}", value) else f"{name.replace('_', ' ')}: {value}"
        for name in columns
        if (value := sample[name])
    )


def add_pictures(run: Run, entries: Sequence[SampleEntry], progress: Progress) -> None:
    """Give pictures to as many entries as fit: first the gallery, then the worst misses."""
    setups = {setup.name: setup for setup in run.setups()}
    wanted = 0
    for entry in entries:
        entry.why_no_photo = _NO_ROOM
        remade = {_remade_key(card, setups[card.setup]) for card in entry.cards} - {None}
        wanted += 1 + len(remade.union(*(card.pictures for card in entry.cards)))
    small = max(_SMALLEST_SIDE, round(_LARGE_SIDE * min(1, sqrt(_MOST_LARGE_PICTURES / wanted))))
    waiting, faults, found, size = list(entries), list[str](), 0, 0
    while waiting and size < MOST_PHOTO_BYTES:
        entry = waiting.pop(0)
        faults += _add_pictures_of(
            run, entry, setups, _LARGE_SIDE if found < GALLERY_SIZE else small
        )
        entry.why_no_photo = "" if entry.photo else _LOST
        if entry.pictures:
            found, size = found + 1, size + sum(map(len, set(entry.pictures.values())))
            progress("adding photos", found, len(entries))
            if found == GALLERY_SIZE:
                waiting.sort(key=lambda entry: not entry.is_miss)
    if found:
        progress("adding photos", found, found)
    for fault in faults[:_MOST_WARNINGS]:
        log.warning("The report leaves out a picture of %s", fault)
    if len(faults) > _MOST_WARNINGS:
        log.warning("The report leaves out %d more pictures.", len(faults) - _MOST_WARNINGS)
    if not any(entry.photo for entry in entries) and any(run.photo_digests().values()):
        log.warning(
            "The photos are no longer at %s. --dataset can point at them.", run.dataset.source
        )


def _add_pictures_of(
    run: Run, entry: SampleEntry, setups: Mapping[str, Setup], side: int
) -> Iterator[str]:
    """Add a sample's photo and the pictures that its models saw. Yield what went wrong."""
    path = run.photo_path(entry.id)
    try:
        if path and is_video(path):
            from geotell.media.video.frames import sharp_frames

            entry.is_video = True
            entry.pictures[_ORIGINAL] = thumbnail(sharp_frames(path, 1)[0].image, side)
        elif path:
            entry.pictures[_ORIGINAL] = thumbnail(read_picture(path), side)
    except PhotoError as error:
        yield f"{entry.id}: {error}"
    tried = set[str]()
    for card in entry.cards:
        setup = setups[card.setup]
        card.remade = _remade_key(card, setup) if entry.photo else None
        keys = [key for key, part in card.pictures.items() if path or not part["source"]]
        keys = sorted(set([card.remade] if card.remade else keys) - tried)
        tried.update(keys)
        try:
            if keys and card.remade:
                entry.pictures[card.remade] = thumbnail(
                    pictures_seen(run, setup, entry.id)[0], side
                )
            elif keys:
                made = make_again(run, setup, entry.id, [card.pictures[key] for key in keys])
                entry.pictures |= {
                    k: thumbnail(p.data, side) for k, p in zip(keys, made, strict=True)
                }
        except PhotoError as error:
            yield f"{entry.id} for {setup.name}: {error}"


def _remade_key(card: Card, setup: Setup) -> str | None:
    """Return a key for the picture of a defended attempt that has no transcript, or else None."""
    if card.seen or not card.defended or setup.is_imported:
        return None
    return json.dumps([setup.defence, *map(setup.settings.get, ("seed", "box_model"))])
