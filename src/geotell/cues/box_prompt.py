"""Asks a vision model to mark the cues in a photo."""

from geotell.messages import Prompt
from geotell.replies.boxes import box_convention

# What to draw a box round, where a cue type's definition speaks of a text and not of a picture.
_TARGETS = {
    "landmark": "every building, monument or natural site that could be recognised and named",
    "traffic_signage": "every road sign, direction sign, street-name sign and traffic light",
    "transit_nodes": "every station, stop, platform, terminal, and railway or tram line",
    "vehicles": "every car, lorry, bus, train, motorcycle, bicycle, boat and aircraft",
}


def box_prompt(target: str, box_format: str | None, width: int, height: int) -> Prompt:
    """Ask for boxes round one cue type."""
    convention = box_convention(box_format)
    wanted = _TARGETS[target]
    order = "ymin, xmin, ymax, xmax" if convention.y_first else "xmin, ymin, xmax, ymax"
    scale = (
        f"in pixels of this {width} by {height} picture"
        if convention.full_scale is None
        else f"scaled from 0 to {convention.full_scale}"
    )
    return Prompt(
        f"boxes:{target}",
        f"In this photo, draw a tight box round {wanted}.\n\n"
        f'Reply with a JSON list and nothing else: [{{"label": "<what it is>", "box": [{order}]}}]'
        f"\nCoordinates are {scale}, from the top left corner. If there is none, reply [].",
    )
