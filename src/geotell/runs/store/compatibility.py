"""Keeps a run to one dataset, and each of its setups and photos to one version."""

import shlex
from collections.abc import Container, Sequence
from contextlib import suppress
from math import isclose

from geotell.datasets.image_files import file_of
from geotell.datasets.sample import Dataset, Sample
from geotell.runs.store.photos import has_changed
from geotell.runs.store.reader import Run
from geotell.runs.store.records import PhotoStamp, Setup
from geotell.support.errors import InputError

# About a metre: a spreadsheet that saves a manifest again rounds its last digits.
_SAME_DEGREES = 1e-5


def check_same_dataset(run: Run, dataset: Dataset, redone: Container[str] = ()) -> list[str]:
    """Refuse another dataset. The run's own may gain rows and columns, and move or lose some.

    Return the removed ids that have no result. The columns of `redone` samples may change.
    """
    given = {sample.id: sample for sample in dataset.samples}
    query = "SELECT id FROM samples WHERE key IN (SELECT sample FROM attempts WHERE outcome != ?)"
    finished = {sample_id for (sample_id,) in run.rows(query, "error")}
    refusal = f"{run.folder} belongs to another dataset ({run.dataset.source})"
    stored = list(run.stored_samples())
    for old, new in ((old, given[old.id]) for old in stored if old.id in given):
        if change := moved(old, new):
            raise InputError(
                f"{refusal}: there, {change}. Choose another --out. To score its replies against "
                "corrected positions, export them and import them into a new run."
            )
        if old.id in finished and old.id not in redone and (change := changed_cell(old, new)):
            raise InputError(
                f"A column of the dataset has changed. In {run.folder}, {change}. Restore it, or "
                "give the new values a new heading. To replace them, export the replies and "
                "import them into a new run."
            )
    lost = [old.id for old in stored if old.id not in given]
    if lost and (len(lost) == len(stored) or dataset.source != run.dataset.source):
        raise InputError(f"{refusal}, which has a sample '{lost[0]}'. Choose another --out.")
    return sorted(set(lost) - finished)


def moved(old: Sample, new: Sample) -> str | None:
    """Describe how a sample's position differs, if it does."""
    was, now = old.position, new.position
    if max(abs(was.lat - now.lat), abs(was.lon - now.lon)) <= _SAME_DEGREES:
        return None
    return f"'{old.id}' is at {was.lat}, {was.lon}, not {now.lat}, {now.lon}"


def changed_cell(old: Sample, new: Sample) -> str | None:
    """Describe the first column in which both samples have a value, and not the same one."""
    cells = [("city", old.city, new.city), ("country", old.country, new.country)]
    cells += [(heading, was, new.extra.get(heading)) for heading, was in old.extra.items() if was]
    for heading, was, now in cells:
        if was and now and was != now and not _is_respelt(was, now):
            return f"the '{heading}' of '{old.id}' is '{was[:80]}', not '{now[:80]}'"
    return None


def _is_respelt(was: str, now: str) -> bool:
    """Tell whether a spreadsheet only spelt a cell anew, as 0,5 for 0.50 or TRUE for true."""
    with suppress(ValueError):
        return isclose(float(was.replace(",", ".")), float(now.replace(",", ".")), rel_tol=1e-14)
    return was.casefold() == now.casefold()


def check_setups(run: Run, setups: Sequence[Setup]) -> None:
    """Refuse a changed setup that has results. One with none may change, to correct an option."""
    stored = {setup.name: setup for setup in run.setups()}
    for setup in setups:
        changes = stored.get(setup.name, setup).differences(setup)
        if changes and run.has_results(setup.name):
            how = f"with other settings (changed: {', '.join(changes)})"
            if "lossless" in changes:
                how = "by geotell 0.1, which sent other pictures. They still score and export"
            rename = shlex.join(["geotell", "setups", "rename", str(run.folder), setup.name])
            raise InputError(
                f"{run.folder} holds attempts of '{setup.name}' that were made {how}. To keep "
                f"them beside a new row, run `{rename} NEW_NAME` first. Or choose another --out."
            )


def changed_photos(run: Run, dataset: Dataset) -> list[str]:
    """Return the ids of the photos whose bytes are no longer those that the run used."""
    samples, changed = {sample.id: sample for sample in dataset.samples}, []
    query = "SELECT id, photo_digest, photo_size, photo_changed_ns FROM samples"
    for sample_id, *stamp in run.rows(f"{query} WHERE photo_digest IS NOT NULL"):
        paths = dataset.paths_of(samples[sample_id]) if sample_id in samples else []
        if paths and all(map(file_of, paths)) and has_changed(paths, PhotoStamp(*stamp)):
            changed.append(sample_id)
    return changed
