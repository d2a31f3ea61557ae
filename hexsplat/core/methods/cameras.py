"""Refining the training cameras' poses along with the scene (after BARF, Lin et al. 2021).

Each distinct pose has a correction in its own axes: a rotation vector, then a shift in scene scales. A step changes one, so
that is done on the host.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..camera import Array, Camera
from ..distributed import ProcessGroup
from ..scenes.frames import Frames
from ..schedule import Clock
from ..settings import Settings

FROM = 0.03  # fraction of the run; before it the picture says nothing of the pose
BETAS = (0.5, 0.9)  # a camera is seen once in a pass, so a long memory would only lag
SHIFT_RATE = 0.1  # over that of turns, which explain a small error in either about as well
TRUST = 0.2  # of a step, by which a correction falls back: a gradient that is not steady moves no camera
LAST_RATE = 0.1  # over the first, before the cooldown
USUAL_VISITS = 20  # of each camera in the run that `camera_rate` is stated for
SAME_POSE = 1e-9
PARTS = ("given", "values", "exp_avg", "exp_avg_sq", "visits")


class CameraRefiner:
    def __init__(self, state: dict[str, Tensor], settings: Settings, scale: float, group: ProcessGroup) -> None:
        self._settings = settings
        self._scale = scale
        self._group = group
        shapes = [(0, 4, 4), (0, 6), (0, 6), (0, 6), (0,)]
        held = (state.get(f"cameras.{part}", torch.zeros(shape)) for part, shape in zip(PARTS, shapes, strict=True))
        self._given, self._values, self._exp_avg, self._exp_avg_sq, self._visits = (
            each.double().numpy().copy() for each in held
        )
        self._places: dict[bytes, int] = {}

    def state(self) -> dict[str, Tensor]:
        return {f"cameras.{part}": torch.tensor(getattr(self, f"_{part}")) for part in PARTS if len(self._given)}

    def is_refining(self, clock: Clock) -> bool:
        return self._settings.refine_cameras == "on" and clock.progress > FROM

    def _place_of(self, pose: Array) -> int | None:
        if (key := pose.tobytes()) not in self._places:
            gaps = np.abs((self._given - pose) / (1, 1, 1, self._scale)).max((1, 2))
            if not len(gaps) or gaps.min() > SAME_POSE:
                return None
            self._places[key] = int(gaps.argmin())
        return self._places[key]

    def enrol(self, frames: Frames, index: int) -> int:
        """The place of a view's camera. All that have none get one, in the same order in every process."""
        if not self._places or self._place_of(frames.cameras[index].world_from_camera) is None:
            poses = np.unique([camera.world_from_camera for camera in frames.cameras], axis=0)
            new = np.reshape([pose for pose in poses if self._place_of(pose) is None], (-1, 4, 4))
            self._given = np.concatenate([self._given, new])
            for part in PARTS[1:]:
                old = getattr(self, f"_{part}")
                setattr(self, f"_{part}", np.concatenate([old, np.zeros((len(new), *old.shape[1:]))]))
        return self._place_of(frames.cameras[index].world_from_camera) or 0

    def _pose(self, place: int) -> Array:
        correction = np.eye(4)
        correction[:3, :3] = Rotation.from_rotvec(self._values[place, :3]).as_matrix()
        correction[:3, 3] = self._scale * self._values[place, 3:]
        return self._given[place] @ correction

    def refined(self, camera: Camera) -> Camera:
        """Itself, unless its pose is a given one."""
        if not len(self._given) or (place := self._place_of(camera.world_from_camera)) is None:
            return camera
        return replace(camera, world_from_camera=self._pose(place))

    def adam_step(self, place: int, d_view: Array, clock: Clock) -> None:
        """From the gradient at the refined camera's axes, by rows, and at its eye. One that is not finite does nothing."""
        axes = self._pose(place)[:3, :3].T
        torque = np.cross(axes, d_view[:9].reshape(3, 3)).sum(0)
        gradient = np.concatenate([axes @ torque, self._scale * axes @ d_view[9:]])
        rate = self._settings.camera_rate * clock.decayed(1, LAST_RATE, self._settings.cooldown)
        visits = self._group.size * clock.step / clock.progress / len(self._given)
        rate *= min(USUAL_VISITS / max(visits, 1), 2) ** 0.5

        each_rank = np.zeros((self._group.size, 7))
        each_rank[self._group.rank] = self._group.size * np.append(place, gradient)
        for own in self._group.mean(torch.from_numpy(each_rank)).numpy():
            if np.isfinite(own).all():
                self._step_one(round(own[0]), own[1:], rate)
        if self._visits.sum() % len(self._given) < self._group.size:
            self._anchor()

    def _step_one(self, place: int, gradient: Array, rate: float) -> None:
        self._visits[place] += 1
        self._exp_avg[place] += (1 - BETAS[0]) * (gradient - self._exp_avg[place])
        self._exp_avg_sq[place] += (1 - BETAS[1]) * (gradient**2 - self._exp_avg_sq[place])
        mean = self._exp_avg[place] / (1 - BETAS[0] ** self._visits[place])
        square = self._exp_avg_sq[place] / (1 - BETAS[1] ** self._visits[place])
        rates = rate * np.repeat([1, SHIFT_RATE], 3)
        moved = self._values[place] - rates * mean / (np.sqrt(square) + 1e-12)
        self._values[place] = moved - moved.clip(-TRUST * rates, TRUST * rates)

    def _anchor(self) -> None:
        """Take out what all cameras share: a turn, a shift and a growth of the world, and one correction in their own axes.

        The photos can hardly tell those, and they would carry the scene away from its coordinates and its test cameras.
        """
        axes = self._given[:, :3, :3].mT
        eyes = self._given[:, :3, 3] / self._scale
        arms = np.einsum("nij,nj->ni", axes, eyes - eyes.mean(0))
        effects = np.zeros((len(axes), 6, 13))  # of those numbers on each correction
        effects[:, :, 7:] = np.eye(6)
        effects[:, :3, :3] = effects[:, 3:, 3:6] = axes
        effects[:, 3:, :3] = np.cross(axes, arms[:, :, None], axis=1)
        effects[:, 3:, 6] = arms
        rest = self._values
        for _ in range(3):  # trust turns or shifts more, whichever have needed less correcting
            weights = np.repeat(1 / (np.sqrt(np.square(rest).reshape(-1, 2, 3).mean((0, 2))) + 1e-6), 3)
            shared = np.linalg.lstsq((effects * weights[:, None]).reshape(-1, 13), (self._values * weights).ravel())[0]
            rest = self._values - effects @ shared
        self._values = rest
