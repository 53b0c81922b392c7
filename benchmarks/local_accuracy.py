"""`local`'s GeoScore on photos that it was not tuned on, beside that of its first recipe."""

import geotell
from benchmarks.harness import SHARED_DATA, Row
from benchmarks.training_data import geoscores, with_interval, work_folder
from geotell.models.registry import FIRST_LOCAL_REPO

FIRST = f"clip:{FIRST_LOCAL_REPO}"
OTHER_SETS = ("osv5m", "im2gps", "global-streetscapes")
GAIN = 200


def measure(quick: bool) -> list[Row]:
    rows = []
    with work_folder() as folder:
        sets = {"jay2025": (folder / "split" / "test.csv", GAIN)}
        sets |= {name: (SHARED_DATA / "photos" / name / "manifest.csv", 0) for name in OTHER_SETS}
        for name, (manifest, wanted) in sets.items():
            run, models = folder / name, ["local", FIRST, "baseline:constant"]
            geotell.run(geotell.Plan(manifest, models, run, limit=20 if quick else None))
            now, first, constant = (geoscores(run, model) for model in models)
            rows.append(
                Row(
                    f"`local`, mean GeoScore on {len(now)} photos of {name}",
                    with_interval(now),
                    f"first recipe: {first.mean():.0f}, constant: {constant.mean():.0f}",
                    with_interval(now - first, "+"),
                    f"{wanted:+}",
                    (now - first).mean() >= wanted,
                )
            )
    return rows
