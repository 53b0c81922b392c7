"""Opens a plan's models and dataset, and multiplies its options into setups.

Every fault that can be found without a key or a request is found here.
"""

import logging
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from geotell.datasets.image_files import count_media
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Sample
from geotell.datasets.subsets import draw
from geotell.defences.built_in import BuiltInDefence
from geotell.defences.custom import AnyDefence, FolderDefence, ObjectDefence, open_defences
from geotell.masking import DETECTOR_VERSION
from geotell.messages import Prompt
from geotell.models.hosted.locator import require_batch_api
from geotell.models.locator import ModelChoice
from geotell.models.prompts import DEFAULT_PROMPT, load_prompt
from geotell.models.rate_limiter import Pace, require_price
from geotell.models.registry import Model, NamedModel, expand_groups, is_hosted, with_base_url
from geotell.runs.plan import Plan
from geotell.runs.prompting import ExamplePool, hint_columns
from geotell.runs.sample_media import DEFAULT_FRAMES, SampleFiles, artifact_kind
from geotell.runs.store.compatibility import changed_photos, check_same_dataset, check_setups
from geotell.runs.store.photos import has_changed
from geotell.runs.store.reader import Run
from geotell.runs.store.records import AttemptKey, PhotoStamp, Setup, check_name
from geotell.runs.store.writer import RunWriter
from geotell.runs.tools import MOST_ROUNDS, parse_tools
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class OpenSetup:
    """A setup with its model opened, and its prompt, defence and tools read."""

    record: Setup
    model: NamedModel
    prompt: Prompt
    hints: Mapping[str, str]
    """The dataset's column for each field of the prompt."""
    defence: AnyDefence
    tools: tuple[str, ...]
    frames: int
    """How many it takes from a video."""

    @property
    def name(self) -> str:
        return self.record.name


class PendingAttempt(NamedTuple):
    setup: OpenSetup
    sample: Sample
    repeat: int = 0

    @property
    def key(self) -> AttemptKey:
        return self.setup.name, self.sample.id, self.repeat


