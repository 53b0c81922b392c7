"""Keeps a run to one dataset, and each of its setups and photos to one version."""

import shlex
from collections.abc import Container, Sequence
from contextlib import suppress
from math import isclose

from geotell.datasets.image_files import file_of
from geotell.datasets.sample import Dataset, Sample
from geotell.runs.store.batch_orders import open_orders
from geotell.runs.store.photos import quick_stamp, stamp_of
from geotell.runs.store.reader import OF_SETUP, Run
from geotell.runs.store.records import Setup
from geotell.support.errors import InputError

# About a metre: a spreadsheet that saves a manifest again rounds its last digits.
_SAME_DEGREES = 1e-5


def check_same_dataset(run: Run, dataset: Dataset, redone: Container[str] = ()) -> list[str]:
    """Refuse another dataset. It may move, gain rows and columns, or lose them in place.

    Return the lost ids that have no result. The columns of `redone` samples may change.
    """
    given = {sample.id: sample for sample in dataset.samples}
    query = "SELECT id FROM samples WHERE key IN (SELECT sample FROM attempts WHERE outcome != ?)"
    finished = {sample_id for (sample_id,) in run.db.execute(query, ("error",))}
    refusal = f"{run.folder} belongs to another dataset ({run.dataset.source})"
    lost, shared = [], False
    for old in run.stored_samples():
        if (new := given.get(old.id)) is None:
            lost.append(old.id)
            continue
        shared = True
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
    if lost and (not shared or dataset.source != run.dataset.source):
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
    """A spreadsheet that saves a manifest again turns 0.50 into 0,5 and true into TRUE."""
    with suppress(ValueError):
        return isclose(float(was.replace(",", ".")), float(now.replace(",", ".")), rel_tol=1e-14)
    return was.casefold() == now.casefold()


def check_setups(run: Run, setups: Sequence[Setup]) -> None:
    """A setup that has no results yet may change: that is how a wrong option is mended."""
    stored = {setup.name: setup for setup in run.setups()}
    for setup in setups:
        changes = stored.get(setup.name, setup).differences(setup)
        if changes and has_results(run, setup.name):
            how = f"with other settings (changed: {', '.join(changes)})"
            if "lossless" in changes:
                how = "by geotell 0.1, which sent other pictures. They still score and export"
            rename = shlex.join(["geotell", "setups", "rename", str(run.folder), setup.name])
            raise InputError(
                f"{run.folder} holds attempts of '{setup.name}' that were made {how}. To keep "
                f"them beside a new row, run `{rename} NEW_NAME` first. Or choose another --out."
            )


def has_results(run: Run, setup: str) -> bool:
    query = f"SELECT 1 FROM attempts WHERE {OF_SETUP} AND outcome != 'error'"
    ordered = (line.setup for order in open_orders(run) for line in order.lines)
    return run.db.execute(query, (setup,)).fetchone() is not None or setup in ordered


def changed_photos(run: Run, dataset: Dataset) -> list[str]:
    """The ids of photos whose bytes are no longer those that the run used."""
    samples = {sample.id: sample for sample in dataset.samples}
    changed = []
    for sample_id, digest, size, changed_ns in run.db.execute(
        "SELECT id, photo_digest, photo_size, photo_changed_ns FROM samples"
        " WHERE photo_digest IS NOT NULL"
    ):
        paths = dataset.paths_of(samples[sample_id]) if sample_id in samples else []
        if not paths or not all(map(file_of, paths)):
            continue
        if quick_stamp(paths) != (size, changed_ns) and stamp_of(paths).digest != digest:
            changed.append(sample_id)
    return changed
