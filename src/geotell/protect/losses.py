"""Says how a copy will look different from its original, apart from masks."""

import re
from collections.abc import Iterator, Sequence

from geotell.media.photo.blocks import HEIF_GAIN_MAP, Block, Holds
from geotell.media.photo.decode import Photo
from geotell.media.photo.formats import Format
from geotell.media.photo.profiles import clean_profile
from geotell.media.photo.tags import read_directories

_GAIN_MAP = re.compile(rb"hdrgm:|hdr-gain-map|HDRGainMap|urn:iso:std:iso:ts:21496")
_MOTION = re.compile(
    rb"(?:MotionPhoto|MicroVideo)(?:=[\"']|>)1|MotionPhoto_Data|\0ftyp(?:mp4|iso|qt)"
)
_DEPTH = re.compile(rb"GDepth:|depthData|Semantic(?:=[\"']|>)Depth|DualShot_DepthMap")
# A multi-picture entry of the kind "disparity", in either byte order, which holds one eye's view.
_STEREO = re.compile(rb"[\0 ]\x02\0\x02|\x02\0\x02[\0 ]")
_SEARCHED = (Holds.XMP, Holds.TRAILER, Holds.MAKER_DATA)
_MULTI_PICTURE_ENTRIES = 0xB002
_GIF_COLOURS = 256


def losses_in_file(blocks: Sequence[Block]) -> Iterator[str]:
    """What no copy has, since each is a second picture or a record of the place."""
    # A maker note names these features even in a photo that has none of them.
    searched = [b.data for b in blocks if b.holds in _SEARCHED and not b.where.startswith("EXIF m")]

    def holds(mark: re.Pattern[bytes]) -> bool:
        return any(mark.search(data) for data in searched)

    if holds(_GAIN_MAP) or any(block.where == HEIF_GAIN_MAP for block in blocks):
        yield "the HDR gain map was dropped, so highlights are dimmer on an HDR screen"
    if holds(_MOTION) or any(block.holds is Holds.VIDEO for block in blocks):
        yield "the motion photo's video was dropped"
    if holds(_DEPTH):
        yield "the depth map was dropped, so the portrait's blur can no longer be changed"
    if any(block.where.startswith("MPF") and _is_stereo(block.data) for block in blocks):
        yield "the second view of the 3D photo was dropped"
    if any(block.holds is Holds.CREDENTIALS for block in blocks):
        yield "the content credentials were dropped"
    if any(block.holds is Holds.PROFILE and not clean_profile(block.data) for block in blocks):
        yield "the colour profile could not be read and was dropped, so colours may shift"


def losses_in_picture(photo: Photo, fitted: Photo, target: Format) -> Iterator[str]:
    if target is not photo.format:
        yield f"{photo.format} became {target}"
    if photo.had_more_frames and not fitted.later_frames:
        yield "only one frame or page was kept"
    if photo.had_more_bits:
        yield "colour depth was reduced to 8 bits"
    if photo.was_hdr:
        yield "HDR was converted to an ordinary picture, so highlights are dimmer"
    if photo.was_cmyk or (photo.profile and not fitted.profile):
        yield "its colours were converted to sRGB"
    if photo.alpha and not fitted.alpha:
        yield "what was transparent is now white"
    if target is Format.GIF and not all(f.pixels.getcolors(_GIF_COLOURS) for f in fitted.frames):
        yield f"its colours were reduced to {_GIF_COLOURS} a frame"


def _is_stereo(index: bytes) -> bool:
    tags = next((directory.tags for directory in read_directories(index)), {})
    entries = bytes(tags[_MULTI_PICTURE_ENTRIES].data) if _MULTI_PICTURE_ENTRIES in tags else b""
    return any(_STEREO.match(entries, start) for start in range(0, len(entries), 16))
