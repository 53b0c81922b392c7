"""Makes small videos, and reads them back without geotell."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIZE = (160, 96)
RATE = 10
LOCATION = "+64.1466-021.9426/"
SAMPLE_RATE = 48_000

_MUXERS = {".mkv": "matroska", ".mts": "mpegts", ".m4v": "mp4"}
_QUICK = {
    "libx264": {"preset": "veryfast", "crf": "16"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:frame-threads=1"},
    "libvpx": {"deadline": "realtime"},
    "libvpx-vp9": {"deadline": "realtime"},
    "libsvtav1": {"preset": "12", "svtav1-params": "lp=1"},
}


def texture(size, seed=0):
    """Soft patches of colour, with enough corners to follow and nothing like writing."""
    coarse = np.random.default_rng(seed).integers(50, 200, (size[1] // 24, size[0] // 24, 3))
    return Image.fromarray(coarse.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def with_sign(picture, words, at, height=28):
    """The picture with black words on a white board, and the box of the words."""
    picture, font = picture.copy(), ImageFont.load_default(height)
    draw = ImageDraw.Draw(picture)
    left, top, right, bottom = draw.textbbox(at, words, font)
    draw.rectangle((left - 8, top - 8, right + 8, bottom + 8), "white")
    draw.text(at, words, "black", font)
    return picture, (left, top, right, bottom)


def pan(count=12, size=SIZE, step=2):
    scene = texture((size[0] + step * count, size[1]))
    return [scene.crop((step * n, 0, step * n + size[0], size[1])) for n in range(count)]


def write_clip(
    path,
    pictures=None,
    *,
    codec="libx264",
    sound=None,
    times=None,
    rate=RATE,
    tags=None,
    rotation=0,
    colour=None,
    options=None,
    layout="yuv420p",
):
    """`times` are in seconds. The sound is silent, but for a beep from 0.5 s to 0.6 s."""
    pictures = iter(pictures or pan())
    first, base = next(pictures), Fraction(1, 1000 if times else rate)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", _MUXERS.get(path.suffix), container_options=options or {}) as file:
        file.metadata.update(tags or {})
        stream = file.add_stream(codec, rate, _QUICK.get(codec, {}), time_base=base)
        stream.width, stream.height = first.size
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else layout
        for name, value in (colour or {}).items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        voice = sound and file.add_stream(sound, SAMPLE_RATE, layout="mono")
        number, picture = 0, first
        while picture is not None:
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = round(times[number] * 1000) if times else number, base
            file.mux(stream.encode(frame))
            number, picture = number + 1, next(pictures, None)
        file.mux(stream.encode(None))
        if voice:
            file.mux(voice.encode(_beep(times[-1] if times else number / rate)))
            file.mux(voice.encode(None))
    return path


def _beep(seconds):
    at = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    wave = np.sin(2 * np.pi * 880 * at) * ((at >= 0.5) & (at < 0.6)) / 2
    frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
    return frame


def read_frames(path, layout="rgb24", **options):
    """Each frame's time and its pixels, as they are stored. `options` are the demuxer's."""
    with av.open(str(path), options=options) as file:
        return [(frame.time, frame.to_ndarray(format=layout)) for frame in file.decode(video=0)]


def beep_after_first_frame(path):
    """In seconds. None if there is no sound."""
    with av.open(str(path)) as file:
        if not file.streams.audio:
            return None
        for frame in file.decode(audio=0):
            samples = frame.to_ndarray()[0]
            full = np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1
            if len(loud := np.flatnonzero(np.abs(samples) > full / 5)):
                return frame.time + loud[0] / frame.sample_rate - read_frames(path)[0][0]
    raise AssertionError("the sound is silent")


def read_sound(path, **options):
    """All the samples of the first channel. `options` are the demuxer's."""
    with av.open(str(path), options=options) as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
