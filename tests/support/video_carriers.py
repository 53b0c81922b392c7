"""Puts one position into a video in each of the ways that cameras and editors do."""

import struct
from fractions import Fraction
from io import BytesIO

import av
from PIL import Image

from tests.support.clips import LOCATION, write_clip

LAT, LON = 64.1466, -21.9426
SECRET = "Hallgrimskirkja"
NMEA = b"$GPRMC,120000.00,A,6408.7960,N,02156.5560,W,0.0,0.0,010124,,,A*4A"
DJI_SUBTITLE = f"[iso : 100] [latitude: {LAT}] [longitude: {LON}] [altitude: 30.0]"

_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_MDPM_UUID = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66")
_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-'
    b'syntax-ns#"><rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:GPSLatitude='
    b'"64,8.796N" exif:GPSLongitude="21,56.556W"/></rdf:RDF></x:xmpmeta>'
)
_NORTH, _WEST = (64, 1, 8, 1, 4776, 100), (21, 1, 56, 1, 3336, 100)


def box(kind, body):
    return (8 + len(body)).to_bytes(4) + kind + body


def appended(path, data):
    path.write_bytes(path.read_bytes() + data)
    return path


def in_moov(path, data):
    """`moov` is the last box of a file that FFmpeg wrote, so no offset moves."""
    whole = path.read_bytes()
    at = whole.rindex(b"moov") - 4
    path.write_bytes(whole[:at] + box(b"moov", whole[at + 8 :] + data))
    return path


def rewritten(path, change=bytes, add=None):
    """A clip whose coded frames went through `change`. `add(file)` gives further packets."""
    plain = write_clip(path.with_name(f"plain{path.suffix}"))
    muxer = {".mts": "mpegts", ".mkv": "matroska"}.get(path.suffix)
    with av.open(str(plain)) as source, av.open(str(path), "w", muxer) as file:
        picture = file.add_stream_from_template(source.streams.video[0])
        further = add(file) if add else []
        for old in filter(lambda packet: packet.size, source.demux(video=0)):
            new = av.Packet(change(bytes(old)))
            new.pts, new.dts, new.duration = old.pts, old.dts, old.duration
            new.time_base, new.is_keyframe, new.stream = old.time_base, old.is_keyframe, picture
            file.mux(new)
        file.mux(further)
    plain.unlink()
    return path


def with_timed_track(path, code, samples):
    """FFmpeg writes only GoPro's kind of data track, so its four letters are replaced."""
    rewritten(path, add=lambda file: _packets(file.add_data_stream("bin_data"), samples))
    path.write_bytes(path.read_bytes().replace(b"gpmd", code))
    return path


def with_subtitles(path, text):
    data = text.encode() if path.suffix == ".mkv" else len(text).to_bytes(2) + text.encode()
    codec = "subrip" if path.suffix == ".mkv" else "mov_text"
    return rewritten(path, add=lambda file: _packets(file.add_mux_stream(codec), [data]))


def with_user_data(path, message):
    sei = b"\6\5" + bytes([len(message)]) + message + b"\x80"
    sei = sei.replace(b"\0\0\0", b"\0\0\3\0").replace(b"\0\0\1", b"\0\0\3\1")
    if path.suffix == ".mts":
        # After the six bytes of the unit that opens each frame.
        return rewritten(path, lambda data: data[:6] + b"\0\0\0\1" + sei + data[6:])
    return rewritten(path, lambda data: len(sei).to_bytes(4) + sei + data)


def with_chapters(path):
    chapter = {"id": 1, "start": 0, "end": 1, "time_base": Fraction(1)}
    chapter["metadata"] = {"title": SECRET}
    return rewritten(path, add=lambda file: file.set_chapters([chapter]) or [])


def with_cover(path):
    Image.new("RGB", (32, 32), "red").save(cover := BytesIO(), "JPEG", comment=SECRET)
    item = box(b"covr", box(b"data", struct.pack(">II", 13, 0) + cover.getvalue()))
    handler = box(b"hdlr", bytes(8) + b"mdirappl" + bytes(9))
    meta = box(b"meta", bytes(4) + handler + box(b"ilst", item))
    return in_moov(write_clip(path), box(b"udta", meta))


def gopro_sample(lat=LAT, lon=LON, key=b"GPS5", has_fix=True):
    row = struct.pack(">5i", round(lat * 1e7), round(lon * 1e7), 0, 0, 0)
    fix = 3 * has_fix
    row += struct.pack(">2i2H", 8766, 0, 100, fix) if key == b"GPS9" else b""
    records = _record(b"SCAL", b"l", struct.pack(">i", 10**7))
    records += _record(b"GPSF", b"L", fix.to_bytes(4)) if key == b"GPS5" else b""
    return _record(b"DEVC", b"\0", _record(b"STRM", b"\0", records + _record(key, b"l", row)))


