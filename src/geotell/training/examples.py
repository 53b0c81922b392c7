"""What a model learns from: examples made of a run's near attempts, or a dataset's own photos.

An example is built from what the model was sent and what it said. The truth is in neither.
"""

import hashlib
import json
import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from geotell.cues.text import claims_map_check, reasoning_text
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point, distance_km
from geotell.media.capacity import worker_count
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Message, Part, Prompt, Question, Text, ToolCall, ToolResult
from geotell.models.local.generative import chat_of, tools_of
from geotell.models.local.trained import FORMAT_VERSION, CoarsePositions, Position, read_versioned
from geotell.models.locator import ModelChoice
from geotell.models.prompts import DEFAULT_PROMPT, PROMPTS, load_prompt
from geotell.models.registry import is_hosted
from geotell.runs.sample_media import SampleFiles, make_again, pictures_sent
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Details, Setup
from geotell.runs.tools import specs_of
from geotell.support.checking import (
    CheckedProgress,
    OneOrMany,
    checked,
    checks_arguments,
    input_errors,
)
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import expand_home, scratch_folder
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread
from geotell.training.folder import refuse_other_files
from geotell.training.rewards import strict_answer, write_answer

Row = Mapping[str, Any]

_EXAMPLES_FILE = "examples.jsonl"
_SUMMARY_FILE = "summary.json"
_IMAGES_FOLDER = "images"
_VERL_TEMPLATES = Path(__file__).with_name("templates")
_UNRECORDED_LIMITS = ImageLimits(max_side=2048)
_SAME_PLACE_KM = 1.0
_COARSE_FROM_KM = 25

_log = logging.getLogger(__name__)


@checked
class ExamplesPlan:
    """Which attempts of a run become examples. The fields are the options of `train examples`."""

    run: Path | str
    out: Path | str
    within_km: Annotated[float, Field(ge=0)] = 25.0
    dataset: Path | str | None = None
    """Keeps to the samples that it has, by id, and takes their photos from it."""
    setups: OneOrMany[str] = ()
    prompt: str | Path | None = None
    answers_only: bool = False
    per_photo: Annotated[int, Field(ge=1)] | None = None
    verl: bool = False
    split: str | None = None


class ExamplesSummary(BaseModel):
    """What a folder of examples was made from, and what was left out."""

    version: int = FORMAT_VERSION
    run: str
    within_km: float
    attempts: dict[str, int]
    """How many were kept, by setup."""
    examples: int
    """An attempt gives one for each of its tool rounds, and one for its answer."""
    left_out: dict[str, int]
    prompts: list[str]
    positions: CoarsePositions


class _ChatMessage(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "user", "assistant", "tool"]
    content: list[dict[str, str]]


class _ExampleRow(BaseModel):
    prompt: list[_ChatMessage] = Field(min_length=1)
    completion: list[_ChatMessage] = Field(min_length=1, max_length=1)
    images: list[str] = Field(min_length=1)
    tools: list[dict[str, Any]] = []


class _LeftOut(Exception):
    """An attempt makes no example. The text gives the reason, by which attempts are counted."""


