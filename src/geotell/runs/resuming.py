"""Lets a stored setup go on as it began, and refuses to mix in what has changed under it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from geotell.datasets.sample import Sample
from geotell.defences.custom import FolderDefence
from geotell.replies.outcome import Outcome
from geotell.runs.named_models import NamedModel
from geotell.runs.setups import OpenSetup
from geotell.runs.store.compatibility import has_results
from geotell.runs.store.photos import quick_stamp, stamp_of
from geotell.runs.store.reader import Run
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import InputError, PhotoError


def as_stored(setup: OpenSetup, run: Run) -> OpenSetup:
    """Give a setup the name that it has in the run, and the weights that it began with."""
    name = run.stored_name(setup.record)
    settings = dict(setup.record.settings)
    for old in run.setups():
        if old.name == name and "weights" in old.settings and has_results(run, name):
            # They may not be on this disk yet. `record_weights` compares them once they are.
            settings.setdefault("weights", old.settings["weights"])
    return replace(setup, record=replace(setup.record, name=name, settings=settings))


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


def folder_has_changed(defence: FolderDefence, sample: Sample, artifact: Any) -> bool:
    """A picture that is gone has not changed: the run keeps its copy."""
    try:
        paths, (digest, *quick) = defence.paths_of(sample), artifact["files"]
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
        artifact = run.artifact(str(kind_of(sample)), sample.id)
        if artifact and folder_has_changed(defence, sample, artifact):
            raise InputError(
                f"The picture of '{sample.id}' in {defence.folder} changed after {run.folder} "
                "used it. Restore it, or give the folder a new name so that it gets its own row."
            )


def _answered(run: Run, setups: Sequence[str], samples: Sequence[Sample]) -> list[Sample]:
    outcomes = (pair for setup in setups for pair in run.outcomes(setup).items())
    ids = {sample_id for sample_id, outcome in outcomes if outcome != Outcome.ERROR}
    return [sample for sample in samples if sample.id in ids]
