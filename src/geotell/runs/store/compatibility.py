"""Keeps a run to one dataset, and each of its setups and photos to one version."""

from collections.abc import Sequence
from math import isclose

from geotell.datasets.sample import Dataset
from geotell.runs.store.batch_orders import open_orders
from geotell.runs.store.photos import quick_stamp, stamp_of
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.support.errors import InputError

# About a metre: a spreadsheet that saves a manifest again rounds its last digits.
SAME_DEGREES = 1e-5


def check_same_dataset(run: Run, dataset: Dataset) -> list[str]:
    """A dataset may move, grow, or lose rows in place. Returns lost ids that have no result."""
    positions = {sample.id: sample.position for sample in dataset.samples}
    refusal = f"{run.folder} belongs to another dataset ({run.dataset.source})"
    lost, shared = [], 0
    for sample_id, lat, lon in run.db.execute("SELECT id, true_lat, true_lon FROM samples"):
        now = positions.get(sample_id)
        if now is None:
            lost.append(sample_id)
        elif isclose(now.lat, lat, abs_tol=SAME_DEGREES) and isclose(
            now.lon, lon, abs_tol=SAME_DEGREES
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
        if changes := old.differences(setup):
            raise InputError(
                f"{run.folder} holds attempts of '{setup.name}' that were made with other "
                f"settings (changed: {', '.join(changes)}). Choose another --out, or give the "
                "old row another name with `geotell setups rename`, so that the run keeps both."
            )


def _has_results(run: Run, setup: str) -> bool:
    query = (
        "SELECT 1 FROM attempts WHERE setup = (SELECT key FROM setups WHERE name = ?)"
        " AND outcome != 'error'"
    )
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
        if not paths or not all(path.is_file() for path in paths):
            continue
        if quick_stamp(paths) != (size, changed_ns) and stamp_of(paths).digest != digest:
            changed.append(sample_id)
    return changed
