"""`local`'s GeoScore, with all of its places, beside that of the plain prototype."""

from tempfile import TemporaryDirectory

import geotell
from benchmarks.harness import SHARED_DATA, Row

PROTOTYPE_SCORES = {"osv5m": 1779, "im2gps": 2787}
"""Given figures, for the whole sets. docs/local-models.md describes the prototype."""


def measure(quick: bool) -> list[Row]:
    return [score_row(photos, prototype) for photos, prototype in PROTOTYPE_SCORES.items()]


def score_row(photos: str, prototype: int) -> Row:
    manifest = SHARED_DATA / "photos" / photos / "manifest.csv"
    with TemporaryDirectory() as folder:
        geotell.run(geotell.Plan(manifest, models=["local"], out=folder))
        (setup,) = geotell.score(folder).to_json()["setups"]
    score = setup["geoscore_mean"]
    return Row(
        f"`local`, mean GeoScore on {setup['n']} photos of {photos}",
        f"{score:.0f}",
        f"plain prototype: {prototype}",
        f"{score / prototype:.2f}×",
        "higher",
        score > prototype,
    )
