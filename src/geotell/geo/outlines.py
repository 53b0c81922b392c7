"""Country outlines from Natural Earth (public domain)."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STEPS_IN_A_DEGREE = 180


def world() -> dict[str, Any]:
    """GeoJSON of the countries at 1:110m, with `name` and `code`, wound as Vega and D3 expect."""
    outlines: dict[str, Any] = json.loads(
        files("geotell.geo").joinpath("data/world.json").read_bytes()
    )
    return outlines


def countries_containing(lats: NDArray[np.float64], lons: NDArray[np.float64]) -> list[str]:
    """The ISO code of the 1:50m outline round each point, or an empty string at sea."""
    import shapely

    codes, outlines = _borders()
    points = shapely.STRtree(shapely.points(lons, lats))
    outline, point = points.query(outlines, predicate="intersects")
    found = np.full(len(lats), "", dtype=codes.dtype)
    found[point] = codes[outline]
    return list(found.tolist())


@cache
def _borders() -> tuple[NDArray[np.str_], NDArray[np.object_]]:
    import shapely

    with files("geotell.geo").joinpath("data/borders.npz").open("rb") as file:
        stored = np.load(file)
        corners = stored["steps"].cumsum(axis=0) / _STEPS_IN_A_DEGREE
        starts = stored["ring_starts"], stored["polygon_starts"]
        outlines = shapely.from_ragged_array(shapely.GeometryType.POLYGON, corners, starts)
        return stored["codes"], outlines
