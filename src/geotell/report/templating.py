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

from geotell import __version__
from geotell.analysis.table import visible
from geotell.support.files import replacing

_JSON_OPTIONS: dict[str, Any] = {
    "separators": (",", ":"),
    "allow_nan": False,
    "ensure_ascii": False,
}


def render(template: str, **values: object) -> str:
    """Fill a file of `templates/`. Pages extend `base.html`, which forbids network access."""
    return _environment().get_template(template).render(values)


def write_page(out: Path, template: str, **values: object) -> None:
    with replacing(out) as scratch:
        scratch.write_text(render(template, **values), encoding="utf-8", errors="replace")


def jpeg_address(jpeg: bytes) -> str:
    """For the `src` of a picture that lives inside the page."""
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def size_as_json(value: object) -> int:
    """The bytes that a value takes in a page, after `tojson`."""
    return len(htmlsafe_json_dumps(value, **_JSON_OPTIONS).encode(errors="replace"))


def _script_hash(name: str) -> Markup:
    """For `script_sources`: lets this script run, and no other."""
    return Markup(f"'sha256-{b64encode(sha256(_asset(name).encode()).digest()).decode()}'")


def _asset(name: str) -> Markup:
    """A stylesheet or script of our own, as it is."""
    return Markup(files("geotell.report").joinpath("templates", name).read_text(encoding="utf-8"))


def _shown(value: object) -> object:
    return visible(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("geotell.report"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=_asset, script_hash=_script_hash, version=__version__)
    environment.filters["thousands"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = _JSON_OPTIONS
    return environment
