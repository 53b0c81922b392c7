"""What a model is shown, to ask it where someone's own video was taken."""

from collections.abc import Sequence
from pathlib import Path

from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import prepare
from geotell.media.video.stills import Still, sharp_frames

MODEL_FRAMES = 4


def frames_for_model(path: Path, limits: ImageLimits) -> list[Still]:
    return sharp_frames(path, min(MODEL_FRAMES, limits.max_pictures or MODEL_FRAMES))


def as_pictures(stills: Sequence[Still], limits: ImageLimits) -> list[Picture]:
    return [prepare(still.image, limits.among(len(stills))) for still in stills]
