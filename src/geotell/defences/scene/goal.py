"""What a search for scene masks aims at, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from geotell.defences.styles import MaskStyle
from geotell.geo.point import Point
from geotell.masking.regions import Region
from geotell.support.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

KIND = "scene"
BEYOND_KM = 200.0
BUDGET = 0.25


@dataclass(frozen=True)
class Goal:
    """To move a guess further than `beyond_km` from the truth, masking at most `budget`."""

    truth: Point | None
    """Where it is None, the guide's first guess stands in for it."""
    beyond_km: float
    budget: float
    already: Sequence[Region]
    style: MaskStyle = MaskStyle.FILL
    """Masks are tried as they will be painted."""

    def __post_init__(self) -> None:
        if not 0 < self.beyond_km < 20_000:
            raise InputError(f"The distance is {self.beyond_km:g} km, not between 0 and 20,000.")
        if not 0 <= self.budget <= 1:
            raise InputError(f"The area budget is {self.budget:g}, not a share from 0 to 1.")


@dataclass(frozen=True)
class SceneMask:
    """Distances are from the truth or, without one, the first guess. None is no guess."""

    regions: Sequence[Region]
    """To be masked as well as those that were masked already."""
    reached: bool
    """Whether the guide itself was put off. Another model may not be."""
    km_before: float | None
    """With nothing masked."""
    km_after: float | None
    guided_by: str
    heat: "NDArray[np.float32]" = field(compare=False)
    """Rows and columns of a grid over the picture, from 0 to 1: how telling each cell is."""
