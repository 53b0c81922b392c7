import json
import pickle
import subprocess
import sys
import time

import pytest
from PIL import Image

from geotell.masking.edits import parse_box
from geotell.masking.fills import FILL
from geotell.media.photo import encode
from geotell.media.photo.blocks import blocks_of
from geotell.protect import protecting
from geotell.protect.protecting import protect
from tests.support.carriers import SECRET, carriers, exiftool_complaints, gps, noise, opened, saved
from tests.support.model_servers import PARIS, ModelServer, Say
from tests.support.scene_text import add_sign

HERE = '{"latitude": 64.1466, "longitude": -21.9426}'
GREY = ("--style", "fill")
METADATA = ("--level", "metadata")


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "in"
    (folder / "Reykjavik").mkdir(parents=True)
    (folder / "Reykjavik" / "harbour.JPEG").write_bytes(saved(exif=gps()))
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("boxes", [[], [parse_box("4,4,20,20")]])
@pytest.mark.slow
def test_exiftool_finds_nothing_in_copies_of_the_planted_files(tmp_path, out, boxes):
    (tmp_path / "in").mkdir()
    for name, (data, _) in carriers().items():
        (tmp_path / "in" / name).write_bytes(data)
    files = protect([tmp_path / "in"], out, level="metadata", boxes=boxes)
    assert [file.reason for file in files] == [None] * len(carriers())
    assert len(exiftool_complaints(tmp_path / "in")) > len(carriers())
    assert exiftool_complaints(out) == []
    assert not any(SECRET in data.replace(b"\0", b"") for data in contents(out).values())


@pytest.mark.slow
def test_exiftool_finds_nothing_in_copies_of_real_files(geotell, shared_data, out):
    done = geotell("protect", shared_data / "metadata", "--out", out, *METADATA, "--json")
    files = json.loads(done.out)["photos"]
    left = sorted(file["path"].rpartition(".")[2] for file in files if file["output"] is None)
    # The JPEG's picture stops after a few bytes.
    assert left == ["csv", "jpg", "xmp", "xmp"]
    assert done.status == 1
    assert len(contents(out)) == len(files) - len(left)
    assert exiftool_complaints(out) == []
    heic = next(file for file in files if file["path"].endswith("IMG_5195.HEIC"))
    assert heic["output"].endswith(".jpg") and "HEIC became JPEG" in heic["notes"]


@pytest.mark.slow
def test_a_sign_is_masked_at_the_text_level_unless_its_box_is_dropped(geotell, tmp_path, out):
    image = Image.new("RGB", (480, 240), (150, 170, 140))
    add_sign(image, 60, 80, 36)
    image.save(tmp_path / "street.png")
    command = "protect", tmp_path / "street.png", "--out", out, "--level", "text"
    done = geotell(*command)
    assert done.status == 0 and "opaque" in done.out and "safe" not in done.out + done.err
    colours = {colour for _, colour in Image.open(out / "photo-001.png").getcolors()}
    assert FILL not in colours and (255, 255, 255) not in colours
    geotell(*command, "--drop-box", "0,0,100%,100%", "--overwrite")
    assert Image.open(out / "photo-001.png").tobytes() == image.tobytes()


def test_boxes_come_from_a_file_and_blur_comes_with_a_warning(geotell, photos, out, tmp_path):
    (tmp_path / "boxes.csv").write_text("file,left,top,right,bottom\nharbour.jpeg,0,0,48,32\n")
    options = ("--boxes", tmp_path / "boxes.csv", "--style", "blur", "--json")
    done = geotell("protect", photos, "--out", out, *METADATA, *options)
    (photo,) = json.loads(done.out)["photos"]
    assert photo["masks"] == [{"kind": "user", "box": [0, 0, 48, 32]}]
    assert (photo["masked_share"], photo["masks_opaque"]) == (0.25, False)
    assert "can be reversed" in done.err


def test_an_output_folder_inside_the_input_is_not_read_back_in(photos):
    for _ in range(2):
        assert len(protect([photos], photos / "copies", level="metadata")) == 1


def test_what_cannot_be_cleaned_is_listed_and_not_copied(geotell, photos, out):
    others = {"a.mp4": b"video", "b.dng": saved(format="TIFF"), "c.psd": b"8BPS"}
    for name, data in (others | {"d.jpg": b"", "e.png": saved(format="PNG")[:60]}).items():
        (photos / name).write_bytes(data)
    done = geotell("protect", photos, "--out", out, *METADATA)
    assert done.status == 1 and len(contents(out)) == 1
    for line in (
        "a.mp4: it is no video",
        "b.dng: it is a RAW",
        "c.psd: it is an image in a format",
        "d.jpg: the file is empty",
        "e.png: the PNG",
    ):
        assert line in done.out


def test_a_heic_that_is_cut_off_is_not_copied_with_its_missing_tiles_blank(
    shared_data, photos, out
):
    whole = (shared_data / "metadata" / "exif-samples" / "IMG_5195.HEIC").read_bytes()
    (photos / "cut.heic").write_bytes(whole[:-50_000])
    (file,) = protect([photos / "cut.heic"], out, level="metadata")
    assert (file.output, file.reason) == (None, "the HEIC is cut off or damaged")


