"""The largest picture that a hosted model reads as it is sent."""

import re
from dataclasses import replace

from geotell.media.picture import ImageLimits
from geotell.models.hosted.options import ModelOptions
from geotell.models.hosted.providers import Provider, Wire

# Claude shrinks a larger picture without saying so, and then counts boxes in its own pixels.
_CLAUDE_PATCH_SIDE = 28
_CLAUDE_BEFORE_4_7 = re.compile(r"claude-(?:3|(?:sonnet|haiku|opus)-4(?![-.][7-9](?!\d)))")
_CLAUDE_SIDE_AMONG_MANY = (20, 2000)

# Newer OpenAI models bill every patch of any picture, and refuse one with too many.
_OPENAI_PATCH_SIDE = 32
_OPENAI_PATCHES_AT_HIGH_DETAIL = 2500
_OPENAI_MOST_PATCHES = 30_000


def picture_limits(
    provider: Provider,
    model_id: str,
    options: ModelOptions,
    max_side: int | None,
    max_bytes: int | None,
) -> ImageLimits:
    """`max_side` and `max_bytes` are the user's or the catalogue's."""
    usual = provider.limits
    limits = replace(
        usual, max_side=max_side or usual.max_side, max_bytes=max_bytes or usual.max_bytes
    )
    if "claude-" in model_id and provider.wire is not Wire.RESPONSES:
        patches, a_side = (1568, 56) if _CLAUDE_BEFORE_4_7.search(model_id) else (4784, 92)
        return replace(
            limits,
            patch_side=_CLAUDE_PATCH_SIDE,
            max_patches=patches,
            max_patches_a_side=a_side,
            max_side_among_many=_CLAUDE_SIDE_AMONG_MANY,
        )
    if provider.wire is Wire.RESPONSES:
        is_sized = max_side or options.detail == "original"
        patches = _OPENAI_MOST_PATCHES if is_sized else _OPENAI_PATCHES_AT_HIGH_DETAIL
        return replace(limits, patch_side=_OPENAI_PATCH_SIDE, max_patches=patches)
    return limits
