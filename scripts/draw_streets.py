"""Draws the demo's twelve streets into src/geotell/datasets/data.

python scripts/draw_streets.py
"""

import csv
from dataclasses import dataclass
from enum import Enum, auto
from math import cos, pi, radians, sin
from pathlib import Path
from random import Random

from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps
from PIL.ExifTags import GPS, IFD
from PIL.TiffImagePlugin import IFDRational

from geotell.geo.point import Point

DATA = Path(__file__).parents[1] / "src/geotell/datasets/data"
WIDTH, HEIGHT = 1024, 704

# Pillow's shapes have jagged edges, so they are drawn large and then reduced.
_ZOOM = 2
_PAVEMENT, _KERB = 540, 584
_STOREY = 62
_INK, _GLASS, _LAMPLIGHT, _WHITE = "#2b303a", "#41607a", "#ffe2a0", "#fbfaf5"
_AWNINGS = ("#b23a48", "#25605a", "#2f4b7c", "#7a4b2a")

Spot = tuple[float, float]


class Roof(Enum):
    FLAT = auto()
    TILED = auto()
    GABLED = auto()
    STEPPED = auto()
    MANSARD = auto()
    SWEPT = auto()
    DOMED = auto()


class Backdrop(Enum):
    HILLS = auto()
    PEAKS = auto()
    TOWERS = auto()


class Tree(Enum):
    ROUND = auto()
    BLOSSOM = auto()
    PALM = auto()
    PINE = auto()


@dataclass(frozen=True, slots=True)
class Street:
    """What to draw. Colours are written as in CSS."""

    town: str
    name: str
    shops: tuple[str, str]
    sign_colour: str
    sky: tuple[str, str]
    walls: tuple[str, ...]
    roof: Roof
    backdrop: Backdrop
    tree: Tree
    bus_colour: str


