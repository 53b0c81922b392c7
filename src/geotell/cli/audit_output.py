"""What `geotell audit` prints: a summary, and then what matters in each file."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from geotell.audit.findings import Finding, Kind, without_repeats
from geotell.cli.console import say
from geotell.cli.own_photos import counted

if TYPE_CHECKING:
    from geotell.audit.auditing import Audit, PhotoAudit

_MOST_LINES_OF_TEXT = 8
_ROUTINE = {
    Kind.MAKER_NOTE: "a maker's data that may hold a position",
    Kind.TRAILING_DATA: "data after the picture",
    Kind.UNKNOWN_DATA: "data that geotell cannot read",
    Kind.METADATA: "a camera's or a program's details",
}


def print_audit(result: "Audit", show_all: bool) -> None:
    for line in _summary(result):
        say(line)
    for photo in result.photos:
        say(f"\n{photo.path}")
        for label, text in _lines(photo, show_all):
            say(f"  {label:<16}{text}")


def _summary(result: "Audit") -> Iterator[str]:
    photos = result.photos
    kinds = Counter(
        kind
        for photo in photos
        for kind in {
            finding.kind
            for finding in photo.findings
            if finding.ranks_as is not Kind.METADATA and not finding.is_doubtful
        }
    )
    tallies = [f"{kind.label.lower()} in {kinds[kind]:,}" for kind in Kind if kinds[kind]]
    yield f"{counted(len(photos), 'file')}: {', '.join(tallies) or 'nothing found'}."
    levels = Counter(advice.level for photo in photos if (advice := photo.advice))
    if len(photos) > 1 and levels:
        needs = (f"--level {level} for {count:,}" for level, count in levels.most_common())
        yield f"Advice: {', '.join(needs)}. The worst come first."
    if unfinished := sum(photo.error is not None for photo in photos):
        yield f"{counted(unfinished, 'file')} could not be examined in full."
    if result.passed_over:
        yield f"Passed over, as not photos or videos: {counted(len(result.passed_over), 'file')}."


def _lines(photo: "PhotoAudit", show_all: bool) -> Iterator[tuple[str, str]]:
    if photo.guess and not photo.error:
        yield Kind.SCENE.label, f"{photo.guess.model} {photo.guess.in_words()}"
        if photo.guess.cues:
            yield "Cues cited", ", ".join(photo.guess.cues).replace("_", " ")
    findings = [f for f in without_repeats(photo.findings) if f.kind is not Kind.SCENE]
    folded, counts = (set(), []) if show_all else _fold(findings, photo.seconds is not None)
    for finding in findings:
        if finding not in folded:
            yield finding.kind.label, f"{finding.detail}  [{finding.place}]"
    if counts:
        yield "Also", f"{'; '.join(counts)}  [--all lists them]"
    if photo.error:
        yield "Not examined", photo.error
    elif not findings:
        yield "Nothing found", "in the file, and no text or codes in the picture"
    if photo.advice:
        yield "Advice", photo.advice.in_words()


def _fold(findings: list[Finding], is_video: bool) -> tuple[set[Finding], list[str]]:
    """The findings to leave out, and the words that stand for them."""
    doubtful = [finding for finding in findings if finding.is_doubtful]
    read = [f for f in findings if f.kind is Kind.TEXT and not f.is_doubtful]
    more = sorted(read, key=lambda finding: -len(finding.detail))[_MOST_LINES_OF_TEXT:]
    # A video's are few, and one may be a track that holds its route.
    routine = [] if is_video else [f for f in findings if f.kind in _ROUTINE]
    counts = [f"{counted(len(more), 'more line')} of text"] if more else []
    counts += [f"{counted(len(doubtful), 'shape')} that may be writing"] if doubtful else []
    counts += dict.fromkeys(_ROUTINE[finding.kind] for finding in routine)
    return {*doubtful, *more, *routine}, counts
