"""Showing Gaussians that deformations move, whether those are being learned or were read from a file."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..splats.density import evenly_by_weight
from ..splats.picture import Colour, Picture
from ..splats.splats import Splats
from .gaussians import MASK_TIMES, Gaussians

MOMENT = 0.01  # of the scene's time, over which speed is measured
STILL = 0.01  # scene scales within which a Gaussian stays, if it is not to count as moving


class Deforming(Protocol):
    def deformations(self, time: float) -> Tensor:
        """[slots, 16], valid until the next call."""


class Deformed:
    by_rays = False

    def __init__(self, gaussians: Gaussians, motion: Deforming) -> None:
        self.gaussians = gaussians
        self.extent = gaussians.extent
        self.antialiasing = gaussians.antialiasing
        self.motion = motion

    @property
    def count(self) -> int:
        return self.gaussians.count

    def pictures(self) -> dict[str, np.ndarray]:
        return {}

    def deformations(self, time: float) -> Tensor:
        return self.motion.deformations(time)

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False
    ) -> Picture:
        return self.gaussians.draw(camera, time, background, crop, draft, self.deformations(time))

    def contents(self, time: float) -> Splats:
        return self.gaussians.contents(time, self.deformations(time))

    def cloud(self, time: float) -> tuple[Tensor, Tensor]:
        return self.gaussians.cloud(time, self.deformations(time))

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        shown = self.gaussians.shown()
        return ((means, opacities * shown) for means, opacities in map(self.cloud, np.linspace(0, 1, MASK_TIMES).tolist()))

    def speeds(self, time: float) -> Tensor:
        """Of each of the `contents`, in world units in the whole of time."""
        early = max(time - MOMENT, 0)
        late = min(time + MOMENT, 1)
        return ((self.cloud(late)[0] - self.cloud(early)[0]).norm(dim=1) / (late - early))[self.gaussians.shown()]

    def _travel(self) -> Tensor:
        """[times, N] how far each is from where it is at the middle of time."""
        middle = self.cloud(0.5)[0]
        return torch.stack([(self.cloud(time)[0] - middle).norm(dim=1) for time in (0, 0.15, 0.35, 0.6, 0.8, 1)])

    def moving(self) -> Tensor:
        return self._travel().amax(0) > STILL * self.extent.scale

    def trails(self, count: int, times: int) -> np.ndarray:
        """[times, N, 3] where some of the Gaussians that move most go."""
        chosen = evenly_by_weight(self.cloud(0.5)[1] * self.gaussians.shown() * self._travel().sum(0).square(), count)
        return torch.stack([self.cloud(time)[0][chosen] for time in np.linspace(0, 1, times)]).cpu().numpy()
