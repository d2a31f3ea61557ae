"""Image files as 8-bit RGBA with straight alpha.

A pixel with no alpha is black if it is transparent, which says that nothing is there, and white if it is to be ignored,
which says nothing.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ..errors import UserError
from .lenses import undistort
from .scene import View

Pixels = NDArray[np.uint8]  # [H, W, 4]
UNREADABLE = (OSError, SyntaxError, ValueError)  # what Pillow raises for a missing, foreign or damaged file
MAX_PIXELS = 2 * (Image.MAX_IMAGE_PIXELS or 0)  # where Pillow refuses
IGNORED = 0x00FFFFFF  # as one little-endian word


def header_of(path: Path, turned: bool = False) -> tuple[int, int] | None:
    """Width and height, as stored or `turned` by EXIF, or None if this is no image."""
    try:
        with Image.open(path) as image:
            return image.size[::-1] if turned and image.getexif().get(ExifTags.Base.Orientation, 1) > 4 else image.size
    except Image.DecompressionBombError:
        raise UserError(f"{path} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except UNREADABLE:
        return None


def same_shape(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Resizing may have rounded each side."""
    return min(*one, *other) >= 1 and abs(one[0] * other[1] - one[1] * other[0]) <= max(sum(one), sum(other))


def read_image(path: Path, turned: bool = False) -> Image.Image | None:
    """As RGBA, or None if the file is damaged."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored) if turned else stored
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGBA")
    except UNREADABLE:
        return None


def decode(view: View, factor: int) -> Pixels | None:
    """The view's photo, ready to train on, or None if the file is damaged."""
    image = read_image(view.path, view.turned)
    return None if image is None else develop(view, np.array(image), factor)


def develop(view: View, pixels: Pixels, factor: int) -> Pixels:
    """Masked, undistorted and reduced."""
    ignored = _ignored(view, view.mask, pixels.shape[1], len(pixels)) if view.mask else None
    if view.lens:
        pixels = undistort(pixels, view.lens)
        ignored = (
            None
            if ignored is None
            else undistort(np.repeat(255 * ignored[..., None].view(np.uint8), 4, 2), view.lens)[..., 3] > 0
        )
    words = pixels.view("<u4")[..., 0]
    words *= words >= 1 << 24
    if ignored is not None:
        words[ignored] = IGNORED
    return reduce(pixels, factor)


def _ignored(view: View, path: Path, width: int, height: int) -> NDArray[np.bool_]:
    """Black, or in instant-ngp's masks anything else. Masks come as 0 and 1, as 0 and 255, as JPEG and as alpha."""
    image = read_image(path, view.turned)
    if image is None or not same_shape(image.size, (width, height)):
        raise UserError(f"The mask {path} cannot be read, or is not the shape of {view.path}.")
    rgba = np.asarray(image.resize((width, height), Image.Resampling.NEAREST))
    levels = np.minimum(rgba[..., :3].max(2), rgba[..., 3])
    return (levels > levels.max() // 2) == path.name.startswith("dynamic_mask_")


def reduce(pixels: Pixels, factor: int) -> Pixels:
    """Area averages, as `Camera.reduced` cuts them. Pillow weights colour by alpha, so hidden colour cannot bleed."""
    if factor == 1:
        return pixels
    height, width = (side - side % factor for side in pixels.shape[:2])
    if pixels.view("<u4").min() >= 255 << 24:  # opaque, and weighting takes most of the time
        image = Image.frombuffer("RGBX", pixels.shape[1::-1], pixels, "raw", "RGBX", 0, 1)
        return np.array(image.reduce(factor, (0, 0, width, height)))
    smaller = np.array(Image.fromarray(pixels).reduce(factor, (0, 0, width, height)))
    if (ignored := pixels.view("<u4")[:height, :width] == IGNORED).any():
        smaller.view("<u4")[ignored.reshape(-1, factor, width // factor, factor).any((1, 3))] = IGNORED
    return smaller