def _record(key, kind, body):
    return key + kind + struct.pack(">BH", len(body), 1) + body


def _packets(stream, samples):
    stream.time_base = Fraction(1, 10)
    packets = [av.Packet(sample) for sample in samples]
    for number, packet in enumerate(packets):
        packet.stream, packet.time_base = stream, Fraction(1, 10)
        packet.pts = packet.dts = number
        packet.duration, packet.is_keyframe = 1, True
    return packets


def _mdpm():
    tags = {0xB1: b"N\0\0\0", 0xB5: b"W\0\0\0"}
    for first, terms in ((0xB2, _NORTH), (0xB6, _WEST)):
        tags |= {first + n: struct.pack(">2H", *terms[2 * n : 2 * n + 2]) for n in range(3)}
    listed = b"".join(bytes([tag]) + tags[tag] for tag in sorted(tags))
    return _MDPM_UUID + b"MDPM" + bytes([len(tags)]) + listed


def _sony():
    values = (b"N", struct.pack(">6I", *_NORTH), b"W", struct.pack(">6I", *_WEST))
    tags = (struct.pack(">2H", 0x8501 + n, len(value)) + value for n, value in enumerate(values))
    return b"\0\x1c" + bytes(26) + b"".join(tags)


def _between_frames(path):
    """A dashcam's log lies in `mdat`, where no track points."""
    whole = write_clip(path).read_bytes()
    start, end = whole.index(b"mdat") - 4, whole.rindex(b"moov") - 4
    path.write_bytes(whole[:start] + box(b"mdat", whole[start + 8 : end] + NMEA) + whole[end:])
    return path


def _apple_keys(path):
    tags = {"com.apple.quicktime.location.ISO6709": LOCATION}
    return write_clip(path, tags=tags, options={"movflags": "use_metadata_tags"})


def _tagged(path):
    return write_clip(path, tags={"location": LOCATION})


def _track(code, sample):
    return lambda path: with_timed_track(path, code, [sample])


_DJI = b"\x0a\x14\x08\x01\x11" + struct.pack("<d", LAT) + b"\x19" + struct.pack("<d", LON)
POSITIONS = {
    "xyz.mov": _tagged,
    "loci.mp4": _tagged,
    "tag.mkv": _tagged,
    "keys.mov": _apple_keys,
    "xmp-uuid.mp4": lambda path: appended(write_clip(path), box(b"uuid", _XMP_UUID + _XMP)),
    "xmp-box.mov": lambda path: in_moov(write_clip(path), box(b"udta", box(b"XMP_", _XMP))),
    "gps5.mp4": _track(b"gpmd", gopro_sample()),
    "gps9.mp4": _track(b"gpmd", gopro_sample(key=b"GPS9")),
    "camm.mp4": _track(b"camm", struct.pack("<2H3d", 0, 5, LAT, LON, 30)),
    "mebx.mp4": _track(b"mebx", box(b"\0\0\0\1", LOCATION.encode())),
    "rtmd.mp4": _track(b"rtmd", _sony()),
    "djmd.mp4": _track(b"djmd", _DJI),
    "subtitles.mp4": lambda path: with_subtitles(path, DJI_SUBTITLE),
    "subtitles.mkv": lambda path: with_subtitles(path, DJI_SUBTITLE),
    "mdpm.mts": lambda path: with_user_data(path, _mdpm()),
    "sei.mp4": lambda path: with_user_data(path, b"0123456789abcdef" + NMEA),
    "between-frames.mp4": _between_frames,
    "trailer.mp4": lambda path: appended(write_clip(path), bytes(8) + NMEA),
    "trailer.avi": lambda path: appended(write_clip(path, codec="mjpeg"), NMEA),
    "trailer.mkv": lambda path: appended(write_clip(path), NMEA),
    "trailer.mts": lambda path: appended(write_clip(path), NMEA),
}
# Each holds SECRET, with the kind of finding that it is.
WORDS = {
    "chapters.mp4": (with_chapters, "caption"),
    "chapters.mkv": (with_chapters, "caption"),
    "cover.m4v": (with_cover, "embedded_image"),
    "title.avi": (lambda path: write_clip(path, codec="mjpeg", tags={"title": SECRET}), "caption"),
    "title.webm": (lambda p: write_clip(p, codec="libvpx", tags={"title": SECRET}), "caption"),
    "title.3gp": (lambda path: write_clip(path, tags={"title": SECRET}), "caption"),
    "unread-track.mp4": (_track(b"abcd", SECRET.encode()), "unknown_data"),
}