class _ExampleMaker:
    def __init__(self, run: Run, plan: ExamplesPlan) -> None:
        self._run, self._answers_only = run, plan.answers_only
        self._setups = {setup.name: setup for setup in run.setups()}
        prompt = plan.prompt or ("direct" if plan.answers_only else None)
        self._prompt = load_prompt(prompt) if prompt else None
        self._decimals = 2 if plan.within_km >= _COARSE_FROM_KM else 4

    def rows_of(self, attempt: Row) -> tuple[str, list[dict[str, Any]]]:
        """Return the prompt's name and a row for each of the model's turns, or raise `_LeftOut`.

        With a row a turn, no loss falls on what a tool said.
        """
        key, setup = attempt["attempt"], self._setups[attempt["setup"]]
        details = self._run.details([key])[key]
        stored = self._run.transcripts([key]).get(key, [])
        # Worked examples from other places came before the last question, and are dropped.
        asked = max((n for n, m in enumerate(stored) if m["role"] == "user"), default=0)
        own = stored[asked : asked + 1] if self._answers_only else stored[asked:]
        said = self._final_words(attempt, details, own)
        try:
            messages = self._messages(setup, attempt["id"], own[:-1] or own)
        except PhotoError:
            raise _LeftOut("its pictures are missing or changed (see --dataset)") from None
        prompt = self._prompt or _prompt_of(setup, stored, asked)
        pictures = tuple(messages[0].pictures())
        offered = setup.tools.split(",") if setup.tools and not self._answers_only else []
        tools = tools_of(specs_of(offered, len(pictures)))
        before, rows = Question(prompt, pictures).messages, []
        for message in [*messages[1:], Message("assistant", (Text(said),))]:
            if message.role == "assistant":
                row = {"prompt": chat_of(before), "completion": chat_of([message]), "tools": tools}
                rows.append(row | {"images": [p for earlier in before for p in earlier.pictures()]})
            before.append(message)
        return prompt.name, rows

    def _final_words(self, attempt: Row, details: Details, own: Sequence[Row]) -> str:
        point = Point(attempt["lat"], attempt["lon"])
        said = write_answer(point, attempt["city"], attempt["country"], self._decimals)
        if not self._answers_only:
            _check_reasoning(details, has_transcript=bool(own))
            # `details.reasoning` also holds what was said in earlier rounds.
            thought = _words(own[-1], "reasoning") if own else details.reasoning
            said = f"{reasoning_text(details.reply, thought)}\n\n{said}".strip()
        if strict_answer(said) is None:
            raise _LeftOut("its answer cannot be put in the strict form")
        return said

    def _messages(self, setup: Setup, sample_id: str, stored: Sequence[Row]) -> list[Message]:
        parts = [
            picture
            for message in stored
            for part in message["parts"]
            for picture in ([part] if part["type"] == "picture" else part.get("pictures", ()))
        ]
        if not parts:
            sent = pictures_sent(self._run, setup, sample_id, _UNRECORDED_LIMITS)
            return [Message("user", tuple(sent))]
        made = make_again(self._run, setup, sample_id, parts)
        pictures = dict(zip((part["sha256"] for part in parts), made, strict=True))
        return [
            Message(message["role"], tuple(_part(part, pictures) for part in message["parts"]))
            for message in stored
        ]


def _check_reasoning(details: Details, *, has_transcript: bool) -> None:
    prose = reasoning_text(details.reply, details.reasoning)
    if details.tool_log and not has_transcript:
        raise _LeftOut("it used tools, and the run did not keep their pictures")
    if not (prose or details.tool_log):
        raise _LeftOut("no reasoning (see --answers-only)")
    looked = any(call.ran and call.name == "imagery" for call in details.tool_log)
    if not looked and claims_map_check(prose):
        raise _LeftOut("it claims a map check or search that never ran")


def _prompt_of(setup: Setup, stored: Sequence[Row], asked: int) -> Prompt:
    """Return the prompt of an attempt. An imported reply's is unknown, so it gets the default."""
    if not (words := setup.settings.get("prompt")):
        return PROMPTS[DEFAULT_PROMPT]
    if not stored:
        return Prompt(setup.prompt, words["user"], words["system"])
    system = _words(stored[0], "text") if stored[0]["role"] == "system" else ""
    return Prompt(setup.prompt, _words(stored[asked], "text"), system)


def _words(message: Row, kind: str) -> str:
    return "\n\n".join(part["text"] for part in message["parts"] if part["type"] == kind)


def _part(stored: Mapping[str, Any], pictures: Mapping[str, Picture]) -> Part:
    if stored["type"] == "picture":
        return pictures[stored["sha256"]]
    if stored["type"] in ("text", "reasoning"):
        return Text(stored["text"])
    call = ToolCall(stored["id"], stored["name"], stored.get("arguments", {}))
    if stored["type"] == "tool_call":
        return call
    shown = tuple(pictures[picture["sha256"]] for picture in stored["pictures"])
    return ToolResult(call, stored["text"], shown)


