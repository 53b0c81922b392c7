"""What is known about each model: the list that ships, the user's own, and genai-prices'."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime, time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PositiveInt, StrictBool

from geotell.models.hosted.providers import (
    PROVIDERS,
    Provider,
    largest_budget,
    read_options,
    setting,
    split_name,
)
from geotell.models.locator import KeyVariable, Price
from geotell.replies.boxes import BOX_FORMATS
from geotell.support.checking import checked, reading_toml
from geotell.support.errors import InputError
from geotell.support.files import expand_home

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_VARIABLE = "GEOTELL_CATALOGUE"
_CACHE_WRITE_SURCHARGE = 0.25
"""Newer OpenAI models cache a prompt unasked, and charge this much more for writing it."""
_SHIPPED = Path(__file__).with_name("catalogue.toml")


def today() -> date:
    return datetime.now(UTC).date()


@checked
class CatalogueEntry:
    """What is known about one model. An id that is not listed gets an empty entry, and works."""

    aliases: tuple[str, ...] = ()
    """Other ids of the same model at the same provider."""
    price: Price | None = None
    price_from: dict[date, Price] = field(default_factory=dict)
    price_in: dict[str, Price] = field(default_factory=dict)
    """By the AWS region that is called."""
    options: dict[str, Any] = field(default_factory=dict)
    max_side: PositiveInt | None = None
    max_bytes: PositiveInt | None = None
    image_tokens: PositiveInt | None = None
    """The most that a picture can count for, where that is more than its area suggests."""
    box_format: str | None = None
    base_url: str | None = None
    api_key_env: KeyVariable = None
    retires: date | StrictBool = False
    """True where the day is not known."""
    successor: str | None = None

    @property
    def is_retired(self) -> bool:
        return self.retires if isinstance(self.retires, bool) else self.retires <= today()

    def retirement(self) -> str | None:
        if isinstance(self.retires, bool):
            return "marked for retirement" if self.retires else None
        return f"{'retired' if self.is_retired else 'retires'} on {self.retires}"


@dataclass(frozen=True)
class Prices:
    """A model's prices: those of its catalogue entry, or else those that genai-prices ships."""

    name: str
    entry: CatalogueEntry
    region: str | None = None

    def on(self, day: date | None = None) -> Price | None:
        """Return the price of a short prompt with nothing cached, today unless a day is given."""
        read, written = self.cost(1, 0, day=day), self.cost(0, 1, day=day)
        if read is None or written is None:
            return None
        return Price(round(read * 1e6, 9), round(written * 1e6, 9))

    def cost(
        self, read: int, written: int, cached: tuple[int, int] = (0, 0), day: date | None = None
    ) -> float | None:
        """Price a request. `cached` counts the tokens of `read` put in a cache, and found there."""
        day = day or today()
        if own := self._own(day):
            return own.of(read + round(cached[0] * _CACHE_WRITE_SURCHARGE), written)
        if self._listed is None:
            return None
        from genai_prices import Usage

        stored, found = cached if sum(cached) <= read else (0, 0)
        counts = {"cache_write_tokens": stored, "cache_read_tokens": found}
        usage = Usage(input_tokens=read, output_tokens=written, **counts)
        prices = self._listed.get_prices(datetime.combine(day, time(), UTC))
        return float(prices.calc_price(usage)["total_price"])

    def note(self) -> str | None:
        """Say when the price changes next, or how high it is in other regions."""
        listed = self._listed.prices if self._listed else None
        changes = [price.constraint for price in listed] if isinstance(listed, list) else []
        days = [*self.entry.price_from, *(getattr(c, "start_date", date.min) for c in changes)]
        for day in sorted(days):
            if day > today() and self.on(day) != self.on():
                return f"{self.on(day)} from {day}"
        return f"up to {self._dearest()} in other regions" if self.entry.price_in else None

    def _own(self, day: date) -> Price | None:
        if self.region and self.entry.price_in:
            # A region that is not listed gets the highest price, so that a cap holds.
            return self.entry.price_in.get(self.region) or self._dearest()
        begun = [start for start in self.entry.price_from if start <= day]
        return self.entry.price_from[max(begun)] if begun else self.entry.price

    def _dearest(self) -> Price:
        return max(self.entry.price_in.values(), key=lambda price: price.output)

    @cached_property
    def _listed(self) -> "ModelInfo | None":
        provider, model_id = split_name(self.name)
        if provider.listed_as:
            from genai_prices.data_snapshot import get_snapshot

            with suppress(LookupError):
                found = get_snapshot().find_provider_model(model_id, None, provider.listed_as, None)
                return found[1]
        return None


