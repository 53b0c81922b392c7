"""Keeps a run to one dataset, and each of its setups and photos to one version."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from math import isclose
from typing import Any

from geotell.datasets.sample import Dataset
from geotell.runs.store.batch_orders import open_orders
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.support.errors import InputError

# About a metre: a spreadsheet that saves a manifest again rounds its last digits.
_SAME_DEGREES = 1e-5


def check_same_dataset(run: Run, dataset: Dataset) -> list[str]:
    """A dataset may move, grow, or lose rows in place. Returns lost ids that have no result."""
    positions = {sample.id: sample.position for sample in dataset.samples}
    refusal = f"{run.folder} belongs to another dataset ({run.dataset.source})"
    lost, shared = [], 0
    for sample_id, lat, lon in run.db.execute("SELECT id, true_lat, true_lon FROM samples"):
        now = positions.get(sample_id)
        if now is None:
            lost.append(sample_id)
        elif isclose(now.lat, lat, abs_tol=_SAME_DEGREES) and isclose(
            now.lon, lon, abs_tol=_SAME_DEGREES
        ):
            shared += 1
        else:
            raise InputError(
                f"{refusal}: there, '{sample_id}' is at {lat}, {lon}, not {now.lat}, {now.lon}. "
                "Choose another --out. To score its replies against corrected positions, "
                "export them and import them into a new run."
            )
    if lost and (not shared or dataset.source != run.dataset.source):
        raise InputError(f"{refusal}, which has a sample '{lost[0]}'. Choose another --out.")
    if not lost:
        return []
    finished = run.db.execute(
        "SELECT id FROM samples WHERE key IN (SELECT sample FROM attempts WHERE outcome != 'error')"
    )
    return sorted(set(lost) - {sample_id for (sample_id,) in finished})


def check_setups(run: Run, setups: Sequence[Setup]) -> None:
    """A setup that has no results yet may change: that is how a wrong option is mended."""
    stored = {setup.name: setup for setup in run.setups()}
    for setup in setups:
        old = stored.get(setup.name)
        if old is None or not _has_results(run, setup.name):
            continue
        changes = _differences(
            {"model": old.model, **old.settings},
            {"model": setup.model, **json.loads(json.dumps(setup.settings))},
        )
        if changes:
            raise InputError(
                f"{run.folder} holds attempts of '{setup.name}' that were made with other "
                f"settings (changed: {', '.join(changes)}). Choose another --out, or give the "
                "changed prompt file or model another name so that it gets a row of its own."
            )


def _has_results(run: Run, setup: str) -> bool:
    query = (
        "SELECT 1 FROM attempts WHERE setup = (SELECT key FROM setups WHERE name = ?)"
        " AND outcome != 'error'"
    )
    ordered = (line.setup for order in open_orders(run) for line in order.lines)
    return run.db.execute(query, (setup,)).fetchone() is not None or setup in ordered


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    names = []
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            names += [f"{name}.{inner}" for inner in _differences(before, after)]
        elif before != after:
            names.append(name)
    return names


def changed_photos(run: Run, dataset: Dataset) -> list[str]:
    """The ids of photos whose bytes are no longer those that the run used."""
    samples = {sample.id: sample for sample in dataset.samples}
    changed = []
    for sample_id, digest, size, changed_ns in run.db.execute(
        "SELECT id, photo_digest, photo_size, photo_changed_ns FROM samples"
        " WHERE photo_digest IS NOT NULL"
    ):
        if sample_id not in samples or not (path := dataset.path_of(samples[sample_id])).is_file():
            continue
        stat = path.stat()
        if (stat.st_size, stat.st_ctime_ns) != (size, changed_ns) and (
            hashlib.sha256(path.read_bytes()).hexdigest() != digest
        ):
            changed.append(sample_id)
    return changed
