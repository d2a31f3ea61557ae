"""Where a scene is put when it is exported upright."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .camera import Array, unit
from .errors import UserError
from .extent import Extent, Triple, triple

FLOOR_TRIES, FLOOR_POINTS = 400, 8000
FLOOR_TILT = np.radians(25)  # most that a floor may differ from the cameras' level
FLOOR_THICKNESS, FLOOR_SHARE = 0.006, 0.06  # scene scales, and the least share of the points within that of it


@dataclass(frozen=True)
class Placement:
    """Upright coordinates are right, down and forward, as the first view looks; viewers show a PLY with those axes."""

    up: Triple  # unit, in the scene's coordinates
    origin: Triple
    scale: float = 1.0  # upright units in one of the scene's

    def __post_init__(self) -> None:
        if not 1e-9 < self.scale < 1e9:
            raise UserError(f"A scale must be a positive number from 1e-9 to 1e9, not {self.scale:g}.")

    def turn(self, extent: Extent) -> Array:
        """[3, 3] upright from scene."""
        down = -np.array(self.up)
        ahead = np.subtract(extent.focus, extent.eye) + 1e-6 * extent.scale * np.eye(3)[np.abs(down).argmin()]
        right = unit(np.cross(down, ahead))
        return np.array([right, down, np.cross(right, down)])

    def shift(self, extent: Extent) -> Array:
        return -self.scale * self.turn(extent) @ self.origin

    def applied(self, extent: Extent) -> Extent:
        """In upright coordinates."""

        def moved(points: ArrayLike) -> Array:
            return self.scale * np.asarray(points) @ self.turn(extent).T + self.shift(extent)

        corners = moved(list(product(*zip(extent.low, extent.high, strict=True))))
        low, high = triple(corners.min(0)), triple(corners.max(0))
        focus, eye = triple(moved(extent.focus)), triple(moved(extent.eye))
        return Extent(low, high, focus, eye, (0, -1, 0), extent.fov, self.scale * extent.closest, self.scale * extent.scale)

    def through(self, points: Array, eye: Array) -> Self:
        """With three points on the floor, which is seen from above."""
        normal = np.cross(points[1] - points[0], points[2] - points[0])
        if np.linalg.norm(normal) < 1e-3 * np.square(points - points.mean(0)).sum() + 1e-30:
            raise UserError("Those three points lie on a line; choose three that are well apart.")
        up = unit(normal) * (1 if normal @ (eye - points[0]) > 0 else -1)
        return replace(self, up=triple(up), origin=triple(self.origin - up * (up @ (self.origin - points[0]))))

    @classmethod
    def found(cls, extent: Extent, points: Array) -> Self:
        """By the floor among these points, if there is one near the cameras' level (RANSAC, Fischler and Bolles 1981).

        The origin is on it, under what the cameras look at.
        """
        up, focus = np.array(extent.up), np.array(extent.focus)
        points = points[np.linalg.norm(points - focus, axis=1) < 1.5 * extent.scale]
        points = points[:: len(points) // FLOOR_POINTS + 1].astype(float)
        if len(low := points[(points - focus) @ up < 0.05 * extent.scale]) < 100:
            return cls(extent.up, extent.focus)
        one, two, three = low[np.random.default_rng(0).integers(len(low), size=(3, 10 * FLOOR_TRIES))]
        normals = np.cross(two - one, three - one)
        normals *= np.sign(normals @ up)[:, None] / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
        level = np.flatnonzero(normals @ up > np.cos(FLOOR_TILT))[:FLOOR_TRIES]
        heights = (points @ normals[level].T - (one * normals).sum(1)[level]) / (FLOOR_THICKNESS * extent.scale)
        on = np.abs(heights) < 1
        support = on.mean(0) - (np.abs(np.abs(heights) - 3) < 1).mean(0) / 2  # a slice through a solid has none
        if not len(level) or support.max() < FLOOR_SHARE:
            return cls(extent.up, extent.focus)
        floor = points[on[:, support.argmax()]]
        for _ in range(3):
            middle = floor.mean(0)
            normal = np.linalg.eigh(np.cov(floor.T))[1][:, 0]
            floor = points[np.abs((points - middle) @ normal) < FLOOR_THICKNESS * extent.scale]
        normal *= np.sign(normal @ up)
        return cls(triple(normal), triple(focus - normal * (normal @ (focus - middle))))