@checks_arguments
def write_examples(plan: ExamplesPlan, progress: CheckedProgress = silent) -> ExamplesSummary:
    """Write a folder for `train_sft`, in place of any examples that it held."""
    out = expand_home(plan.out)
    if not read_versioned(out / _SUMMARY_FILE, dict):
        refuse_other_files(out)
    with Run.open(plan.run, setups=plan.setups) as run, scratch_folder(out.parent) as scratch:
        summary = _write(run, plan, scratch, progress)
        used = [setup for setup in run.setups() if setup.name in summary.attempts]
        if theirs := {s.model for s in used if s.is_imported or is_hosted(ModelChoice(s.model))}:
            warning = "Some providers' terms forbid training on their replies. Read those for: %s."
            _log.warning(warning, ", ".join(sorted(theirs)))
        out.mkdir(exist_ok=True)
        shutil.rmtree(out / _IMAGES_FOLDER, ignore_errors=True)
        for name in ("verl.parquet", "verl.sh", "verl_reward.py"):
            (out / name).unlink(missing_ok=True)
        for made in scratch.iterdir():
            shutil.move(made, out / made.name)
    return summary


def _write(run: Run, plan: ExamplesPlan, folder: Path, progress: Progress) -> ExamplesSummary:
    left_out, kept, prompts = Counter[str](), Counter[str](), Counter[str]()
    places: list[Position] = []
    questions: dict[str, tuple[Row, Position]] = {}
    maker, count = _ExampleMaker(run, plan), 0
    attempts = _near_attempts(run, plan, left_out).sort("id", "km", "attempt")
    seen: defaultdict[str, set[int]] = defaultdict(set)
    (folder / _IMAGES_FOLDER).mkdir()
    with (folder / _EXAMPLES_FILE).open("w", encoding="utf-8") as file:
        for done, attempt in enumerate(attempts.iter_rows(named=True), start=1):
            progress("Making examples", done, attempts.height)
            try:
                if len(seen[attempt["id"]]) == plan.per_photo:
                    raise _LeftOut("nearer attempts filled --per-photo")
                prompt_name, rows = maker.rows_of(attempt)
                for row in rows:
                    row["images"] = [_saved(folder, picture) for picture in row["images"]]
                if (content := hash(repr(rows[-1] | {"tools": None}))) in seen[attempt["id"]]:
                    raise _LeftOut("the same as another example")
            except _LeftOut as reason:
                left_out[str(reason)] += 1
                continue
            seen[attempt["id"]].add(content)
            rows = [row | {"id": attempt["id"], "setup": attempt["setup"]} for row in rows]
            file.writelines(json.dumps(row) + "\n" for row in rows)
            count += len(rows)
            kept[attempt["setup"]] += 1
            prompts[prompt_name] += 1
            places.append(truth := (attempt["true_lat"], attempt["true_lon"]))
            if plan.verl:
                questions[json.dumps([rows[0]["prompt"], rows[0]["images"]])] = rows[0], truth
    if not count:
        reasons = "; ".join(f"{number:,}: {reason}" for reason, number in left_out.items())
        raise InputError(f"No attempt makes an example. Left out: {reasons or 'none'}.")
    if plan.verl:
        _write_verl(folder, list(questions.values()))
    summary = ExamplesSummary(
        run=run.folder.resolve().name,
        within_km=plan.within_km,
        attempts=dict(kept.most_common()),
        examples=count,
        left_out=dict(left_out.most_common()),
        prompts=[name for name, _ in prompts.most_common()],
        positions=places,
    )
    (folder / _SUMMARY_FILE).write_text(summary.model_dump_json() + "\n", "utf-8")
    return summary


def _near_attempts(run: Run, plan: ExamplesPlan, left_out: Counter[str]) -> pl.DataFrame:
    attempts = run.attempts()
    needs = {
        "no answer": pl.col("outcome") == "answered",
        f"further than {plan.within_km:g} km": pl.col("km") <= plan.within_km,
        "a distance but no coordinates": pl.col("lat").is_not_null(),
    }
    if plan.dataset is not None:
        ids = _take_photos_from(open_dataset(plan.dataset, split=plan.split), run)
        needs = {f"not in {plan.dataset}": pl.col("id").is_in(ids), **needs}
    for reason, need in needs.items():
        before, attempts = attempts.height, attempts.filter(need)
        if before > attempts.height:
            left_out[reason] = before - attempts.height
    return attempts


