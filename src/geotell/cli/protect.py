"""`geotell protect`"""

import sys
from collections.abc import Callable, Iterator, Sequence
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
    from geotell.protect.earlier_copies import Result
    from geotell.protect.options import ProtectOptions
    from geotell.protect.outcome import ProtectedFile

_STILL_SHOWS = {
    "metadata": "Signs and the scene are still in the picture, and a model may place it from them.",
    "text": "Look at each copy: text can be missed, and a model may still place the scene.",
    "subject": "Look at each copy. What stays can still tell the place: clothes, a uniform, food, "
    "a thing in the hand, the light, or a reflection in glasses.",
}


def print_protected(
    files: "Sequence[ProtectedFile]", out: Path | None, write: Callable[[str], None] = say
) -> None:
    for file in files:
        is_old_news = file.made_earlier and file.is_done and out
        if file.result and (file.result.after or not is_old_news):
            write(f"{file.path} -> {file.output}")
            for label, text in _lines(file.result):
                write(f"  {label:<8}{text}")
    if left := [file for file in files if file.output is None]:
        write("\nNot cleaned, and not copied:")
        for file in left:
            write(f"  {file.path}: {file.reason}")
    if out:
        earlier = sum(file.made_earlier for file in files)
        copied = f"{len(files) - len(left):,} of {counted(len(files), 'file')} copied to {out}"
        write(f"\n{copied}{f', {earlier:,} of them earlier' if earlier else ''}.")


def tell_what_remains(
    files: "Sequence[ProtectedFile]", out: Path | None, options: "ProtectOptions"
) -> None:
    if not (copies := [file.output for file in files if file.output]):
        return
    if out and set(out.glob("[!.]*")) - {out / copy.relative_to(out).parts[0] for copy in copies}:
        tell(f"{out} held other files already. They were left as they were, and not checked.")
    if options.keep_names:
        tell("The copies keep their names, and a name can give the place away.")
    tell(_STILL_SHOWS[options.level])
    if not isinstance(options.backdrop, tuple | str):
        tell("Your backdrop lost its metadata and writing, but its scene can tell a place too.")
    if options.checker:
        tell(caution_about(options.checker))


def _lines(result: "Result") -> Iterator[tuple[str, str]]:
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
    if result.after and result.after.closeness in ("street", "city"):
        yield "Scene", "the copy still gives the place away to this model"
    yield from (("Note", note) for note in copy.notes)


_BOX = "LEFT,TOP,RIGHT,BOTTOM"
_STREAM = Path("-")


def command(
    paths: Paths,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the copies.")
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="In place of --out: the name of one copy, whose ending sets its format. "
            "- is standard output, and as PATH standard input.",
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let --to replace a file, but never the original.")
    ] = False,
    level: Annotated[
        Literal["metadata", "text", "subject"],
        typer.Option(
            help="metadata leaves the picture alone; text also masks text, signs and codes; "
            "subject keeps the people and "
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
    max_side: Annotated[
        int | None, typer.Option(metavar="PX", help="Shrink a photo whose longer side is more.")
    ] = None,
    keep_credit: Annotated[
        bool, typer.Option("--keep-credit", help="Keep a photo's author and copyright notice.")
    ] = False,
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="List each original with its copy, as a CSV table."),
    ] = None,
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
            help="Ask this model before and after.",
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
    _check_destination(paths, out, to, record, as_json)
    from geotell.masking.edits import parse_box, read_box_file
    from geotell.masking.pipeline import read_backdrop
    from geotell.protect.options import ProtectOptions
    from geotell.protect.protecting import protect_files
    from geotell.protect.single import protect_to

    edits = read_box_file(boxes) if boxes else []
    for action, typed in (("add", add_box), ("drop", drop_box), ("keep", keep_box)):
        edits += (parse_box(box, action) for box in typed or [])

    with progress_display() as progress:
        checker = open_model(model, base_url, catalogue, progress) if model else None
        options = ProtectOptions.given(
            level=level,
            style=style,
            keep_names=keep_names,
            boxes=edits,
            hide=hide or (),
            backdrop=read_backdrop(backdrop),
            mute=mute,
            max_side=max_side,
            keep_credit=keep_credit,
            checker=checker,
            at=true_position(at),
            ray=ray,
        )
        if not options.style.is_opaque:
            tell(
                f"warning: --style {style} can be reversed, and the words read. Use blend or fill."
            )
        if options.at and not checker:
            tell(AT_WITHOUT_MODEL)
        agree_to_send([checker], paths, "the pixels, unmasked and masked,", yes)
        if out:
            files = protect_files(paths, out, options, progress, record)
        else:
            source = sys.stdin.buffer if paths == [_STREAM] else paths[0]
            target = to if to and to != _STREAM else sys.stdout.buffer
            files = [protect_to(source, target, options, overwrite=overwrite, progress=progress)]

    if as_json:
        say_json({"level": level, "photos": [file.to_json() for file in files]})
    else:
        print_protected(files, out, tell if to == _STREAM else say)
    tell_what_remains(files, out, options)
    if not all(file.is_done for file in files):
        raise typer.Exit(1)


def _check_destination(
    paths: list[Path], out: Path | None, to: Path | None, record: Path | None, as_json: bool
) -> None:
    if (out is None) == (to is None):
        raise InputError("Say where the copies go: either --out FOLDER, or --to FILE for one.")
    if out:
        from geotell.media.finding import is_media_name

        if _STREAM in paths and not _STREAM.exists():
            raise InputError("Standard input holds one photo, so name its copy with --to.")
        if not out.is_dir() and (out == _STREAM or is_media_name(out)):
            tell(f"warning: --out makes a folder called {out}. For one copy, use --to {out}.")
    elif len(paths) > 1 or record:
        raise InputError("--to makes one copy. For several files, or --record, use --out FOLDER.")
    elif to == _STREAM and as_json:
        raise InputError("--json and --to - cannot both have standard output.")
    elif to == _STREAM and sys.stdout.isatty():
        raise InputError("--to - writes the picture's bytes. Send them to a file or a program.")
    elif paths == [_STREAM] and sys.stdin.isatty():
        raise InputError("- reads a photo from standard input, and none is being sent.")
