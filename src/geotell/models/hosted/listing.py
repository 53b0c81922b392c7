"""The catalogue and the state of the keys, as `geotell models` shows them."""

from dataclasses import dataclass
from pathlib import Path

from geotell.models.hosted.catalogue import PriceList, load_catalogue, today
from geotell.models.hosted.providers import PROVIDERS, Provider, split_name
from geotell.models.hosted.target import is_set
from geotell.models.locator import Price


@dataclass(frozen=True)
class KeyState:
    variable: str
    is_set: bool
    needed: bool


@dataclass(frozen=True)
class ListedModel:
    name: str
    groups: list[str]
    price: Price | None
    key: KeyState
    retirement: str | None
    successor: str | None
    price_note: str | None


@dataclass(frozen=True)
class Listing:
    models: list[ListedModel]
    providers: dict[str, KeyState]
    groups: dict[str, list[str]]


def list_models(catalogue_file: Path | None = None) -> Listing:
    """Says whether each key is set, and never what it is."""
    catalogue = load_catalogue(catalogue_file)
    groups = {name: list(members) for name, members in catalogue.groups.items()}
    models = [
        ListedModel(
            name,
            [group for group, members in groups.items() if name in members],
            entry.prices.price(),
            _key_state(split_name(name)[0], entry.api_key_env),
            entry.retirement(today()),
            entry.successor,
            _price_note(entry.prices),
        )
        for name, entry in catalogue.models.items()
    ]
    return Listing(models, {name: _key_state(p, None) for name, p in PROVIDERS.items()}, groups)


def _price_note(prices: PriceList) -> str | None:
    if change := prices.next_change():
        day, price = change
        return f"{price.input:g} / {price.output:g} from {day}"
    if prices.by_region and (most := prices.price("any")):
        return f"up to {most.input:g} / {most.output:g} in other regions"
    return None


def _key_state(provider: Provider, own_variable: str | None) -> KeyState:
    if own_variable:
        return KeyState(own_variable, is_set(own_variable), needed=True)
    variables = (*provider.key_variables, *provider.sdk_credential_variables)
    variable = next(filter(is_set, variables), variables[0])
    return KeyState(variable, is_set(variable), provider.needs_key)