def test_a_copy_that_cannot_be_written_does_not_stop_the_others(geotell, photos, out):
    (photos / ("A" * 255)).write_bytes(saved())
    done = geotell("protect", photos, "--out", out, *METADATA, "--keep-names")
    assert done.status == 1 and "the copy cannot be written" in done.out
    assert list(contents(out)) == ["Reykjavik/harbour.JPEG"]
    assert "a name can give the place away" in done.err


def test_a_folder_below_a_file_is_refused_before_any_work(geotell, photos):
    done = geotell("protect", photos, "--out", photos / "Reykjavik" / "harbour.JPEG" / "copies")
    assert done.status == 2 and "harbour.JPEG is a file" in done.err
    assert "protecting" not in done.err


def test_a_model_that_still_places_the_copy_is_said_to(geotell, photos, out):
    with ModelServer(Say(HERE)) as server:
        model = ("-m", "openai-compatible:m", "--base-url", server.base_url, "--yes")
        done = geotell("protect", photos, "--out", out, *METADATA, *model)
    assert done.status == 1 and "the copy still gives the place away" in done.out


def test_a_copy_that_fails_its_check_is_not_kept(tmp_path, out, monkeypatch):
    real = encode.encode
    monkeypatch.setattr(encode, "encode", lambda *given: real(*given) + SECRET)
    (tmp_path / "a.png").write_bytes(saved(format="PNG"))
    (file,) = protect([tmp_path / "a.png"], out, level="metadata")
    assert file.output is None and "failed its check" in file.reason
    assert not out.exists()


@pytest.mark.slow
def test_a_kill_leaves_only_whole_copies(tmp_path, out):
    source = saved(noise((600, 600)), quality=95)
    for number in range(150):
        (tmp_path / f"{number}.jpg").write_bytes(source)
    command = [sys.executable, "-m", "geotell", "protect", tmp_path, "--out", out, *METADATA]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not ((out / "photo-002.jpg").exists()):
            time.sleep(0.001)
        process.kill()
    copies = {data for name, data in contents(out).items() if not name.startswith(".")}
    assert copies == {source}


WATCHED = """
import sys
seen = []
sys.addaudithook(lambda event, _: seen.append(event) if event.startswith("socket.") else None)
from geotell.cli import main
for arguments in ("audit in --html a.html", "protect in --out out --otherwise text"):
    try:
        main(arguments.split())
    except SystemExit as stop:
        assert not stop.code
calls = [event for event in seen if event.endswith(("connect", "getaddrinfo", "byname", "sendto"))]
assert not calls and "torch" not in sys.modules, calls
"""


@pytest.mark.slow
def test_neither_command_opens_a_connection_or_loads_torch_without_a_model(photos, out):
    image = Image.new("RGB", (320, 160), "white")
    add_sign(image, 30, 50, 24)
    image.save(photos / "sign.jpg")
    done = subprocess.run([sys.executable, "-c", WATCHED], cwd=photos.parent, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert len(contents(out)) == 2


@pytest.mark.slow
def test_the_metadata_level_imports_no_heavy_library(photos, out):
    command = [sys.executable, "-X", "importtime", "-m", "geotell", "protect", photos, *METADATA]
    log = subprocess.run(
        [*command, "--out", out], capture_output=True, text=True, check=True
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "PIL" in imported and not imported & {"cv2", "onnxruntime", "polars", "pydantic_ai"}


def test_the_work_can_be_sent_to_another_machine(photos, out, monkeypatch):
    def elsewhere(work, items, *, ray_address, **_):
        assert ray_address == "127.0.0.1:6379"
        for item in items:
            sent_work, sent_item = pickle.loads(pickle.dumps((work, item)))
            result = pickle.dumps(sent_work(sent_item))
            assert not list(out.glob("photo*"))
            yield pickle.loads(result)

    monkeypatch.setattr(protecting, "spread", elsewhere)
    protect([photos], out, level="metadata", ray="127.0.0.1:6379")
    assert contents(out) == {"photo-001.jpg": saved()}


def is_masked(request):
    return opened(request.images[0]).getpixel((20, 16)) == pytest.approx(FILL, abs=6)


def test_a_model_is_asked_before_and_after(geotell, photos, out):
    with ModelServer(lambda request: Say(PARIS if is_masked(request) else HERE)) as server:
        options = ("-m", "openai-compatible:m", "--base-url", server.base_url, *METADATA)
        refused = geotell("protect", photos, "--out", out, *options)
        assert (refused.status, server.count, out.exists()) == (2, 0, False)
        done = geotell(
            "protect",
            photos,
            "--out",
            out,
            *options,
            *GREY,
            "--add-box",
            "0,0,48,32",
            "-y",
            "--json",
        )
    (photo,) = json.loads(done.out)["photos"]
    assert (photo["clean"], photo["masks_opaque"]) == (True, True)
    assert (photo["before"]["closeness"], photo["after"]["closeness"]) == ("street", "continent")
    assert all(blocks_of(request.images[0]) == [] for request in server.requests)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--level", "scene"), "is not one of"),
        (("--at", "north"), "--at"),
        (("--at", "Cambridge"), "Massachusetts"),
        (("--add-box", "1,2"), "four numbers"),
        (("-m", "baseline:constant"), "does not look at photos"),
    ],
)
def test_bad_options_stop_before_any_work(geotell, photos, out, options, cause):
    done = geotell("protect", photos, "--out", out, *options)
    assert done.status == 2 and cause in done.err and not out.exists()
