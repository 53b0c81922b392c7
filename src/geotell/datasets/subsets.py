"""Draw a seeded subset of a dataset, or split it by place, and write the manifests."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geotell.datasets.manifests import (
    copies_folder,
    read_settings,
    with_own_pictures,
    write_manifest,
    write_settings,
)
from geotell.datasets.neighbours import USUAL_APART_KM, Indices, Neighbours, Positions, positions_of
from geotell.datasets.opening import DatasetSource, open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.gazetteer import countries_named_or_at
from geotell.support.checking import AsGiven, checks_arguments
from geotell.support.errors import InputError
from geotell.support.files import expand_home


@checks_arguments
def sample_dataset(
    path: AsGiven[DatasetSource],
    out: Path | str,
    *,
    split: str | None = None,
    n: int = 300,
    seed: int = 0,
    stratify: bool = False,
    columns: Mapping[str, str] | None = None,
) -> list[Sample]:
    """Write a random subset to the CSV file `out`, in a folder that holds its pictures too."""
    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out} must end in .csv")
    dataset = open_dataset(path, split=split, columns=columns)
    _check_replaceable(out, dataset, "subset")
    chosen = draw(dataset.samples, n, seed, stratify=stratify)
    subset = {"of": dataset.source.name, "size": len(dataset.samples), "n": n, "seed": seed}
    return _write_subset(out, dataset, chosen, {"subset": subset | {"stratify": stratify}})


def _check_replaceable(out: Path, dataset: Dataset, kind: str) -> None:
    """Refuse to replace any file but an earlier `kind`, which is "subset" or "split"."""
    if out.exists() and (out.samefile(dataset.source) or kind not in read_settings(out)):
        raise InputError(f"{out} exists and is not a {kind} to replace. Choose another --out.")


def _write_subset(
    out: Path, dataset: Dataset, samples: Sequence[Sample], settings: Mapping[str, object]
) -> list[Sample]:
    """Write a manifest and its settings. Return the samples with files relative to `out`."""
    moved = with_own_pictures(dataset, samples, out.parent, copies_folder(out))
    write_settings(out, {**dataset.settings, **settings})
    write_manifest(out, moved)
    return moved


def draw(samples: Sequence[Sample], n: int, seed: int, *, stratify: bool = False) -> list[Sample]:
    """Draw `n` samples by a hash of the seed and the id, so the order of the rows plays no part.

    With `stratify`, each country keeps its share, to the nearest sample.
    """
    if not 1 <= n <= len(samples):
        raise InputError(f"cannot draw {n} from a dataset of {len(samples)} samples")
    rank = partial(_rank, seed)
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
    """Return the ISO code of each sample's stated country, or else of the one at its position."""
    return countries_named_or_at([s.country for s in samples], [s.position for s in samples])


@dataclass(frozen=True)
class Split:
    train: Sequence[Sample]
    test: Sequence[Sample]
    dropped: Sequence[Sample]
    """In neither part, since they lie too near a test sample."""


class Fold(NamedTuple):
    train: Indices
    test: Indices


@checks_arguments
def split_dataset(
    path: AsGiven[DatasetSource],
    out: Path | str,
    *,
    split: str | None = None,
    test: float = 0.2,
    apart_km: float = USUAL_APART_KM,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> Split:
    """Write train.csv and test.csv in the folder `out`, which then holds their pictures too.

    `test` is the share of the samples to test on.
    """
    if not 0 < test < 1:
        raise InputError(f"--test is a share between 0 and 1, such as 0.2, and not {test:g}.")
    if apart_km < 0:
        raise InputError(f"--apart-km is a distance of 0 or more, and not {apart_km:g}.")
    dataset = open_dataset(path, split=split, columns=columns)
    files = {part: expand_home(out) / f"{part}.csv" for part in ("train", "test")}
    for file in files.values():
        _check_replaceable(file, dataset, "split")
    parts = split_by_place(dataset.samples, test, apart_km, seed)
    how = {"of": dataset.source.name, "test": test, "apart_km": apart_km, "seed": seed}
    for part, samples in (("train", parts.train), ("test", parts.test)):
        _write_subset(files[part], dataset, samples, {"split": how | {"part": part}})
    return parts


def split_by_place(samples: Sequence[Sample], test: float, apart_km: float, seed: int) -> Split:
    """Hold out whole groups of nearby samples. The order of the rows plays no part."""
    ranked = sorted(samples, key=lambda sample: _rank(seed, sample.id))
    positions = positions_of(sample.position for sample in ranked)
    wanted = test * len(ranked)
    groups = _nearby_groups(positions, apart_km, min(wanted, len(ranked) - wanted) / 2)
    # Large groups tend to be found first, so they are put in a new order.
    groups.sort(key=lambda group: _rank(seed, f"group of {min(ranked[i].id for i in group)}"))
    chosen: list[Indices] = []
    count = 0
    for group in groups:
        if abs(count + len(group) - wanted) < abs(count - wanted):
            chosen.append(group)
            count += len(group)
    tested = np.concatenate(chosen or [min(groups, key=len)])
    test_ids = {ranked[index].id for index in tested}
    near_ids = {ranked[i].id for i in Neighbours(positions).around(positions[tested], apart_km)}
    if len(near_ids) == len(ranked):
        raise InputError(
            f"Every sample lies within {apart_km:g} km of a test sample, so none is left to train "
            "on. Lower --apart-km or --test."
        )
    return Split(
        [sample for sample in samples if sample.id not in near_ids],
        [sample for sample in samples if sample.id in test_ids],
        [sample for sample in samples if sample.id in near_ids and sample.id not in test_ids],
    )


def folds_by_place(samples: Sequence[Sample], count: int, apart_km: float, seed: int) -> list[Fold]:
    """Make folds for cross-validation. Each sample is tested in one of them."""
    positions = positions_of(sample.position for sample in samples)
    groups = _nearby_groups(positions, apart_km, len(samples) / count / 2)
    if len(groups) < count:
        raise InputError(
            f"Cross-validation needs {count} places over {apart_km:g} km apart, and the samples "
            f"lie at {len(groups)}. Add places, or lower --apart-km."
        )
    groups.sort(key=lambda group: (-len(group), _rank(seed, samples[group[0]].id)))
    parts: list[list[int]] = [[] for _ in range(count)]
    for group in groups:
        min(parts, key=len).extend(group)
    neighbours, everything = Neighbours(positions), np.arange(len(samples))
    return [
        Fold(np.setdiff1d(everything, neighbours.around(positions[part], apart_km)), np.sort(part))
        for part in parts
    ]


def _nearby_groups(positions: Positions, km: float, enough: float) -> list[Indices]:
    """Group positions into chains, in which each is within `km` of the next.

    One chain can span a continent, so a group stops growing once it has `enough` members.
    """
    neighbours = Neighbours(positions)
    is_free = np.ones(len(positions), dtype=np.bool_)
    groups = []
    for first in range(len(positions)):
        if not is_free[first]:
            continue
        group = newest = np.array([first], dtype=np.intp)
        is_free[first] = False
        while len(newest) and (len(group) == 1 or len(group) < enough):
            near = neighbours.around(positions[newest], km)
            newest = near[is_free[near]]
            is_free[newest] = False
            group = np.concatenate([group, newest])
        groups.append(group)
    return groups


def _rank(seed: int, name: str) -> bytes:
    return hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest()