def _take_photos_from(given: Dataset, run: Run) -> list[str]:
    """Make the run find its photos in another dataset, by id, and return that one's ids."""
    by_id = {sample.id: sample for sample in given.samples}
    # Ids such as 1.jpg recur between datasets, and a wrong join would teach wrong answers.
    for id_, lat, lon in run.samples().select("id", "true_lat", "true_lon").iter_rows():
        if id_ in by_id and distance_km(by_id[id_].position, Point(lat, lon)) > _SAME_PLACE_KM:
            raise InputError(f"{given.source} is another dataset: its '{id_}' is at another place.")

    class ById(Dataset):
        def paths_of(self, sample: Sample) -> list[Path]:
            return given.paths_of(by_id[sample.id])

    run.photos = ById(given.source, given.samples)
    return list(by_id)


def _saved(folder: Path, picture: Picture) -> str:
    """Save a picture under its hash, since a photo's own name may tell its place."""
    suffix = "png" if picture.media_type == "image/png" else "jpg"
    name = f"{_IMAGES_FOLDER}/{hashlib.sha256(picture.data).hexdigest()[:32]}.{suffix}"
    if not (folder / name).exists():
        (folder / name).write_bytes(picture.data)
    return name


def _write_verl(folder: Path, asked: Sequence[tuple[Row, Position]]) -> None:
    """Write each question with its truth, the reward function that reads it, and the settings."""

    def text_of(message: Row) -> str:
        return "".join(part.get("text", "<image>") for part in message["content"])

    rows = [
        {
            "data_source": "geotell",
            "prompt": [{"role": m["role"], "content": text_of(m)} for m in row["prompt"]],
            "images": [{"bytes": (folder / name).read_bytes()} for name in row["images"]],
            "ability": "geolocation",
            "reward_model": {
                "style": "rule",
                "ground_truth": json.dumps({"latitude": lat, "longitude": lon}),
            },
            "extra_info": {"split": "train", "index": index, "id": row["id"]},
        }
        for index, (row, (lat, lon)) in enumerate(asked)
    ]
    pl.DataFrame(rows).write_parquet(folder / "verl.parquet", row_group_size=256)
    for template in _VERL_TEMPLATES.glob("verl*.txt"):
        shutil.copyfile(template, folder / template.stem)


def read_examples(given: Path | str) -> tuple[ExamplesSummary, list[Row]]:
    """Read and check a folder of examples, making each picture's path absolute."""
    path = expand_home(given).absolute()
    path = path if path.is_file() else path / _EXAMPLES_FILE
    summary = read_versioned(path.parent / _SUMMARY_FILE, ExamplesSummary)
    if summary is None or path.suffix != ".jsonl" or not path.is_file():
        raise InputError(f"{given} is not a folder that `geotell train examples` wrote.")
    if not (rows := list(_rows(path))):
        raise InputError(f"{path} holds no examples.")
    return summary, rows


def _rows(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if not (line := line.removeprefix(b"\xef\xbb\xbf").strip()):
                continue
            where = f"{path}, line {number}"
            with input_errors(where):
                row = _ExampleRow.model_validate_json(line).model_dump()
            row["images"] = [path.parent / name for name in row["images"]]
            if lost := [name for name in row["images"] if not name.is_file()]:
                raise InputError(f"{where}: the picture {lost[0]} is missing.")
            places = sum(p.get("type") == "image" for m in row["prompt"] for p in m["content"])
            if places != len(row["images"]):
                raise InputError(f"{where}: {len(row['images'])} pictures for {places} places.")
            yield row


def readable_samples(dataset: Dataset) -> list[Sample]:
    """Leave out the broken photos now, so that none can end a long job, and those with no fix."""

    def fault_of(sample: Sample) -> tuple[str, str]:
        try:
            for picture in SampleFiles(tuple(dataset.paths_of(sample)), frames=1).read()[0]:
                picture.prepared(ImageLimits(max_side=32))
        except PhotoError as error:
            return sample.id, str(error)
        return sample.id, "it is at (0, 0)" if sample.position.is_placeholder else ""

    found = spread(fault_of, dataset.samples, threads=worker_count())
    if faults := {id_: fault for id_, fault in found if fault}:
        first = f"The first is '{min(faults)}': {faults[min(faults)]}"
        if len(faults) == len(dataset.samples):
            raise InputError(f"No sample of {dataset.source} can be trained on. {first}")
        _log.warning("%d of %d samples are left out. %s", len(faults), len(dataset.samples), first)
    return [sample for sample in dataset.samples if sample.id not in faults]
