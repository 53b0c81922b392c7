"""The folder that `train examples` writes and `train sft` reads."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from geotell.models.local.trained import FORMAT_VERSION, Position, read_versioned
from geotell.support.checking import input_errors
from geotell.support.errors import InputError

EXAMPLES_FILE = "examples.jsonl"
SUMMARY_FILE = "summary.json"
VERL_FILE = "verl.parquet"
IMAGES_FOLDER = "images"

Row = Mapping[str, Any]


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
    positions: list[Position]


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
    """Each picture's path is made absolute."""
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
            row["images"] = [str(path.parent / name) for name in row["images"]]
            if lost := [name for name in row["images"] if not Path(name).is_file()]:
                raise InputError(f"{where}: the picture {lost[0]} is missing.")
            places = sum(p.get("type") == "image" for m in row["prompt"] for p in m["content"])
            if places != len(row["images"]):
                raise InputError(f"{where}: {len(row['images'])} pictures for {places} places.")
            yield row


def write_verl(folder: Path, asked: Sequence[tuple[Row, Position]]) -> None:
    """A row for each question, with its truth where only the reward function sees it."""
    import polars as pl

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
    pl.DataFrame(rows).write_parquet(folder / VERL_FILE, row_group_size=256)
