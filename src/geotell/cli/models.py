"""`geotell models`"""

from dataclasses import asdict
from typing import TYPE_CHECKING

from geotell.cli.console import printable, say, say_json, show
from geotell.cli.options import AsJson, Catalogue

if TYPE_CHECKING:
    from geotell.models.hosted.listing import KeyState, ListedModel


def command(
    catalogue: Catalogue = None,
    as_json: AsJson = False,
) -> None:
    """List the known models, their prices, and which keys are set."""
    from rich.table import Table

    from geotell.models.hosted.listing import list_models

    listing = list_models(catalogue)
    if as_json:
        say_json(asdict(listing))
        return
    models = Table(box=None, pad_edge=False)
    for heading in ("model", "group", "$ in / out", "key", "status"):
        models.add_column(heading, overflow="fold", no_wrap=heading == "model")
    for model in listing.models:
        price = f"{model.price.input:g} / {model.price.output:g}" if model.price else "unknown"
        cells = model.name, ", ".join(model.groups), price, _key(model.key), _status(model)
        models.add_row(*map(printable, cells))
    show(models)
    say()
    providers = Table("provider", "key variable", "key", box=None, pad_edge=False)
    for name, key in listing.providers.items():
        providers.add_row(name, key.variable, _key(key))
    show(providers)
    say("\nPrices are US dollars for a million tokens. Any other provider:id works too.")
    say("With no key: local, clip:REPO, hf:REPO, baseline:constant and baseline:random-city.")


def _key(key: "KeyState") -> str:
    return "set" if key.is_set else "not set" if key.needed else "optional"


def _status(model: "ListedModel") -> str:
    advice = model.retirement and model.successor and f"use {model.successor}"
    return "; ".join(filter(None, (model.price_note, model.retirement, advice)))
