"""Turns a model's name into a locator, importing only what that model needs."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from geotell.models.custom import AdaptedLocator, CustomLocator
from geotell.models.locator import HostedLocator, LocalLocator, Locator, ModelChoice
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

DEFAULT_LOCAL_REPO = "google/siglip-base-patch16-224"

Model = str | ModelChoice | CustomLocator | Locator


def open_locator(
    model: Model, *, catalogue: Path | None = None, progress: Progress = silent
) -> Locator:
    """Loads no weights and sends nothing."""
    if isinstance(model, str):
        model = ModelChoice(model)
    if isinstance(model, ModelChoice):
        return _open_named(model, catalogue, progress)
    if isinstance(model, LocalLocator | HostedLocator):
        return model
    if isinstance(model, CustomLocator):
        return AdaptedLocator(model)
    raise InputError(f"{model!r} is neither a model's name nor an object with a locate method.")


def expand_groups(models: Iterable[Model], catalogue: Path | None) -> list[Model]:
    """Put the members of a group such as `paper` in its place, and drop repeats."""
    expanded: list[Model] = []
    for model in models:
        choice = ModelChoice(model.strip()) if isinstance(model, str) else model
        if isinstance(choice, ModelChoice) and ":" not in choice.name and choice.name != "local":
            from geotell.models.hosted.catalogue import load_catalogue

            members = load_catalogue(catalogue).group(choice.name) or [choice.name]
            expanded += [replace(choice, name=member) for member in members]
        else:
            expanded.append(choice)
    return [model for index, model in enumerate(expanded) if model not in expanded[:index]]


def _open_named(choice: ModelChoice, catalogue: Path | None, progress: Progress) -> Locator:
    kind, _, rest = choice.name.partition(":")
    if kind in ("clip", "hf", "baseline") and not rest:
        raise InputError(f"'{choice.name}' lacks a name after '{kind}:'.")
    if choice.options and (choice.name == "local" or kind in ("clip", "baseline")):
        raise InputError(f"{choice.name} takes no options.")
    if choice.name == "local" or kind == "clip":
        from geotell.models.local.contrastive import ContrastiveLocator

        return ContrastiveLocator(rest or DEFAULT_LOCAL_REPO, choice.name, progress)
    if kind == "hf":
        from geotell.models.local.generative import GenerativeLocator

        return GenerativeLocator(rest, choice.options)
    if kind == "baseline":
        from geotell.models.baselines import open_baseline

        return open_baseline(rest)

    from geotell.models.hosted.catalogue import load_catalogue
    from geotell.models.hosted.locator import open_hosted

    return open_hosted(choice, load_catalogue(catalogue))
