"""Unpacks the files that version 0.1 stored in `v0_1`, and goes on from them."""

import io
import json
import shutil
import sqlite3
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from geotell.cli import main
from geotell.runs.store.packs import GUESSED
from tests.support.imagery_servers import Shot

HELD = Path(__file__).parent / "v0_1"
ROOT_MARK, SERVER_MARK = "@ROOT@", "@SERVER@"
SHOTS = [
    Shot("101", 45.7501, 4.85, is_panorama=False),
    Shot("102", -22.5601, 17.08, is_panorama=False),
]


class Equator:
    name = "equator"
    settings = {"version": 1}  # noqa: RUF012

    def locate(self, image, prompt):
        return 0.5, float(image.width % 90)


def command(*arguments):
    """The exit status, standard output and standard error."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit_:
            status = exit_.code or 0
    return status, out.getvalue(), err.getvalue()


def hosted(root, server):
    return ["--base-url", server.base_url, "--catalogue", root / "prices.toml"]


def judge(root, server, *more):
    model = ("--judge", "openai-compatible:m")
    return command("cues", root / "mixed", *model, *hosted(root, server), *more)


def import_guesses(root):
    replies = root / "guesses.csv"
    return command("import", root / "photos", replies, "-m", "a person", "--out", root / "mixed")


def run_local(root, limit):
    return command("run", root / "photos", "--limit", limit, "--out", root / "local")


def build(root, service):
    return command(
        *("dataset", "build", root / "streets", "--cities", root / "cities.csv", "--flat"),
        *("--points", 1, "--radius-km", 0.001, "--base-url", service.url, "--rpm", 600_000),
    )


def as_exported_now(row):
    """An older export's row, with its guesses so named, and without what it now fills otherwise."""
    return {
        GUESSED.get(name, name): value
        for name, value in row.items()
        if value or name not in ("true_country", "geoscore")
    }


def unpack(root, imagery_url=""):
    """Lay the held files out as the release left them, with `root` for the folder they were in."""
    shutil.copytree(HELD, root, dirs_exist_ok=True)
    for dump in root.glob("*/run.sql"):
        spelt = json.dumps(str(root))[1:-1].replace("'", "''")
        with closing(sqlite3.connect(dump.with_suffix(".sqlite"))) as db:
            db.executescript(dump.read_text("utf-8").replace(ROOT_MARK, spelt))
        dump.unlink()
    journal = root / "streets" / "build.journal"
    with suppress(FileNotFoundError):
        journal.write_text(journal.read_text().replace(SERVER_MARK, imagery_url))
    return root