class _Pen:
    def __init__(self, image: Image.Image) -> None:
        self._draw = ImageDraw.Draw(image)

    def box(self, x: float, y: float, w: float, h: float, colour: str, radius: float = 0) -> None:
        corners = [value * _ZOOM for value in (x, y, x + w, y + h)]
        self._draw.rounded_rectangle(corners, radius * _ZOOM, colour)

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        self._draw.circle((x * _ZOOM, y * _ZOOM), radius * _ZOOM, colour)

    def shape(self, colour: str, *spots: Spot) -> None:
        self._draw.polygon([(x * _ZOOM, y * _ZOOM) for x, y in spots], colour)

    def write(self, x: float, y: float, text: str, size: float, colour: str) -> None:
        font = ImageFont.load_default(size * _ZOOM)
        self._draw.text((x * _ZOOM, y * _ZOOM), text, colour, font, "mm", stroke_width=size // 20)


def draw_street(street: Street, seed: int) -> Image.Image:
    """The same street and seed give the same picture, which says in a corner that it is drawn."""
    random = Random(seed)
    fade = ImageOps.colorize(Image.linear_gradient("L"), *street.sky, whitepoint=150)
    image = fade.resize((WIDTH * _ZOOM, HEIGHT * _ZOOM), Image.Resampling.NEAREST)
    pen = _Pen(image)
    _sky(pen, random)
    _backdrop(pen, street, random)
    sign_on_left = seed % 2 == 0
    shops = dict(zip((3, 5) if sign_on_left else (0, 2), street.shops, strict=True))
    for place in range(6):
        wall = street.walls[(place + seed) % len(street.walls)]
        _house(pen, 2 + place * 170, wall, street.roof, shops.get(place), random)
    _road(pen)
    for x in (60, 765) if sign_on_left else (257, 970):
        _tree(pen, x, street.tree, random)
    _bus(pen, 420 if sign_on_left else 330, street.bus_colour)
    _signpost(pen, 270 if sign_on_left else 760, street)
    pen.write(WIDTH - 92, HEIGHT - 14, "A drawing, not a photo", 15, "#c9ccd2")
    return image.reduce(_ZOOM)


def _mix(colour: str, other: str, share: float) -> str:
    pairs = zip(ImageColor.getrgb(colour), ImageColor.getrgb(other), strict=True)
    return "#" + "".join(f"{round(a + (b - a) * share):02x}" for a, b in pairs)


def _sky(pen: _Pen, random: Random) -> None:
    pen.disc(random.uniform(120, 900), random.uniform(60, 100), 34, "#fff6d8")
    for left in (40, 400, 740):
        x, y = left + random.uniform(0, 140), random.uniform(50, 130)
        pen.box(x, y, 130, 26, _WHITE, 13)
        pen.disc(x + 44, y + 2, 22, _WHITE)
        pen.disc(x + 80, y + 5, 17, _WHITE)


def _backdrop(pen: _Pen, street: Street, random: Random) -> None:
    for top, haze in ((130, 0.65), (200, 0.45)):
        if street.backdrop is Backdrop.HILLS:
            phase = random.uniform(0, 2 * pi)
            ridge = [(x, top + 40 + 42 * sin(x / 150 + phase)) for x in range(0, WIDTH + 1, 8)]
            pen.shape(_mix("#3f7a5c", street.sky[1], haze), (0, HEIGHT), *ridge, (WIDTH, HEIGHT))
            continue
        colour = _mix("#4d6488", street.sky[1], haze)
        for left in range(-20, WIDTH, 200 if street.backdrop is Backdrop.PEAKS else 74):
            x, y = left + random.uniform(0, 60), top + random.uniform(-30, 70)
            if street.backdrop is Backdrop.TOWERS:
                pen.box(x, y, 52, _PAVEMENT - y, colour)
                pen.box(x + 14, y - 12, 24, 12, colour)
            else:
                pen.shape(colour, (x - 520, y + 400), (x, y), (x + 520, y + 400))
                snowline = [(x + 52 - 26 * step, y + 40 - 12 * (step % 2)) for step in range(5)]
                pen.shape(_WHITE, (x, y), *snowline)


def _house(pen: _Pen, x: float, wall: str, roof: Roof, shop: str | None, random: Random) -> None:
    storeys = random.choice((1, 2, 2) if roof in (Roof.SWEPT, Roof.GABLED) else (2, 2, 3))
    top = _PAVEMENT - 112 - storeys * _STOREY - random.uniform(0, 16)
    trim = _mix(wall, _WHITE, 0.65)
    pen.box(x, top, 170, _PAVEMENT - top, wall)
    pen.box(x + 164, top, 6, _PAVEMENT - top, _mix(wall, _INK, 0.18))
    _roof(pen, x, top, wall, roof)
    for storey in range(storeys):
        for column in range(3):
            left, y = x + 21 + column * 49, top + 20 + storey * _STOREY
            pen.box(left - 3, y - 3, 32, 44, trim)
            pen.box(left, y, 26, 38, _LAMPLIGHT if random.random() < 0.15 else _GLASS)
            pen.box(left + 12, y, 2, 38, trim)
            pen.box(left - 5, y + 38, 36, 4, _mix(wall, _INK, 0.3))
    paint = random.choice(_AWNINGS)
    pen.box(x + 118, _PAVEMENT - 62, 32, 62, paint, 3)
    pen.box(x + 15, _PAVEMENT - 63, 92, 48, trim, 2)
    pen.box(x + 19, _PAVEMENT - 59, 84, 40, _LAMPLIGHT if shop else _GLASS)
    if shop:
        pen.box(x + 8, _PAVEMENT - 106, 150, 30, paint, 3)
        pen.write(x + 83, _PAVEMENT - 91, shop, 18, _WHITE)
        for stripe in range(10):
            pen.box(x + 8 + stripe * 15, _PAVEMENT - 74, 15, 20, (paint, _WHITE)[stripe % 2], 4)


def _roof(pen: _Pen, x: float, y: float, wall: str, roof: Roof) -> None:
    right, middle = x + 170, x + 85
    match roof:
        case Roof.TILED:
            pen.shape("#c1583a", (x - 5, y), (x + 24, y - 32), (right - 24, y - 32), (right + 5, y))
        case Roof.GABLED:
            pen.shape(_INK, (x - 6, y), (middle, y - 72), (right + 6, y))
            pen.shape(wall, (x + 8, y), (middle, y - 60), (right - 8, y))
            pen.disc(middle, y - 24, 10, _GLASS)
        case Roof.STEPPED:
            for step in range(1, 5):
                pen.box(x + 17 * step, y - 17 * step, 170 - 34 * step, 17, wall)
                pen.box(x + 17 * step - 2, y - 17 * step, 174 - 34 * step, 2, _WHITE)
        case Roof.MANSARD:
            pen.box(x + 132, y - 60, 14, 20, "#b9785a")
            pen.shape("#59657a", (x, y), (x + 14, y - 44), (right - 14, y - 44), (right, y))
            for column in range(3):
                pen.box(x + 26 + column * 49, y - 32, 18, 24, "#8793a6")
                pen.box(x + 29 + column * 49, y - 29, 12, 19, _GLASS)
        case Roof.SWEPT:
            curve = [(96 - 8 * step, y - 12 - 0.9 * step**2) for step in range(7)]
            left_slope = [(middle - reach, height) for reach, height in curve]
            right_slope = [(middle + reach, height) for reach, height in reversed(curve)]
            pen.shape("#3c4452", (x, y), *left_slope, *right_slope, (right, y))
        case Roof.DOMED:
            dome = [(middle + 36 * cos(a / 6), y - 44 * sin(a / 6)) for a in range(20)]
            pen.shape(_mix(wall, _WHITE, 0.5), *dome)
            for merlon in range(9):
                pen.box(x + merlon * 20, y - 10, 10, 10, wall)
    pen.box(x - 1, y - 2, 172, 7, _mix(wall, _INK, 0.3))


def _road(pen: _Pen) -> None:
    pen.box(0, _PAVEMENT, WIDTH, _KERB - _PAVEMENT, "#d3cdc2")
    pen.box(0, _KERB, WIDTH, HEIGHT - _KERB, "#565c68")
    pen.box(0, _KERB, WIDTH, 7, "#a19c94")
    for x in range(20, WIDTH, 150):
        pen.box(x, 664, 80, 5, "#e9e6dc", 2)


def _tree(pen: _Pen, x: float, tree: Tree, random: Random) -> None:
    foot = _KERB - 16
    height = 220 if tree is Tree.PALM else 130
    pen.shape(
        "#6a4a34", (x - 7, foot), (x - 4, foot - height), (x + 4, foot - height), (x + 7, foot)
    )
    if tree is Tree.PINE:
        for tier in range(4):
            y, reach = foot - 36 - tier * 36, 54 - tier * 10
            colour = _mix("#24573f", "#5d9a68", tier / 5)
            pen.shape(colour, (x - reach, y), (x, y - 66), (x + reach, y))
    elif tree is Tree.PALM:
        for degrees in range(-20, 201, 31):
            dx, dy, y = 84 * cos(radians(degrees)), -62 * sin(radians(degrees)), foot - height
            upper = [(x + dx * t / 8, y + dy * t / 8 + 0.5 * t * t - 2 * t) for t in range(9)]
            lower = [(u, v + 15 * sin(t * pi / 8)) for t, (u, v) in enumerate(upper)]
            pen.shape(_mix("#26734a", "#6db35f", random.random()), *upper, *reversed(lower))
    else:
        dark, light = ("#e58fb0", "#fbd9e4") if tree is Tree.BLOSSOM else ("#35744a", "#86bd62")
        for puff in range(16):
            at = x + random.uniform(-30, 30), foot - 128 - puff * 4 + random.uniform(-10, 10)
            pen.disc(*at, 30 - puff * 0.6, _mix(dark, light, puff / 16))


def _bus(pen: _Pen, x: float, colour: str) -> None:
    pen.box(x - 6, 642, 272, 9, "#464b56", 4)
    pen.box(x, 548, 260, 86, colour, 14)
    pen.box(x, 606, 260, 6, _WHITE)
    for window in range(5):
        pen.box(x + 14 + window * 48, 562, 40, 34, "#cfe6f2", 5)
    for wheel in (x + 54, x + 206):
        pen.disc(wheel, 632, 17, _INK)
        pen.disc(wheel, 632, 7, "#c9ccd2")


def _signpost(pen: _Pen, x: float, street: Street) -> None:
    pen.box(x - 4, 380, 8, _KERB - 388, _INK)
    pen.box(x - 140, 350, 280, 70, _WHITE, 9)
    pen.box(x - 136, 354, 272, 62, street.sign_colour, 6)
    pen.write(x, 385, street.town, 38, _WHITE)
    pen.box(x - 102, 428, 204, 40, _INK, 6)
    pen.box(x - 100, 430, 200, 36, _WHITE, 4)
    pen.write(x, 447, street.name, 23, _INK)


@dataclass(frozen=True, slots=True)
class _Scene:
    city: str
    country: str
    position: Point
    street: Street


_DAY = ("#6fb5e8", "#dff0fa")
_HAZE = ("#9db8cf", "#eef1ee")
_DUSK = ("#7f93cf", "#fcd9b4")
_HEAT = ("#58b4dc", "#fdf0d0")
_PASTEL = ("#f2c14e", "#f0a6a0", "#8ec5d6", "#f6efe0", "#a9cfa4")
_BRICK = ("#a4513c", "#6f4036", "#c4764f", "#3f4a56", "#8c5a44")
_STONE = ("#eadfc8", "#ddd0b4", "#f2e9d8", "#d6c6a8")
_EARTH = ("#d98a5f", "#e3a277", "#c9754e", "#ebb88f")
_BRIGHT = ("#e85d75", "#f5b942", "#3fb0ac", "#7d6bc4", "#f08a4b")
_TIMBER = ("#b5382f", "#f4f0e6", "#e6b23c", "#3d6a8a", "#4f7a5c")
_PLASTER = ("#efe6d2", "#8a6a4c", "#e2d6bd", "#6d533e")
_BLUE, _GREEN, _BROWN = "#1f4e9c", "#176b45", "#6b3f26"

# The lettering is ASCII because Pillow's built-in font has little else.
# fmt: off
_SCENES = (
    _Scene("Lisbon", "Portugal", Point(38.7107, -9.1375), Street(
        "LISBOA", "Rua Augusta", ("PASTELARIA", "LIVRARIA"), _BLUE,
        _DAY, _PASTEL, Roof.TILED, Backdrop.HILLS, Tree.ROUND, "#f4c020")),
    _Scene("Amsterdam", "Netherlands", Point(52.3752, 4.8840), Street(
        "AMSTERDAM", "Prinsengracht", ("BAKKERIJ", "FIETSEN"), _BLUE,
        _HAZE, _BRICK, Roof.STEPPED, Backdrop.TOWERS, Tree.ROUND, "#3b7fc4")),
    _Scene("Kyoto", "Japan", Point(35.0037, 135.7751), Street(
        "KYOTO", "Shijo-dori", ("RAMEN", "MATCHA"), _BLUE,
        _DUSK, _PLASTER, Roof.SWEPT, Backdrop.HILLS, Tree.BLOSSOM, "#5d9c7a")),
    _Scene("Marrakesh", "Morocco", Point(31.6258, -7.9891), Street(
        "MARRAKECH", "Jemaa el-Fna", ("EPICES", "HAMMAM"), _BROWN,
        _HEAT, _EARTH, Roof.DOMED, Backdrop.PEAKS, Tree.PALM, "#d9b36c")),
    _Scene("New York", "United States", Point(40.7233, -73.9985), Street(
        "NEW YORK", "Broadway", ("DELI", "BAGELS"), _GREEN,
        _DAY, _BRICK, Roof.FLAT, Backdrop.TOWERS, Tree.ROUND, "#f7c51e")),
    _Scene("Reykjavik", "Iceland", Point(64.1455, -21.9280), Street(
        "REYKJAVIK", "Laugavegur", ("KAFFI", "FISKUR"), _BLUE,
        _HAZE, _TIMBER, Roof.GABLED, Backdrop.PEAKS, Tree.PINE, "#e9b824")),
    _Scene("Havana", "Cuba", Point(23.1381, -82.3589), Street(
        "LA HABANA", "Paseo del Prado", ("HELADOS", "MERCADO"), _GREEN,
        _HEAT, _PASTEL, Roof.FLAT, Backdrop.TOWERS, Tree.PALM, "#e2574c")),
    _Scene("Paris", "France", Point(48.8559, 2.3580), Street(
        "PARIS", "Rue de Rivoli", ("BOULANGERIE", "TABAC"), _BLUE,
        _DUSK, _STONE, Roof.MANSARD, Backdrop.TOWERS, Tree.ROUND, "#47b0a0")),
    _Scene("Cape Town", "South Africa", Point(-33.9212, 18.4152), Street(
        "CAPE TOWN", "Wale Street", ("SPICES", "BRAAI"), _GREEN,
        _DAY, _BRIGHT, Roof.FLAT, Backdrop.HILLS, Tree.PALM, "#f2f2ee")),
    _Scene("Cusco", "Peru", Point(-13.5167, -71.9788), Street(
        "CUSCO", "Plaza de Armas", ("MERCADO", "ALPACA"), _BROWN,
        _DAY, _STONE, Roof.TILED, Backdrop.PEAKS, Tree.ROUND, "#c8453a")),
    _Scene("Jaipur", "India", Point(26.9215, 75.8262), Street(
        "JAIPUR", "Johari Bazaar", ("CHAI", "SAREES"), _GREEN,
        _DUSK, _EARTH, Roof.DOMED, Backdrop.HILLS, Tree.ROUND, "#3f9d58")),
    _Scene("Melbourne", "Australia", Point(-37.8178, 144.9668), Street(
        "MELBOURNE", "Flinders Street", ("MILK BAR", "ESPRESSO"), _GREEN,
        _HEAT, _TIMBER, Roof.GABLED, Backdrop.TOWERS, Tree.ROUND, "#4e9a47")),
)
# fmt: on


def main() -> None:
    """Lossless WebP takes a sixth of the room of the JPEGs that the demo makes from it."""
    rows: list[tuple[object, ...]] = [("id", "file", "lat", "lon", "city", "country", "source")]
    for number, scene in enumerate(_SCENES, start=1):
        name, at = f"drawn-{number:02}", scene.position
        picture = draw_street(scene.street, seed=number)
        picture.save(DATA / f"{name}.webp", lossless=True, method=5, exif=_gps(at))
        rows.append((name, f"{name}.jpg", at.lat, at.lon, scene.city, scene.country, "drawn"))
    with (DATA / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def _gps(position: Point) -> Image.Exif:
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N" if position.lat >= 0 else "S",
        GPS.GPSLatitude: _sexagesimal(position.lat),
        GPS.GPSLongitudeRef: "E" if position.lon >= 0 else "W",
        GPS.GPSLongitude: _sexagesimal(position.lon),
    }
    return exif


def _sexagesimal(angle: float) -> tuple[IFDRational, ...]:
    minutes, centiseconds = divmod(round(abs(angle) * 360_000), 6000)
    return IFDRational(minutes // 60), IFDRational(minutes % 60), IFDRational(centiseconds, 100)


if __name__ == "__main__":
    main()
