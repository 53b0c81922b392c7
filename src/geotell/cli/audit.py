"""`geotell audit`"""

from pathlib import Path
from typing import Annotated

import typer

from geotell.audit.findings import Kind
from geotell.cli.audit_output import print_audit
from geotell.cli.console import progress_display, say_json, tell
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
    show_all: Annotated[
        bool, typer.Option("--all", help="List every finding, the doubtful and the routine too.")
    ] = False,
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
        locator = None if model is None else open_model(model, base_url, catalogue, progress)
        agree_to_send([locator], paths, "the pixels", yes)
        result = audit(paths, model=locator, at=truth, progress=progress)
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
