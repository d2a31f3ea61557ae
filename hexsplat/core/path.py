"""A camera's path through space and through the scene's time."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import pi
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from .camera import Array, Camera, check_size, moved
from .crop import Crop
from .errors import UserError
from .extent import Triple, triple

MOST_FRAMES = 100_000
TENSION = 1.5  # a key is passed at no more than this times the slower of the speeds on its two sides


@dataclass(frozen=True, eq=False)
class Shot:
    world_from_camera: Array  # [4, 4]
    fov: float  # vertical, radians
    time: float  # the scene's, 0 to 1
    seconds: float = 2.0  # as a keyframe: of travel from the one before; for the first, from the last if the path loops

    def __post_init__(self) -> None:
        if not 0 < self.fov < pi:
            raise UserError(f"A field of view must be between 0 and 180 degrees, not {np.degrees(self.fov):g}.")
        if not (0 <= self.time <= 1 and 0 <= self.seconds < np.inf):
            raise UserError("A keyframe needs a scene time from 0 to 1, and seconds that are not negative.")

    def camera(self, width: int, height: int) -> Camera:
        return Camera.centred(self.world_from_camera, self.fov, width, height)


@dataclass(frozen=True, eq=False)
class CameraPath:
    keyframes: tuple[Shot, ...] = ()
    loop: bool = False
    fps: float = 30.0
    width: int = 1280
    height: int = 720
    crop: Crop | None = None
    background: Triple | None = None  # a file may give its crop one
    given: tuple[Shot, ...] = ()  # the frames that a file lists; they stand until the keyframes are edited

    def __post_init__(self) -> None:
        check_size(self.width, self.height)
        if not 0.1 <= self.fps <= 1000:
            raise UserError(f"Frames a second must be from 0.1 to 1000, not {self.fps:g}.")
        if self.count > MOST_FRAMES:
            raise UserError(f"A path of {self.count:,} frames is past the limit of {MOST_FRAMES:,}.")

    @property
    def _legs(self) -> list[float]:
        """Seconds from each keyframe to the next. Nothing takes less than a frame; a lone keyframe is held."""
        keys = self.keyframes[1:] + self.keyframes[: self.loop or len(self.keyframes) == 1]
        return [max(key.seconds, 1 / self.fps) for key in keys]

    def moved(self, offset: ArrayLike) -> Self:
        keyframes, given = (
            tuple(replace(shot, world_from_camera=moved(shot.world_from_camera, offset)) for shot in shots)
            for shots in (self.keyframes, self.given)
        )
        crop = self.crop and replace(self.crop, centre=triple(np.add(self.crop.centre, offset)))
        return replace(self, keyframes=keyframes, given=given, crop=crop)

    @property
    def count(self) -> int:
        return len(self.given) or round(min(sum(self._legs) * self.fps, 1e15))

    @cached_property
    def frames(self) -> tuple[Shot, ...]:
        if self.given or len(self.keyframes) < 2:
            return self.given or self.keyframes * self.count
        keys = list(self.keyframes)
        legs = self._legs
        seconds = np.linspace(0, sum(legs), self.count, endpoint=not self.loop)
        knots = np.cumsum([0, *legs])
        if self.loop:  # one more key at each end gives the ends their slopes
            keys = [keys[-1], *keys, *keys[:2]]
            knots = np.array([-legs[-1], *knots, knots[-1] + legs[0]])
        poses = np.array([key.world_from_camera for key in keys])
        quats = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
        quats[1:] *= np.cumprod(np.where((quats[1:] * quats[:-1]).sum(1) < 0, -1, 1))[:, None]  # the short way round
        frames = np.tile(np.eye(4), (len(seconds), 1, 1))
        frames[:, :3, :3] = Rotation.from_quat(_smooth(knots, quats)(seconds)).as_matrix()
        frames[:, :3, 3] = _smooth(knots, poses[:, :3, 3])(seconds)
        fovs = _smooth(knots, np.array([[key.fov] for key in keys]))(seconds)[:, 0]
        times = _smooth(knots, np.array([[key.time] for key in keys]))(seconds)[:, 0].clip(0, 1)
        return tuple(map(Shot, frames, fovs.tolist(), times.tolist()))


def _smooth(knots: Array, values: Array) -> CubicHermiteSpline:
    """A curve through values [keys, n] that stands still between equal keys and does not overshoot a reversal."""
    slopes = np.diff(values, axis=0) / np.diff(knots)[:, None]
    before, after = np.vstack([slopes[:1], slopes]), np.vstack([slopes, slopes[-1:]])
    tangents = (before + after) / 2
    slower = np.minimum(np.linalg.norm(before, axis=1), np.linalg.norm(after, axis=1))
    reverses = (before * after).sum(1) < -0.9 * np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    tangents *= np.where(reverses, 0, np.minimum(TENSION * slower / np.linalg.norm(tangents, axis=1).clip(1e-300), 1))[
        :, None
    ]
    return CubicHermiteSpline(knots, values, tangents)
