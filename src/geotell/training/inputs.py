"""What training reads: a folder of examples, or the readable samples of a dataset."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from geotell.datasets.sample import Dataset, Sample
from geotell.media.picture import ImageLimits
from geotell.models.local.trained import FORMAT_VERSION, CoarsePositions, read_versioned
from geotell.runs.sample_media import SampleFiles
from geotell.support.checking import input_errors
from geotell.support.errors import InputError, PhotoError
from geotell.support.workers import spread

EXAMPLES_FILE = "examples.jsonl"
SUMMARY_FILE = "summary.json"

Row = Mapping[str, Any]

_log = logging.getLogger(__name__)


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


def read_examples(given: Path | str) -> tuple[ExamplesSummary, list[Row]]:
    """Read and check a folder of examples, making each picture's path absolute."""
    path = Path(given).expanduser().absolute()
    path = path if path.is_file() else path / EXAMPLES_FILE
    fields = read_versioned(path.parent / SUMMARY_FILE)
    if fields is None or path.suffix != ".jsonl" or not path.is_file():
        raise InputError(f"{given} is not a folder that `geotell train examples` wrote.")
    with input_errors(path.parent / SUMMARY_FILE):
        summary = ExamplesSummary.model_validate(fields)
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
    """Leave out the broken photos now, so that none can end a long job."""

    def fault_of(sample: Sample) -> tuple[str, str]:
        try:
            for picture in SampleFiles(tuple(dataset.paths_of(sample)), frames=1).read()[0]:
                picture.prepared(ImageLimits(max_side=32))
        except PhotoError as error:
            return sample.id, str(error)
        return sample.id, ""

    found = spread(fault_of, dataset.samples, threads=min(8, os.cpu_count() or 1))
    return without_faulty(dataset, {id_: fault for id_, fault in found if fault})


def without_faulty(dataset: Dataset, faults: Mapping[str, str]) -> list[Sample]:
    """Drop the samples that have a fault, and those at (0, 0), where a camera had no fix."""
    unplaced = {s.id: "it is at (0, 0)" for s in dataset.samples if s.position.is_placeholder}
    faults = {**unplaced, **faults}
    samples = [sample for sample in dataset.samples if sample.id not in faults]
    if faults:
        first = f"The first is '{min(faults)}': {faults[min(faults)]}"
        if not samples:
            raise InputError(f"No sample of {dataset.source} can be trained on. {first}")
        _log.warning("%d of %d samples are left out. %s", len(faults), len(dataset.samples), first)
    return samples
