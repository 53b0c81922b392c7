"""`train sft`: TRL's SFTTrainer on a folder of examples."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import datasets
import trl
from jinja2 import TemplateError

from geotell.models.local.chat import template_takes_tools
from geotell.support.errors import InputError
from geotell.training.adapter_job import AdapterJob, TrainingData
from geotell.training.example_files import Row, read_examples

# Short examples go through the model together, and long ones one by one.
_TOKENS_AT_ONCE = 2048
_WARM_UP_SHARE = 0.05

_log = logging.getLogger(__name__)


class SftJob(AdapterJob):
    @cached_property
    def data(self) -> TrainingData:
        summary, rows = read_examples(self.plan.data)
        plain = [row for row in rows if not row["tools"]]
        if len(plain) < len(rows) and not template_takes_tools(self.processor):
            cause = f"The chat template of {self.plan.model} has no place for tools"
            if not plain:
                raise InputError(f"{cause}, and every example uses them.")
            _log.warning("%s, so %d examples are left out.", cause, len(rows) - len(plain))
            rows = plain
        description = {
            "folder": Path(self.plan.data).resolve().name,
            "examples": len(rows),
            "run": summary.run,
            "within_km": summary.within_km,
            "attempts": summary.attempts,
        }
        rendered = [self._rendered(row) for row in rows]
        return TrainingData(rendered, description, summary.positions, summary.prompts)

    def own_settings(self) -> dict[str, Any]:
        return {"method": "sft"}

    def text_of(self, row: Row) -> str:
        return str(row["prompt"] + row["completion"])

    def tokens_held(self, longest: int) -> int:
        return longest * self._at_once(longest)

    def trainer(self, model: Any, arguments: dict[str, Any], **common: Any) -> Any:
        def with_pictures(batch: dict[str, Any]) -> dict[str, Any]:
            return batch | {"images": [self.pictures(paths) for paths in batch["images"]]}

        at_once = self._at_once(self.estimate.longest_tokens)
        config = trl.SFTConfig(
            **arguments,
            per_device_train_batch_size=at_once,
            gradient_accumulation_steps=self.plan.batch // at_once,
            warmup_steps=_WARM_UP_SHARE,
            # TRL would cut through a picture's tokens. The pictures are limited instead.
            max_length=None,
        )
        rows = datasets.Dataset.from_list(list(self.data.rows)).with_transform(with_pictures)
        return trl.SFTTrainer(model, config, train_dataset=rows, **common)

    def _at_once(self, longest: int) -> int:
        batch = self.plan.batch
        most = min(batch, max(1, _TOKENS_AT_ONCE // longest))
        return max(count for count in range(1, most + 1) if batch % count == 0)

    def _rendered(self, row: Row) -> Row:
        """As text, since TRL's collator for pictures does not tell the template of the tools."""
        chat = {"prompt": row["prompt"], "completion": row["completion"]}
        try:
            texts = trl.apply_chat_template(chat, self.processor, tools=row["tools"])
        except (TemplateError, ValueError) as error:
            raise InputError(f"{self.plan.model} cannot take an example: {error}") from None
        return {**texts, "images": row["images"]}
