"""Image files as 8-bit RGBA with straight alpha."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import UserError
from .lenses import undistort
from .scene import View

Pixels = NDArray[np.uint8]  # [H, W, 4]
UNREADABLE = (OSError, SyntaxError, ValueError)  # what Pillow raises for a missing, foreign or damaged file
EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp")
MAX_PIXELS = 2 * (Image.MAX_IMAGE_PIXELS or 0)  # where Pillow refuses


def size_of(path: Path) -> tuple[int, int] | None:
    """Width and height from the header, or None if this is no image."""
    try:
        with Image.open(path) as image:
            return image.size
    except Image.DecompressionBombError:
        raise UserError(f"{path} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except UNREADABLE:
        return None


def scale_from(
    calibrated_width: float, calibrated_height: float, path: Path, width: int, height: int
) -> tuple[float, float]:
    """How an image has been resized since its calibration. Rounding may have changed its shape by a pixel."""
    wide, high = calibrated_width, calibrated_height
    if not (min(wide, high) >= 1 and abs(width * high - height * wide) <= wide + high):
        raise UserError(f"{path} is {width}×{height}, not the shape of its calibration, {wide:g}×{high:g}.")
    return width / wide, height / high


def images_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in EXTENSIONS)


def fullest_folder(images: Path) -> Path:
    """The folder, or if it is missing or empty the least reduced of its copies, such as images_4."""
    copies = [copy for copy in images.parent.glob(f"{images.name}_[0-9]*") if images_in(copy)]
    if not copies or any(images.glob("[!.]*")):
        return images
    return max(copies, key=lambda copy: size_of(images_in(copy)[0]) or (0, 0))


def decode(view: View, factor: int) -> Pixels | None:
    """The view's photo, undistorted and reduced, or None if the file is damaged."""
    try:
        with Image.open(view.path) as image:
            # Pillow would clip 16-bit grey at 255.
            narrow = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if image.mode == "I;16" else image
            pixels = np.array(narrow.convert("RGBA"))
    except UNREADABLE:
        return None
    return reduce(undistort(pixels, view.lens) if view.lens else pixels, factor)


def reduce(pixels: Pixels, factor: int) -> Pixels:
    """Area averages, as `Camera.reduced` cuts them. Pillow weights colour by alpha, so hidden colour cannot bleed."""
    if factor == 1:
        return pixels
    height, width, _ = pixels.shape
    return np.array(Image.fromarray(pixels).reduce(factor, (0, 0, width - width % factor, height - height % factor)))
