"""Moving the camera. Plain logic: no toolkit."""

from dataclasses import dataclass, replace
from math import asin, exp, pi, tan
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from hexsplat.core.camera import Array, Camera, unit
from hexsplat.core.extent import Extent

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

    def flown(self, right: float, up: float, forward: float) -> Self:
        """The pivot comes along. Lengths are in distances to it."""
        axes = self.camera(1, 1).axes
        shift = max(self.distance, 0.2 * self.scale) * (right * axes[0] + up * self.up + forward * axes[2])
        return replace(self, eye=self.eye + shift, pivot=self.pivot + shift)

    def looked(self, dx: float, dy: float) -> Self:
        """Turned about the eye: the view swings the way that the pointer goes."""
        turned = self.turned(dx / 3, dy / 3)
        return replace(self, pivot=self.eye + turned.pivot - turned.eye)

    def about(self, pivot: Array) -> Self:
        return replace(self, pivot=pivot).turned(0, 0)

    def upright(self, up: Array) -> Self:
        return replace(self, up=unit(up)).turned(0, 0)

    def through(self, camera: Camera) -> Self:
        """As near to a camera's view as an orbit can be: it has no roll."""
        distance = max(float((self.pivot - camera.eye) @ camera.axes[2]), 0.1 * self.scale)
        return replace(self, eye=camera.eye, pivot=camera.eye + distance * camera.axes[2], fov=camera.fov).turned(0, 0)

    def framing(self, low: Array, high: Array) -> Self:
        """From the same side, with a box filling the view."""
        centre = (low + high) / 2
        radius = 0.4 * float(np.linalg.norm(high - low))
        return replace(self, pivot=centre, eye=centre + unit(self.eye - self.pivot) * radius / tan(self.fov / 2))
