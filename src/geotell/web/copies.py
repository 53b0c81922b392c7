"""Make the page's previews and copies, with the functions behind `protect`."""

import re
import threading
from base64 import b64encode
from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from io import BytesIO

from PIL import Image

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.options import Level, MaskOptions
from geotell.masking.pipeline import edit, finders_of, paint, read_backdrop, window_of
from geotell.masking.regions import Region, Regions
from geotell.masking.subject.mending import things_to_choose
from geotell.media.capacity import room_for
from geotell.media.photo.decode import Photo, open_photo, shrunk
from geotell.protect.copies import find_regions, make_copy, open_for
from geotell.protect.options import ProtectOptions
from geotell.protect.protecting import Job, run_job
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.web.files import PREVIEW_SIDE, OpenFile, OpenFiles, PageCopy, ScratchFile, Settings
from geotell.web.jobs import Json

_ADVICE_ON_FLAGS = re.compile(r"[;.] [^;.]*--.*")
_DRAFT_SIDE = 1000
_PHOTOS_REMEMBERED, _STEPS_REMEMBERED = 3, 40
"""A decoded photo takes up to a few hundred megabytes, and its outline after each edit two."""


class _Editor:
    """One decoded photo, what the models said of it, and its regions after each gesture."""

    def __init__(self, file: OpenFile, photo: Photo) -> None:
        self.photo, self.finders = photo, list(finders_of(photo))
        if file.detected:
            self.finders[0].text, self.finders[0].objects = file.detected
        self._steps: dict[tuple[object, ...], list[Regions]] = {}
        self._lock = threading.Lock()

    @cached_property
    def small(self) -> Image.Image:
        return shrunk(self.finders[0].image, _DRAFT_SIDE)

    def found(self, settings: Settings, options: MaskOptions, progress: Progress) -> list[Regions]:
        """Return each frame's regions, before the user's masks. Only new gestures take time."""
        gestures = settings.gestures if options.level is Level.SUBJECT else ()
        # A backdrop changes the regions only by whether it keeps the ground.
        start = options.level, options.style, options.backdrop == "soft"
        with self._lock:
            known = (n for n in range(len(gestures), 0, -1) if start + gestures[:n] in self._steps)
            done = next(known, 0)
            if not done and start not in self._steps:
                progress("Finding what to keep and what to hide", 0, None)
                self._steps[start] = find_regions(self.photo, options, (), self.finders)
            regions = self._steps[start + gestures[:done]]
            for number, gesture in enumerate(gestures[done:], done + 1):
                progress("Mending the outline", number - 1, len(gestures))
                regions = [edit(self.finders[0], regions[0], [gesture.as_edit()], options)]
                self._steps[start + gestures[:number]] = regions
                if len(self._steps) > _STEPS_REMEMBERED:
                    del self._steps[next(iter(self._steps))]
        return regions

    def masked(self, found: list[Regions], settings: Settings, how: MaskOptions) -> list[Regions]:
        """Apply the user's masks. The pipeline's notes go, since they speak of flags."""
        return [
            replace(edit(finder, regions, settings.mask_edits(), how), notes=())
            for finder, regions in zip(self.finders, found, strict=True)
        ]


