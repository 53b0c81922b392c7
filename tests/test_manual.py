"""The demo, and the manual's examples, which start from what the demo leaves."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from PIL import Image

from docs import write_commands

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"^```.*?^```|`[^`\n]*`", re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def carry_out(language, code, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        [*RUNNERS[language], code],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, f"{code}\n{finished.stderr}"
    return finished.stdout


@pytest.fixture(scope="session")
def demo(local, tmp_path_factory, worker_id):
    """The folder in which the demo ran, once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "demo"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "printed").exists():
            (folder / "printed").write_text(carry_out("sh", "geotell demo", folder))
    return folder


def test_the_demo(demo):
    printed, made = (demo / "printed").read_text(), demo / "demo-output"
    assert "drawn, not photographed" in printed
    assert re.search(r"^local +12 ", printed, re.MULTILINE) and "baseline:constant" in printed
    assert "<title>" in (made / "report.html").read_text()
    assert Image.open(made / "before-and-after.jpg").width > 1000


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_by_themselves(page, demo, tmp_path):
    shutil.copytree(demo / "demo-output", tmp_path / "demo-output")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for language, code in EXAMPLE.findall(page.read_text()):
        carry_out(language, code, tmp_path)


@pytest.mark.slow
def test_the_command_reference_is_current():
    assert write_commands.PAGE.read_text() == write_commands.page(), "Run `make docs`."


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", CODE.sub("", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
