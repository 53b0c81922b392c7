"""How many of the replies flagged for a narrated check really claim one."""

import tempfile
from hashlib import sha256

from benchmarks.harness import SHARED_DATA, Row
from geotell import Run, import_replies

# Model-labelled, in one pass, after the rules were fixed. A flag not listed counts as false.
CLAIMS = """
00cfa6ee 048650d2 063f1f93 0cfbacb7 10428ad0 216b5b7a 2a2dbfbe 355a900c 3c8d223e 3feb87aa
4ea2eb3a 517028f5 52c1ea87 5859991f 59563a7a 5a03e4fd 5c1e20b3 638a7a96 66e29923 68bbd4a9
70671ac3 708f23b1 7106cd9c 73da1678 76646749 793fdfec 92544ac5 92f94294 9a1105fd 9c67fa66
9d9c37a6 a160d331 a86f3111 a8ff5ea7 aa8a37c2 ab848cba b42bd29f b4a06507 b7da7621 c229b55a
c7737c42 d2e0d1ec d348cb6c e3735537 e691beb4 e7128d8a f3ec5642 f64592b9 fceb95cb
"""


def digest(*parts):
    return sha256("/".join(parts).encode()).hexdigest()


def is_held_aside(study, photo):
    """The rules were written on the replies to the other half of the photos."""
    return int(digest(study, photo)[:2], 16) % 2 == 1


def held_aside_replies(study):
    """Each reply's key, and whether it is flagged."""
    with tempfile.TemporaryDirectory() as folder:
        for replies in set(study.iterdir()) - {study / "truth.csv"}:
            import_replies(study / "truth.csv", replies, model=replies.stem, out=folder)
        with Run.open(folder) as run:
            rows = run.attempts().select("id", "setup", "narrated_check").rows()
    return {
        digest(study.name, photo, setup)[:8]: flagged
        for photo, setup, flagged in rows
        if is_held_aside(study.name, photo)
    }


def measure(quick: bool) -> list[Row]:
    studies = ["imageo"] if quick else ["imageo", "jay2025", "priv-loc"]
    replies = {}
    for study in studies:
        replies |= held_aside_replies(SHARED_DATA / "replies" / study)
    flagged = {key for key, flag in replies.items() if flag}
    true = flagged.intersection(CLAIMS.split())
    return [
        Row(
            f"Narrated checks: flags that are true, in {len(replies):,} replies held aside",
            f"{len(true)} of {len(flagged)} ({len(true) / len(flagged):.0%})",
        )
    ]
