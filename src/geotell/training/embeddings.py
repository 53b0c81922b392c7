"""Embeds a dataset's photos once, and keeps the vectors by the contents of the files."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from geotell.datasets.sample import Dataset, Sample
from geotell.media.prepare import NO_LIMITS
from geotell.models.local.contrastive import ContrastiveLocator
from geotell.runs.sample_media import SampleFiles
from geotell.runs.store.stamps import stamp_of
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress
from geotell.support.workers import spread
from geotell.training.readable import without_faulty

Vectors = NDArray[np.float32]

_APPLICATION_ID = 0x67656D62
_TASK = "Embedding photos"


@dataclass(frozen=True)
class _Embedder:
    """It holds no weights, so a Ray worker can take it."""

    locator: ContrastiveLocator

    def __call__(self, job: tuple[str, tuple[Path, ...]]) -> tuple[str, Vectors | str]:
        digest, paths = job
        try:
            pictures = [picture.prepared(NO_LIMITS) for picture in SampleFiles(paths).read()[0]]
            return digest, self.locator.embed(pictures).mean(axis=0)
        except PhotoError as error:
            return digest, str(error)


def embed_dataset(
    dataset: Dataset,
    locator: ContrastiveLocator,
    kept_in: Path,
    ray: str | None,
    progress: Progress,
) -> tuple[list[Sample], Vectors]:
    """The samples that can be read, and a row for each."""
    digests: dict[str, str] = {}
    faults: dict[str, str] = {}
    jobs: dict[str, tuple[Path, ...]] = {}
    for sample in dataset.samples:
        paths = tuple(dataset.paths_of(sample))
        try:
            digests[sample.id] = stamp_of(paths).digest
            jobs[digests[sample.id]] = paths
        except (PhotoError, OSError) as error:
            faults[sample.id] = str(error)
    # With nothing to embed, this fails before the model is loaded.
    if not jobs:
        without_faulty(dataset, faults)

    with _opened(kept_in) as db:
        encoder, _ = locator.load()
        model = json.dumps([encoder.fingerprint, locator.profile.identity["method"]])
        rows = db.execute("SELECT photo, vector FROM embeddings WHERE model = ?", (model,))
        vectors = {photo: np.frombuffer(data, "<f4") for photo, data in rows if photo in jobs}
        broken: dict[str, str] = {}
        lacking = [job for job in jobs.items() if job[0] not in vectors]
        for digest, made in spread(
            _Embedder(locator),
            lacking,
            threads=encoder.threads + 1,
            ray_address=ray,
            wants_gpu=True,
        ):
            if isinstance(made, str):
                broken[digest] = made
            else:
                vectors[digest] = made
                row = model, digest, made.astype("<f4").tobytes()
                db.execute("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", row)
            progress(_TASK, len(vectors) + len(broken), len(jobs))
    faults |= {id_: broken[digest] for id_, digest in digests.items() if digest in broken}
    samples = without_faulty(dataset, faults)
    return samples, np.array([vectors[digests[sample.id]] for sample in samples])


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    is_new = not path.exists() or not path.stat().st_size
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            if is_new:
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            elif db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise sqlite3.DatabaseError("it holds something else")
            db.execute("PRAGMA synchronous = OFF")
            db.execute(
                "CREATE TABLE IF NOT EXISTS embeddings"
                " (model TEXT, photo TEXT, vector BLOB, PRIMARY KEY (model, photo))"
            )
            yield db
    except sqlite3.Error as error:
        raise InputError(f"Cannot keep embeddings in {path}: {error}. See --embeddings.") from None
