"""`geotell protect`"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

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
    from geotell.protect.photo import Protected
    from geotell.protect.protecting import ProtectedFile

_BOX = "LEFT,TOP,RIGHT,BOTTOM"
_STILL_SHOWS = {
    "metadata": "Signs and the scene are still in the picture, and a model may place it from them.",
    "text": "Look at each copy: text can be missed, and a model may still place the scene.",
    "scene": "Look at each copy: text can be missed.",
}


def command(
    paths: Paths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the copies.")],
    level: Annotated[
        Literal["metadata", "text", "scene"],
        typer.Option(
            help="metadata leaves the picture alone; text also masks text, signs and codes; "
            "scene also masks what a model places the photo by."
        ),
    ] = "text",
    keep_names: Annotated[
        bool,
        typer.Option("--keep-names", help="Keep file and folder names, which can name the place."),
    ] = False,
    style: Annotated[
        Literal["fill", "blur", "pixelate"],
        typer.Option(help="Blur and pixelation can be reversed."),
    ] = "fill",
    add_box: Annotated[
        list[str] | None,
        typer.Option(
            metavar=_BOX, help="Also mask this box, in pixels or with % after each. Repeatable."
        ),
    ] = None,
    drop_box: Annotated[
        list[str] | None,
        typer.Option(metavar=_BOX, help="Drop the masks that lie mostly in this box. Repeatable."),
    ] = None,
    boxes: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A table of boxes: file, action (add or drop), left, top, right, bottom.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="Ask this model before and after. At the scene level it guides the masks, "
            "and is local by default.",
        ),
    ] = None,
    check_with: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Check the scene level with another model.")
    ] = None,
    beyond_km: Annotated[
        float | None,
        typer.Option(
            metavar="KM", help="Scene level: push the guess further off than this.  [default: 200]"
        ),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="Scene level: mask at most this much of the picture.  [default: 25%]",
        ),
    ] = None,
    at: At = None,
    yes: Yes = False,
    as_json: AsJson = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Ray cluster.")
    ] = None,
    base_url: BaseUrl = None,
    catalogue: Catalogue = None,
) -> None:
    """Write copies of photos with their metadata removed and their text masked."""
    if level != "scene" and (check_with or budget or beyond_km is not None):
        raise InputError("--check-with, --beyond-km and --budget belong to --level scene.")
    from geotell.protect.edits import Action, parse_box, read_box_file
    from geotell.protect.photo import Protection
    from geotell.protect.protecting import protect

    edits = read_box_file(boxes) if boxes else []
    edits += (parse_box(box, Action.ADD) for box in add_box or [])
    edits += (parse_box(box, Action.DROP) for box in drop_box or [])
    truth, share = true_position(at), _share(budget) if budget else Protection.budget
    if style != "fill":
        tell(f"warning: --style {style} can be reversed, and the words read. Only fill hides them.")
    if truth and not model and level != "scene":
        tell(AT_WITHOUT_MODEL)
    was_in_use = out.is_dir() and any(not path.name.startswith(".") for path in out.iterdir())
    with progress_display() as progress:
        first = open_model(
            model or ("local" if level == "scene" else None), base_url, catalogue, progress
        )
        second = open_model(check_with, base_url, catalogue, progress)
        agree_to_send([first, second], paths, "the pixels, unmasked and masked,", yes)
        files = protect(
            paths,
            out,
            level=level,
            style=style,
            keep_names=keep_names,
            boxes=edits,
            model=first,
            check_with=second,
            at=truth,
            beyond_km=Protection.beyond_km if beyond_km is None else beyond_km,
            budget=share,
            ray=ray,
            progress=progress,
        )
    if as_json:
        say_json({"level": level, "photos": [file.to_json() for file in files]})
    else:
        print_protected(files, out)
    if any(file.output for file in files):
        if was_in_use:
            tell(f"{out} held other files already. They were left as they were, and not checked.")
        if keep_names:
            tell("The copies keep their names, and a name can give the place away.")
        tell(_STILL_SHOWS[level])
        if checker := second or first:
            tell(caution_about(checker))
    if not all(file.is_done for file in files):
        raise typer.Exit(1)


def print_protected(files: "Sequence[ProtectedFile]", out: Path) -> None:
    for file in files:
        if file.result:
            say(f"{file.path} -> {file.output}")
            for label, text in _lines(file.result):
                say(f"  {label:<8}{text}")
    left = [file for file in files if file.output is None]
    if left:
        say("\nNot cleaned, and not copied:")
        for file in left:
            say(f"  {file.path}: {file.reason}")
    say(f"\n{len(files) - len(left):,} of {counted(len(files), 'file')} copied to {out}.")


def _lines(result: "Protected") -> Iterator[tuple[str, str]]:
    copy = result.copy
    yield "File", "clean: no metadata or hidden pictures, when read again"
    if copy.regions:
        state = (
            "opaque, when read again"
            if copy.masks_opaque
            else "not opaque, so they can be reversed"
        )
        yield "Masks", f"{len(copy.regions)}, over {copy.masked_share:.1%} of the picture; {state}"
    else:
        yield "Masks", "none, so the whole picture shows"
    for label, guess in (("Before", result.before), ("After", result.after)):
        if guess:
            yield label, f"{guess.model} {guess.in_words()}"
    if result.verdict:
        yield "Scene", result.verdict.in_words()
    elif result.after and result.after.closeness in ("street", "city"):
        yield "Scene", "the copy still gives the place away to this model"
    yield from (("Note", note) for note in copy.notes)


def _share(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise InputError(f"--budget takes a share such as 25% or 0.25, not '{text}'") from None
    if "%" not in text and number == 1:
        raise InputError("--budget 1 is ambiguous: write 1% or 100%.")
    return number / 100 if "%" in text or number > 1 else number
