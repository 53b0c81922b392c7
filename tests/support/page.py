"""Drawn photos, stand-ins for the slow models, and the strokes of a user of the page."""

import threading
import time
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect

from geotell.masking.subject.models import Detection, Segmenter
from geotell.messages import Reply
from geotell.models.locator import Profile
from tests.support import PATIENCE_MS, carriers

SIZE = 640, 400
SIGN = 60, 60, 360, 130
WALL = 400, 240, 560, 340
TOWER = 100, 240, 200, 340
"""The stand-in detector takes it for a person, and the stand-in model knows the place by it."""
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def street():
    """A sign at the top left, a white wall and a white tower, on four flat colours."""
    image = carriers.quarters(SIZE)
    draw = ImageDraw.Draw(image)
    draw.rectangle((40, 40, 380, 150), "white")
    draw.text((70, 65), "HARBOUR", "black", ImageFont.load_default(56))
    for box in (WALL, TOWER):
        draw.rectangle(inner(box), "white")
    return image


def inner(box, margin=10):
    left, top, right, bottom = box
    return left + margin, top + margin, right - margin, bottom - margin


def phone_photo():
    """Stored on its side with a position, as a phone that is held upright saves it."""
    exif = Image.Exif()
    exif.load(carriers.gps())
    exif.update({0x0112: 6, 0x010F: "Acme"})
    return carriers.saved(street().transpose(Image.Transpose.ROTATE_90), exif=exif, quality=95)


def plain():
    return carriers.saved(street(), "PNG")


def is_shown(picture, box):
    """Whether a box of a file or an image still looks as it does in the street."""
    image = picture if isinstance(picture, Image.Image) else Image.open(picture)
    middle = inner(box, 15)
    copy, before = (np.asarray(i.convert("RGB").crop(middle), float) for i in (image, street()))
    return np.abs(copy - before).mean() < 8


@dataclass
class TowerSpotter:
    """Says Reykjavik while the tower shows, and otherwise Lima."""

    profile: Profile

    def ask_many(self, questions):
        seen = (is_shown(carriers.opened(question.picture.data), TOWER) for question in questions)
        places = ((carriers.LAT, carriers.LON) if shows else (-12.05, -77.04) for shows in seen)
        return [Reply(f'{{"latitude": {lat}, "longitude": {lon}}}') for lat, lon in places]


OBJECTS = [Detection("person", 0.99, inner(TOWER)), Detection("bench", 0.99, inner(WALL))]


class BoxSegmenter(Segmenter):
    """In place of SAM: a box holds a box, and a point means the patch of one colour round it."""

    _embeddings = (np.zeros((1, 2, 1, 1), np.float32),)

    def _decode(self, points, labels):
        if len(points) == 4:
            mask = self.box_mask(points)
        else:
            pixels = np.asarray(self._image)
            same = (pixels == pixels[int(points[1]), int(points[0])]).all(axis=2)
            patches = cv2.connectedComponents(same.view(np.uint8))[1]
            mask = patches == patches[int(points[1]), int(points[0])]
        return [np.stack([np.where(mask, 8, -8).astype(np.float32)] * 4), np.ones(4, np.float32)]


class Gate:
    """Holds up the calls to a function while it is shut."""

    def __init__(self, function):
        self.calls = 0
        self._function = function
        self._is_open = threading.Event()

    def __call__(self, *arguments, **options):
        self.calls += 1
        self._is_open.wait()
        return self._function(*arguments, **options)

    def open(self):
        self._is_open.set()


def choose(page, **files):
    payloads = [{"name": n, "mimeType": "image/*", "buffer": data} for n, data in files.items()]
    page.set_input_files("#files", payloads)


def set_level(page, level):
    page.check(f"#levels [value={level}]")


def use(page, tool):
    page.click(f"#tools [value={tool}]")


def show_file(page, name):
    page.click(f"#strip button[title='{name}']")


def wait_for_copy(page):
    expect(page.locator("#checks")).to_contain_text("was read again")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def saved(event, folder):
    path = folder / event.value.suggested_filename
    event.value.save_as(path)
    return path


def download(page, folder, button="#download"):
    with page.expect_download() as event:
        page.click(button)
    return saved(event, folder)


def cancel(page, task):
    page.locator("#tasks li", has_text=task).get_by_role("button", name="Cancel").click()


def on_screen(page, x, y):
    page.locator("#editor").wait_for()
    frame = page.locator("#editor").bounding_box()
    return frame["x"] + x / SIZE[0] * frame["width"], frame["y"] + y / SIZE[1] * frame["height"]


def drag(page, start, end):
    page.locator("#editor").scroll_into_view_if_needed()
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=2)
    page.mouse.up()


def click(page, box):
    page.locator("#editor").scroll_into_view_if_needed()
    page.mouse.click(*on_screen(page, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2))


def swipe(page, start, end):
    session = page.context.new_cdp_session(page)
    (x0, y0), (x1, y1) = on_screen(page, *start), on_screen(page, *end)
    way = [{"x": x0 + (x1 - x0) * step / 4, "y": y0 + (y1 - y0) * step / 4} for step in range(5)]
    strokes = [("touchStart", way[:1]), *(("touchMove", [spot]) for spot in way), ("touchEnd", [])]
    for kind, points in strokes:
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def mask_boxes(page):
    expect(page.locator("#status-tag")).to_be_empty()
    script = "all => all.map(m => m.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
    return page.locator(".mask").evaluate_all(script)


def near(*boxes):
    return [pytest.approx(box, abs=3) for box in boxes]
