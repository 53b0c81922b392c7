"""What is known about each model: the list that ships, extended by the user's own file."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool, field_validator

from geotell.models.hosted.options import TomlTable, merged, read_options, variable_name
from geotell.models.hosted.providers import split_name
from geotell.models.locator import Price
from geotell.replies.boxes import BOX_FORMATS
from geotell.support.checking import input_errors
from geotell.support.errors import InputError


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class PriceList:
    usual: Price | None
    from_dates: Mapping[date, Price] = field(default_factory=dict)
    by_region: Mapping[str, Price] = field(default_factory=dict)

    def price(self, region: str | None = None) -> Price | None:
        """Today's. A region that is not listed gets the highest price, so that a cap holds."""
        if region and self.by_region:
            dearest = max(self.by_region.values(), key=lambda price: price.output)
            return self.by_region.get(region, dearest)
        begun = [day for day in self.from_dates if day <= today()]
        return self.from_dates[max(begun)] if begun else self.usual

    def next_change(self) -> tuple[date, Price] | None:
        coming = [day for day in self.from_dates if day > today()]
        return (min(coming), self.from_dates[min(coming)]) if coming else None


CATALOGUE_VARIABLE = "GEOTELL_CATALOGUE"
_SHIPPED = Path(__file__).with_name("catalogue.toml")


class ListedPrice(TomlTable):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def price(self) -> Price:
        return Price(self.input, self.output)


class CatalogueEntry(TomlTable):
    """One model. An id that is not listed gets an empty entry, and works."""

    aliases: tuple[str, ...] = ()
    """Other ids at the same provider that share this entry."""
    price: ListedPrice | None = None
    price_from: dict[date, ListedPrice] = Field(default_factory=dict)
    price_in: dict[str, ListedPrice] = Field(default_factory=dict)
    """By the AWS region that is called."""
    options: dict[str, Any] = Field(default_factory=dict)
    max_side: int | None = Field(default=None, gt=0)
    max_bytes: int | None = Field(default=None, gt=0)
    image_tokens: int | None = Field(default=None, gt=0)
    """The most that a picture can count for, where that is more than its area suggests."""
    box_format: str | None = None
    base_url: str | None = None
    api_key_env: Annotated[str | None, AfterValidator(variable_name)] = None
    retires: date | StrictBool = False
    """True where the day is not known."""
    successor: str | None = None

    @field_validator("box_format")
    @classmethod
    def _known_box_format(cls, name: str) -> str:
        if name not in BOX_FORMATS:
            raise ValueError(f"this should be one of {', '.join(BOX_FORMATS)}")
        return name

    @property
    def prices(self) -> PriceList:
        return PriceList(
            self.price.price() if self.price else None,
            {day: listed.price() for day, listed in self.price_from.items()},
            {region: listed.price() for region, listed in self.price_in.items()},
        )

    def retirement(self, today: date) -> str | None:
        if isinstance(self.retires, bool):
            return "marked for retirement" if self.retires else None
        return f"{'retired' if self.retires <= today else 'retires'} on {self.retires}"


class _CatalogueFile(TomlTable):
    models: dict[str, CatalogueEntry] = Field(default_factory=dict)
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Catalogue:
    models: Mapping[str, CatalogueEntry]
    groups: Mapping[str, tuple[str, ...]]

    def group(self, name: str) -> list[str] | None:
        members = self.groups.get(name.strip().lower())
        return None if members is None else list(members)

    def entry(self, name: str) -> CatalogueEntry:
        provider, model_id = split_name(name)
        prefix = f"{provider.name}:"
        sharing = (
            entry
            for listed, entry in self.models.items()
            if listed.startswith(prefix) and model_id in entry.aliases
        )
        return self.models.get(prefix + model_id) or next(sharing, CatalogueEntry())


def load_catalogue(extra: Path | None = None) -> Catalogue:
    """The shipped catalogue, extended by `extra` or else the file that GEOTELL_CATALOGUE names."""
    catalogue = _extended(Catalogue({}, {}), _SHIPPED)
    own = extra or os.environ.get(CATALOGUE_VARIABLE)
    return _extended(catalogue, Path(own).expanduser()) if own else catalogue


def _extended(catalogue: Catalogue, path: Path) -> Catalogue:
    try:
        with input_errors():
            file = _CatalogueFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        models = dict(catalogue.models)
        for name, entry in file.models.items():
            provider, model_id = split_name(name)
            whole = _laid_over(catalogue.entry(name), entry)
            read_options(name, provider, whole.options)
            models[f"{provider.name}:{model_id}"] = whole
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text pasted from a page can bring curly quotes, "
            "no-break spaces or ``` lines with it."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a catalogue.") from None
    except OSError as error:
        raise InputError(f"Cannot read the catalogue {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    groups = {name.strip().lower(): members for name, members in file.groups.items()}
    if empty := [name for name, members in groups.items() if not members]:
        raise InputError(f"{path}: the group '{empty[0]}' has no models.")
    return Catalogue(models, {**catalogue.groups, **groups})


def _laid_over(under: CatalogueEntry, over: CatalogueEntry) -> CatalogueEntry:
    changes = {key: getattr(over, key) for key in over.model_fields_set}
    if "price" in changes:
        changes |= {"price_from": over.price_from, "price_in": over.price_in}
    return under.model_copy(update=changes | {"options": merged(under.options, over.options)})