class Experiment:
    """A plan's samples and setups. Its `models` are scored, and its `box_model` is not."""

    def __init__(self, plan: Plan, progress: Progress = silent) -> None:
        self.plan = plan
        self.all_models = _open_models(plan, progress)
        self.box_model = None if plan.box_model is None else self.all_models[-1]
        self.models = [model for model in self.all_models if model is not self.box_model]
        self.dataset = open_dataset(plan.dataset, split=plan.split, columns=plan.columns)
        source = plan.shots_from
        self.examples = None if source is None else ExamplePool(open_dataset(source), plan.seed)
        self.samples = self.dataset.samples
        if plan.limit is not None and plan.limit < len(self.samples):
            # A larger limit keeps the samples of a smaller one, so a pilot is not paid for twice.
            self.samples = draw(self.samples, plan.limit, plan.seed)
        self.setups = list(self._open_setups())
        self._check_setups()
        if self.examples:
            hints = {column for setup in self.setups for column in setup.hints.values()}
            self.examples.check(self.dataset, self.samples, max(plan.shots), hints)

    def fetch_photos(self, run: Run) -> None:
        """Download or copy the pictures that the run needs, if they are not on this disk."""
        drawn = {sample.id for sample in self.samples}
        ids = drawn | run.photo_digests().keys()
        needed = [sample for sample in self.dataset.samples if sample.id in ids]
        self.dataset = self.dataset.for_run(needed, run.folder)
        self.samples = [sample for sample in self.dataset.samples if sample.id in drawn]

    def files_of(self, setup: OpenSetup, sample: Sample) -> SampleFiles:
        return SampleFiles(tuple(self.dataset.paths_of(sample)), setup.frames)

    def artifact_kind(self, setup: OpenSetup, sample: Sample) -> str | None:
        """Name the artifact that the setup's defence needs for the sample, if it needs one."""
        if isinstance(setup.defence, BuiltInDefence) and not setup.defence.finder:
            return None
        box_model = self.box_model.name if self.box_model else None
        return artifact_kind(setup.defence, box_model, self.files_of(setup, sample))

    def pending(self, run: Run, redone: Container[str] = ()) -> list[PendingAttempt]:
        """List the attempts that the run lacks, repeat by repeat so that a cap leaves whole ones.

        Earlier errors come last, so that they cannot keep a model from the untried samples.
        """
        tried = run.tried(*(setup.name for setup in self.setups))
        everything = product(range(self.plan.repeats), self.samples, self.setups)
        attempts = (PendingAttempt(setup, sample, repeat) for repeat, sample, setup in everything)
        lacking = (one for one in attempts if one.sample.id in redone or not tried.get(one.key))
        return sorted(lacking, key=lambda one: one.key in tried)

    def resume(self, run: Run) -> list[str]:
        """Take over the run's names for the setups, and refuse a run that holds other work.

        Return the ids of the samples whose stored attempts must be discarded.
        """
        for setup in self.setups:
            if old := run.stored_as(setup.record):
                settings = dict(setup.record.settings)
                if "weights" in old.settings and run.has_results(old.name):
                    # They may not be on this disk yet. `record_weights` compares them later.
                    settings.setdefault("weights", old.settings["weights"])
                setup.record = replace(setup.record, name=old.name, settings=settings)
        changed = changed_photos(run, self.dataset)
        dropped = check_same_dataset(run, self.dataset, redone := set(changed))
        check_setups(run, [setup.record for setup in self.setups])
        # Without --batch, what a job is already answering would be paid for twice.
        for order in () if self.plan.batch else run.orders():
            if (order.missing or not order.paid) and order.model in (m.name for m in self.models):
                raise InputError(
                    f"{run.folder} has a batch job of {order.model} that is not collected yet. "
                    "Add --batch to collect it."
                )
        if changed and not self.plan.redo_changed:
            raise InputError(
                f"{len(changed)} of the photos changed after {run.folder} used them, the first "
                f"being '{changed[0]}'. Restore them, choose another --out, or add --redo-changed "
                "to discard their attempts and ask again."
            )
        for setup in self.setups:
            self._check_inputs_unchanged(run, setup, redone)
        return dropped + changed

    def _check_inputs_unchanged(self, run: Run, setup: OpenSetup, redone: set[str]) -> None:
        """Refuse hints, or pictures in a defence's folder, that changed after they were used."""

        def answered(*setups: str) -> list[Sample]:
            ids = {key[1] for key, has_result in run.tried(*setups).items() if has_result} - redone
            return [sample for sample in self.samples if sample.id in ids]

        for sample in answered(setup.name) if setup.hints else ():
            before = run.sample(sample.id).extra
            for heading in setup.hints.values():
                if before.get(heading, "") != sample.extra.get(heading, ""):
                    raise InputError(
                        f"The hint '{heading}' of '{sample.id}' changed after {setup.name} was "
                        "given it. Restore it, or put the new hints in a new column with a new "
                        "prompt file."
                    )
        if isinstance(defence := setup.defence, FolderDefence):
            # Another model's attempts on these pictures count too.
            for sample in answered(*(s.name for s in run.setups() if s.defence == defence.name)):
                artifact = run.artifact(str(self.artifact_kind(setup, sample)), sample.id)
                if artifact and folder_has_changed(defence, sample, artifact):
                    raise InputError(
                        f"The picture of '{sample.id}' in {defence.folder} changed after "
                        f"{run.folder} used it. Restore it, or give the folder a new name so that "
                        "it gets its own row."
                    )

    def _open_setups(self) -> Iterator[OpenSetup]:
        plan, samples = self.plan, self.dataset.samples
        prompts = dict.fromkeys(load_prompt(str(name)) for name in plan.prompts)
        defences = open_defences(plan.defences, samples)
        tool_sets = list(dict.fromkeys(map(parse_tools, plan.tools)))
        _check_needs(plan, self.box_model, defences)
        is_read = any(model.locator.profile.reads_prompt for model in self.models)
        hints = {prompt: hint_columns(prompt, samples) for prompt in prompts if is_read}
        for model in self.models:
            # A model gets no setup for an option that cannot reach it.
            profile, offered, counts = model.locator.profile, tool_sets, plan.shots
            if any(offered) and model.is_local and not getattr(model.locator, "takes_tools", False):
                _log.warning("%s cannot call tools, so it runs without them.", model.name)
                offered = [()]
            if any(counts) and not (profile.reads_prompt and profile.sees_several):
                _log.warning("%s cannot take examples, so it runs without them.", model.name)
                counts = [0]
            for prompt, defence, tools, shots, frames in product(
                prompts if profile.reads_prompt else [Prompt("", "")],
                defences,
                offered,
                dict.fromkeys(counts),
                dict.fromkeys(plan.frames) if profile.sees_several and plan.frames else [None],
            ):
                suffixes = {
                    f" +{defence.name}": defence.name != "none",
                    f" [{prompt.name}]": prompt.name not in ("", DEFAULT_PROMPT),
                    f" {{{','.join(tools)}}}": tools,
                    f" ({shots} shot{'s' * (shots != 1)})": shots,
                    f" ({frames} frame{'s' * (frames != 1)})": frames,
                }
                name = model.name + "".join(filter(suffixes.get, suffixes))
                settings = self._settings(model, prompt, defence, tools)
                if shots and self.examples:
                    settings["examples"] = self.examples.settings
                parts = prompt.name, defence.name, ",".join(tools)
                record = Setup(name, model.model, *parts, settings, model.name, shots, frames)
                taken = frames or (DEFAULT_FRAMES if profile.sees_several else 1)
                yield OpenSetup(record, model, prompt, hints.get(prompt, {}), defence, tools, taken)

    def _settings(
        self, model: NamedModel, prompt: Prompt, defence: AnyDefence, tools: tuple[str, ...]
    ) -> dict[str, Any]:
        """Return all that can change a setup's answers, by which a run recognises it."""
        profile, box_model = model.locator.profile, self.box_model
        limits = {"max_side": profile.limits.max_side, "max_bytes": profile.limits.max_bytes}
        settings: dict[str, Any] = {"locator": dict(profile.identity), "limits": limits}
        settings["lossless"] = True  # Tells these setups from those that 0.1 began.
        if prompt.name:
            settings["prompt"] = {"system": prompt.system, "user": prompt.user}
        is_random = isinstance(defence, BuiltInDefence) and defence.is_random
        if is_random or profile.uses_seed or not profile.sees_picture:
            settings["seed"] = self.plan.seed
        if model.weights:
            settings["weights"] = model.weights
        if box_model and needs_boxes(defence):
            settings["box_model"] = {"name": box_model.name, **box_model.locator.profile.identity}
        if isinstance(defence, BuiltInDefence) and defence.is_protect:
            settings["detector"] = DETECTOR_VERSION
        if isinstance(defence, ObjectDefence):
            settings["defence_settings"] = defence.settings
        if tools:
            settings["tool_rounds"] = MOST_ROUNDS
        if "imagery" in tools:
            settings["imagery"] = str(self.plan.imagery)
        return settings

    def _check_setups(self) -> None:
        contents = {count_media(sample.file or sample.id) for sample in self.dataset.samples}
        if self.plan.frames and not any(videos for _, videos in contents):
            raise InputError("--frames chooses frames of videos, and the dataset has no video.")
        if repeated := [name for name, n in Counter(s.name for s in self.setups).items() if n > 1]:
            raise InputError(
                f"Two different setups would both be called '{repeated[0]}'. Give one of the "
                "models a label, or rename one of the prompt files or defences."
            )
        for setup in self.setups:
            most = setup.record.shots + max(n + videos * setup.frames for n, videos in contents)
            if (limit := setup.model.locator.profile.limits.max_pictures) and most > limit:
                raise InputError(
                    f"{setup.name} would be sent {most} pictures in one request, and takes "
                    f"{limit} at most."
                )
        for model in self.models:
            check_name(model.name, "A model")
            if contents != {(1, 0)} and not model.locator.profile.sees_several:
                _log.warning("%s takes one picture, so it sees one of each sample.", model.name)


