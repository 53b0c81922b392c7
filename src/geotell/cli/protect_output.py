"""What `geotell protect` prints."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from geotell.cli.console import say, tell
from geotell.cli.own_photos import caution_about, counted

if TYPE_CHECKING:
    from geotell.protect.earlier_copies import Result
    from geotell.protect.options import ProtectOptions
    from geotell.protect.outcome import ProtectedFile

_STILL_SHOWS = {
    "metadata": "Signs and the scene are still in the picture, and a model may place it from them.",
    "text": "Look at each copy: text can be missed, and a model may still place the scene.",
    "scene": "Look at each copy: text can be missed.",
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
    if not isinstance(options.backdrop, tuple | None):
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
    if result.verdict:
        yield "Scene", result.verdict.in_words()
    elif result.after and result.after.closeness in ("street", "city"):
        yield "Scene", "the copy still gives the place away to this model"
    yield from (("Note", note) for note in copy.notes)
