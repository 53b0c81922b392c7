"""A transparent pixel still has a colour, which any editor can bring back."""

from dataclasses import replace

from PIL import Image, ImageFilter, ImageStat

from geotell.media.photo.decode import Photo

_FAINTEST_VISIBLE_ALPHA = 8
# Lossy encoders let visible colour bleed a little way into what is hidden.
_BLEED_PIXELS = 3
_BLEED_LEVELS = 32


def hides_pixels(photo: Photo) -> bool:
    """Whether there is anything but one flat colour where the picture is transparent."""
    if photo.alpha is None:
        return False
    if photo.is_lossless:
        hidden, allowed = _below(photo.alpha, _FAINTEST_VISIBLE_ALPHA), 0
    else:
        clear = _below(photo.alpha, 1).filter(ImageFilter.BoxBlur(_BLEED_PIXELS))
        hidden, allowed = clear.point(lambda level: 255 * (level == 255)), _BLEED_LEVELS
    extrema = ImageStat.Stat(photo.pixels, hidden).extrema
    return any(brightest - darkest > allowed for darkest, brightest in extrema)


def without_hidden_pixels(photo: Photo) -> Photo:
    if photo.alpha is None:
        return photo
    pixels = photo.pixels.copy()
    pixels.paste("black", mask=_below(photo.alpha, _FAINTEST_VISIBLE_ALPHA))
    return replace(photo, pixels=pixels)


def _below(alpha: Image.Image, limit: int) -> Image.Image:
    return alpha.point(lambda level: 255 * (level < limit))