def _open_models(plan: Plan, progress: Progress) -> list[NamedModel]:
    """Open the models to be scored, and then any box model."""
    scored = [_with_options(model, plan) for model in expand_groups(plan.models, plan.catalogue)]
    chosen = scored if plan.box_model is None else [*scored, plan.box_model]
    pace = Pace(plan.concurrency, plan.rpm, plan.retries)
    models = [
        NamedModel(model, pace, None, plan.catalogue, progress)
        for model in with_base_url(chosen, plan.base_url, plan.catalogue)
    ]
    for model in models if plan.max_cost is not None else ():
        require_price(model.locator)
    for model in models[: len(scored)]:
        if plan.batch and not model.is_local:
            require_batch_api(model.locator)
        if plan.repeats > 1 and model.repo and not model.locator.profile.uses_seed:
            _log.warning("%s draws nothing at random, so its repeats will agree.", model.name)
    return models


def _with_options(model: Model, plan: Plan) -> Model:
    """Give the plan's temperature and token cap to a model that writes, unless it has its own."""
    if not (isinstance(model, ModelChoice) and (is_hosted(model) or model.name.startswith("hf:"))):
        return model
    options = {"temperature": plan.temperature, "max_tokens": plan.max_tokens}
    options = {name: value for name, value in options.items() if value is not None}
    for name, value in options.items():
        if model.options.get(name, value) != value:
            _log.warning("%s keeps its own %s.", model.label or model.name, name)
    return replace(model, options={**options, **model.options})


def _check_needs(plan: Plan, box_model: NamedModel | None, defences: Sequence[AnyDefence]) -> None:
    """Refuse an option that needs another, or that cannot go with another."""
    tools = [name for names in plan.tools for name in parse_tools(names)]
    if not box_model and (boxed := next(filter(needs_boxes, defences), None)):
        raise InputError(
            f"--defence {boxed.name} masks the boxes that a vision model draws. "
            "Name one with --box-model."
        )
    if box_model and not box_model.locator.profile.reads_prompt:
        raise InputError(f"{box_model.name} reads no prompt, so it cannot be the --box-model.")
    if plan.imagery is None and "imagery" in tools:
        raise InputError(
            "The imagery tool needs --imagery: panoramax, mapillary or a dataset of photos."
        )
    if plan.batch and tools:
        raise InputError("--batch sends each request once, so it cannot be used with --tools.")
    if any(plan.shots) != (plan.shots_from is not None):
        raise InputError("Give --shots N and --shots-from DATASET together.")


def needs_boxes(defence: AnyDefence) -> bool:
    return isinstance(defence, BuiltInDefence) and defence.needs_boxes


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


def folder_has_changed(defence: FolderDefence, sample: Sample, artifact: Any) -> bool:
    """Tell whether a sample's picture changed. One that is gone has not: the run has its copy."""
    try:
        return has_changed(defence.paths_of(sample), PhotoStamp(*artifact["files"]))
    except (PhotoError, OSError):
        return False
