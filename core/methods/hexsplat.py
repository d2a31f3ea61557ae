"""Gaussians moved by a HexPlane."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..scenes.frames import Frames
from ..schedule import Clock
from ..splats.rasterizer import Colour, Picture
from ..splats.splats import Splats
from .gaussians import Gaussians
from .motion import Motion, X

FIRST_VIEWS = int(X("FIRST", 8))  # nearest to the middle of time; they give the resting shape
FRONTIER = X("FRONTIER", 0.3)  # share of the steps spent on the newest views while the span widens
MASK_TIMES = 24


def by_nearness(times: np.ndarray) -> np.ndarray:
    """The order in which views join the training."""
    return np.argsort(np.abs(times - np.median(times)), kind="stable")


class Hexsplat:
    by_rays = False

    def __init__(self, gaussians: Gaussians, state: dict[str, Tensor]) -> None:
        self._gaussians, self.extent = gaussians, gaussians.extent
        self._motion = Motion(gaussians.kernels, gaussians.extent, gaussians.settings, state)
        if "motion.nodes" not in state:
            self._bind(Clock(0, 0, gaussians.settings.seed))

    def _bind(self, clock: Clock) -> None:
        self._motion.bind(*self._gaussians.cloud(0), self._gaussians.slots, clock.random("nodes"))

    @property
    def count(self) -> int:
        return self._gaussians.count

    @property
    def gauge(self) -> float:
        return self.count

    def pictures(self) -> dict[str, np.ndarray]:
        return self._motion.pictures()

    def state(self) -> dict[str, Tensor]:
        return self._gaussians.state() | self._motion.state()

    def draw(self, camera: Camera, time: float, background: Colour, crop: Crop | None = None) -> Picture:
        return self._gaussians.draw(camera, time, background, crop, self._motion.poses(time))

    def contents(self, time: float) -> Splats:
        return self._gaussians.contents(time, self._motion.poses(time))

    def cloud(self, time: float) -> tuple[Tensor, Tensor]:
        return self._gaussians.cloud(time, self._motion.poses(time))

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        return map(self.cloud, np.linspace(0, 1, MASK_TIMES).tolist())

    def choose_view(self, times: np.ndarray, clock: Clock) -> int:
        """Time is learned outward from its middle, so that each new view needs only a small further move."""
        until = self._gaussians.settings.widen_until
        if clock.progress >= until:
            self._motion.widen(0.0, 1.0)
            return self._gaussians.choose_view(times, clock)
        joined = by_nearness(times)[: FIRST_VIEWS + int(clock.progress / until * max(len(times) - FIRST_VIEWS + 1, 0))]
        self._motion.widen(float(times[joined].min()), float(times[joined].max()))
        random = clock.random("views")
        return int(random.choice(joined[-max(FIRST_VIEWS, len(times) // 16) :] if random.random() < FRONTIER else joined))

    def learn(self, frames: Frames, clock: Clock) -> Tensor:
        index = self.choose_view(frames.times, clock)
        loss = self._gaussians.learn_view(frames, index, clock, self._motion.poses(frames.times[index]))
        self._motion.learn(self._gaussians.d_poses, clock)
        return loss

    def maintain(self, clock: Clock) -> list[str]:
        if done := self._gaussians.maintain(clock):
            self._bind(clock)
        return done

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        def then_bind(action: Callable[[Clock], str], clock: Clock) -> str:
            done = action(clock)
            self._bind(clock)
            return done

        return {name: partial(then_bind, action) for name, action in self._gaussians.actions().items()}
