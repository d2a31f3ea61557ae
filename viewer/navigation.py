"""Moving the camera. Plain logic: no toolkit."""

from dataclasses import dataclass, replace
from math import asin, exp, pi, tan
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from core.camera import Array, Camera, unit
from core.scenes.extent import Extent

STEEPEST = pi / 2 - 0.01  # at a pole, the camera's right would be undefined
TURN = 1.2 * pi  # radians for a drag as long as the view is high
ZOOM = 0.12  # change in the log of the distance for a notch of the wheel
ZOOM_RANGE = (0.02, 200.0)  # scene scales


@dataclass(frozen=True, eq=False)
class Orbit:
    """An eye that looks at a pivot. Drags are in heights of the view, x to the right and y down."""

    eye: Array
    pivot: Array
    up: Array
    fov: float  # vertical, radians
    scale: float

    @classmethod
    def of(cls, extent: Extent) -> Self:
        return cls(np.array(extent.eye), np.array(extent.focus), np.array(extent.up), extent.fov, extent.scale).turned(0, 0)

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.eye - self.pivot))

    def camera(self, width: int, height: int) -> Camera:
        return Camera.looking_at(self.eye, self.pivot, self.up, self.fov, width, height)

    def turned(self, dx: float, dy: float) -> Self:
        """The scene turns as if its near side were held."""
        back = unit(self.eye - self.pivot)
        rise = float(np.clip(back @ self.up, -1, 1))
        level = back - rise * self.up if abs(rise) < 1 - 1e-9 else np.cross(self.up, np.eye(3)[np.abs(self.up).argmin()])
        level = Rotation.from_rotvec(-TURN * dx * self.up).apply(unit(level))
        elevation = np.clip(asin(rise) + TURN * dy, -STEEPEST, STEEPEST)
        return replace(self, eye=self.pivot + self.distance * (np.cos(elevation) * level + np.sin(elevation) * self.up))

    def panned(self, dx: float, dy: float) -> Self:
        """What is at the pivot's depth stays under the pointer."""
        right, down, _ = self.camera(1, 1).axes
        shift = -2 * self.distance * tan(self.fov / 2) * (dx * right + dy * down)
        return replace(self, eye=self.eye + shift, pivot=self.pivot + shift)

    def zoomed(self, notches: float) -> Self:
        distance = np.clip(self.distance * exp(-ZOOM * notches), *np.multiply(ZOOM_RANGE, self.scale))
        return replace(self, eye=self.pivot + distance * unit(self.eye - self.pivot))
