"""Gaussians moved by a HexPlane, after 4D Gaussian Splatting (Wu et al. 2024)."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..scenes.frames import Frames
from ..schedule import Clock
from ..splats.density import evenly_by_weight
from ..splats.picture import Colour, Picture
from ..splats.splats import Splats, padded
from .gaussian_schedule import view_at
from .gaussians import Gaussians
from .motion import Motion

FIRST_VIEWS = 8  # nearest to the middle of time; they give the resting shape
FRONTIER = 0.3  # share of the steps spent on the newest views while the span widens
MASK_TIMES = 24
MOMENT = 0.01  # of the scene's time, over which speed is measured


def first_views(frames: Frames) -> np.ndarray:
    """Those that give the resting shape: the few nearest to the middle of time, and all others of their instants."""
    return np.flatnonzero(np.isin(frames.times, frames.times[frames.outward[:FIRST_VIEWS]]))


class Hexsplat:
    by_rays = False

    def __init__(self, gaussians: Gaussians, state: dict[str, Tensor]) -> None:
        self._gaussians = gaussians
        self.extent = gaussians.extent
        self.steps = gaussians.steps
        self._motion = Motion(gaussians.kernels, gaussians.extent, gaussians.settings, state)
        self.antialiasing = gaussians.antialiasing
        self._first_count = 0  # of `first_views`, once the frames are known
        if "motion.nodes" not in state:
            self._bind(Clock(0, 0, gaussians.settings.seed))

    def _bind(self, clock: Clock) -> None:
        self._motion.bind(*self._gaussians.cloud(0), self._gaussians.table.slots, clock.random("nodes"))

    @property
    def count(self) -> int:
        return self._gaussians.count

    @property
    def workload(self) -> float:
        return self.count

    def pictures(self) -> dict[str, np.ndarray]:
        return self._motion.pictures()

    def state(self) -> dict[str, Tensor]:
        return self._gaussians.state() | self._motion.state(padded(self.count))

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False
    ) -> Picture:
        return self._gaussians.draw(camera, time, background, crop, draft, self._motion.deformations(time))

    def contents(self, time: float) -> Splats:
        return self._gaussians.contents(time, self._motion.deformations(time))

    def cloud(self, time: float) -> tuple[Tensor, Tensor]:
        return self._gaussians.cloud(time, self._motion.deformations(time))

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        return map(self.cloud, np.linspace(0, 1, MASK_TIMES).tolist())

    def speeds(self, time: float) -> Tensor:
        """Of each of the `contents`, in world units in the whole of time."""
        early = max(time - MOMENT, 0)
        late = min(time + MOMENT, 1)
        return (self.cloud(late)[0] - self.cloud(early)[0]).norm(dim=1) / (late - early)

    def trails(self, count: int, times: int) -> np.ndarray:
        """[times, N, 3] where some of the Gaussians that move most go."""
        first, opacities = self.cloud(0.5)
        others = [self.cloud(time)[0] for time in (0, 0.2, 0.35, 0.7, 1)]
        chosen = evenly_by_weight(opacities * (torch.stack(others) - first).norm(dim=2).sum(0).square(), count)
        return torch.stack([self.cloud(time)[0][chosen] for time in np.linspace(0, 1, times)]).cpu().numpy()

    def _joined(self, frames: Frames, clock: Clock) -> tuple[int, int]:
        """How many of `frames.outward` are trained on at first, and now. Each process has at least one of them."""
        self._first_count = self._first_count or len(first_views(frames))
        first = max(self._first_count, frames.process_group.size)
        until = self._gaussians.settings.widen_until
        more = int(clock.progress / until * (len(frames) - first + 1))
        together = len(frames) // len(frames.instants)
        return first, min(first + more - more % together, len(frames))

    def choose_view(self, frames: Frames, clock: Clock) -> int:
        """Time is learned outward from its middle, so that each new view needs only a small further move."""
        if clock.progress >= self._gaussians.settings.widen_until:
            return view_at(frames, clock)
        first, joined = self._joined(frames, clock)
        process_group = frames.process_group
        random = clock.random("views")
        mine = frames.outward[process_group.rank : joined : process_group.size]
        newest = max(first, len(frames) // 16) // process_group.size
        return int(random.choice(mine[-newest:] if random.random() < FRONTIER else mine))

    def _span(self, frames: Frames, clock: Clock) -> tuple[float, float]:
        """Of the times that are trained on."""
        if clock.progress >= self._gaussians.settings.widen_until:
            return 0.0, 1.0
        times = frames.times[frames.outward[: self._joined(frames, clock)[1]]]
        return float(times.min()), float(times.max())

    def rewind(self, frames: Frames, clock: Clock) -> None:
        self._gaussians.rewind(frames, clock)
        self._motion.narrow(*self._span(frames, clock))

    def cap(self, count: int) -> None:
        self._gaussians.cap(count)

    def step(self, frames: Frames, clock: Clock) -> float:
        self._motion.widen(*self._span(frames, clock))
        self._motion.keep_in_place(self.steps)
        return self._gaussians.stepper.take(self._gaussians.table, frames, self.choose_view, clock, self._motion)

    def maintain(self, frames: Frames, clock: Clock) -> list[str]:
        return self._then_bind(partial(self._gaussians.maintain, frames), clock)

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        return {name: partial(self._then_bind, action) for name, action in self._gaussians.actions().items()}

    def _then_bind[Done](self, change: Callable[[Clock], Done], clock: Clock) -> Done:
        """The parts replace their tensors and do not write to them, so if memory runs out the old ones still match."""
        before = [(part, vars(part).copy()) for part in (self._gaussians, self._gaussians.densifier, self._motion)]
        try:
            if done := change(clock):
                self._bind(clock)
        except BaseException:
            for part, attributes in before:
                vars(part).update(attributes)
            raise
        return done
