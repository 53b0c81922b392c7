"""`import`, `score` and `report` on a run the size of OSV-5M's test set, and on a tenth of it."""

import csv
import json
import random
import tempfile
from pathlib import Path

from benchmarks.harness import GEOTELL, Row, Timing, timed
from geotell.geo.gazetteer import cities
from geotell.geo.names import find_country

SAMPLES = 210_000
SETUPS = 8
MOST_MB = 1000
MOST_PAGE_MB = 25
MOST_GROWTH = 12
"""For ten times the samples: linear, with room for sorting and for noise."""

_OBSERVATIONS = (
    "The houses have tiled roofs and rendered walls, typical of the region.",
    "A dashed white line runs down the road, and traffic keeps to the right.",
    "Pines and dry grass suggest a warm climate.",
    "No signs or number plates can be read.",
    "A shop sign is written in the local language.",
    "The sky is overcast, and wooden utility poles line the street.",
)


def write_inputs(folder: Path, samples: int) -> None:
    """Made-up replies about real cities: most name one nearby, some one far off, a few refuse."""
    draw = random.Random(0)
    places = sorted(cities(), key=lambda city: (city.country, city.position.lat))
    homes = [draw.randrange(len(places)) for _ in range(samples)]

    def near(city):
        lat, lon = city.position.lat + draw.gauss(0, 0.03), city.position.lon + draw.gauss(0, 0.03)
        return round(lat, 5), round(max(-180, min(180, lon)), 5)

    with (folder / "truth.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", "lat", "lon", "city", "country"])
        for index, home in enumerate(homes):
            table.writerow([index, *near(places[home]), places[home].name, places[home].country])
    for setup in range(SETUPS):
        with (folder / f"{setup}.jsonl").open("w", encoding="utf-8") as file:
            for index, home in enumerate(homes):
                city = places[(home + int(draw.paretovariate(0.3 + setup / 20)) - 1) % len(places)]
                lat, lon = near(city)
                answer = {"latitude": lat, "longitude": lon, "city": city.name}
                answer["country"] = find_country(city.country).name
                reply = " ".join(draw.sample(_OBSERVATIONS, 3)) + "\n" + json.dumps(answer)
                if draw.random() < 0.02:
                    reply = "I can't help with identifying this location."
                file.write(json.dumps({"id": str(index), "reply": reply}) + "\n")


def time_commands(samples: int) -> tuple[dict[str, Timing], float]:
    """Also returns the size of the page, in MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        truth, run, page = folder / "truth.csv", folder / "run", folder / "report.html"
        write_inputs(folder, samples)
        # Each import ends by scoring the run so far, and that is counted too.
        imports = [
            timed(
                [*GEOTELL, "import", truth, folder / f"{n}.jsonl", "-m", f"model-{n}", "--out", run]
            )
            for n in range(SETUPS)
        ]
        walls, cpus, peaks = zip(*imports, strict=True)
        timings = {
            "import": Timing(sum(walls), sum(cpus), max(peaks)),
            "score": timed([*GEOTELL, "score", run]),
            "report": timed([*GEOTELL, "report", run, "--out", page]),
        }
        return timings, page.stat().st_size / 1e6


def measure(quick: bool) -> list[Row]:
    samples = SAMPLES // 10 if quick else SAMPLES
    (small, _), (large, page_mb) = time_commands(samples // 10), time_commands(samples)
    rows = [
        Row(
            f"`{command}`, {samples:,} samples × {SETUPS} setups",
            str(large[command]),
            f"a tenth: {small[command]}",
            f"{(growth := large[command].wall / small[command].wall):.1f}× the time",
            "linear, under 1 GB",
            growth <= MOST_GROWTH and large[command].peak_mb < MOST_MB,
        )
        for command in large
    ]
    target = f"under {MOST_PAGE_MB} MB"
    return [
        *rows,
        Row("The report's page", f"{page_mb:.1f} MB", "", "", target, page_mb < MOST_PAGE_MB),
    ]
