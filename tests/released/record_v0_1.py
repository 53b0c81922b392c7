"""How `v0_1` was made. It is never run again, since it needs that release:

PYTHONPATH=RELEASE/src python -m tests.released.record_v0_1
"""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib import import_module
from itertools import count
from pathlib import Path

from PIL import Image

import geotell
from tests.released import scenario
from tests.support.imagery_servers import Panoramax, Reply
from tests.support.model_servers import Fail, ModelServer, Say


def write_inputs(root):
    manifest = import_module("geotell.datasets.drawn").draw_dataset(root / "photos")
    manifest.write_text("\n".join(manifest.read_text().splitlines()[:6]) + "\n")
    for number, path in enumerate(sorted(manifest.parent.glob("*.jpg"))):
        with Image.open(path) as image:
            image.thumbnail((480, 480))
            image.save(path, quality=60, exif=image.getexif())
        if number >= 5:
            path.unlink()
    for name, text in {
        "prices.toml": '[models."openai-compatible:m"]\nprice = { input = 2, output = 10 }\n',
        "guesses.csv": "id,lat,lon\ndrawn-01,40.4,-3.7\ndrawn-02,52.4,4.9\ndrawn-03,,\n",
        "cities.csv": "city,lat,lng,iso2\nLyon,45.75,4.85,FR\nWindhoek,-22.56,17.08,NA\n",
        "doubtful.csv": "id,file,lat,lon,country\na,photos/drawn-01.jpg,-9.1,38.7,PT\nb,b,5,5,",
    }.items():
        (root / name).write_text(text)


def store_runs(root):
    requests = count(1)

    def failing(request):
        number = next(requests)
        odd = {1: Say("I can't help with that."), 7: Fail(400), 8: Say("It is", stop="truncated")}
        return Fail(401) if number > 14 else odd.get(number) or scenario.answer(request)

    with ModelServer(failing) as server:
        assert scenario.run_mixed(root, server)[0] == 1
    assert scenario.import_guesses(root)[0] == 0
    verdict = '{"cues": [{"type": "vegetation_type", "quote": "Palm trees"}]}'
    with ModelServer(Say(verdict)) as server:
        assert scenario.judge(root, server)[0] == 0
    with ModelServer(Say(scenario.LISBON)) as server:
        for model in scenario.PROVIDERS:
            assert (done := scenario.run_provider(root, server, model, 1))[0] == 0, done
    assert geotell.run(
        geotell.Plan(root / "photos", [scenario.Equator()], root / "custom", limit=1)
    )
    places = import_module("geotell.locators.local.places")
    few = places.choose_places()[:80]
    places.choose_places = lambda: few
    assert scenario.run_local(root, 1)[0] == 0
    scenario.command("export", root / "mixed", "--out", root / "mixed.jsonl")
    (root / "mixed.json").write_text(scenario.command("score", root / "mixed", "--json")[1])
    for path in root.glob("*/run.sqlite"):
        with closing(sqlite3.connect(path)) as db:
            dump = "\n".join([*db.iterdump(), "PRAGMA user_version = 1;\n"])
        shutil.rmtree(path.parent)
        path.parent.mkdir()
        path.with_suffix(".sql").write_text(dump.replace(str(root), scenario.ROOT_MARK))


def build_half(root):
    with Panoramax(scenario.SHOTS) as service:
        service.fault = lambda sent: Reply(500, b"") if sent.path == "/cdn/102" else None
        import_module("geotell.datasets.imagery.client").RETRY_SECONDS = (0.001,)
        assert scenario.build(root, service)[0] == 1
    (root / "streets" / ".lock").unlink(missing_ok=True)
    for path in (root / "streets" / "build.journal", root / "streets" / "manifest.csv"):
        path.write_text(path.read_text().replace(service.url, scenario.SERVER_MARK))


def main():
    os.environ.update(scenario.KEYS)
    if not (scenario.HELD / "mixed").exists():
        with tempfile.TemporaryDirectory() as name:
            root = Path(name).resolve()
            write_inputs(root)
            build_half(root)
            store_runs(root)
            shutil.copytree(root, scenario.HELD, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
