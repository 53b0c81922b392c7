"""Finds the things that the subject level could keep, and holds the picture to put behind them."""

import secrets

from geotell.datasets.drawn import Backdrop
from geotell.masking.pipeline import read_backdrop
from geotell.masking.subjects import SubjectFinder, Thing
from geotell.media.capacity import room_for
from geotell.media.photo.decode import open_upright
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.web.bodies import CopyRequest, ThingsRequest
from geotell.web.jobs import Json
from geotell.web.open_files import OpenFiles, OpenPhoto, region_json


class Backdrops:
    """Holds the picture that was given last, cleaned."""

    def __init__(self) -> None:
        self._pictures: dict[str, Backdrop] = {}

    def add(self, data: bytes, progress: Progress) -> Json:
        progress("Masking its writing", 0, None)
        with room_for(data):
            key, picture = secrets.token_hex(8), read_backdrop(data)
        progress("Done", 1, 1)
        self._pictures = {key: picture}
        return {"key": key}

    def chosen_in(self, wanted: CopyRequest) -> Backdrop:
        if wanted.picture is None:
            return read_backdrop(wanted.colour)
        if picture := self._pictures.get(wanted.picture):
            return picture
        raise InputError("That backdrop has been replaced. Choose its picture again.")


def find_things(
    files: OpenFiles, photo: OpenPhoto, wanted: ThingsRequest, progress: Progress
) -> Json:
    """The subjects, and then the thing under each point. One job may call it at a time."""
    for point in (None, *wanted.points):
        if point in photo.things:
            continue
        task = "Outlining what you chose" if point else "Outlining its people and pets"
        progress(task, 0, None)
        finder = _finder_for(files, photo)
        photo.things[point] = [finder.thing_at(*point)] if point else finder.subjects()
    things = [(point, thing) for point in (None, *wanted.points) for thing in photo.things[point]]
    return {"things": [_thing_json(thing) | {"point": point} for point, thing in things]}


def _finder_for(files: OpenFiles, photo: OpenPhoto) -> SubjectFinder:
    """A finder holds the decoded picture, so only one photo keeps its own."""
    if photo.finder is None:
        for other in files.all():
            other.finder = None
        with room_for(photo.data):
            photo.finder = SubjectFinder(open_upright(photo.data))
    return photo.finder


def _thing_json(thing: Thing) -> Json:
    return {"label": thing.label, "outlines": [region_json(region) for region in thing.regions]}
