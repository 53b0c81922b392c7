"""`geotell protect`"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from geotell.cli.console import progress_display, say, say_json, tell
from geotell.cli.options import AsJson, BaseUrl, Catalogue, flag, option, options_for, rare
from geotell.cli.own_photos import MODEL, At, Paths, Yes, caution_about, counted, model_and_truth
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.protect.options import ProtectOptions
    from geotell.protect.results import Protected

_STREAM = Path("-")
_BOX = "LEFT,TOP,RIGHT,BOTTOM"
_CHOICES = (
    "Where no subject was found, you can:\n"
    "  leave the file out of what you share;\n"
    "  say what to keep, with --keep-box LEFT,TOP,RIGHT,BOTTOM or in `geotell ui`;\n"
    "  add --otherwise text or --otherwise metadata, for a copy whose scene still shows the place."
)
_STILL_SHOWS = {
    "metadata": "still shows the place, and so do its signs",
    "text": "still shows the place: a model can often tell it without any text",
}
_LOOK = {
    "text": "Look at each copy, since text can be missed.",
    "subject": "Look at each copy. What stays can still tell the place: clothes, a uniform, food, "
    "a thing in the hand, the light, or a reflection in glasses.",
}


def _mending(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="To mend a copy")


def command(
    paths: Paths,
    out: Annotated[Path | None, option("DIR", "The folder for the copies.")] = None,
    to: Annotated[
        Path | None,
        option("FILE", "In place of --out: one copy, in the format of its ending. - is a pipe."),
    ] = None,
    level: Annotated[
        Literal["subject", "text", "metadata"],
        typer.Option(
            help="subject keeps the people and pets, and removes the scene. The others leave the "
            "scene: text masks text, signs and codes, and metadata leaves the picture alone."
        ),
    ] = "subject",
    otherwise: Annotated[
        Literal["text", "metadata"] | None,
        typer.Option(help="Copy a file with no subject at this level. Its scene then stays."),
    ] = None,
    backdrop: Annotated[
        str | None,
        option("soft|studio|transparent|COLOUR|FILE", "What replaces the scene.  [default: soft]"),
    ] = None,
    crop: Annotated[bool, typer.Option(help="Crop a photo to its subject.")] = True,
    hide: Annotated[
        list[str] | None, option("people,vehicles", "Also hide passers-by or vehicles.")
    ] = None,
    keep_sound: Annotated[
        bool, flag("--keep-sound", "Keep a video's sound at the subject level.")
    ] = False,
    mute: Annotated[bool, flag("--mute", "Drop the sound at the other levels too.")] = False,
    max_side: Annotated[int | None, option("PX", "Shrink photos to this longer side.")] = None,
    overwrite: Annotated[
        bool, flag("--overwrite", "Replace a copy that hides more, or a file that you name.")
    ] = False,
    model: Annotated[str | None, option("MODEL", "A model to test copies on.", *MODEL)] = None,
    at: At = None,
    as_json: AsJson = False,
    keep_box: Annotated[
        list[str] | None,
        _mending(
            _BOX,
            "Keep the thing in this box. A box is in pixels of the original, or has % after each "
            "number, and in a video may end in @START-END. Each kind is repeatable.",
        ),
    ] = None,
    remove_box: Annotated[list[str] | None, _mending(_BOX, "Remove the thing in this box.")] = None,
    add_box: Annotated[list[str] | None, _mending(_BOX, "Paint over this box.")] = None,
    drop_box: Annotated[list[str] | None, _mending(_BOX, "Drop the masks in this box.")] = None,
    boxes: Annotated[Path | None, _mending("FILE", "A table of files, actions and boxes.")] = None,
    save_mask: Annotated[Path | None, _mending("FILE", "Save the outline as a PNG.")] = None,
    mask: Annotated[Path | None, _mending("FILE", "Keep what is white in this picture.")] = None,
    style: Annotated[
        Literal["blend", "fill", "blur", "pixelate"],
        rare("STYLE", "blend (default), fill, or the reversible blur or pixelate."),
    ] = "blend",
    keep_names: Annotated[
        bool, flag("--keep-names", "Keep file and folder names.", rare=True)
    ] = False,
    keep_credit: Annotated[
        bool, flag("--keep-credit", "Keep a photo's author and copyright.", rare=True)
    ] = False,
    record: Annotated[
        Path | None, rare("FILE", "List each original with its copy, as CSV.")
    ] = None,
    ray: Annotated[str | None, rare("ADDRESS", "Work on this Ray cluster.")] = None,
    yes: Yes = False,
    base_url: BaseUrl = None,
    catalogue: Catalogue = None,
) -> None:
    """Make copies of photos and videos that hide the place."""
    _check_destination(paths, out, to, record, as_json)
    from geotell.masking.edits import parse_box, read_box_file
    from geotell.protect.options import ProtectOptions
    from geotell.protect.protecting import protect, protect_to

    edits = read_box_file(boxes) if boxes else []
    typed = {"add": add_box, "drop": drop_box, "keep": keep_box, "remove": remove_box}
    edits += (parse_box(box, action) for action in typed for box in typed[action] or ())
    options = ProtectOptions(**options_for(ProtectOptions, locals() | {"boxes": edits, "at": None}))
    if not options.style.is_opaque:
        tell(f"warning: --style {style} can be reversed, and the words read. Use blend or fill.")
    with progress_display() as progress:
        checker, truth = model_and_truth(paths, model, at, yes, base_url, catalogue, progress)
        options = replace(options, checker=checker, at=truth)
        if out:
            results = protect(paths, out, progress=progress, **vars(options))
        else:
            results = [protect_to(paths[0], to or _STREAM, options, progress)]
    if as_json:
        say_json({"level": level, "photos": [result.to_json() for result in results]})
    else:
        _print_results(results, out, tell if to == _STREAM else say)
    for caution in _cautions(results, options):
        tell(caution)
    if not all(result.is_done for result in results):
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
        if not out.is_dir() and (out == _STREAM or is_media_name(out.suffix)):
            tell(f"warning: --out makes a folder called {out}. For one copy, use --to {out}.")
    elif len(paths) > 1 or record:
        raise InputError("--to makes one copy. For several files, or --record, use --out FOLDER.")
    elif to == _STREAM and as_json:
        raise InputError("--json and --to - cannot both have standard output.")
    elif to == _STREAM and sys.stdout.isatty():
        raise InputError("--to - writes the picture's bytes. Send them to a file or a program.")
    elif paths == [_STREAM] and sys.stdin.isatty():
        raise InputError("- reads a photo from standard input, and none is being sent.")


def _print_results(
    results: "Sequence[Protected]", out: Path | None, write: Callable[[str], None]
) -> None:
    for result in results:
        if result.copy and (result.after or not result.made_earlier):
            write(f"{result.path} -> {result.output}")
            for label, text in _lines(result):
                write(f"  {label:<9}{text}")
    if left := [result for result in results if result.copy is None]:
        write("\nNot cleaned, and not copied:")
        for result in left:
            gone = "".join(f". Its earlier copy {old} was deleted" for old in result.removed)
            write(f"  {result.path}: {result.reason}{gone}")
    if out:
        earlier = sum(result.made_earlier for result in results)
        copied = f"{len(results) - len(left):,} of {counted(len(results), 'file')} copied to {out}"
        write(f"\n{copied}{f', {earlier:,} of them earlier' if earlier else ''}.")


def _lines(result: "Protected") -> Iterator[tuple[str, str]]:
    copy = result.copy
    assert copy and result.level
    if still_shows := _STILL_SHOWS.get(result.level):
        yield "Scene", f"{still_shows} (level {result.level})"
    else:
        yield "Scene", f"removed; the subject, {copy.kept_share:.0%} of the picture, was kept"
    yield "File", "clean: no metadata or hidden pictures, when read again"
    if copy.regions:
        state = "opaque, when read again" if copy.masks_opaque else "they can be reversed"
        yield "Masks", f"{len(copy.regions)}, over {copy.masked_share:.1%} of the picture; {state}"
    for label, guess in (("Before", result.before), ("After", result.after)):
        if guess:
            yield label, f"{guess.model} {guess.in_words()}"
    if result.is_still_placed:
        yield "Warning", "the copy still gives the place away to this model"
    yield from (("Replaced", f"the earlier copy {old}") for old in result.removed)
    yield from (("Note", note) for note in copy.notes)


def _cautions(results: "Sequence[Protected]", options: "ProtectOptions") -> Iterator[str]:
    from geotell.protect.results import NO_SUBJECT

    levels = [result.level for result in results if result.level]
    if weaker := sum(level in _STILL_SHOWS for level in levels):
        yield f"The scene still shows the place in {counted(weaker, 'file')}."
    yield from (_LOOK[level] for level in _LOOK if level in levels)
    if levels and options.keep_names:
        yield "The copies keep their names, and a name can give the place away."
    if levels and not isinstance(options.backdrop, tuple | str):
        yield "Your backdrop lost its metadata and its text, but its scene can tell a place too."
    if levels and options.checker:
        yield caution_about(options.checker)
    if any(NO_SUBJECT in (result.reason or "") for result in results):
        yield _CHOICES
