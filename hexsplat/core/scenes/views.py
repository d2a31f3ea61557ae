"""Making views, the same way for every layout: find the image, fit the calibration to it, straighten the lens."""

from collections.abc import Callable, Sized
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera import Array, Camera, same_shape
from ..errors import UserError
from ..formats.photos import EXR, header_of, refusal_of_exr
from ..formats.ply_tables import Ply, read_cloud
from .files import Finder
from .lenses import pinhole_of
from .masks import Masks
from .scene import MOST_VIEWS, Lens, View

NETWORK_PATCHES, LARGEST_NETWORK = (14, 16), 1100  # a network's input is a whole number of these, and no wider
MOST_POINTS = 300_000  # of a dense cloud
NO_CAMERA = Camera(np.eye(4), 1, 1, 0.5, 0.5, 1, 1)


def check_count(views: Sized, file: Path) -> None:
    if len(views) > MOST_VIEWS:
        raise UserError(f"{file} lists {len(views):,} views, more than the limit of {MOST_VIEWS:,}.")


def radial_lens(width: float, height: float, intrinsics: tuple[float, ...], *distortion: float) -> Lens:
    """From fx, fy, cx, cy, OpenCV's k1, k2, p1, p2 and k3, and a fourth power of the squared radius."""
    k1, k2, p1, p2, k3, k4 = (*distortion, 0, 0, 0, 0, 0, 0)[:6]
    below = [0.0, 0.0, 0.0]
    if k4 and min(intrinsics[:2]) > 0 and np.isfinite([*intrinsics, *distortion]).all():
        k1, k2, k3, *below = _as_a_ratio(
            (k1, k2, k3, k4), (width / intrinsics[0]) ** 2 / 4 + (height / intrinsics[1]) ** 2 / 4
        )
    model, more = ("FULL_OPENCV", (k1, k2, p1, p2, k3, *below)) if any(distortion) else ("PINHOLE", ())
    return Lens(model, round(width), round(height), tuple(map(float, (*intrinsics, *more))))


def _as_a_ratio(terms: tuple[float, ...], corner: float) -> list[float]:
    """OpenCV's six terms, of a ratio of cubics in the squared radius, that give a quartic as far as the corners."""
    powers = np.linspace(0, 1, 64)[:, None] ** np.arange(1, 5)
    excess = powers @ (np.array(terms) * corner ** np.arange(1, 5))
    equations = np.vstack([np.hstack([powers[:, :3], -(1 + excess[:, None]) * powers[:, :3]]), 1e-5 * np.eye(6)[3:]])
    return list(np.linalg.lstsq(equations, np.pad(excess, (0, 3)))[0] / np.tile(corner ** np.arange(1, 4), 2))


def cloud_in(folder: Path) -> tuple[Array, Array]:
    """The points and colours of the smallest PLY there that is neither splats nor unreadable."""
    for file in sorted(folder.glob("[!.]*.ply", case_sensitive=False), key=lambda file: file.stat().st_size):
        with suppress(UserError, KeyError):
            if "opacity" not in Ply.open(file).elements["vertex"].names:
                points, colours = read_cloud(file)
                return points[:: len(points) // MOST_POINTS + 1], colours[:: len(points) // MOST_POINTS + 1]
    return read_cloud(None)


def fits(size: tuple[int, int], lens: Lens) -> bool:
    """Whether a photo has the shape of its calibration, whose sides a network may have rounded to whole patches."""
    calibrated = (lens.width, lens.height)
    shorter = int(size[1] < size[0])
    rounding = abs(calibrated[shorter] - calibrated[1 - shorter] * size[shorter] / max(size))
    by_network = any(not (lens.width % patch or lens.height % patch) and rounding <= patch / 2 for patch in NETWORK_PATCHES)
    return same_shape(size, calibrated) or (
        by_network and max(calibrated) <= LARGEST_NETWORK and not set(size) & set(calibrated)
    )


def view_of(name: str, path: Path, size: tuple[int, int], world_from_camera: Array, lens: Lens, time: float = 0.0) -> View:
    """`size` is the image's, which may have been resized since `lens` was calibrated."""
    if not fits(size, lens):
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
            exr = path or self.finder.find(root, f"{under or '.'}/{name}{EXR}")
            if exr and exr.suffix.lower() == EXR:
                raise refusal_of_exr(exr)
            return View(name, path or root / under / name, NO_CAMERA, time, missing=True)
        if not isinstance(lens, Lens):
            lens = lens(path, *size)
        # Calibration is of the pixels as stored, unless only their EXIF rotation gives it the right shape.
        turned = not fits(size, lens) and header_of(path, turned=True) != size
        view = view_of(name, path, size[::-1] if turned else size, world_from_camera, lens, time)
        mask = mask or self._masks.of(path, name)
        return replace(view, turned=turned, mask=mask) if turned or mask else view
