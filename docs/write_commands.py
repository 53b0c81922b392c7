"""Writes commands.md from each command's --help. Run it with `make docs`."""

import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """# Commands

`make docs` writes this page from `--help`.

Results go to standard output, and progress and warnings to standard error. Exit status 0 is done,
1 is done in part or stopped, and 2 is bad input or usage.
"""


def sections(*words: str) -> list[str]:
    command = [sys.executable, "-m", "geotell", *words, "--help"]
    shown = subprocess.run(command, env={"COLUMNS": "80"}, capture_output=True, check=True)
    text = shown.stdout.decode()
    found = [f"## {' '.join(('geotell', *words))}\n\n```text\n{text}```\n"]
    for line in text.partition("\nCommands:\n")[2].splitlines():
        found += sections(*words, line.split()[0])
    return found


def page() -> str:
    return "\n".join([INTRODUCTION, *sections()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