@checked
class Catalogue:
    models: dict[str, CatalogueEntry] = field(default_factory=dict)
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def group(self, name: str) -> list[str]:
        return list(self.groups.get(name.strip().lower(), ()))

    def entry(self, name: str) -> CatalogueEntry:
        provider, model_id = split_name(name)
        if own := self.models.get(f"{provider.name}:{model_id}"):
            return own
        for listed, entry in self.models.items():
            if listed.startswith(f"{provider.name}:") and model_id in entry.aliases:
                return entry
        return CatalogueEntry()


def load_catalogue(extra: Path | None = None) -> Catalogue:
    """Read the shipped catalogue, and then `extra` or the file that GEOTELL_CATALOGUE names."""
    catalogue = _extended(Catalogue(), _SHIPPED)
    own = extra or os.environ.get(_VARIABLE)
    return _extended(catalogue, expand_home(own)) if own else catalogue


def _extended(catalogue: Catalogue, path: Path) -> Catalogue:
    with reading_toml(path) as text:
        file = Catalogue(**(table := tomllib.loads(text)))
        models = dict(catalogue.models)
        for name, entry in file.models.items():
            provider, model_id = split_name(name)
            changes = {key: getattr(entry, key) for key in table["models"][name]}
            whole = laid_over(catalogue.entry(name), changes)
            read_options(name, provider, whole.options)
            if whole.box_format and whole.box_format not in BOX_FORMATS:
                raise InputError(f"{name}: box_format should be one of {', '.join(BOX_FORMATS)}.")
            models[f"{provider.name}:{model_id}"] = whole
        groups = {name.strip().lower(): members for name, members in file.groups.items()}
        if empty := [name for name, members in groups.items() if not members]:
            raise InputError(f"the group '{empty[0]}' has no models.")
    return Catalogue(models, {**catalogue.groups, **groups})


def laid_over(entry: CatalogueEntry, changes: Mapping[str, Any]) -> CatalogueEntry:
    """Change some of an entry's keys. Options are merged, and a price replaces all its prices."""
    cleared: dict[str, Any] = {"price_from": {}, "price_in": {}} if "price" in changes else {}
    inherited, options = dict(entry.options), changes.get("options", {})
    # An inherited budget gives way to `thinking`, or to a lower cap.
    budget, cap = inherited.get("thinking_budget"), options.get("max_tokens")
    if "thinking" in options:
        inherited.pop("thinking_budget", None)
    elif isinstance(budget, int) and isinstance(cap, int) and budget >= cap:
        inherited["thinking_budget"] = largest_budget(cap)
    return replace(entry, **{**cleared, **changes, "options": {**inherited, **options}})


def list_models(catalogue_file: Path | None = None) -> dict[str, Any]:
    """Describe the catalogue as JSON values. They say whether each key is set, never what it is."""
    catalogue = load_catalogue(catalogue_file)
    models = []
    for name, entry in catalogue.models.items():
        prices = Prices(name, entry)
        price = prices.on()
        models.append(
            {
                "name": name,
                "groups": [group for group, members in catalogue.groups.items() if name in members],
                "price": price and asdict(price),
                "key": _key_state(split_name(name)[0], entry.api_key_env),
                "retirement": entry.retirement(),
                "successor": entry.successor,
                "price_note": prices.note(),
            }
        )
    providers = {name: _key_state(provider, None) for name, provider in PROVIDERS.items()}
    return {"models": models, "providers": providers, "groups": catalogue.groups}


def _key_state(provider: Provider, own: str | None) -> dict[str, Any]:
    variables = (own,) if own else (*provider.key_variables, *provider.sdk_credential_variables)
    variable = next(filter(setting, variables), variables[0])
    needed = bool(own) or provider.needs_key
    return {"variable": variable, "is_set": bool(setting(variable)), "needed": needed}
