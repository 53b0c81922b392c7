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
    from geotell.protect.video_files import ProtectedVideo

_BOX = "LEFT,TOP,RIGHT,BOTTOM"
_STILL_SHOWS = {
    "metadata": "Signs and the scene are still in the picture, and a model may place it from them.",
    "text": "Look at each copy: text can be missed, and a model may still place the scene.",
    "scene": "Look at each copy: text can be missed.",
    "subject": "Look at each copy. What stays can still tell the place: clothes, a uniform, food, "
    "a thing in the hand, the light, or a reflection in glasses.",
}


def command(
    paths: Paths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the copies.")],
    level: Annotated[
        Literal["metadata", "text", "scene", "subject"],
        typer.Option(
            help="metadata leaves the picture alone; text also masks text, signs and codes; "
            "scene also masks what a model places the photo by; subject keeps the people and "
            "pets, with their writing masked, and removes all the rest."
        ),
    ] = "text",
    keep_names: Annotated[
        bool,
        typer.Option("--keep-names", help="Keep file and folder names, which can name the place."),
    ] = False,
    style: Annotated[
        Literal["blend", "fill", "blur", "pixelate"],
        typer.Option(
            help="blend matches the surroundings, and fill is grey. The others can be reversed."
        ),
    ] = "blend",
    add_box: Annotated[
        list[str] | None,
        typer.Option(
            metavar=_BOX,
            help="Also mask this box, in pixels or with % after each. In a video, @START-END "
            "after it limits it to those seconds. Repeatable.",
        ),
    ] = None,
    drop_box: Annotated[
        list[str] | None,
        typer.Option(metavar=_BOX, help="Drop the masks that lie mostly in this box. Repeatable."),
    ] = None,
    keep_box: Annotated[
        list[str] | None,
        typer.Option(metavar=_BOX, help="The thing in this box is a subject too. Repeatable."),
    ] = None,
    backdrop: Annotated[
        str | None,
        typer.Option(
            metavar="COLOUR|FILE",
            help="Subject level: a colour, or your own picture.  [default: a grey studio wall]",
        ),
    ] = None,
    hide: Annotated[
        list[str] | None,
        typer.Option(
            metavar="people,vehicles", help="Also mask passers-by or vehicles, but not the subject."
        ),
    ] = None,
    mute: Annotated[
        bool, typer.Option("--mute", help="Drop a video's sound, which can tell the place.")
    ] = False,
    boxes: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A table of boxes: file, action (add, drop or keep), left, top, right, bottom, "
            "and for videos start and end.",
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
        str | None,
        typer.Option(
            metavar="MODEL", help="The model that checks the scene level.  [default: local:large]"
        ),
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
    """Write copies of photos and videos with their metadata removed and their text masked."""
    if level != "scene" and (check_with or budget or beyond_km is not None):
        raise InputError("--check-with, --beyond-km and --budget belong to --level scene.")
    from PIL.Image import Image

    from geotell.defences.backdrop import read_backdrop
    from geotell.defences.scene.goal import BEYOND_KM, BUDGET
    from geotell.protect.edits import parse_box, read_box_file
    from geotell.protect.models import guide_and_checker
    from geotell.protect.options import ProtectOptions
    from geotell.protect.protecting import protect_files

    edits = read_box_file(boxes) if boxes else []
    for action, typed in (("add", add_box), ("drop", drop_box), ("keep", keep_box)):
        edits += (parse_box(box, action) for box in typed or [])
    was_in_use = out.is_dir() and any(not path.name.startswith(".") for path in out.iterdir())

    with progress_display() as progress:
        guide, checker = guide_and_checker(
            level, model, check_with, lambda name: open_model(name, base_url, catalogue, progress)
        )
        options = ProtectOptions(
            level=level,
            style=style,
            keep_names=keep_names,
            boxes=edits,
            hide=hide or (),
            backdrop=read_backdrop(backdrop),
            mute=mute,
            guide=guide,
            checker=checker,
            at=true_position(at),
            beyond_km=BEYOND_KM if beyond_km is None else beyond_km,
            budget=_share(budget) if budget else BUDGET,
            ray=ray,
        )
        if not options.style.is_opaque:
            tell(
                f"warning: --style {style} can be reversed, and the words read. Use blend or fill."
            )
        if options.at and not checker:
            tell(AT_WITHOUT_MODEL)
        agree_to_send([guide, checker], paths, "the pixels, unmasked and masked,", yes)
        files = protect_files(paths, out, options, progress)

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
        if isinstance(options.backdrop, Image):
            tell("Your backdrop lost its metadata and writing, but its scene can tell a place too.")
        if checker:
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


def _lines(result: "Protected | ProtectedVideo") -> Iterator[tuple[str, str]]:
    copy = result.copy
    yield "File", "clean: no metadata or hidden pictures, when read again"
    if copy.kept_share is not None:
        yield "Subject", f"{copy.kept_share:.0%} of the picture was kept, and the rest replaced"
    if copy.regions:
        state = (
            "opaque, when read again"
            if copy.masks_opaque
            else "not opaque, so they can be reversed"
        )
        yield "Masks", f"{len(copy.regions)}, over {copy.masked_share:.1%} of the picture; {state}"
    elif copy.kept_share is None:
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
