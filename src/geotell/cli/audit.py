"""`geotell audit`"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import geotell
from geotell.audit.findings import Finding, Kind, without_repeats
from geotell.cli.console import progress_display, say, say_json, tell
from geotell.cli.options import AsJson, BaseUrl, Catalogue, flag, option
from geotell.cli.own_photos import MODEL, At, Paths, Yes, caution_about, counted, model_and_truth
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.audit.findings import Audit, PhotoAudit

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
    kinds: Counter[Kind] = Counter()
    for photo in photos:
        sure = (f for f in photo.findings if f.ranks_as is not Kind.METADATA and not f.is_doubtful)
        kinds.update({finding.kind for finding in sure})
    tallies = [f"{kind.label.lower()} in {kinds[kind]:,}" for kind in Kind if kinds[kind]]
    yield f"{counted(len(photos), 'file')}: {', '.join(tallies) or 'nothing found'}."
    if len(photos) > 1 and (bare := sum(photo.has_subject is False for photo in photos)):
        yield f"No level hides the place in {counted(bare, 'file')} with no person or pet."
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
        yield "Advice", photo.advice.reason


def _fold(findings: list[Finding], is_video: bool) -> tuple[set[Finding], list[str]]:
    """Return the minor findings, and the words that stand for them."""
    doubtful = [finding for finding in findings if finding.is_doubtful]
    read = [f for f in findings if f.kind is Kind.TEXT and not f.is_doubtful]
    more = sorted(read, key=lambda finding: -len(finding.detail))[_MOST_LINES_OF_TEXT:]
    # A video's are few, and one may be a track that holds its route.
    routine = [] if is_video else [f for f in findings if f.kind in _ROUTINE]
    counts = [f"{counted(len(more), 'more line')} of text"] if more else []
    counts += [f"{counted(len(doubtful), 'shape')} that may be text"] if doubtful else []
    counts += dict.fromkeys(_ROUTINE[finding.kind] for finding in routine)
    return {*doubtful, *more, *routine}, counts


def command(
    paths: Paths,
    model: Annotated[str | None, option("MODEL", "A model to guess each place.", *MODEL)] = None,
    at: At = None,
    html: Annotated[
        Path | None, option("FILE", "Write a page of the photos with their findings drawn on.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        option("KIND", f"Exit with 1 on such a finding: any, {', '.join(Kind)}. Repeatable."),
    ] = None,
    show_all: Annotated[bool, flag("--all", "List the minor findings too.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
    base_url: BaseUrl = None,
    catalogue: Catalogue = None,
) -> None:
    """Say what each photo or video gives away about its place."""
    failing = _kinds(fail_on or [], has_model=model is not None)
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html takes the name of the page to write, ending in .html, not {html}")
    with progress_display() as progress:
        locator, truth = model_and_truth(paths, model, at, yes, base_url, catalogue, progress)
        result = geotell.audit(paths, model=locator, at=truth, progress=progress)
    if as_json:
        say_json(result.to_json())
    else:
        print_audit(result, show_all)
    tell(
        caution_about(locator)
        if locator
        else "A model can often place a photo from its scene alone. To try one, add -m MODEL."
    )
    if not as_json and any(photo.findings and not photo.error for photo in result.photos):
        tell("To make copies to share, run: geotell protect PATH --out FOLDER")
    if html:
        from geotell.report.audit_page import write_audit_page

        with progress_display() as progress:
            write_audit_page(result, html, model=locator, progress=progress)
        tell(f"Wrote {html}. It holds the unmasked photos and these findings: do not share it.")
    failed = [p for p in result.photos if any(finding.kind in failing for finding in p.findings)]
    if failed:
        tell(f"--fail-on matched {counted(len(failed), 'file')}.")
    if failed or any(photo.error for photo in result.photos):
        raise typer.Exit(1)


def _kinds(options: list[str], has_model: bool) -> set[Kind]:
    names = {
        "_".join(name.lower().replace("-", " ").split())
        for option in options
        for name in option.split(",")
    }
    if unknown := sorted(names - {"any", *Kind}):
        raise InputError(f"--fail-on knows no kind '{unknown[0]}'. Use any, {', '.join(Kind)}.")
    if Kind.SCENE in names and not has_model:
        raise InputError("--fail-on scene needs a model to judge the scene: add -m MODEL.")
    return {kind for kind in Kind if kind in names or "any" in names}
