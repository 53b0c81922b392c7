"""The templates of the pages that geotell writes. Every value put into one is escaped."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from PIL import Image

from geotell import __version__
from geotell.analysis.table import visible
from geotell.media.photo.decode import thumbnail_jpeg
from geotell.support.files import replacing

_JSON: dict[str, Any] = {"separators": (",", ":"), "allow_nan": False, "ensure_ascii": False}


def render(template: str, **values: object) -> str:
    """Fill a file of `templates/`. Pages extend `base.html`, which forbids network access."""
    return _environment().get_template(template).render(values)


def write_page(out: Path, template: str, *, private: bool = False, **values: object) -> None:
    with replacing(out, private=private) as scratch:
        scratch.write_text(render(template, **values), encoding="utf-8", errors="replace")


def thumbnail(picture: bytes | Image.Image, side: int) -> str:
    """Return a small copy of a picture, without its metadata, as an address inside the page."""
    return f"data:image/jpeg;base64,{b64encode(thumbnail_jpeg(picture, side)).decode()}"


def size_as_json(value: object) -> int:
    """Count the bytes that a value takes in a page, after `tojson`."""
    return len(htmlsafe_json_dumps(value, **_JSON).encode(errors="replace"))


def _script_hash(name: str) -> Markup:
    """Return the page's permission to run this script, and no other."""
    return Markup(f"'sha256-{b64encode(sha256(_asset(name).encode()).digest()).decode()}'")


def _asset(name: str) -> Markup:
    """Read a stylesheet or script of our own, which is not to be escaped."""
    return Markup(files("geotell.report").joinpath("templates", name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("geotell.report"),
        autoescape=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=_asset, script_hash=_script_hash, version=__version__)
    environment.filters["thousands"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = _JSON
    return environment
