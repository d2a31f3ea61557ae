"""What a selection is made with. None of it needs PyTorch."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ..camera import Array, Camera
from ..crop import Crop, cube_from_world

MODES = ("new", "add", "subtract")


class Region(Protocol):
    def contains(self, points: Array) -> NDArray[np.bool_]: ...


@dataclass(frozen=True)
class Solid:
    """A box, or the ball or ellipsoid that fills it."""

    box: Crop
    round: bool = False

    def contains(self, points: Array) -> NDArray[np.bool_]:
        matrix = cube_from_world(self.box).astype(points.dtype)
        squares = np.square(matrix[:, :3] @ points.T + (matrix[:, 3:] - 0.5))
        return (squares.sum(0) if self.round else squares.max(0)) <= 0.25


@dataclass(frozen=True, eq=False)
class Stroke:
    """What lies under a drag across a picture, at any depth."""

    camera: Camera
    tool: str  # rectangle, lasso or brush
    path: list[tuple[float, float]]  # pixels
    radius: float = 0.0  # of a brush

    def outline(self) -> list[tuple[float, float]]:
        (left, top), (right, bottom) = self.path[0], self.path[-1]
        return [(left, top), (right, top), (right, bottom), (left, bottom)] if self.tool == "rectangle" else self.path

    def contains(self, points: Array) -> NDArray[np.bool_]:
        camera = self.camera
        canvas = ImageDraw.Draw(covered := Image.new("1", (camera.width + 2, camera.height + 2)))
        if self.tool == "brush":
            canvas.line(self.path, 1, round(2 * self.radius))
            for centre in self.path:
                canvas.circle(centre, self.radius, 1)
        else:
            canvas.polygon([*self.outline(), self.path[0]], 1)
        mask = np.array(covered)
        mask[-2:] = mask[:, -2:] = False  # where everything beyond the picture is looked up

        lens = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]) @ camera.axes
        x, y, depth = lens.astype(points.dtype) @ points.T - (lens @ camera.eye).astype(points.dtype)[:, None]
        with np.errstate(all="ignore"):
            columns = np.nan_to_num(np.floor(x / depth), nan=-1).clip(-1, camera.width).astype(np.intp)
            rows = np.nan_to_num(np.floor(y / depth), nan=-1).clip(-1, camera.height).astype(np.intp)
        return mask[rows, columns] & (depth > 0)
