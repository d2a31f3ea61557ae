"""A pinhole camera in OpenCV's axes: x right, y down, z forward. The first pixel's centre is (0.5, 0.5)."""

from dataclasses import dataclass, replace
from math import atan, tan
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import UserError

Array = NDArray[np.floating]
OPENGL_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])  # and back; Blender's cameras have OpenGL's axes
LARGEST_SIDE = 8192  # pixels, of a picture that a user asks for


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
        return cls.centred(world_from_camera, fov, width, height)

    @classmethod
    def centred(cls, world_from_camera: Array, fov: float, width: int, height: int) -> Self:
        focal = height / 2 / tan(fov / 2)
        return cls(world_from_camera, focal, focal, width / 2, height / 2, width, height)

    @property
    def fov(self) -> float:
        return 2 * atan(self.height / 2 / self.fy)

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

    def moved(self, offset: ArrayLike) -> Self:
        return replace(self, world_from_camera=moved(self.world_from_camera, offset))

    def scaled(self, scale: float) -> Self:
        return self.resized(max(round(self.width * scale), 1), max(round(self.height * scale), 1))

    def lattice(self, every: int) -> Self:
        """Only every so many pixels along each side, from the first."""
        cx, cy = (self.cx - 0.5) / every + 0.5, (self.cy - 0.5) / every + 0.5
        return type(self)(
            self.world_from_camera,
            self.fx / every,
            self.fy / every,
            cx,
            cy,
            -(-self.width // every),
            -(-self.height // every),
        )

    def cut(self, left: float, top: float, width: int, height: int) -> Self:
        """A part of the picture."""
        return replace(self, cx=self.cx - left, cy=self.cy - top, width=width, height=height)

    def unproject(self, x: float, y: float, depth: float) -> Array:
        return self.eye + depth * np.array([(x - self.cx) / self.fx, (y - self.cy) / self.fy, 1]) @ self.axes

    def project(self, points: Array) -> tuple[Array, NDArray[np.bool_]]:
        """Pixel coordinates [N, 2] of points [N, 3], and which of them are in the picture."""
        local = (points - self.eye) @ self.axes.T
        pixels = local[:, :2] / np.maximum(local[:, 2:], 1e-30) * (self.fx, self.fy) + (self.cx, self.cy)
        return pixels, (local[:, 2] > 0) & ((pixels >= 0) & (pixels < (self.width, self.height))).all(1)


def unit(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)


def moved(world_from_camera: Array, offset: ArrayLike) -> Array:
    result = world_from_camera.copy()
    result[:3, 3] += np.asarray(offset)
    return result


def is_rigid(matrix: Array) -> bool:
    return bool(np.isfinite(matrix).all()) and np.abs(matrix[:3, :3] @ matrix[:3, :3].T - np.eye(3)).max() < 1e-2


def same_shape(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Of two widths and heights. Resizing may have rounded each side."""
    return min(*one, *other) >= 1 and abs(one[0] * other[1] - one[1] * other[0]) <= max(sum(one), sum(other))


def check_size(width: int, height: int) -> None:
    if not (1 <= width <= LARGEST_SIDE and 1 <= height <= LARGEST_SIDE):
        raise UserError(f"A picture's sides must be from 1 to {LARGEST_SIDE} pixels, not {width}×{height}.")
