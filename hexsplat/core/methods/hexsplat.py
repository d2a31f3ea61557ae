"""Gaussians moved by a HexPlane, after 4D Gaussian Splatting (Wu et al. 2024)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor

from ..formats import rows
from ..scenes.frames import Frames
from ..schedule import Clock
from ..splats.splats import padded
from .deformed import Deformed
from .gaussian_schedule import view_at
from .gaussians import Gaussians
from .motion import Motion

FIRST_VIEWS = 8  # nearest to the middle of time; they give the resting shape
FRONTIER = 0.3  # share of the steps spent on the newest views while the span widens


def first_views(frames: Frames) -> np.ndarray:
    """Those that give the resting shape: the few nearest to the middle of time, and all others of their instants."""
    return np.flatnonzero(np.isin(frames.times, frames.times[frames.outward[:FIRST_VIEWS]]))


class Hexsplat(Deformed):
    motion: Motion

    def __init__(self, gaussians: Gaussians, state: dict[str, Tensor]) -> None:
        super().__init__(gaussians, Motion(gaussians.kernels, gaussians.extent, gaussians.settings, state))
        self.steps = gaussians.steps
        self._first_count = 0  # of `first_views`, once the frames are known
        if "motion.nodes" not in state:
            self._bind(Clock(0, 0, gaussians.settings.seed))

    def _bind(self, clock: Clock) -> None:
        self.motion.bind(*self.gaussians.cloud(0), self.gaussians.table.slots, clock.random("nodes"))

    @property
    def workload(self) -> float:
        return self.count

    def pictures(self) -> dict[str, np.ndarray]:
        return self.motion.pictures()

    def state(self) -> dict[str, Tensor]:
        return self.gaussians.state() | self.motion.state(padded(self.count))

    def recorded(self) -> rows.Motion:
        """As a file holds it."""
        return self.motion.recorded(self.count)

    def _joined(self, frames: Frames, clock: Clock) -> tuple[int, int]:
        """How many of `frames.outward` are trained on at first, and now. Each process has at least one of them."""
        self._first_count = self._first_count or len(first_views(frames))
        first = max(self._first_count, frames.process_group.size)
        until = self.gaussians.settings.widen_until
        more = int(clock.progress / until * (len(frames) - first + 1))
        together = len(frames) // len(frames.instants)
        return first, min(first + more - more % together, len(frames))

    def choose_view(self, frames: Frames, clock: Clock) -> int:
        """Time is learned outward from its middle, so that each new view needs only a small further move."""
        if clock.progress >= self.gaussians.settings.widen_until:
            return view_at(frames, clock)
        first, joined = self._joined(frames, clock)
        process_group = frames.process_group
        random = clock.random("views")
        mine = frames.outward[process_group.rank : joined : process_group.size]
        newest = max(first, len(frames) // 16) // process_group.size
        return int(random.choice(mine[-newest:] if random.random() < FRONTIER else mine))

    def _span(self, frames: Frames, clock: Clock) -> tuple[float, float]:
        """Of the times that are trained on."""
        if clock.progress >= self.gaussians.settings.widen_until:
            return 0.0, 1.0
        times = frames.times[frames.outward[: self._joined(frames, clock)[1]]]
        return float(times.min()), float(times.max())

    def rewind(self, frames: Frames, clock: Clock) -> None:
        self.gaussians.rewind(frames, clock)
        self.motion.narrow(*self._span(frames, clock))

    def cap(self, count: int) -> None:
        self.gaussians.cap(count)

    def step(self, frames: Frames, clock: Clock) -> float:
        self.motion.widen(*self._span(frames, clock))
        self.motion.keep_in_place(self.steps)
        return self.gaussians.stepper.take(self.gaussians.table, frames, self.choose_view, clock, self.motion)

    def maintain(self, frames: Frames, clock: Clock) -> list[str]:
        return self._then_bind(partial(self.gaussians.maintain, frames), clock)

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        return {name: partial(self._then_bind, action) for name, action in self.gaussians.actions().items()}

    def _then_bind[Done](self, change: Callable[[Clock], Done], clock: Clock) -> Done:
        """The parts replace their tensors and do not write to them, so if memory runs out the old ones still match."""
        before = [(part, vars(part).copy()) for part in (self.gaussians, self.gaussians.densifier, self.motion)]
        try:
            if done := change(clock):
                self._bind(clock)
        except BaseException:
            for part, attributes in before:
                vars(part).update(attributes)
            raise
        return done
