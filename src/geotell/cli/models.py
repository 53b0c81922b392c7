"""`geotell models`"""

from typing import Any

from geotell.cli.console import printable, say, say_json, show
from geotell.cli.options import AsJson, Catalogue


def command(catalogue: Catalogue = None, as_json: AsJson = False) -> None:
    """List the known models, their prices, and which keys are set."""
    from rich.table import Table

    from geotell.models.hosted.catalogue import list_models

    listing = list_models(catalogue)
    if as_json:
        say_json(listing)
        return
    models = Table(box=None, pad_edge=False)
    for heading in ("model", "group", "$ in / out", "key", "status"):
        models.add_column(heading, overflow="fold", no_wrap=heading == "model")
    for model in listing["models"]:
        price = "{input:g} / {output:g}".format(**model["price"]) if model["price"] else "unknown"
        advice = model["retirement"] and model["successor"] and f"use {model['successor']}"
        status = "; ".join(filter(None, (model["price_note"], model["retirement"], advice)))
        cells = model["name"], ", ".join(model["groups"]), price, _key(model["key"]), status
        models.add_row(*map(printable, cells))
    show(models)
    say()
    providers = Table("provider", "key variable", "key", box=None, pad_edge=False)
    for name, key in listing["providers"].items():
        providers.add_row(name, key["variable"], _key(key))
    show(providers)
    say("\nPrices are US dollars for a million tokens. Any other provider:id works too.")
    say("With no key: local, clip:REPO, hf:REPO, baseline:constant and baseline:random-city.")


def _key(key: dict[str, Any]) -> str:
    return "set" if key["is_set"] else "not set" if key["needed"] else "optional"
