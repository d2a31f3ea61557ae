"""Where a scene is, how large, and which way is up: all from its cameras and points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .camera import Array, Camera, unit
from .constants import FARTHEST

Triple = tuple[float, float, float]
STRAY = 2  # per cent of the points, at each end of each axis, that the bounds leave out


@dataclass(frozen=True)
class Extent:
    low: Triple  # corners of the box that holds the content
    high: Triple
    focus: Triple  # what the cameras look at
    eye: Triple  # a good place to look from
    up: Triple  # unit
    fov: float  # vertical, radians
    closest: float  # a depth before which the cameras see nothing
    scale: float  # the length that rates and thresholds are shares of: about the cameras' distance
    origin: Triple = (0.0, 0.0, 0.0)  # added to every coordinate that is exported

    def near(self, camera: Camera) -> float:
        """The depth before which nothing is drawn. It shrinks as the camera closes in on the focus."""
        return min(self.closest, max(0.3 * float(np.linalg.norm(camera.eye - self.focus)), 0.01 * self.scale))

    @classmethod
    def of_capture(cls, cameras: list[Camera], points: Array, depths: tuple[float, float] | None = None) -> Self:
        """`depths` are those of the nearest and farthest content, if they are known."""
        eyes = np.array([camera.eye for camera in cameras])
        rights, downs, forwards = np.array([camera.axes for camera in cameras]).transpose(1, 0, 2)
        middle = eyes.mean(0)
        spread = 1.1 * np.linalg.norm(eyes - middle, axis=1).max()
        depth = np.median(np.linalg.norm(points - middle, axis=1)) if len(points) else 4 * spread or 1.0

        if depths:
            depth = 1 / (0.25 / depths[0] + 0.75 / depths[1])

        # The point nearest to all optical axes; where they are parallel, the one at a plausible depth.
        across = np.eye(3) - forwards[:, :, None] * forwards[:, None]
        guess = middle + depth * forwards.mean(0)
        doubt = (1e-1 if depths else 1e-4) * len(cameras)
        focus = np.linalg.solve(across.sum(0) + doubt * np.eye(3), np.einsum("nij,nj->i", across, eyes) + doubt * guess)
        if np.median(((focus - eyes) * forwards).sum(1)) < 0.1 * spread:  # the cameras look outward
            focus = middle + depth * forwards[len(cameras) // 2]
        distance = float(np.median(np.linalg.norm(eyes - focus, axis=1))) or 1.0

        # People hold cameras level, so up is what no camera's x axis has any of.
        leaning = -downs.mean(0) - 1e-6 * downs[0]
        up = unit(np.linalg.solve(rights.T @ rights / len(cameras) + 1e-3 * np.eye(3), leaning))

        half = distance * np.median([max(c.width / c.fx, c.height / c.fy) / 2 for c in cameras])
        low, high = _bounds(points, 0.01 * distance) if len(points) >= 100 else (focus - half, focus + half)
        scale = max(distance, float(spread))
        # Of the cameras, one that has the focus straight ahead and looks slightly down on it.
        towards = (focus - eyes) / np.linalg.norm(focus - eyes, axis=1, keepdims=True).clip(1e-30)
        best = cameras[np.argmax(10 * (towards * forwards).sum(1) - np.abs(forwards @ up + 0.35))]
        closest = 0.75 * depths[0] if depths else 0.1 * distance
        if len(points) >= 100:
            sample = points[:: len(points) // 2000 + 1]
            seen = ((sample[c.project(sample)[1]] - c.eye) @ c.axes[2] for c in cameras[:: len(cameras) // 500 + 1])
            closest = 0.75 * min((np.percentile(each, STRAY) for each in seen if len(each)), default=0)
        closest = max(float(closest), 0.01 * scale)
        return cls(triple(low), triple(high), triple(focus), triple(best.eye), triple(up), best.fov, closest, scale)

    @classmethod
    def of_cloud(cls, points: Array, origin: Triple) -> Self:
        """For a splat file, which has no cameras. Most are stored with y pointing down."""
        low, high = _bounds(points if len(points) else np.zeros((1, 3)), 1e-3)
        focus = (low + high) / 2
        distance = 1.5 * float(np.linalg.norm(high - low))
        if len(points) and (core := 8 * np.median(np.linalg.norm(points - np.median(points, 0), axis=1))) < distance / 2:
            focus, distance = np.median(points, 0), float(core) or distance  # most of it is backdrop
        eye = focus + distance * unit(np.array([0, -0.3, -1]))
        return cls(
            triple(low), triple(high), triple(focus), triple(eye), (0.0, -1.0, 0.0), 0.7, distance / 1000, distance, origin
        )


def convergence(cameras: list[Camera]) -> Array | None:
    """The point nearest to all optical axes, if the cameras clearly look at one."""
    eyes = np.array([camera.eye for camera in cameras])
    forwards = np.array([camera.axes[2] for camera in cameras])
    across = np.eye(3) - forwards[:, :, None] * forwards[:, None]
    if np.linalg.eigvalsh(across.mean(0))[0] < 0.03:  # the axes are within 10° of parallel
        return None
    focus = np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, eyes))
    depths = ((focus - eyes) * forwards).sum(1)
    return focus if np.percentile(depths / np.linalg.norm(focus - eyes, axis=1).clip(1e-30), 25) > 0.9 else None


def origin_for(eyes: Array) -> Triple:
    """Zero, unless the cameras are in map coordinates."""
    middle = eyes.mean(0)
    spread = np.ptp(eyes, axis=0).max()
    return triple(
        middle if np.abs(middle).max() > FARTHEST * (spread if spread > 1e-9 * np.abs(middle).max() else 10) else np.zeros(3)
    )


def _bounds(points: Array, margin: float) -> tuple[Array, Array]:
    low, high = np.percentile(points, (STRAY, 100 - STRAY), axis=0)
    padding = 0.05 * (high - low) + margin
    return low - padding, high + padding


def triple(vector: ArrayLike) -> Triple:
    x, y, z = np.asarray(vector, float).tolist()
    return x, y, z
