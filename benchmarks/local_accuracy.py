"""`local`'s GeoScore on photos that it was not tuned on, beside a constant guess."""

import geotell
from benchmarks.harness import SHARED_DATA, Row
from benchmarks.training_data import geoscores, with_interval, work_folder

OTHER_SETS = ("osv5m", "im2gps", "global-streetscapes")


def measure(quick: bool) -> list[Row]:
    rows = []
    with work_folder() as folder:
        sets = {"jay2025": folder / "split" / "test.csv"}
        sets |= {name: SHARED_DATA / "photos" / name / "manifest.csv" for name in OTHER_SETS}
        for name, manifest in sets.items():
            run, models = folder / name, ["local", "baseline:constant"]
            geotell.run(geotell.Plan(manifest, models, run, limit=20 if quick else None))
            now, constant = (geoscores(run, model) for model in models)
            rows.append(
                Row(
                    f"`local`, mean GeoScore on {len(now)} photos of {name}",
                    with_interval(now),
                    f"constant: {constant.mean():.0f}",
                    with_interval(now - constant, "+"),
                )
            )
    return rows
