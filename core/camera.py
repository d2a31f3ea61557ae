"""A pinhole camera in OpenCV's axes: x right, y down, z forward. The first pixel's centre is (0.5, 0.5)."""

from dataclasses import dataclass, replace
from math import tan
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Camera:
    world_from_camera: Array  # [4, 4] rigid
    fx: float  # pixels
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @classmethod
    def looking_at(cls, eye: ArrayLike, target: ArrayLike, up: ArrayLike, fov: float, width: int, height: int) -> Self:
        """`fov` is the vertical field of view in radians."""
        forward = unit(np.subtract(target, eye))
        right = unit(np.cross(forward, np.asarray(up)))
        world_from_camera = np.eye(4)
        world_from_camera[:3] = np.column_stack([right, np.cross(forward, right), forward, eye])
        focal = height / 2 / tan(fov / 2)
        return cls(world_from_camera, focal, focal, width / 2, height / 2, width, height)

    @property
    def eye(self) -> Array:
        return self.world_from_camera[:3, 3]

    @property
    def axes(self) -> Array:
        """[3, 3] right, down and forward in the world, as rows: the rotation camera from world."""
        return self.world_from_camera[:3, :3].T

    def resized(self, width: int, height: int) -> Self:
        """The same view on another grid of pixels."""
        x, y = width / self.width, height / self.height
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y, width=width, height=height)

    def reduced(self, factor: int) -> Self:
        """Each square of factor × factor pixels as one; what is left over at the right and bottom is cut off."""
        width, height = self.width // factor, self.height // factor
        return replace(self, width=width * factor, height=height * factor).resized(width, height)

    def project(self, points: Array) -> tuple[Array, NDArray[np.bool_]]:
        """Pixel coordinates [N, 2] of points [N, 3], and which of them are in the picture."""
        local = (points - self.eye) @ self.axes.T
        pixels = local[:, :2] / np.maximum(local[:, 2:], 1e-30) * (self.fx, self.fy) + (self.cx, self.cy)
        return pixels, (local[:, 2] > 0) & ((pixels >= 0) & (pixels < (self.width, self.height))).all(1)


def unit(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)
