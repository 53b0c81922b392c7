"""Writes commands.md from each command's --help. Run it with `make docs`."""

import os
import subprocess
import sys
from itertools import chain
from pathlib import Path

from geotell.cli.app import COMMAND_GROUPS

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """# Commands

`make docs` writes this page from `--help`.

Results go to standard output, and progress and warnings to standard error. Exit status 0 is done,
1 is done in part or stopped, and 2 is bad input or usage.
"""


def sections(*words: str) -> list[str]:
    command = [sys.executable, "-m", "geotell", *words, "--help"]
    shown = subprocess.run(
        command, env=os.environ | {"COLUMNS": "80"}, capture_output=True, check=True
    )
    text = shown.stdout.decode()
    found = [f"## {' '.join(('geotell', *words))}\n\n```text\n{text}```\n"]
    listed = [line.split()[0] for line in text.partition("\nCommands:\n")[2].splitlines()]
    for name in listed if words else chain(*COMMAND_GROUPS.values()):
        found += sections(*words, name)
    return found


def page() -> str:
    return "\n".join([INTRODUCTION, *sections()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
