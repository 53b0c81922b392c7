"""Opens a plan as an experiment, and finds its faults before any request.

That includes whatever has changed under the setups that its run already holds.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.datasets.subsets import draw
from geotell.defences.built_in import BuiltInDefence
from geotell.defences.custom import FolderDefence
from geotell.models.locator import ModelChoice
from geotell.models.rate_limiter import Pace, require_price
from geotell.models.registry import Model, expand_groups, with_base_url, writes_text
from geotell.replies.outcome import Outcome
from geotell.runs.pictures_seen import artifact_kind
from geotell.runs.plan import Plan
from geotell.runs.prompting import ExamplePool, hint_columns
from geotell.runs.sample_media import SampleFiles
from geotell.runs.setups import NamedModel, OpenSetup, SetupMaker, open_named
from geotell.runs.store.batch_orders import refuse_to_pay_twice
from geotell.runs.store.compatibility import (
    changed_photos,
    check_same_dataset,
    check_setups,
    has_results,
)
from geotell.runs.store.photos import quick_stamp, stamp_of
from geotell.runs.store.reader import Run
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent

_log = logging.getLogger(__name__)


class PendingAttempt(NamedTuple):
    setup: OpenSetup
    sample: Sample
    repeat: int = 0

    @property
    def key(self) -> tuple[str, str, int]:
        return self.setup.name, self.sample.id, self.repeat


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    dataset: Dataset
    samples: Sequence[Sample]
    setups: Sequence[OpenSetup]
    box_model: NamedModel | None
    example_pool: ExamplePool | None

    @cached_property
    def by_name(self) -> dict[str, OpenSetup]:
        return {setup.name: setup for setup in self.setups}

    @property
    def models(self) -> list[NamedModel]:
        """The models that are scored, which the box model is not."""
        return list(dict.fromkeys(setup.model for setup in self.setups))

    @property
    def all_models(self) -> list[NamedModel]:
        return self.models + ([self.box_model] if self.box_model else [])

    def with_photos_for(self, run: Run) -> "Experiment":
        """Download or copy the pictures that the run needs, if they are not on this disk."""
        drawn = {sample.id for sample in self.samples}
        needed = drawn | run.photo_digests().keys()
        dataset = self.dataset.for_run(
            [s for s in self.dataset.samples if s.id in needed], run.folder
        )
        return replace(self, dataset=dataset, samples=[s for s in dataset.samples if s.id in drawn])

    def files_of(self, setup: OpenSetup, sample: Sample) -> SampleFiles:
        return SampleFiles(tuple(self.dataset.paths_of(sample)), setup.frames)

    def artifact_kind(self, setup: OpenSetup, sample: Sample) -> str | None:
        """Where the run keeps what the setup's defence needs for the sample, if it needs any."""
        if isinstance(setup.defence, BuiltInDefence) and not setup.defence.finder:
            return None
        box_model = self.box_model.name if self.box_model else None
        return artifact_kind(setup.defence, box_model, self.files_of(setup, sample))

    def pending(self, stored: Run | None, samples: Sequence[Sample]) -> list[PendingAttempt]:
        """Repeat by repeat, so that a cap leaves whole ones.

        Earlier errors come last, so that they cannot keep a model from the untried samples.
        """
        untried: list[PendingAttempt] = []
        failed: list[PendingAttempt] = []
        for repeat in range(self.plan.repeats):
            outcomes = {s: stored.outcomes(s.name, repeat) if stored else {} for s in self.setups}
            for sample in samples:
                for setup, tried in outcomes.items():
                    if (outcome := tried.get(sample.id)) in (None, Outcome.ERROR):
                        queue = failed if outcome else untried
                        queue.append(PendingAttempt(setup, sample, repeat))
        return untried + failed

    def check_resumes(self, stored: Run) -> list[str]:
        """Refuse a run that holds other work. Returns the ids of the samples to ask again."""
        changed = changed_photos(stored, self.dataset)
        dropped = check_same_dataset(stored, self.dataset, set(changed))
        check_setups(stored, [setup.record for setup in self.setups])
        if not self.plan.batch:
            refuse_to_pay_twice(stored, [model.name for model in self.models])
        if changed and not self.plan.redo_changed:
            raise InputError(
                f"{len(changed)} of the photos changed after {stored.folder} used them, the first "
                f"being '{changed[0]}'. Restore them, choose another --out, or add --redo-changed "
                "to discard their attempts and ask again."
            )
        redone = set(changed)
        kept = [sample for sample in self.samples if sample.id not in redone]
        for setup in self.setups:
            _check_hints_unchanged(stored, setup, kept)
            if isinstance(setup.defence, FolderDefence):
                self._check_folder_unchanged(stored, setup, setup.defence, kept)
        return dropped + changed

    def _check_folder_unchanged(
        self, run: Run, setup: OpenSetup, defence: FolderDefence, samples: Sequence[Sample]
    ) -> None:
        # Another model's attempts on these pictures count too.
        users = [old.name for old in run.setups() if old.defence == defence.name]
        for sample in _answered(run, users, samples):
            artifact = run.artifact(str(self.artifact_kind(setup, sample)), sample.id)
            if artifact and folder_has_changed(defence, sample, artifact):
                raise InputError(
                    f"The picture of '{sample.id}' in {defence.folder} changed after {run.folder} "
                    "used it. Restore it, or give the folder a new name so that it gets its own "
                    "row."
                )


