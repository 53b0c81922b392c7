"""`geotell audit`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.audit.findings import Kind, without_repeats
from geotell.cli.console import progress_display, say, say_json, tell
from geotell.cli.options import AsJson, BaseUrl, Catalogue
from geotell.cli.own_photos import (
    AT_WITHOUT_MODEL,
    At,
    Paths,
    Yes,
    agree_to_send,
    caution_about,
    counted,
    open_model,
    true_position,
)
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.audit.auditing import Audit, PhotoAudit

_MOST_LINES_OF_TEXT = 8


def command(
    paths: Paths,
    model: Annotated[
        str | None,
        typer.Option(
            "--model", "-m", metavar="MODEL", help="Also ask this model where each photo was taken."
        ),
    ] = None,
    at: At = None,
    html: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write a page of the photos with their findings drawn on. "
            "With -m local or clip:REPO it has heat maps.",
        ),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help=f"Exit with 1 on a finding of this kind: any, {', '.join(Kind)}. Repeatable.",
        ),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    base_url: BaseUrl = None,
    catalogue: Catalogue = None,
) -> None:
    """Say what each photo or video gives away about where it was taken, worst first."""
    failing, truth = _kinds(fail_on or [], has_model=model is not None), true_position(at)
    if truth and not model:
        tell(AT_WITHOUT_MODEL)
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html takes the name of the page to write, ending in .html, not {html}")
    from geotell.audit.auditing import audit

    with progress_display() as progress:
        locator = open_model(model, base_url, catalogue, progress)
        agree_to_send([locator], paths, "the pixels", yes)
        result = audit(paths, model=locator, at=truth, progress=progress)
    if as_json:
        say_json(result.to_json())
    else:
        print_audit(result)
    tell(
        caution_about(locator)
        if locator
        else "A model can often place a photo from its scene alone. To try one, add -m MODEL."
    )
    if not as_json and any(photo.findings and not photo.error for photo in result.photos):
        tell("To make cleaned copies, run: geotell protect PATH --out FOLDER")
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


def print_audit(result: "Audit") -> None:
    for photo in result.photos:
        say(str(photo.path))
        for label, text in _lines(photo):
            say(f"  {label:<16}{text}")
        say()
    kinds = [
        {f.kind for f in photo.findings if f.ranks_as is not Kind.METADATA}
        for photo in result.photos
    ]
    tallies = [
        f"{kind.label.lower()} in {n}"
        for kind in Kind
        if (n := sum(kind in found for found in kinds))
    ]
    say(f"{counted(len(result.photos), 'file')}: {', '.join(tallies) or 'nothing found'}.")
    if unfinished := sum(photo.error is not None for photo in result.photos):
        say(f"{counted(unfinished, 'file')} could not be examined in full.")
    if result.passed_over:
        say(f"Passed over, as not photos or videos: {counted(len(result.passed_over), 'file')}.")


def _lines(photo: "PhotoAudit") -> list[tuple[str, str]]:
    texts = [finding for finding in photo.findings if finding.kind is Kind.TEXT]
    last_text = texts[-1] if texts else None
    texts.sort(key=lambda finding: not (finding.region and finding.region.text))
    unlisted = set(texts[_MOST_LINES_OF_TEXT:])
    lines = []
    for finding in without_repeats(photo.findings):
        if finding.kind is not Kind.SCENE and finding not in unlisted:
            lines.append((finding.kind.label, f"{finding.detail}  [{finding.place}]"))
        if unlisted and finding is last_text:
            lines.append(("More text", f"{len(unlisted)} more; --json and --html show them all"))
    if photo.guess and not photo.error:
        lines.insert(0, (Kind.SCENE.label, f"{photo.guess.model} {photo.guess.in_words()}"))
        if photo.guess.cues:
            lines.insert(1, ("Cues cited", ", ".join(photo.guess.cues).replace("_", " ")))
    if photo.error:
        lines.append(("Not examined", photo.error))
    return lines or [("Nothing found", "in the file, and no text or codes in the picture")]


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
