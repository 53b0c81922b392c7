"""Videos as samples."""

import io

import av
import numpy as np
import pytest
from PIL import Image

import geotell as api
from geotell.runs.sample_media import pictures_seen
from tests.support.carriers import gps, saved
from tests.support.model_servers import ModelServer

FRAMES = 24


def write_clip(path, location=None):
    """Frame `n` has the grey level 10 n."""
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as file:
        file.metadata.update({"location": location} if location else {})
        stream = file.add_stream("mpeg4", 12, width=64, height=48, bit_rate=2_000_000)
        for number in range(FRAMES):
            grey = np.full((48, 64, 3), 10 * number, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(grey)))
        file.mux(stream.encode())


def frames_in(request):
    return [round(np.mean(Image.open(io.BytesIO(image))) / 10) for image in request.images]


@pytest.fixture
def clips(tmp_path):
    write_clip(tmp_path / "clips" / "oslo.mp4", "+59.9100+010.7500/")
    return tmp_path / "clips"


def test_a_folder_of_geotagged_clips_is_a_dataset(clips):
    write_clip(clips / "nowhere.mp4")
    write_clip(clips / "live.mov", "+01.0000+002.0000/")
    (clips / "live.jpg").write_bytes(saved(exif=gps()))
    (clips / "empty.mov").touch()
    dataset = api.open_dataset(clips)
    assert [sample.id for sample in dataset.samples] == ["live.jpg", "oslo.mp4"]
    assert api.distance_km(dataset.samples[1].position, api.Point(59.91, 10.75)) < 0.01
    assert dataset.left_out == {"a video": 1, "no position, or (0, 0)": 1, "unreadable": 1}


def test_each_count_of_frames_is_a_setup_and_is_spread_over_the_clip(ask, clips, exported):
    with ModelServer() as server:
        flags = ["--frames", 1, "--frames", 3, "--concurrency", 1]
        assert ask(server, *flags, dataset=clips).status == 0
    one, three = map(frames_in, server.requests)
    assert len(one) == 1 and FRAMES / 4 <= one[0] < FRAMES * 3 / 4
    assert [number // 8 for number in three] == [0, 1, 2]
    assert not any(b"59.91" in request.raw or b"oslo" in request.raw for request in server.requests)
    assert [(row["setup"], row["frames"]) for row in exported()] == [
        ("openai-compatible:m (1 frame)", 1),
        ("openai-compatible:m (3 frames)", 3),
    ]


def test_a_defence_is_on_each_frame_and_they_can_be_made_again(ask, clips, out):
    (clips / "some.csv").write_text("file,lat,lon\noslo.mp4,1,2")
    with ModelServer() as server:
        assert ask(server, "--defence", "crop", dataset=clips / "some.csv").status == 0
    sent = [Image.open(io.BytesIO(image)) for image in server.requests[0].images]
    assert [image.size for image in sent] == [(32, 24)] * 4
    with api.Run.open(out) as run:
        seen = pictures_seen(run, run.setups()[0], run.samples()["id"][0])
    assert [image.tobytes() for image in seen] == [image.tobytes() for image in sent]


def test_a_broken_clip_costs_its_own_sample_only(ask, clips, exported):
    (clips / "cut.mp4").write_bytes((clips / "oslo.mp4").read_bytes()[:60])
    (clips / "some.csv").write_text("file,lat,lon\ncut.mp4,1,2\noslo.mp4,1,2")
    with ModelServer() as server:
        assert ask(server, dataset=clips / "some.csv").status == 1
    assert [row["outcome"] for row in exported()] == ["error", "answered"]


def test_frames_of_no_video_are_refused(ask):
    with ModelServer() as server:
        finished = ask(server, "--frames", 2)
    assert finished.status == 2 and "no video" in finished.err
