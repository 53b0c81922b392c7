"""A head on `local`, learned on half of the street views and scored far from them."""

import time

import numpy as np

import geotell
from benchmarks.harness import SHARED_DATA, Row
from benchmarks.training_data import geoscores, with_interval, work_folder
from geotell.datasets.neighbours import Neighbours, positions_of

GAIN = 100
APART_KM = 25


def measure(quick: bool) -> list[Row]:
    with work_folder() as folder:
        train, began = folder / "split" / "train.csv", time.monotonic()
        trained = geotell.train_head(geotell.HeadPlan(train, folder / "head"))
        rows = [
            Row(
                f"`train head`, {trained.samples} photos in {time.monotonic() - began:.0f} s, "
                "cross-validated",
                f"{trained.with_head:.0f}",
                f"zero-shot: {trained.zero_shot:.0f}",
            )
        ]
        learned = Neighbours(positions(train))
        sets = {"jay2025": folder / "split" / "test.csv"}
        sets["osv5m"] = SHARED_DATA / "photos" / "osv5m" / "manifest.csv"
        for name, manifest in sets.items():
            run, models = folder / name, [f"clip:{trained.folder}", "local"]
            geotell.run(geotell.Plan(manifest, models, run))
            is_far = learned.nearest(positions(manifest), APART_KM)[0] < 0
            head, plain = (geoscores(run, model)[is_far] for model in models)
            has_target = name == "jay2025"
            rows.append(
                Row(
                    f"`train head`, mean GeoScore on {len(head)} photos of {name}",
                    with_interval(head),
                    f"zero-shot: {plain.mean():.0f}",
                    with_interval(head - plain, "+"),
                    f"+{GAIN}" * has_target,
                    (head - plain).mean() >= GAIN if has_target else None,
                )
            )
    return rows


def positions(manifest) -> np.ndarray:
    return positions_of(sample.position for sample in geotell.open_dataset(manifest).samples)
