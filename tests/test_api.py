import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

import geotell
from tests.support.hosted import write_dataset
from tests.support.model_servers import ModelServer, Say

ROOT = Path(__file__).resolve().parents[1]


class Fixed:
    name = "fixed"

    def __init__(self, answer, version=1):
        self.answer, self.settings, self.seen = answer, {"version": version}, []

    def locate(self, image, prompt):
        self.seen.append(image)
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


@pytest.fixture
def plan(tmp_path):
    manifest = write_dataset(tmp_path / "photos", 3)
    return lambda *models: geotell.Plan(str(manifest), models, str(tmp_path / "run"))


def attempts_of(result):
    with geotell.Run.open(result.folder) as run:
        return run.attempts()


def test_the_manual_lists_every_name_and_each_is_documented():
    table = (ROOT / "docs" / "python.md").read_text().partition("## The names")[2]
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)", table, re.MULTILINE)))
    assert sorted(listed) == geotell.__all__
    assert [name for name in listed if not getattr(geotell, name).__doc__] == []


def test_help_groups_commands_by_user_and_options_by_use(geotell):
    shown = geotell("--help").out
    assert shown.index("protect  ") < shown.index("To benchmark") < shown.index("run  ")
    assert "..." not in shown.partition("Options:")[2]
    usual, _, rare = geotell("run", "--help").out.partition("Rarely needed:")
    assert "--limit" in usual and "--rpm" in rare and "--rpm" not in usual
    assert "Rarely needed:" in geotell("import", "--help").out


def test_help_loads_no_heavy_library():
    heavy = {"torch", "transformers", "pydantic_ai", "onnxruntime", "cv2", "polars", "numpy", "ray"}
    command = [sys.executable, "-X", "importtime", "-m", "geotell", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded and not heavy & loaded


@pytest.mark.parametrize(
    ("answer", "outcome", "lat"),
    [
        ((48.9, 2.3), "answered", 48.9),
        (geotell.Point(-33.9, 18.4), "answered", -33.9),
        ("Latitude: 12.5° S, Longitude: 30° E", "answered", -12.5),
        (None, "no_answer", None),
        ((200, 0), "no_answer", None),
        (ZeroDivisionError(), "error", None),
        ((1, 2, 3), "error", None),
    ],
)
def test_a_plain_object_is_a_locator(plan, answer, outcome, lat):
    attempts = attempts_of(geotell.run(plan(Fixed(answer))))
    assert attempts.select("setup", "outcome", "lat").rows() == [("fixed", outcome, lat)] * 3


def test_a_locator_is_shown_pixels_alone(plan):
    locator = Fixed(None)
    geotell.run(plan(locator))
    for image in locator.seen:
        assert not image.getexif() and "comment" not in image.info
        assert not getattr(image, "filename", "")
    assert len(locator.seen) == 3


def test_two_versions_of_a_locator_are_not_mixed(plan):
    geotell.run(plan(Fixed(None)))
    with pytest.raises(geotell.InputError, match="version"):
        geotell.run(plan(Fixed(None, version=2)))


def test_everything_works_inside_a_running_event_loop(plan, tmp_path):
    class Awaited:
        async def locate(self, image, prompt):
            await asyncio.sleep(0)
            return 10, 20

    async def notebook_cell(server):
        hosted = geotell.ModelChoice("openai-compatible:m", base_url=server.base_url)
        result = geotell.run(plan(hosted, Awaited()))
        audited = geotell.audit([str(next((tmp_path / "photos").glob("*.jpg")))], model=hosted)
        return result, audited

    with ModelServer(Say()) as server:
        result, audited = asyncio.run(notebook_cell(server))
    assert result.complete and server.count == 4 and len(audited.photos) == 1
    assert set(attempts_of(result)["setup"]) == {"openai-compatible:m", "Awaited"}


def test_paths_may_be_text(plan, tmp_path):
    manifest = plan("baseline:constant").dataset
    assert len(geotell.sample_dataset(manifest, str(tmp_path / "two.csv"), n=2)) == 2
    assert len(geotell.open_dataset(str(tmp_path / "two.csv")).samples) == 2
    geotell.check_dataset(manifest)
    copies = geotell.protect([str(tmp_path / "photos")], str(tmp_path / "out"), level="metadata")
    assert sum(copy.output is not None for copy in copies) == 3
