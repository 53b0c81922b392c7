"""Tells a video from other files, and one container from another, by their first bytes."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from geotell.media.photo.formats import format_of

HEAD_BYTES = 800


class Container(StrEnum):
    MP4 = "MP4"
    MOV = "MOV"
    THREE_GP = "3GP"
    MKV = "MKV"
    WEBM = "WebM"
    AVI = "AVI"
    MTS = "MTS"
    MPEG = "MPEG"
    WMV = "WMV"


VIDEO_SUFFIXES = {
    Container.MP4: (".mp4", ".m4v", ".insv", ".lrv"),
    Container.MOV: (".mov", ".qt"),
    Container.THREE_GP: (".3gp", ".3g2"),
    Container.MKV: (".mkv",),
    Container.WEBM: (".webm",),
    Container.AVI: (".avi",),
    Container.MTS: (".mts", ".m2ts"),
    Container.MPEG: (".mpg", ".mpeg"),
    Container.WMV: (".wmv",),
}
MEDIA_TYPES = {
    Container.MP4: "video/mp4",
    Container.MOV: "video/quicktime",
    Container.THREE_GP: "video/3gpp",
    Container.MKV: "video/x-matroska",
    Container.WEBM: "video/webm",
    Container.AVI: "video/x-msvideo",
    Container.MTS: "video/mp2t",
}
MADE_OF_BOXES = (Container.MP4, Container.MOV, Container.THREE_GP)

_OTHER_BRANDS = (b"crx ", b"M4A ", b"M4B ", b"M4P ")  # Canon's RAW files, and sound.
_FIRST_QUICKTIME_BOXES = (b"moov", b"mdat", b"wide", b"free", b"skip", b"pnot")


def is_video(path: Path | str) -> bool:
    """Tell a video by its bytes or, if they are neither a video's nor a photo's, its suffix."""
    path, head = Path(path), b""
    with suppress(OSError):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    if container_of(head):
        return True
    is_named_so = any(path.suffix.lower() in suffixes for suffixes in VIDEO_SUFFIXES.values())
    return is_named_so and not format_of(head)


def container_of(head: bytes) -> Container | None:
    """Tell a video's container from the file's first `HEAD_BYTES`."""
    if format_of(head):
        return None
    if head[4:8] == b"ftyp":
        return _by_brand(head[8:12])
    if head[4:8] in _FIRST_QUICKTIME_BOXES and b"\0" in head:
        return Container.MOV
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return Container.WEBM if b"webm" in head[:64] else Container.MKV
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return Container.AVI
    if head.startswith(b"\0\0\1\xba"):
        return Container.MPEG
    if head.startswith(b"\x30\x26\xb2\x75\x8e\x66\xcf\x11"):
        return Container.WMV
    return Container.MTS if transport_packet_size(head) else None


def transport_packet_size(head: bytes) -> int | None:
    """Return 188, or 192 where a camcorder puts a time before each packet's opening `G`."""
    sizes = (size for size in (188, 192) if head[size - 188 :: size].startswith(b"GGGG"))
    return next(sizes, None) if b"\0" in head else None


def _by_brand(brand: bytes) -> Container | None:
    if brand in _OTHER_BRANDS:
        return None
    if brand == b"qt  ":
        return Container.MOV
    return Container.THREE_GP if brand.startswith(b"3g") else Container.MP4
