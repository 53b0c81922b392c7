"""Image files with a secret planted in each place where one can hide."""

import io
import json
import random
import shutil
import struct
import subprocess
import zlib
from base64 import b64encode
from functools import cache

import pytest
from PIL import Image, ImageCms, PngImagePlugin

from geotell.media.photo.heif import Heif

SECRET = b"Reykjavik"
LAT, LON = 64.1466, -21.9426
POSITION = b"latitude: 64.1466 longitude: -21.9426"
QUARTERS = [(220, 30, 30), (30, 200, 30), (30, 30, 220), (230, 230, 30)]


def quarters(size=(96, 64)):
    """Four colours, so that any turn or flip shows."""
    return Image.frombytes("RGB", (2, 2), bytes(sum(QUARTERS, ()))).resize(size, 0)


def noise(size=(96, 64), seed=0):
    return Image.frombytes("RGB", size, random.Random(seed).randbytes(size[0] * size[1] * 3))


def saved(image=None, format="JPEG", **options):
    buffer = io.BytesIO()
    (image or quarters()).save(buffer, format, **options)
    return buffer.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def exif(main=None, details=None, gps=None):
    tags = Image.Exif()
    tags.update(main or {})
    tags.get_ifd(0x8769).update(details or {})
    tags.get_ifd(0x8825).update(gps or {})
    return tags.tobytes()


def gps(first_tag=1):
    values = ("N", (64.0, 8.0, 47.76), "W", (21.0, 56.0, 33.36))
    return exif(gps=dict(enumerate(values, first_tag)))


def xmp(inside=b""):
    return (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" '
        b'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/">'
        + (
            inside
            or b"<exif:GPSLatitude>64,8.796N</exif:GPSLatitude>"
            b"<exif:GPSLongitude>21,56.556W</exif:GPSLongitude>"
        )
        + b"</rdf:Description></rdf:RDF></x:xmpmeta>"
    )


def segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def jpeg_with(marker, payload, base=None):
    base = base or saved()
    return base[:20] + segment(marker, payload) + base[20:]


def png_with(kind, content):
    base = saved(format="PNG")
    chunk = len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)
    return base[:-12] + chunk + base[-12:]


def box(kind, content):
    return (len(content) + 8).to_bytes(4) + kind + content


def avif_with(properties=(), thumbnail=False, image=None):
    """Pillow's picture in a container of our own, since it cannot write these parts."""
    item = Heif(saved(image, "AVIF", quality=95)).primary
    replaced = {kind for kind, _ in properties}
    properties = [*(p for p in item.properties if p[0] not in replaced), *properties]
    pixels, ids = b"".join(item.extents), (1, 2) if thumbnail else (1,)
    indices = bytes(
        index | (0x80 if kind in (b"av1C", b"clap") else 0)
        for index, (kind, _) in enumerate(properties, 1)
    )

    def header(offset):
        kinds = b"".join(box(b"infe", struct.pack(">B3xH2x4sx", 2, n, b"av01")) for n in ids)
        places = b"".join(struct.pack(">H2xHII", n, 1, offset, len(pixels)) for n in ids)
        links = b"".join(struct.pack(">HB", n, len(indices)) + indices for n in ids)
        described = box(b"ipco", b"".join(box(*p) for p in properties))
        tables = [
            box(b"hdlr", bytes(8) + b"pict" + bytes(13)),
            box(b"pitm", struct.pack(">4xH", 1)),
            box(b"iloc", struct.pack(">4xBxH", 0x44, len(ids)) + places),
            box(b"iinf", struct.pack(">4xH", len(ids)) + kinds),
            box(b"iprp", described + box(b"ipma", struct.pack(">4xI", len(ids)) + links)),
        ]
        if thumbnail:
            tables.append(box(b"iref", bytes(4) + box(b"thmb", struct.pack(">3H", 2, 1, 1))))
        return box(b"ftyp", b"avif\0\0\0\0avifmif1miaf") + box(b"meta", bytes(4) + b"".join(tables))

    return header(len(header(0)) + 8) + box(b"mdat", pixels)


def cropped_avif():
    """Only the top left quarter is meant to be seen."""
    return avif_with([(b"clap", struct.pack(">IIIIiIiI", 48, 1, 32, 1, -24, 1, -16, 1))])


def half_transparent():
    image = noise().convert("RGBA")
    image.putalpha(Image.frombytes("L", (2, 1), b"\xff\0").resize(image.size, 0))
    return image


def telling_profile():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace("No copyright,".encode("utf-16-be"), "in Reykjavik ".encode("utf-16-be"))


