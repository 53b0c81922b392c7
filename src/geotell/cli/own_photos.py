"""What `audit` and `protect` share: their options, and asking before a photo is sent away."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.cli.console import tell
from geotell.support.errors import GeotellError, InputError
from geotell.support.progress import Progress

if TYPE_CHECKING:
    from geotell.geo.point import Point
    from geotell.models.locator import Locator

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Photos and videos, or folders of them.")
]
At = Annotated[
    str | None,
    typer.Option(metavar="LAT,LON", help="Where the photos were taken, in place of their own GPS."),
]
Yes = Annotated[
    bool, typer.Option("--yes", "-y", help="Send photos to a hosted model without asking.")
]

AT_WITHOUT_MODEL = "warning: --at only scores a model's guess, and no model was named with -m."


def true_position(text: str | None) -> "Point | None":
    if text is None:
        return None
    from geotell.geo.coordinates import parse_point

    try:
        return parse_point(text)
    except ValueError as error:
        raise InputError(f"--at: {error}") from error


def open_model(
    name: str, base_url: str | None, catalogue: Path | None, progress: Progress
) -> "Locator":
    from geotell.audit.guesses import open_viewer
    from geotell.models.locator import ModelChoice
    from geotell.models.registry import open_locator

    choice = ModelChoice(name, base_url=base_url)
    return open_viewer(open_locator(choice, catalogue=catalogue, progress=progress))


def agree_to_send(
    locators: "Iterable[Locator | None]", paths: list[Path], what: str, yes: bool
) -> None:
    """Says where the photos are going, and raises unless the user agrees."""
    profiles = [locator.profile for locator in locators if locator]
    hosts = dict.fromkeys(f"{p.destination} ({p.name})" for p in profiles if p.destination)
    if not hosts:
        return
    from geotell.media.finding import Found, find_photos

    is_piped = paths == [Path("-")]
    if is_piped and not yes:
        raise InputError("With a photo on standard input, agree to sending it with --yes.")
    found = Found(paths, []) if is_piped else find_photos(paths)
    sent = [counted(len(found.stills), "photo")] if found.stills or not found.videos else []
    sent += [f"a few frames from {counted(len(found.videos), 'video')}"] if found.videos else []
    photos = " and ".join(sent)
    tell(
        f"This sends {what} of {photos} to {' and '.join(hosts)}, with no metadata or file names. "
        "The service may keep them, and may charge for them."
    )
    if yes:
        return
    print("Send them? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = ""
    with suppress(OSError):
        answer = sys.stdin.readline()
    if not answer:
        tell("")
        raise InputError("Nothing was sent, since there was no answer. In a script, pass --yes.")
    if answer.strip().lower() not in ("y", "yes"):
        raise GeotellError("Nothing was sent.")


def caution_about(locator: "Locator") -> str:
    name = locator.profile.name
    if locator.profile.destination is None:
        return f"{name} is far weaker than hosted models, so its failure is no assurance."
    return f"Another model, or a person, may place a photo that {name} does not."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
