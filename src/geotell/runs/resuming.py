"""Lets a stored setup go on as it began, and refuses to mix in what has changed under it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from geotell.datasets.sample import Sample
from geotell.defences.custom import FolderDefence
from geotell.models.locator import Locator
from geotell.models.registry import FIRST_LOCAL_REPO
from geotell.replies.outcome import Outcome
from geotell.runs.named_models import NamedModel
from geotell.runs.setups import OpenSetup
from geotell.runs.store.batch_orders import open_orders
from geotell.runs.store.photos import quick_stamp, stamp_of
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress

_log = logging.getLogger(__name__)


def began_in_format_1(setup: Setup) -> bool:
    return "limits" in setup.settings and "lossless" not in setup.settings


def first_local(run: Run | None, progress: Progress) -> Locator | None:
    """The `local` of version 0.1, if the run has its answers or masks that it guided."""
    if run is None or not any(
        setup.settings.get("locator", {}).get("repo") == FIRST_LOCAL_REPO
        if setup.model == "local"
        else began_in_format_1(setup) and setup.defence.endswith("scene")
        for setup in run.setups()
    ):
        return None
    from geotell.models.local.contrastive import ContrastiveLocator

    return ContrastiveLocator(FIRST_LOCAL_REPO, "local", progress)


def as_it_began(setup: OpenSetup, run: Run) -> OpenSetup:
    """Under its stored name, and with the pictures that its earlier attempts were sent."""
    stored = {old.name: old for old in run.setups()}
    record = setup.record
    old = stored.get(run.stored_name(record))
    if old is None or not _has_results(run, old.name):
        return replace(setup, record=replace(record, name=old.name)) if old else setup
    settings, limits = dict(record.settings), setup.limits
    if "weights" in old.settings:
        # They may not be on this disk yet. `record_weights` compares them once they are.
        settings.setdefault("weights", old.settings["weights"])
    if began_in_format_1(old):
        if setup.model.is_local and settings["limits"] != old.settings["limits"]:
            _log.warning("%s began when max_side was ignored, and goes on so.", old.name)
            settings["limits"] = old.settings["limits"]
        settings = _without(settings, "lossless")
        limits = replace(limits, **settings["limits"], patch_side=None, jpeg_only=True)
    return replace(setup, record=replace(record, name=old.name, settings=settings), limits=limits)


def comparable(record: Setup, stored: Mapping[str, Setup]) -> Setup:
    """Without the settings that were not recorded when its attempts were made."""
    old = stored.get(record.name, record)
    unknown = {"weights", "seed"} - old.settings.keys()
    return replace(record, settings=_without(record.settings, *unknown))


def record_weights(writer: RunWriter, setups: Sequence[OpenSetup], model: NamedModel) -> None:
    """For a model that was fetched only now, before its first reply is stored."""
    if model.weights or not (weights := model.fingerprint()):
        return
    records = [setup.record for setup in setups if setup.model is model]
    if any(record.settings.get("weights", weights) != weights for record in records):
        raise InputError("Its weights are not those that the run began with. Choose another --out.")
    with writer.db:
        for record in records:
            writer.put_setup(replace(record, settings={**record.settings, "weights": weights}))


def check_hints_unchanged(run: Run, setup: OpenSetup, samples: Sequence[Sample]) -> None:
    for sample in _answered(run, [setup.name], samples) if setup.hints else ():
        before = run.sample(sample.id).extra
        for heading in setup.hints.values():
            if before.get(heading, "") != sample.extra.get(heading, ""):
                raise InputError(
                    f"The hint '{heading}' of '{sample.id}' changed after {setup.name} was given "
                    "it. Restore it, or put the new hints in a new column with a new prompt file."
                )


def folder_has_changed(defence: FolderDefence, sample: Sample, note: Any) -> bool:
    """A picture that is gone has not changed: the run keeps its copy."""
    try:
        paths, (digest, *quick) = defence.paths_of(sample), note["files"]
        return list(quick_stamp(paths)) != quick and stamp_of(paths).digest != str(digest)
    except (PhotoError, OSError):
        return False


def check_folder_unchanged(
    run: Run, setup: OpenSetup, samples: Sequence[Sample], kind_of: Callable[[Sample], str | None]
) -> None:
    if not isinstance(defence := setup.defence, FolderDefence):
        return
    # Another model's attempts on these pictures count too.
    users = [old.name for old in run.setups() if old.defence == defence.name]
    for sample in _answered(run, users, samples):
        note = run.note(str(kind_of(sample)), sample.id)
        if note and folder_has_changed(defence, sample, note):
            raise InputError(
                f"The picture of '{sample.id}' in {defence.folder} changed after {run.folder} "
                "used it. Restore it, or give the folder a new name so that it gets its own row."
            )


def _answered(run: Run, setups: Sequence[str], samples: Sequence[Sample]) -> list[Sample]:
    outcomes = (pair for setup in setups for pair in run.outcomes(setup).items())
    ids = {sample_id for sample_id, outcome in outcomes if outcome != Outcome.ERROR}
    return [sample for sample in samples if sample.id in ids]


def _has_results(run: Run, setup: str) -> bool:
    return any(outcome != Outcome.ERROR for outcome in run.outcomes(setup).values()) or any(
        line.setup == setup for order in open_orders(run) for line in order.lines
    )


def _without(settings: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}