@contextmanager
def stored_run(out: Path | str | None) -> Iterator[Run | None]:
    """Open a run, or give None if it holds nothing. Writing to a damaged one will say so."""
    with ExitStack() as stack:
        run = None
        with suppress(InputError):
            run = None if out is None else stack.enter_context(Run.open(out))
        yield run


def open_experiment(plan: Plan, progress: Progress = silent) -> Experiment:
    """Finds every fault in the plan that can be found without a key or a request."""
    models, box_model = _open_models(plan, progress)
    dataset = open_dataset(plan.dataset, split=plan.split, columns=plan.columns)
    examples = plan.shots_from
    pool = None if examples is None else ExamplePool(open_dataset(examples), plan.seed)
    samples = dataset.samples
    if plan.limit is not None and plan.limit < len(samples):
        # A larger limit keeps the samples of a smaller one, so a pilot is not paid for twice.
        samples = draw(samples, plan.limit, plan.seed)
    setups = SetupMaker(plan, dataset.samples, box_model, pool).setups_of(models)
    hints = {prompt: hint_columns(prompt, dataset.samples) for prompt in {s.prompt for s in setups}}
    setups = [replace(setup, hints=hints[setup.prompt]) for setup in setups]
    with stored_run(plan.out) as stored:
        setups = [_as_stored(setup, stored) for setup in setups] if stored else setups
    if pool:
        columns = {column for found in hints.values() for column in found.values()}
        pool.check(dataset, samples, max(plan.shots), columns)
    return Experiment(plan, dataset, samples, setups, box_model, pool)


def _open_models(plan: Plan, progress: Progress) -> tuple[list[NamedModel], NamedModel | None]:
    """Open the models to be scored, and the box model."""
    options = {"temperature": plan.temperature, "max_tokens": plan.max_tokens}
    options = {name: value for name, value in options.items() if value is not None}
    chosen = [_with_options(model, options) for model in expand_groups(plan.models, plan.catalogue)]
    chosen += [] if plan.box_model is None else [plan.box_model]
    pace = Pace(plan.concurrency, plan.rpm, plan.retries)
    models = [
        open_named(model, pace, None, plan.catalogue, progress)
        for model in with_base_url(chosen, plan.base_url, plan.catalogue)
    ]
    if plan.max_cost is not None:
        for model in models:
            require_price(model.locator)
    box_model = None if plan.box_model is None else models.pop()
    for model in models:
        if plan.batch and not model.is_local:
            from geotell.models.hosted.locator import require_batch_api

            require_batch_api(model.locator)
        if plan.repeats > 1 and model.repo and not model.locator.profile.uses_seed:
            _log.warning("%s draws nothing at random, so its repeats will agree.", model.name)
    return models, box_model


def _with_options(model: Model, options: Mapping[str, Any]) -> Model:
    if not (options and isinstance(model, ModelChoice) and writes_text(model)):
        return model
    for name in options.keys() & model.options.keys():
        if options[name] != model.options[name]:
            _log.warning("%s keeps its own %s.", model.label or model.name, name)
    return replace(model, options={**options, **model.options})


def _as_stored(setup: OpenSetup, run: Run) -> OpenSetup:
    """Give a setup the name that it has in the run, and the weights that it began with."""
    name = run.stored_name(setup.record)
    settings = dict(setup.record.settings)
    for old in run.setups():
        if old.name == name and "weights" in old.settings and has_results(run, name):
            # They may not be on this disk yet. `record_weights` compares them once they are.
            settings.setdefault("weights", old.settings["weights"])
    return replace(setup, record=replace(setup.record, name=name, settings=settings))


def record_weights(writer: RunWriter, setups: Sequence[OpenSetup], model: NamedModel) -> None:
    """Store the fingerprint of a model that was fetched only now, before its first reply."""
    if model.weights or not (weights := model.fingerprint()):
        return
    records = [setup.record for setup in setups if setup.model is model]
    if any(record.settings.get("weights", weights) != weights for record in records):
        raise InputError("Its weights are not those that the run began with. Choose another --out.")
    with writer.db:
        for record in records:
            writer.put_setup(replace(record, settings={**record.settings, "weights": weights}))


def _check_hints_unchanged(run: Run, setup: OpenSetup, samples: Sequence[Sample]) -> None:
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


def _answered(run: Run, setups: Sequence[str], samples: Sequence[Sample]) -> list[Sample]:
    outcomes = (pair for setup in setups for pair in run.outcomes(setup).items())
    ids = {sample_id for sample_id, outcome in outcomes if outcome != Outcome.ERROR}
    return [sample for sample in samples if sample.id in ids]
