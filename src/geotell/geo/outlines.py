"""Country outlines from Natural Earth (public domain)."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STEPS_IN_A_DEGREE = 180
_POINTS_AT_ONCE = 20_000


def world() -> dict[str, Any]:
    """GeoJSON of the countries at 1:110m, with `name` and `code`, wound as Vega and D3 expect."""
    outlines: dict[str, Any] = json.loads(
        files("geotell.geo").joinpath("data/world.json").read_bytes()
    )
    return outlines


def countries_containing(lats: NDArray[np.float64], lons: NDArray[np.float64]) -> list[str]:
    """The ISO code of the 1:50m outline round each point, or an empty string at sea."""
    codes, _ = _borders()
    order = np.argsort(lons)
    numbers = np.zeros(len(order), dtype=int)
    for start in range(0, len(order), _POINTS_AT_ONCE):
        part = order[start : start + _POINTS_AT_ONCE]
        numbers[part] = _country_numbers(lats[part], lons[part])
    return [codes[number] if 0 <= number < len(codes) else "" for number in numbers.tolist()]


def _country_numbers(lats: NDArray[np.float64], lons: NDArray[np.float64]) -> NDArray[np.int64]:
    """Walks from the North Pole down to each point, adding up the changes of country on the way.

    `lons` is sorted, so the points below one edge are a run of them.
    """
    _, (west_x, west_y, east_x, east_y, change) = _borders()
    xs, ys = np.minimum(lons, 179.999) * _STEPS_IN_A_DEGREE, lats * _STEPS_IN_A_DEGREE
    first = np.searchsorted(xs, west_x)
    counts = np.searchsorted(xs, east_x) - first
    edge = np.repeat(np.arange(len(counts)), counts)
    point = np.arange(len(edge)) - (np.cumsum(counts) - counts - first)[edge]
    along = (xs[point] - west_x[edge]) / (east_x[edge] - west_x[edge])
    crossed = west_y[edge] + along * (east_y[edge] - west_y[edge]) > ys[point]
    return np.bincount(point[crossed], change[edge[crossed]], len(xs)).astype(np.int64)


@cache
def _borders() -> tuple[list[str], NDArray[np.int32]]:
    with files("geotell.geo").joinpath("data/borders.npz").open("rb") as file:
        stored = np.load(file)
        return stored["codes"].tolist(), stored["steps"].cumsum(axis=1, dtype=np.int32)
