"""A dozen drawn streets with place-name signs, so that the demo needs nobody's photos."""

import csv
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from PIL.ExifTags import GPS, IFD
from PIL.TiffImagePlugin import IFDRational

from geotell.datasets.drawn_street import Backdrop, Roof, Street, Tree, draw_street
from geotell.geo.point import Point
from geotell.support.files import replacing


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


def draw_dataset(folder: Path) -> Path:
    """Draw the scenes into `folder`, each with GPS as a phone would save it. Gives the manifest."""
    rows: list[tuple[object, ...]] = [("id", "file", "lat", "lon", "city", "country", "source")]
    for number, scene in enumerate(_SCENES, start=1):
        name, at = f"drawn-{number:02}", scene.position
        with replacing(folder / f"{name}.jpg") as scratch:
            draw_street(scene.street, seed=number).save(scratch, "JPEG", quality=90, exif=_gps(at))
        rows.append((name, f"{name}.jpg", at.lat, at.lon, scene.city, scene.country, "drawn"))
    manifest = folder / "manifest.csv"
    with replacing(manifest) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return manifest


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
