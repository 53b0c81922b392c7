"""Which model guides a photo's masks, and which checks its copy."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TypeVar

from geotell.models.locator import Locator
from geotell.protect.options import Level

Named = TypeVar("Named")

DEFAULT_GUIDE = "local"
DEFAULT_CHECKER = "local:large"


def guide_and_checker(
    level: str,
    model: Named | None,
    check_with: Named | None,
    open_model: Callable[[Named | str], Locator],
) -> tuple[Locator | None, Locator | None]:
    """`model` checks the copy, except at the scene level, where it guides and another checks."""
    if level != Level.SCENE:
        checker = check_with or model
        return None, None if checker is None else open_model(checker)
    guide = open_model(model or DEFAULT_GUIDE)
    # A hosted guide works without torch, and its verdict then says that nothing else checked.
    if check_with is None and find_spec("torch") is None:
        return guide, guide
    return guide, open_model(check_with or DEFAULT_CHECKER)
