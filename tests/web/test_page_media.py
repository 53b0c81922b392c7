"""Videos, and photos of the less usual kinds, in the page."""

import re
from base64 import b64decode
from pathlib import Path
from zipfile import ZipFile

import av
from PIL import Image, ImageStat
from playwright.sync_api import expect

from geotell.audit.video import audit_video
from tests.protect.test_video_subject import filmed, looks  # noqa: F401
from tests.support import carriers
from tests.support.clips import LOCATION, beep_after_first_frame, read_frames, write_clip
from tests.support.page import (
    SIGN,
    WALL,
    choose,
    download,
    drag,
    is_shown,
    plain,
    set_level,
    show_file,
    street,
    wait_for_copy,
    wait_until,
)

MOTION_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-'
    b'syntax-ns#"><rdf:Description xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" '
    b'GCamera:MicroVideo="1" GCamera:MicroVideoOffset="LENGTH"/></rdf:RDF></x:xmpmeta>'
)


def folder_named_in(page):
    return Path(re.search(r"kept in (\S+) until", page.inner_text("#video-hint"))[1])


def videos_in(folder):
    return [path for path in folder.iterdir() if path.stat().st_size > 1000]


def frame_of(copy):
    return Image.fromarray(read_frames(copy)[-1][1])


def test_a_video_is_audited_masked_and_played(looks, serve, visit, tmp_path):  # noqa: F811
    clip = write_clip(tmp_path / "a.mp4", [street()] * 8, sound="aac", tags={"location": LOCATION})
    page = visit(serve())
    choose(page, **{"Trip.MP4": clip.read_bytes(), "still.png": plain()})
    expect(page.locator("#findings")).to_contain_text("Reykjav")
    expect(page.locator("#findings")).to_contain_text(re.compile("HARBOUR.* at 0:00"))
    set_level(page, "text")
    show_file(page, "still.png")
    set_level(page, "metadata")
    show_file(page, "Trip.MP4")
    wait_for_copy(page)
    page.wait_for_function("() => document.getElementById('player').videoWidth === 640")
    first = download(page, tmp_path / "first")
    assert first.name == "video-001.mp4" and audit_video(first, text=False).truth is None
    assert not is_shown(frame_of(first), SIGN) and is_shown(frame_of(first), WALL)
    assert beep_after_first_frame(first)

    page.click("#views [value=original]")
    drag(page, WALL[:2], WALL[2:])
    page.check("#mute")
    with ZipFile(download(page, tmp_path, "#download-all")) as archive:
        assert archive.namelist() == ["video-001-2.mp4", "photo-002.png"]
        second = archive.extract("video-001-2.mp4", tmp_path / "second")
    assert not is_shown(frame_of(second), WALL) and beep_after_first_frame(second) is None

    folder = folder_named_in(page)
    assert videos_in(folder)


def test_a_video_starts_at_the_subject_level(looks, serve, visit, geotell, tmp_path):  # noqa: F811
    clip = filmed(tmp_path / "a.mp4", count=4, sound="aac")
    page = visit(serve())
    choose(page, **{"a.mp4": clip.read_bytes(), "b.mp4": clip.read_bytes()})
    expect(page.locator("#mute")).to_be_checked()
    assert geotell("protect", clip, "--to", tmp_path / "cli.mp4").status == 0
    assert download(page, tmp_path).read_bytes() == (tmp_path / "cli.mp4").read_bytes()
    page.uncheck("#mute")
    with av.open(download(page, tmp_path)) as copy:
        assert copy.streams.audio
    expect(page.locator("#checks")).to_contain_text("The sound was kept")
    expect(page.locator("#checks")).not_to_contain_text("--")
    show_file(page, "b.mp4")
    expect(page.locator("#mute")).to_be_checked()


def test_a_video_that_cannot_be_played_or_read(looks, serve, visit, tmp_path):  # noqa: F811
    clip = write_clip(tmp_path / "a.avi", [street()] * 4, codec="mjpeg")
    page = visit(serve())
    page.wait_for_function("() => document.ondrop !== null")
    choose(page, **{"cut.avi": clip.read_bytes()[:9000], "whole.avi": clip.read_bytes()})
    expect(page.locator("#notices")).to_contain_text("cut.avi: the video is cut off")
    page.check("#levels [value=metadata]")
    expect(page.locator("#video-hint")).to_contain_text("cannot play the copy")

    folder = folder_named_in(page)
    page.click("#close")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        page.get_by_role("button", name="Forget").click()
    wait_until(lambda: not videos_in(folder))


def test_a_whole_motion_photo_loses_its_video(stand_ins, serve, visit, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", tags={"location": LOCATION}).read_bytes()
    xmp = MOTION_XMP.replace(b"LENGTH", b"%d" % len(clip))
    page = visit(serve())
    choose(page, **{"PXL_1.MP.jpg": carriers.saved(street(), xmp=xmp) + clip})
    expect(page.locator("#findings")).to_contain_text("A video hidden in the file")
    assert b"ftyp" not in download(page, tmp_path).read_bytes()


def test_an_hdr_photo_is_not_washed_out(stand_ins, serve, visit, shared_data):
    """The two files hold one picture. Shown as if it were sRGB, PQ has half the contrast."""
    contrasts = []
    for name in ("seine_hdr_srgb.avif", "seine_sdr_gainmap_srgb.avif"):
        page = visit(serve())
        choose(page, **{name: (shared_data / "metadata" / "libavif" / name).read_bytes()})
        set_level(page, "metadata")
        wait_for_copy(page)
        shown = b64decode(page.get_attribute("#protected", "src").partition(",")[2])
        contrasts.append(ImageStat.Stat(carriers.opened(shown).convert("L")).stddev[0])
    assert contrasts[0] > 0.8 * contrasts[1]
