"""Warns when a trained model is scored where it learned, or with a prompt that it did not."""

import logging
from collections.abc import Sequence

import numpy as np

from geotell.datasets.neighbours import USUAL_APART_KM, Neighbours, positions_of
from geotell.datasets.sample import Sample
from geotell.models.local.trained import ROUNDING_KM, TrainingRecord
from geotell.runs.setups import OpenSetup

_log = logging.getLogger(__name__)


def warn_about_training(setups: Sequence[OpenSetup], samples: Sequence[Sample]) -> None:
    for model in dict.fromkeys(setup.model for setup in setups):
        record: TrainingRecord | None = getattr(model.locator, "training", None)
        if record is None:
            continue
        if near := count_near(record, samples):
            _log.warning(
                "%s was trained within %g km of %d of these %d samples, so its score will flatter "
                "it. Divide the photos with `geotell dataset split`, and train on one part.",
                *(model.name, USUAL_APART_KM, near, len(samples)),
            )
        asked = {setup.prompt.name for setup in setups if setup.model is model}
        if record.prompts and asked.isdisjoint(record.prompts):
            _log.warning(
                "%s was trained with the prompt %s, and may do worse with another. See --prompt.",
                *(model.name, " and ".join(record.prompts)),
            )


def count_near(record: TrainingRecord, samples: Sequence[Sample]) -> int:
    trained = Neighbours(np.array(record.positions).reshape(-1, 2))
    asked = positions_of(sample.position for sample in samples)
    # Rounding must not make a sound split look unsound.
    found, _ = trained.nearest(asked, USUAL_APART_KM - ROUNDING_KM)
    return int((found >= 0).sum())
