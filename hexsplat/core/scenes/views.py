"""Making views, the same way for every layout: find the image, fit the calibration to it, straighten the lens."""

from collections.abc import Callable, Sized
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera import Array, Camera, same_shape
from ..errors import UserError
from ..formats.photos import header_of
from .files import Finder
from .lenses import pinhole_of
from .masks import Masks
from .scene import MOST_VIEWS, Lens, View

NO_CAMERA = Camera(np.eye(4), 1, 1, 0.5, 0.5, 1, 1)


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
    if not np.isfinite(lens.parameters).all() or lens.parameters[0] <= 0:
        raise UserError(f"The lens of {path} has a value that is not a finite number, or no positive focal length.")
    lens = replace(lens.scaled(size[0] / lens.width, size[1] / lens.height), width=size[0], height=size[1])
    if lens.model == "PINHOLE":
        fx, fy, cx, cy = lens.parameters
        return View(name, path, Camera(world_from_camera, fx, fy, cx, cy, *size), time)
    return View(name, path, Camera(world_from_camera, *pinhole_of(lens, path)), time, lens)


class Views:
    """Makes the views of one capture."""

    def __init__(self, folder: Path, mask_conventions: bool = True) -> None:
        self.finder = Finder()
        self._masks = Masks(folder, self.finder, mask_conventions)

    def make(
        self,
        root: Path,
        name: str,
        world_from_camera: Array,
        lens: Lens | Callable[[Path, int, int], Lens],
        time: float = 0.0,
        mask: Path | None = None,
        under: str = "",
    ) -> View:
        """Of the image `name` in the folder `under`. A lens may be a function of the image's path, width and height."""
        path = self.finder.find(root, f"{under}/{name}" if under else name)
        if not path or not (size := header_of(path)):
            return View(name, path or root / under / name, NO_CAMERA, time, missing=True)
        if not isinstance(lens, Lens):
            lens = lens(path, *size)
        # Calibration is of the pixels as stored, unless only their EXIF rotation gives it the right shape.
        turned = not same_shape(size, (lens.width, lens.height)) and header_of(path, turned=True) != size
        view = view_of(name, path, size[::-1] if turned else size, world_from_camera, lens, time)
        mask = mask or self._masks.of(path, name)
        return replace(view, turned=turned, mask=mask) if turned or mask else view
