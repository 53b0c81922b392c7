"""Finds the parts of a scene that carry its place, and the fewest to mask."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.defences.scene.boxes import find_boxed_regions
from geotell.defences.scene.goal import BEYOND_KM, BUDGET, Goal, SceneMask
from geotell.defences.styles import MaskStyle
from geotell.geo.point import Point
from geotell.masking.regions import Region
from geotell.media.photo.decode import flattened
from geotell.models.local.contrastive import ContrastiveLocator
from geotell.models.locator import Locator
from geotell.models.registry import DEFAULT_LOCAL_REPO, open_locator
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent


def find_scene_regions(
    image: Image.Image,
    truth: Point | None,
    *,
    beyond_km: float = BEYOND_KM,
    budget: float = BUDGET,
    already: Sequence[Region] = (),
    style: MaskStyle = MaskStyle.FILL,
    guide: Locator | None = None,
    progress: Progress = silent,
) -> SceneMask:
    """Regions whose masking puts the guide's guess further than `beyond_km` from the truth.

    With no truth, the guess is moved away from the guide's own first guess. `budget` is the share
    of the picture that may be masked, the regions in `already` included. The guide is `local`
    unless another is given; a hosted one is sent the photo.
    """
    goal = Goal(truth, beyond_km, budget, already, style)
    guide = guide or open_locator("local")
    if isinstance(guide, ContrastiveLocator):
        from geotell.defences.scene.search import SceneSearch

        return SceneSearch(flattened(image), goal, guide, progress).find()
    if not (guide.profile.sees_picture and guide.profile.reads_prompt):
        raise InputError(f"{guide.profile.name} cannot say which parts of a photo tell its place.")
    return find_boxed_regions(flattened(image), goal, guide)


def heat_map(
    image: Image.Image, truth: Point | None, guide: Locator | None = None
) -> NDArray[np.float32]:
    """A coarse grid over the picture, from 0 to 1: how much each cell points to the true place.

    With no truth, it shows what points to the model's own guess. The model is `guide` if that is
    a contrastive one, and otherwise `local`, so the photo never leaves this process.
    """
    guide = (
        guide
        if isinstance(guide, ContrastiveLocator)
        else ContrastiveLocator(DEFAULT_LOCAL_REPO, "local")
    )
    from geotell.defences.scene.search import SceneSearch

    return SceneSearch(flattened(image), Goal(truth, BEYOND_KM, BUDGET, ()), guide).heat
