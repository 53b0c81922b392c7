"""Films the labelled ICDAR photos with pans and zooms, and counts the words hidden in a copy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import av
import cv2
import numpy as np
from PIL import Image

from geotell.masking.regions import Region
from geotell.media.video.frames import planes_of
from tests.support.clips import write_clip
from tests.support.scene_text import COVERED_ENOUGH

ZOOMS = (1.0, 1.7)
SHAKE_PIXELS = 1.5
LEAST_IN_VIEW = 0.5
FILL, ENCODERS_ERROR = 128, 5

Words = dict[tuple[str, int], np.ndarray]
"""The corners of each word in one frame, by its photo and its number there."""


@dataclass(frozen=True)
class Film:
    """One shot of each photo, with cuts between them."""

    photos: Sequence[tuple[Path, list[Region]]]
    size: tuple[int, int]
    rate: int
    frames_a_shot: int

    def write(self, path: Path) -> Path:
        return write_clip(path, self._pictures(), rate=self.rate)

    def words(self) -> Iterator[Words]:
        for photo, labels in self.photos:
            for move in self._moves(photo):
                yield {
                    (photo.name, number): np.array(label.polygon) @ move[:, :2].T + move[:, 2]
                    for number, label in enumerate(labels)
                }

    def _pictures(self) -> Iterator[Image.Image]:
        for photo, _ in self.photos:
            pixels = np.asarray(Image.open(photo))
            for move in self._moves(photo):
                yield Image.fromarray(
                    cv2.warpAffine(pixels, move, self.size, borderMode=cv2.BORDER_REPLICATE)
                )

    def _moves(self, photo: Path) -> Iterator[np.ndarray]:
        """From one random view of the photo to another, with an unsteady hand."""
        random, whole = Random(photo.name), np.array(Image.open(photo).size)
        first, last = (
            np.array([random.uniform(*ZOOMS), random.random(), random.random()]) for _ in range(2)
        )
        for zoom, *place in np.linspace(first, last, self.frames_a_shot):
            scale = zoom * self.size[0] / whole[0]
            shake = [random.gauss(0, SHAKE_PIXELS) for _ in range(2)]
            x, y = shake - np.array(place) * (whole * scale - self.size)
            yield np.array([(scale, 0, x), (0, scale, y)])


def filled(copy: Path) -> Iterator[np.ndarray]:
    """For each frame of a copy made with `--style fill`, where it is the fill's grey."""
    with av.open(str(copy)) as file:
        for frame in file.decode(video=0):
            size, grey = (frame.width, frame.height), (FILL - ENCODERS_ERROR, FILL + ENCODERS_ERROR)
            y, u, v = (cv2.inRange(plane, *grey) for plane in planes_of(frame))
            yield y & cv2.resize(u & v, size, interpolation=cv2.INTER_NEAREST) > 0


def hidden_words(covered: np.ndarray, words: Words) -> dict[tuple[str, int], bool]:
    """For the words that are at least half in view, whether the part in view is mostly covered."""
    hidden = {}
    for word, corners in words.items():
        low = np.floor(corners.min(axis=0)).astype(int)
        shape = np.zeros((np.ceil(corners.max(axis=0)).astype(int) - low + 1)[::-1], np.uint8)
        rows, columns = np.nonzero(cv2.fillPoly(shape, [(corners - low).round().astype(int)], 1))
        x, y = columns + low[0], rows + low[1]
        in_view = (x >= 0) & (y >= 0) & (x < covered.shape[1]) & (y < covered.shape[0])
        if in_view.mean() >= LEAST_IN_VIEW:
            hidden[word] = covered[y[in_view], x[in_view]].mean() >= COVERED_ENOUGH
    return hidden


def repeated(source: Path, times: int, path: Path) -> Path:
    """The source's packets over and over, which makes a long video without encoding one."""
    with av.open(str(source)) as clip, av.open(str(path), "w") as file:
        streams = [*clip.streams.video, *clip.streams.audio]
        copies = {stream.index: file.add_stream_from_template(stream) for stream in streams}
        packets = [packet for packet in clip.demux(streams) if packet.size]
        seconds = max((packet.pts + packet.duration) * packet.time_base for packet in packets)
        for turn in range(times):
            for packet in packets:
                new, shift = av.Packet(bytes(packet)), round(turn * seconds / packet.time_base)
                new.pts, new.dts = packet.pts + shift, packet.dts + shift
                new.duration, new.time_base = packet.duration, packet.time_base
                new.is_keyframe, new.stream = packet.is_keyframe, copies[packet.stream_index]
                file.mux_one(new)
    return path
