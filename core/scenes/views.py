"""Making views, the same way for every layout: find the image, fit the calibration to it, straighten the lens."""

from collections.abc import Callable, Sized
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera import Array, Camera
from ..errors import UserError
from .files import Finder
from .images import header_of, same_shape
from .lenses import pinhole_of
from .scene import MOST_VIEWS, Lens, View

ONE_FOCAL_LENGTH = ("SIMPLE_", "RADIAL")  # prefixes of the models whose parameters start f, cx, cy


def check_count(views: Sized, file: Path) -> None:
    if len(views) > MOST_VIEWS:
        raise UserError(f"{file} lists {len(views):,} views, more than the limit of {MOST_VIEWS:,}.")


def radial_lens(width: float, height: float, intrinsics: tuple[float, ...], *distortion: float) -> Lens:
    """From fx, fy, cx, cy and OpenCV's k1, k2, p1, p2, k3."""
    k1, k2, p1, p2, k3 = (*distortion, 0, 0, 0, 0, 0)[:5]
    model, more = ("FULL_OPENCV", (k1, k2, p1, p2, k3, 0, 0, 0)) if any(distortion) else ("PINHOLE", ())
    return Lens(model, round(width), round(height), tuple(map(float, (*intrinsics, *more))))


def view_of(name: str, path: Path, size: tuple[int, int], world_from_camera: Array, lens: Lens, time: float = 0.0) -> View:
    """`size` is the image's, which may have been resized since `lens` was calibrated."""
    if not same_shape(size, (lens.width, lens.height)):
        raise UserError(f"{path} is {size[0]}×{size[1]}, not the shape of its calibration, {lens.width}×{lens.height}.")
    x, y = size[0] / lens.width, size[1] / lens.height
    parameters = lens.parameters
    if not np.isfinite(parameters).all() or parameters[0] <= 0:
        raise UserError(f"The lens of {path} has a value that is not a finite number, or no positive focal length.")
    if lens.model in ("PINHOLE", "SIMPLE_PINHOLE"):
        *focal, cx, cy = parameters
        return View(name, path, Camera(world_from_camera, focal[0] * x, focal[-1] * y, cx * x, cy * y, *size), time)
    factors = ((x + y) / 2, x, y) if lens.model.startswith(ONE_FOCAL_LENGTH) else (x, y, x, y)
    lens = Lens(lens.model, *size, (*np.multiply(parameters[: len(factors)], factors).tolist(), *parameters[len(factors) :]))
    return View(name, path, Camera(world_from_camera, *pinhole_of(lens, path)), time, lens)


class Views:
    """Collects the names of the images that are missing or unreadable."""

    def __init__(self) -> None:
        self.finder = Finder()
        self.skipped: list[str] = []

    def make(
        self,
        root: Path,
        name: str,
        world_from_camera: Array,
        lens: Lens | Callable[[Path, int, int], Lens],
        time: float = 0.0,
        mask: Path | None = None,
        under: str = "",
    ) -> list[View]:
        """One view or none, of the image `name` in the folder `under`.

        A lens that depends on the image is a function of its path, width and height."""
        path = self.finder.find(root, f"{under}/{name}" if under else name)
        if not path or not (header := header_of(path)):
            self.skipped.append(name)
            return []
        size, lens = header, lens if isinstance(lens, Lens) else lens(path, *header)
        # Calibration is of the pixels as stored, unless only their EXIF rotation gives it the right shape.
        turned = not same_shape(size, (lens.width, lens.height)) and header_of(path, turned=True) != size
        view = view_of(name, path, size[::-1] if turned else size, world_from_camera, lens, time)
        return [replace(view, turned=turned, mask=mask) if turned or mask else view]
