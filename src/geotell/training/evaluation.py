"""`--eval`: the scoring of an adapter on held-out photos before, during and after training."""

import json
import logging
import shutil
from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from geotell.datasets.sample import Dataset
from geotell.geo.point import distance_km, geoscore
from geotell.messages import Question
from geotell.models.local.generative import GenerationOptions, Writer, default_batch_size
from geotell.models.local.trained import Position
from geotell.replies.reply import read_reply
from geotell.runs.runner import count_near
from geotell.support.errors import InputError
from geotell.training.folder import EVAL_CURVE, JobFolder
from geotell.training.inputs import readable_samples
from geotell.training.plans import Evaluation

EVALUATIONS = 4
"""How often a model is scored once training has begun."""

_log = logging.getLogger(__name__)


class Evaluator:
    def __init__(
        self,
        dataset: Dataset,
        trained: Sequence[Position],
        question_about: Callable[[list[Path]], Question],
    ) -> None:
        self.samples = readable_samples(dataset)
        self._question_of = lambda sample: question_about(dataset.paths_of(sample))
        if len(self.samples) < 2:
            raise InputError("--eval needs at least 2 samples.")
        if near := count_near(trained, self.samples):
            _log.warning(
                "%d samples of --eval lie within 25 km of the training photos, so their scores "
                "will flatter the model. Divide the photos with `geotell dataset split`.",
                near,
            )

    def score(self, trainer: Any, max_tokens: int, folder: JobFolder) -> None:
        """Log the mean GeoScore and save the adapter, if this is a step for that."""
        step, steps = trainer.state.global_step, trainer.state.max_steps
        if step not in {ceil(steps * n / EVALUATIONS) for n in range(EVALUATIONS + 1)}:
            return
        model = trainer.accelerator.unwrap_model(trainer.model).eval()
        writer = Writer(model, trainer.processing_class, GenerationOptions(max_tokens))
        scores, size = [], default_batch_size()
        with PartialState().split_between_processes(self.samples) as own:
            for batch in (own[start : start + size] for start in range(0, len(own), size)):
                replies = writer.prepare(list(map(self._question_of, batch)))()
                for reply, sample in zip(replies, batch, strict=True):
                    guess = read_reply(reply.text, stop=reply.stop).point
                    scores.append(geoscore(distance_km(guess, sample.position)) if guess else 0.0)
        scores = gather_object(scores)
        if trainer.is_world_process_zero():
            model.save_pretrained(folder.scored(step))
            (folder.scored(step) / "scores.json").write_text(json.dumps(scores))
        trainer.log({EVAL_CURVE: fmean(scores)})
        model.train()


def keep_best(folder: JobFolder, steps: Sequence[int]) -> Evaluation:
    """Put the best of the trained adapters that were scored at these steps in the folder."""
    scores = {n: json.loads((folder.scored(n) / "scores.json").read_text()) for n in steps}
    means = {step: round(fmean(values), 1) for step, values in scores.items()}
    best = max(reversed(steps[1:]), key=means.__getitem__)
    shutil.copy(folder.scored(best) / "adapter_model.safetensors", folder.path)
    gains = [after - before for before, after in zip(scores[0], scores[best], strict=True)]
    gain, margin = fmean(gains), 1.96 * stdev(gains) / len(gains) ** 0.5
    return Evaluation(len(gains), means, best, (round(gain - margin), round(gain + margin)))