class Copier:
    """Makes drafts and copies, and remembers the last few photos' editors."""

    def __init__(self, files: OpenFiles) -> None:
        self._files = files
        self._editors: dict[tuple[str, bool], _Editor] = {}
        self._picture = lru_cache(2)(read_backdrop)
        self._opening = threading.Lock()

    def forget(self, key: str) -> None:
        with self._opening:
            self._editors = {of: editor for of, editor in self._editors.items() if of[0] != key}
        self._picture.cache_clear()

    def draft(self, file: OpenFile, settings: Settings, progress: Progress) -> Json:
        """Return a photo's masks and outline, and a quick, small picture of its copy."""
        options, editor = self._options(settings), self._editor(file, settings)
        found = editor.found(settings, options, progress)
        masks = dict.fromkeys(mask for frame in found for mask in frame.masks)
        result: Json = {"masks": [asdict(mask) for mask in masks]}
        regions, small = editor.masked(found, settings, options)[0], editor.small
        if options.level is Level.SUBJECT:
            things = things_to_choose(editor.finders[0].objects)
            result["things"] = [{"label": thing.label, "box": thing.box} for thing in things]
            if not regions.outline:
                return result
            result["outline"] = _data_url(regions.outline.resize(small.size), "PNG")
        progress("Painting it", 0, None)
        zoom = small.width / editor.photo.pixels.width
        regions = replace(regions, masks=tuple(m.scaled(zoom, zoom) for m in regions.masks))
        window = [edge / zoom for edge in window_of(small.size, regions, options)]
        return result | {"picture": _data_url(paint(small, regions, options)), "window": window}

    def copy(self, file: OpenFile, settings: Settings, purpose: str, progress: Progress) -> Json:
        """Make a checked copy, which replaces the last one that was made for this purpose."""
        same = (copy for copy in tuple(file.copies.values()) if copy.settings == settings)
        copy = next(same, None) or self._new_copy(file, settings, progress)
        progress("Done", 1, 1)  # Cancelled work ends here, before it can replace a newer copy.
        file.copies[purpose] = copy
        return {"key": copy.key} | copy.facts

    def _new_copy(self, file: OpenFile, settings: Settings, progress: Progress) -> PageCopy:
        options, video = self._options(settings), None
        if isinstance(file.content, ScratchFile):
            boxes = [BoxEdit(Action.ADD, Region("user", polygon).box) for polygon in settings.added]
            video = ScratchFile(self._files.folder)
            job = Job(file.content.path, boxes, video_target=video.path)
            copy = run_job(job, options, progress).copy
            assert copy
            picture = video.frame_at((file.audit.seconds or 0) / 2)
        else:
            editor = self._editor(file, settings)
            regions = editor.masked(editor.found(settings, options, progress), settings, options)
            progress("Painting it, saving it and reading it again", 0, None)
            with room_for(file.content):
                copy = make_copy(file.content, regions, options, editor.photo)
                written = open_photo(copy.data, PREVIEW_SIDE)
            picture = written.as_seen()
            if written.alpha:
                picture = Image.merge("RGBA", (*picture.split(), written.alpha))
        facts = {
            "picture": _data_url(shrunk(picture, PREVIEW_SIDE)),
            "window": copy.window,
            "keptShare": copy.kept_share,
            "maskCount": len(copy.regions),
            "maskedShare": copy.masked_share,
            "notes": [_ADVICE_ON_FLAGS.sub("", note) for note in copy.notes],
        }
        return PageCopy(settings, replace(copy, outline=None), facts, video)

    def _options(self, settings: Settings) -> ProtectOptions:
        backdrop = read_backdrop(settings.backdrop)
        if settings.picture is not None:
            if not (data := self._files.backdrops.get(settings.picture)):
                raise InputError("The backdrop did not arrive. Choose its picture again.")
            backdrop = self._picture(data)
        return ProtectOptions(
            level=settings.level,
            style=settings.style,
            backdrop=backdrop,
            crop=settings.crop,
            mute=not settings.sound,
            keep_sound=settings.sound,
        )

    def _editor(self, file: OpenFile, settings: Settings) -> _Editor:
        if not isinstance(file.content, bytes):
            raise InputError("A video has no quick preview.")
        # The subject level decodes one frame of an animation, and the others all.
        of = file.key, settings.level is Level.SUBJECT
        with self._opening:
            if (editor := self._editors.pop(of, None)) is None:
                editor = _Editor(file, open_for(file.content, MaskOptions(level=settings.level)))
            self._editors = dict([*self._editors.items(), (of, editor)][-_PHOTOS_REMEMBERED:])
        return editor


def _data_url(image: Image.Image, kind: str = "JPEG") -> str:
    kind = "PNG" if image.mode == "RGBA" else kind
    image.save(saved := BytesIO(), kind, quality=88, compress_level=1)
    return f"data:image/{kind.lower()};base64,{b64encode(saved.getvalue()).decode()}"
