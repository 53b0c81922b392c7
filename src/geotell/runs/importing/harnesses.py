"""Opens what `import` is given: a table, a data frame, an Inspect log or OpenAI batch output.

A harness's records are turned into the columns of geotell's own export.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from geotell.replies.outcome import Outcome
from geotell.support.errors import InputError
from geotell.tables.columns import Role
from geotell.tables.formats import object_records
from geotell.tables.reader import Table, read_table

_ENDINGS = {
    "content_filter": Outcome.REFUSED,
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), Outcome.TRUNCATED),
    **dict.fromkeys(("model_length", "tool_calls"), Outcome.TRUNCATED),
}
_INSPECT_INPUTS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_INSPECT_OBJECTS = ("output", "model_usage", "error", "limit", "attachments")
_MOST_BYTES_IN_A_SAMPLE = 2**29
_FRAME = Path("the data frame")

Fields = dict[str, Any]


def open_replies(given: Any, roles: Iterable[Role], columns: Mapping[str, str] | None) -> Table:
    if not isinstance(given, str | os.PathLike):
        if not hasattr(given, "columns"):
            raise InputError(f"A path or a data frame was expected, not {type(given).__name__}.")
        rows = given.to_dicts() if hasattr(given, "to_dicts") else given.to_dict("records")
        return Table(_FRAME, *object_records(_FRAME, enumerate(rows, 1)), columns)
    path = Path(given)
    if path.suffix.lower() == ".eval":
        return _as_table(path, _samples_in_log(path), _inspect_row)
    table = read_table(path, roles, columns=columns)
    headings = set() if "reply" in table.chosen else set(table.headings)
    if {"custom_id", "response"} <= headings and {"response.body", "error.code"} & headings:
        return _as_table(path, _objects(table, ("response", "error")), _batch_row)
    if {"epoch", "output.choices", "model_usage"} <= headings:
        return _as_table(path, _objects(table, _INSPECT_OBJECTS), _inspect_row)
    return table


def _objects(table: Table, nested: Iterable[str]) -> Iterator[Fields]:
    for row in table:
        cells = dict(zip(table.headings, row.cells, strict=False))
        yield cells | {name: json.loads(cells.get(name) or "null") for name in nested}


def _as_table(path: Path, records: Iterable[Fields], convert: Callable[[Fields], Fields]) -> Table:
    rows: list[Fields] = []
    try:
        for record in records:
            rows.append(convert(record))
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        where = f"{path}, record {len(rows) + 1}"
        raise InputError(f"{where} is not as its harness writes it: {error!r}") from None
    # A request that failed names no model.
    model = next((row["setup"] for row in rows if row.get("setup")), "")
    for row in rows:
        row |= {"setup": model, "outcome": Outcome.ERROR if row.get("error") else row["outcome"]}
    return Table(path, *object_records(path, enumerate(rows, 1)))


def _joined(content: Any, key: str) -> str:
    """Join one field of a message's parts. A message that has no parts is all text."""
    parts = [{"text": content}] if isinstance(content, str) else content or []
    return "\n".join(part[key] for part in parts if part.get(key))


def _batch_row(line: Fields) -> Fields:
    """Read a result of the Chat Completions or the Responses API."""
    response = line["response"] or {}
    body, status = response.get("body") or {}, response.get("status_code", 200)
    if (error := line["error"] or body.get("error")) or str(status) != "200":
        cause = error.get("message") or error.get("code") if isinstance(error, dict) else error
        cause = f"HTTP {status}: {cause}" if response else cause or "Unknown."
        return {"id": line["custom_id"], "reply": "", "error": cause}
    usage = body.get("usage") or {}
    if choices := body.get("choices"):
        message, ending = choices[0]["message"], choices[0].get("finish_reason")
        reply, refusal = _joined(message.get("content"), "text"), message.get("refusal")
        reasoning = message.get("reasoning_content") or message.get("reasoning")
    else:
        items, ending = body.get("output", []), (body.get("incomplete_details") or {}).get("reason")
        said = [part for item in items if item["type"] == "message" for part in item["content"]]
        reply, refusal = _joined(said, "text"), _joined(said, "refusal")
        reasoning = _joined([part for item in items for part in item.get("summary", ())], "text")
    return {
        "id": line["custom_id"],
        "outcome": Outcome.REFUSED if refusal else _ENDINGS.get(ending),
        "reply": reply or refusal,
        "reasoning": reasoning,
        **dict.fromkeys(("setup", "served_model"), body.get("model")),
        "input_tokens": usage.get("prompt_tokens", usage.get("input_tokens")),
        "output_tokens": usage.get("completion_tokens", usage.get("output_tokens")),
    }


def _samples_in_log(path: Path) -> Iterator[Fields]:
    # Inspect compresses with Zstandard, which the standard library has from Python 3.14.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(path) as log:
            # A sample that was tried again is there twice, and the later one counts.
            for name, member in {each.filename: each for each in log.infolist()}.items():
                if member.file_size > _MOST_BYTES_IN_A_SAMPLE:
                    raise InputError(f"{path}: {name[:200]} is too large to be a sample.")
                if name.startswith("samples/") and name.endswith(".json"):
                    yield json.loads(log.read(member))
    except (zipfile.BadZipFile, ZstdError, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole Inspect log: {error}") from None


def _inspect_row(sample: Fields) -> Fields:
    output = sample["output"]
    choice: Fields = next(iter(output.get("choices", ())), {})
    content = choice.get("message", {}).get("content")
    parts = [{"text": content}] if isinstance(content, str) else content or []
    # The model under test is asked before any grader.
    usages: Fields = sample.get("model_usage") or {"": {}}
    model, usage = next(iter(usages.items()))
    ending = "max_tokens" if sample.get("limit") else choice.get("stop_reason", "")
    attachments = sample.get("attachments") or {}

    def joined(texts: Iterable[str | None]) -> str:
        # Inspect may keep a long text apart, as an attachment.
        keys = ((text.removeprefix("attachment://"), text) for text in texts if text)
        return "\n".join(attachments.get(key, text) for key, text in keys)

    return {
        "id": sample["id"],
        "repeat": int(sample["epoch"]) - 1,
        "outcome": _ENDINGS.get(ending),
        "reply": joined(part.get("text") for part in parts),
        "reasoning": joined(p.get("summary" if p.get("redacted") else "reasoning") for p in parts),
        "error": (sample.get("error") or {}).get("message"),
        "setup": model,
        "served_model": output["model"] if choice else None,
        "input_tokens": sum(usage.get(name) or 0 for name in _INSPECT_INPUTS) if usage else None,
        "output_tokens": usage.get("output_tokens"),
        "cost": usage.get("total_cost"),
        "seconds": output.get("time"),
    }
