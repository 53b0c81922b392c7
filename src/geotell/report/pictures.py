"""The explorer's pictures: small copies of each photo, and of what each model was shown."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.media.photo.decode import thumbnail_jpeg
from geotell.media.video.formats import is_video
from geotell.report.cards import ORIGINAL, Card
from geotell.report.example_figures import GALLERY_SIZE
from geotell.report.explorer import SampleEntry
from geotell.report.templating import jpeg_address
from geotell.runs.pictures_seen import make_again, pictures_seen
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

log = logging.getLogger(__name__)

MOST_PHOTO_BYTES = 8_000_000

_MOST_LARGE_PICTURES = 100
_LARGE_SIDE, _SMALL_SIDE = 720, 440
_MOST_WARNINGS = 3


def with_pictures(
    run: Run, entries: Sequence[SampleEntry], progress: Progress
) -> list[SampleEntry]:
    """For as many entries as fit: first those of the gallery, then the worst misses."""
    setups = {setup.name: setup for setup in run.setups()}
    wanted = sum(1 + len(_keys(entry, setups)) for entry in entries)
    side = _LARGE_SIDE if wanted <= _MOST_LARGE_PICTURES else _SMALL_SIDE
    found: dict[str, SampleEntry] = {}
    faults: list[str] = []
    size = 0
    for entry in _by_need(entries, found):
        if size >= MOST_PHOTO_BYTES:
            break
        if (shown := _with_own_pictures(run, entry, setups, side, faults)).pictures:
            found[entry.id] = shown
            size += sum(map(len, set(shown.pictures.values())))
            progress("adding photos", len(found), len(entries))
    if found:
        progress("adding photos", len(found), len(found))
    for fault in faults[:_MOST_WARNINGS]:
        log.warning("The report leaves out a picture of %s", fault)
    if len(faults) > _MOST_WARNINGS:
        log.warning("The report leaves out %d more pictures.", len(faults) - _MOST_WARNINGS)
    return [found.get(entry.id, entry) for entry in entries]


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
            pictures[ORIGINAL] = jpeg_address(thumbnail_jpeg(path, side))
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
