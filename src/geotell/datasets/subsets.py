"""Draws a seeded subset of a dataset and writes it as a manifest."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from geotell.datasets.manifests import write_manifest
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.datasets.settings import read_settings, write_settings
from geotell.geo.gazetteer import countries_at, find_country
from geotell.support.arguments import checks_arguments
from geotell.support.errors import InputError


@checks_arguments
def sample_dataset(
    path: Path | str,
    out: Path | str,
    *,
    n: int = 300,
    seed: int = 0,
    stratify: bool = False,
    columns: Mapping[str, str] | None = None,
) -> list[Sample]:
    """Writes the subset to the CSV file `out`, which points at the images where they are."""
    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out} must end in .csv")
    dataset = open_dataset(path, columns=columns)
    check_replaceable(out, dataset, "subset")
    chosen = draw(dataset.samples, n, seed, stratify=stratify)
    subset = {"of": dataset.source.name, "size": len(dataset.samples), "n": n, "seed": seed}
    return write_subset(out, dataset, chosen, {"subset": subset | {"stratify": stratify}})


def check_replaceable(out: Path, dataset: Dataset, kind: str) -> None:
    """A command replaces only a file of the kind that it writes itself."""
    if out.exists() and (out.samefile(dataset.source) or kind not in read_settings(out)):
        raise InputError(f"{out} exists and is not a {kind} to replace. Choose another --out.")


def write_subset(
    out: Path, dataset: Dataset, samples: Sequence[Sample], settings: Mapping[str, object]
) -> list[Sample]:
    """Returns the samples as they were written, with their files relative to `out`."""
    folder = out.parent.resolve()

    def files_of(sample: Sample) -> str:
        paths = (Path(os.path.relpath(path, folder)) for path in dataset.paths_of(sample))
        return "|".join(path.as_posix() for path in paths)

    moved = [replace(sample, file=files_of(sample)) for sample in samples]
    write_settings(out, {**dataset.settings, **settings})
    write_manifest(out, moved)
    return moved


def draw(samples: Sequence[Sample], n: int, seed: int, *, stratify: bool = False) -> list[Sample]:
    """Ranks samples by a hash of the seed and the id, so the order of the rows plays no part.

    With `stratify`, each country keeps its share, to the nearest sample.
    """
    if not 1 <= n <= len(samples):
        raise InputError(f"cannot draw {n} from a dataset of {len(samples)} samples")

    def rank(name: str) -> bytes:
        return hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest()

    groups: dict[str, list[str]] = defaultdict(list)
    names = countries_of(samples) if stratify else [""] * len(samples)
    for sample, name in zip(samples, names, strict=True):
        groups[name].append(sample.id)
    shares = {name: divmod(n * len(ids), len(samples)) for name, ids in groups.items()}
    spare = n - sum(whole for whole, _ in shares.values())
    rounded_up = sorted(groups, key=lambda name: (-shares[name][1], rank(name)))[:spare]
    chosen: set[str] = set()
    for name, ids in groups.items():
        chosen.update(sorted(ids, key=rank)[: shares[name][0] + (name in rounded_up)])
    return [sample for sample in samples if sample.id in chosen]


def countries_of(samples: Sequence[Sample]) -> list[str]:
    """The ISO code of the country that the table gives, or else of the one at the position."""
    stated = [find_country(sample.country or "") for sample in samples]
    points = [s.position for s, country in zip(samples, stated, strict=True) if not country]
    located = iter(countries_at([p.lat for p in points], [p.lon for p in points]))
    return [country.code if country else next(located) for country in stated]
