"""Each source's address, key, pace and price, and how to open it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveInt

from geotell.datasets.imagery.base import Source, SourceName
from geotell.datasets.imagery.client import Client
from geotell.datasets.imagery.sources import Mapillary, Panoramax, StreetView
from geotell.support.checking import checked
from geotell.support.errors import InputError

GOOGLE_TERMS = (
    "Google's terms appear to forbid this use: they bar downloading, storing, stitching and "
    "cropping Street View images, and testing models on them, for research too."
)


@dataclass(frozen=True, slots=True)
class Service:
    base_url: str
    url_variable: str
    key_variable: str | None
    rpm: int
    """Our pace, far below any published limit."""
    search_metres: int
    requests_a_picture: int
    dollars_a_picture: float = 0.0


SERVICES = {
    SourceName.PANORAMAX: Service(
        "https://api.panoramax.xyz/api", "PANORAMAX_BASE_URL", None, 600, 500, 1
    ),
    SourceName.MAPILLARY: Service(
        "https://graph.mapillary.com", "MAPILLARY_BASE_URL", "MAPILLARY_ACCESS_TOKEN", 3000, 500, 2
    ),
    SourceName.GOOGLE: Service(
        "https://maps.googleapis.com",
        "GOOGLE_MAPS_BASE_URL",
        "GOOGLE_MAPS_API_KEY",
        3000,
        50,
        4,
        dollars_a_picture=4 * 7 / 1000,
    ),
}


@checked
class Access:
    """How a source is reached. None of this changes what a dataset holds."""

    base_url: str | None = None
    concurrency: PositiveInt = 4
    rpm: NonNegativeFloat | None = None
    has_google_permission: bool = False


USUAL_ACCESS = Access()


@contextmanager
def open_source(name: SourceName, access: Access) -> Iterator[Source]:
    """Open a source, once its permission, address and key are checked. This sends nothing."""
    if name is SourceName.GOOGLE and not access.has_google_permission:
        raise InputError(
            f"{GOOGLE_TERMS} If Google has given you permission, say so with "
            "--i-have-permission. Panoramax and Mapillary are openly licensed."
        )
    service = SERVICES[name]
    url = (access.base_url or os.environ.get(service.url_variable) or service.base_url).rstrip("/")
    if not url.startswith(("https://", "http://")):
        raise InputError(f"the address '{url}' does not start with https:// or http://")
    key = _key(name, service.key_variable) if service.key_variable else ""
    secret = os.environ.get("GOOGLE_MAPS_SIGNING_SECRET", "").strip()
    with closing(Client(access.rpm or service.rpm, (key, secret))) as client:
        if name is SourceName.PANORAMAX:
            yield Panoramax(client, url)
        elif name is SourceName.MAPILLARY:
            yield Mapillary(client, url, key)
        else:
            yield StreetView(client, url, key, secret)


def _key(name: SourceName, variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"{name.title()} needs a key in the variable {variable}")
    if not key.isascii() or not key.isprintable():
        raise InputError(f"{variable} holds characters that no key has")
    return key
