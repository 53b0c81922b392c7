"""Parts the bytes that draw a JPEG's picture from those that a decoder passes over."""

from dataclasses import dataclass, replace

from geotell.media.photo import jpeg
from geotell.media.photo.decode import check_tables
from geotell.media.photo.jpeg_progressive import progressive_lengths
from geotell.media.photo.jpeg_scans import UnaccountedBytes, joined, read_coding
from geotell.media.photo.jpeg_sequential import sequential_lengths
from geotell.support.errors import PhotoError


@dataclass(frozen=True, slots=True)
class TrimmedJpeg:
    parts: jpeg.Jpeg
    """The same picture and metadata, with none of the bytes below."""
    slack: bytes
    """What followed the last coded bit of a scan or of a restart interval."""
    unused_tables: bytes


def trim_jpeg(parts: jpeg.Jpeg) -> TrimmedJpeg | None:
    """None unless the file is sound, and every byte of its coded data can be accounted for."""
    try:
        coding = read_coding(parts)
        if coding.is_progressive:
            check_tables(parts)
        found = (
            progressive_lengths(coding) if coding.is_progressive else [sequential_lengths(coding)]
        )
        scans = iter(list(zip(coding.scans, found, strict=True)))
    except (UnaccountedBytes, PhotoError):
        return None
    kept = [segment for segment in parts.segments if segment.marker not in jpeg.DRAWING_MARKERS]
    slack: list[bytes] = []
    for segment in coding.segments:
        if segment.marker == jpeg.START_OF_SCAN:
            scan, lengths = next(scans)
            cuts = list(zip(scan.pieces, lengths, strict=True))
            segment = segment._replace(scan=joined([piece[:length] for piece, length in cuts]))
            slack += [*(piece[length:] for piece, length in cuts), scan.surplus]
        kept.append(segment)
    return TrimmedJpeg(replace(parts, segments=kept), b"".join(slack), coding.unused_tables)
