"""What `audit` and `protect` share: their options, and asking before a photo is sent away."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from geotell.cli.console import tell
from geotell.cli.options import argument, flag, option
from geotell.support.errors import GeotellError, InputError
from geotell.support.progress import Progress

if TYPE_CHECKING:
    from geotell.audit.guesses import Truth
    from geotell.models.locator import Locator

MODEL = "--model", "-m"
Paths = Annotated[list[Path], argument("PATH...", "Photos and videos, or folders of them.")]
At = Annotated[str | None, option("PLACE", "To score -m against: LAT,LON, a map link or a town.")]
Yes = Annotated[bool, flag("--yes -y", "Send to a hosted model without asking.")]


def model_and_truth(
    paths: list[Path],
    model: str | None,
    at: str | None,
    yes: bool,
    base_url: str | None,
    catalogue: Path | None,
    progress: Progress,
) -> "tuple[Locator | None, Truth | None]":
    """Read `--at` and load `-m`. For a hosted model, the user must agree to sending."""
    if model is None and at is None:
        return None, None
    from geotell.audit.guesses import load_model, read_truth
    from geotell.models.locator import ModelChoice
    from geotell.models.registry import open_locator

    try:
        truth = read_truth(at)
    except InputError as error:
        raise InputError(f"--at: {error}") from error
    if model is None:
        tell("warning: --at only scores a model's guess, and no model was named with -m.")
        return None, truth
    if town := getattr(truth, "label", None):
        tell(f"The true place is taken to be {town}.")
    choice = ModelChoice(model, base_url=base_url)
    locator = load_model(open_locator(choice, catalogue=catalogue, progress=progress))
    if host := locator.profile.destination:
        _agree_to_send(f"{host} ({locator.profile.name})", paths, yes)
    return locator, truth


def _agree_to_send(host: str, paths: list[Path], yes: bool) -> None:
    from geotell.media.finding import find_files, photos_and_videos

    is_piped = paths == [Path("-")]
    if is_piped and not yes:
        raise InputError("With a photo on standard input, agree to sending it with --yes.")
    photos, videos = (paths, []) if is_piped else photos_and_videos(find_files(paths))
    sent = [counted(len(photos), "photo")] if photos or not videos else []
    sent += [f"a few frames from {counted(len(videos), 'video')}"] if videos else []
    tell(
        f"This sends the unmasked pixels of {' and '.join(sent)} to {host}, with no metadata or "
        "file names. The service may keep them, and may charge for them."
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
