"""Opens photos and makes their copies, with the functions behind `audit` and `protect`."""

from geotell.audit.auditing import audit_photo
from geotell.datasets.drawn import Backdrop
from geotell.masking.edits import Action, BoxEdit
from geotell.masking.options import Level, MaskStyle
from geotell.masking.regions import Region
from geotell.masking.text.signs import within_grounds
from geotell.media.capacity import room_for
from geotell.media.photo.decode import open_photo, thumbnail_jpeg
from geotell.protect.copies import Copy, require_cleanable
from geotell.protect.options import ProtectOptions
from geotell.protect.photo import protect_photo
from geotell.protect.video_results import VideoCopy
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress
from geotell.web.bodies import CopyRequest
from geotell.web.jobs import Json
from geotell.web.open_files import NamedCopy, OpenFiles, OpenPhoto

PREVIEW_SIDE = 2000


def add(files: OpenFiles, data: bytes, name: str, progress: Progress) -> Json:
    progress("Looking for positions, writing and codes", 0, None)
    require_cleanable(data)
    files.require_room(len(data))
    with room_for(data):
        audit = audit_photo(data, name)
        if audit.error:
            raise PhotoError(audit.error)
        progress("Drawing it for the screen", 0, None)
        preview = thumbnail_jpeg(data, PREVIEW_SIDE)
    progress("Done", 1, 1)
    return files.add(OpenPhoto(data, audit, preview))


def make_copy(
    photo: OpenPhoto, wanted: CopyRequest, backdrop: Backdrop, progress: Progress
) -> Json:
    if (latest := photo.latest) and latest.request == wanted:
        return latest.to_json()
    progress("Masking it, saving it and reading it again", 0, None)
    copy = _protected(photo, wanted, backdrop)
    progress("Drawing it for the screen", 0, None)
    preview = thumbnail_jpeg(copy.data, PREVIEW_SIDE)
    facts = copy_facts(copy, len(copy.data))
    named = NamedCopy(wanted, photo.stem + copy.suffix, copy.media_type, copy.data, preview, facts)
    # Cancelled work ends here, before it can replace a newer copy.
    progress("Done", 1, 1)
    return photo.take(named)


def copy_facts(copy: Copy | VideoCopy, size: int) -> Json:
    return {
        "bytes": size,
        "keptShare": copy.kept_share,
        "maskCount": len(copy.regions),
        "maskedShare": copy.masked_share,
        "masksOpaque": copy.masks_opaque,
        "notes": list(copy.notes),
    }


def _protected(photo: OpenPhoto, wanted: CopyRequest, backdrop: Backdrop) -> Copy:
    data, regions = photo.data, [mask.region() for mask in wanted.masks]
    if wanted.style is MaskStyle.BLEND:
        regions = _drawn_in(photo, regions)
    if wanted.subject is None:
        return protect_photo(data, ProtectOptions(style=wanted.style), regions=regions).copy
    # Masks that miss the subject are left out, but one that the user drew may be for the backdrop.
    drawn = [BoxEdit(Action.ADD, region.box) for region in regions if region.kind == "user"]
    return protect_photo(
        data,
        ProtectOptions(level=Level.SUBJECT, style=wanted.style, backdrop=backdrop),
        regions=[region for region in regions if region.kind != "user"],
        subject=[outline.region() for outline in wanted.subject],
        edits=drawn,
    ).copy


def _drawn_in(photo: OpenPhoto, regions: list[Region]) -> list[Region]:
    """As `protect` does for a blend. A mask that the user drew or changed stays whole."""
    detected = {region.polygon for region in photo.audit.regions}
    as_found = [region for region in regions if region.polygon in detected]
    if not as_found:
        return regions
    with room_for(photo.data):
        picture = open_photo(photo.data, every_frame=True)
        # The writing may be on another frame, or show only against another colour.
        if picture.later_frames or picture.alpha:
            return regions
        changed = [region for region in regions if region.polygon not in detected]
        return [*within_grounds(picture.as_seen(), as_found), *changed]