def _photoshop(number, content):
    return b"Photoshop 3.0\x008BIM" + struct.pack(">HHI", number, 0, len(content)) + content


def _iptc(number):
    return _photoshop(0x0404, struct.pack(">BBBH", 0x1C, 2, number, len(SECRET)) + SECRET)


def _png_text(add):
    info = PngImagePlugin.PngInfo()
    add(info)
    return saved(format="PNG", pnginfo=info)


def _exif_thumbnail(picture):
    first = struct.pack(">HHHIHHI", 1, 0x0112, 3, 1, 1, 0, 26)
    second = struct.pack(">HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(picture), 0)
    return b"Exif\0\0MM\0*\0\0\0\x08" + first + second + picture


def _between_scans(addition):
    data = saved(progressive=True)
    last_scan = data.rindex(b"\xff\xda")
    return data[:last_scan] + addition + data[last_scan:]


def _two_frames(format):
    return saved(format=format, save_all=True, append_images=[noise()])


def _webp_with(kind, content):
    body = saved(format="WEBP", xmp=b" " * 2)[8:] + kind + len(content).to_bytes(4, "little")
    return b"RIFF" + (len(body) + len(content)).to_bytes(4, "little") + body + content


@cache
def carriers():
    """Each file's name, its bytes, and the kind of finding that an audit owes it."""
    plain, small = saved(), saved(noise((16, 16)), comment=SECRET)
    extension = b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32
    city = xmp(b"<photoshop:City>Reykjavik</photoshop:City>")
    claim = b"jumbc2papexif:GPSLatitudei64,8.796Nqexif:GPSLongitudej21,56.556W\0"
    raw_exif = f"\nexif\n{len(gps())}\n{gps().hex()}\n"
    jfif = b"JFIF\0\1\1\0\0\1\0\1\3\1" + SECRET
    comment = b"UNICODE\0" + "In Reykjavik".encode("utf-16-be")
    by_kind = {
        "coordinates": {
            "gps.jpg": saved(exif=gps()),
            "gps.png": saved(format="PNG", exif=gps()),
            "gps.webp": saved(format="WEBP", exif=gps()),
            "gps.avif": saved(format="AVIF", exif=gps()),
            "gps.tif": saved(format="TIFF", exif=gps()),
            "destination.jpg": saved(exif=gps(19)),
            "second-exif.jpg": jpeg_with(0xE1, exif({271: "Maker"}), jpeg_with(0xE1, gps())),
            "xmp.jpg": saved(xmp=xmp()),
            "xmp.webp": saved(format="WEBP", xmp=xmp()),
            "xmp.avif": saved(format="AVIF", xmp=xmp()),
            "xmp.tif": saved(format="TIFF", tiffinfo={700: xmp()}),
            "xmp.png": _png_text(lambda i: i.add_itxt("XML:com.adobe.xmp", xmp(), zip=True)),
            "extended-xmp.jpg": jpeg_with(
                0xE1, extension + struct.pack(">II", len(xmp()), 0) + xmp()
            ),
            "drone.jpg": jpeg_with(0xE4, b"[GpsLatitude:64.1466][GpsLongitude:-21.9426]"),
            "comment.jpg": saved(comment=POSITION),
            "between-scans.jpg": _between_scans(segment(0xFE, POSITION)),
            "between-segments.jpg": plain[:20] + POSITION + plain[20:],
            "text.png": _png_text(lambda i: i.add_text("Comment", POSITION.decode(), zip=True)),
            "hex.png": _png_text(lambda i: i.add_text("Raw profile type exif", raw_exif)),
            "credentials.jpg": jpeg_with(0xEB, b"JP\0\1\0\0\0\1" + claim),
            "credentials.png": png_with(b"caBX", claim),
            "overwritten.jpg": plain + saved(exif=gps())[2:],
        },
        "place_name": {
            "iptc-city.jpg": jpeg_with(0xED, _iptc(90)),
            "iptc-keyword.jpg": jpeg_with(0xED, _iptc(25)),
            "xmp-city.jpg": saved(xmp=city),
            "user-comment.jpg": saved(exif=exif(details={0x9286: comment})),
            "windows-title.jpg": saved(exif=exif({0x9C9B: "Reykjavik".encode("utf-16-le")})),
            "description.tif": saved(format="TIFF", description="Reykjavik"),
            "profile.jpg": saved(icc_profile=telling_profile()),
            "profile.png": saved(format="PNG", icc_profile=telling_profile()),
            "samsung.jpg": plain + b"\0\0\xa1\x0a\x08\0\0\0MCC_Data274SEFH\0\0\0\0SEFT",
        },
        "time_zone": {"offset.jpg": saved(exif=exif(details={0x9011: "-01:00"}))},
        "maker_note": {
            "maker-note.jpg": saved(exif=exif(details={0x927C: b"Panasonic\0\0\0" + SECRET})),
            "thermal.jpg": jpeg_with(0xE1, b"FLIR\0\1\0\0" + struct.pack("<2d", LAT, LON)),
            "long-adobe.jpg": jpeg_with(0xEE, b"Adobe\0\x64\0\0\0\0\1" + SECRET),
        },
        "embedded_image": {
            "exif-thumbnail.jpg": jpeg_with(0xE1, _exif_thumbnail(small)),
            "jfif-thumbnail.jpg": plain[:2] + segment(0xE0, jfif) + plain[20:],
            "jfxx-thumbnail.jpg": jpeg_with(0xE0, b"JFXX\0\x10" + small),
            "photoshop-thumbnail.jpg": jpeg_with(0xED, _photoshop(0x040C, bytes(28) + small)),
            "depth.jpg": saved(xmp=xmp(b"<exif:Data>" + b64encode(small) + b"</exif:Data>")),
            "before-edit.jpg": jpeg_with(0xEB, b"JP\0\1\0\0\0\1jumbc2pa" + small),
            "preview.jpg": _two_frames("MPO"),
            "pages.tif": _two_frames("TIFF"),
            "frames.png": _two_frames("PNG"),
            "frames.webp": _two_frames("WEBP"),
            "frames.avif": _two_frames("AVIF"),
            "thumbnail.avif": avif_with(thumbnail=True),
            "cropped.avif": cropped_avif(),
            "under-alpha.png": saved(half_transparent(), "PNG"),
            "under-alpha.tif": saved(half_transparent(), "TIFF"),
            "under-alpha.webp": saved(half_transparent(), "WEBP", exact=True),
            "under-alpha.avif": saved(half_transparent(), "AVIF"),
        },
        "embedded_video": {"motion.jpg": plain + box(b"ftyp", b"mp42\0\0\0\0") + SECRET},
        "trailing_data": {
            f"trailer.{name.lower()}": saved(format=name) + SECRET
            for name in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF")
        },
        "unknown_data": {
            "private.png": png_with(b"prVt", SECRET),
            "private.webp": _webp_with(b"PRIV", SECRET + b" "),
        },
    }
    return {name: (data, kind) for kind, files in by_kind.items() for name, data in files.items()}


# What ExifTool says of a file's layout and colours. Any other group of tags is metadata.
_LAYOUT_GROUPS = ("SourceFile", "System:", "File:", "Composite:", "JFIF:", "Adobe:", "ICC", "Meta:")
_LAYOUT_GROUPS += ("PNG:", "RIFF:", "QuickTime:", "IFD0:", "ExifTool:ExifToolVersion")
_LAYOUT_GROUPS += ("Track1:", "Track2:", "XMP-GPano:")
_TELLING_TAGS = ("gps", "thumbnail", "preview", "comment", "description", "city", "offsettime")
_TELLING_TAGS += ("unknown", "trailer", "heading", "orientation", "make", "warning")
# Parts of any track, whose names would pass for telling.
_TRACK_LAYOUT = ("PreviewDuration", "PreviewTime", "HandlerDescription", "SampleGroupDescription")
_TRACK_LAYOUT += ("av1C", "ccst", "colr", "edts", "auxi", "auxl", "btrt", "esds", "mp4a")


def _run_exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not installed")
    return subprocess.run(["exiftool", *arguments], capture_output=True).stdout


def exiftool(folder):
    return json.loads(_run_exiftool("-json", "-a", "-u", "-ee", "-n", "-G1", "-r", "-q", folder))


def exiftool_complaints(folder):
    """Whatever ExifTool finds in a folder's files beyond a picture and its colours."""
    dump = _run_exiftool("-v1", "-r", folder)
    complaints = [line for line in dump.splitlines() if b"trailer" in line.lower()[:30]]
    for tags in exiftool(folder):
        for tag, value in tags.items():
            is_telling = any(word in tag.lower() for word in _TELLING_TAGS)
            is_telling &= not tag.endswith(_TRACK_LAYOUT)
            if not tag.startswith(_LAYOUT_GROUPS) or (is_telling and not tag.startswith("ICC")):
                complaints.append((tags["SourceFile"], tag, value))
    return complaints
