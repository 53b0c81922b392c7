"""Finds the samples that can be trained on, so that one broken photo cannot end a long job."""

import logging
import os
from collections.abc import Mapping

from geotell.datasets.sample import Dataset, Sample
from geotell.media.picture import ImageLimits
from geotell.runs.sample_media import SampleFiles
from geotell.support.errors import InputError, PhotoError
from geotell.support.workers import spread

_SMALL = ImageLimits(max_side=32)

_log = logging.getLogger(__name__)


def readable_samples(dataset: Dataset) -> list[Sample]:
    def fault_of(sample: Sample) -> tuple[str, str]:
        try:
            for picture in SampleFiles(tuple(dataset.paths_of(sample)), frames=1).read()[0]:
                picture.prepared(_SMALL)
        except PhotoError as error:
            return sample.id, str(error)
        return sample.id, ""

    found = spread(fault_of, dataset.samples, threads=min(8, os.cpu_count() or 1))
    return without_faulty(dataset, {id_: fault for id_, fault in found if fault})


def without_faulty(dataset: Dataset, faults: Mapping[str, str]) -> list[Sample]:
    """Also without those at (0, 0), which is a camera with no fix."""
    unplaced = {s.id: "it is at (0, 0)" for s in dataset.samples if s.position.is_placeholder}
    faults = {**unplaced, **faults}
    samples = [sample for sample in dataset.samples if sample.id not in faults]
    if faults:
        first = f"The first is '{min(faults)}': {faults[min(faults)]}"
        if not samples:
            raise InputError(f"No sample of {dataset.source} can be trained on. {first}")
        _log.warning("%d of %d samples are left out. %s", len(faults), len(dataset.samples), first)
    return samples
