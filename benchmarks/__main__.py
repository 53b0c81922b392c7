"""`python -m benchmarks [NAME ...] [--quick]` prints a Markdown table. No name means all."""

import argparse
import compileall
import sys
from importlib import import_module
from pathlib import Path

NAMES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if "\ndef measure(" in path.read_text(encoding="utf-8")
)
VERDICTS = {True: "met", False: "MISSED", None: ""}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--quick", action="store_true", help="smaller inputs, rougher figures")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")

    # As pip does when it installs a package, the peers included.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
    print("| Work | geotell | Peer | Ratio | Target | |\n|---|---|---|---|---|---|")
    missed = False
    for name in arguments.names or NAMES:
        for row in import_module(f"benchmarks.{name}").measure(arguments.quick):
            met = None if row.met is None else bool(row.met)
            cells = (row.work, row.ours, row.peer, row.ratio, row.target, VERDICTS[met])
            print(f"| {' | '.join(cells)} |", flush=True)
            missed |= met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
