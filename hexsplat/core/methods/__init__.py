"""The ways to model a scene, behind one protocol."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import numpy as np
from torch import Tensor

from ..antialiasing import Antialiasing
from ..camera import Camera
from ..crop import Crop
from ..extent import Extent
from ..kernels import Kernels
from ..kernels.steps import Steps
from ..scenes.frames import Frames
from ..scenes.scene import Scene
from ..schedule import Clock
from ..settings import Settings
from ..splats.picture import Colour, Picture
from ..splats.splats import Cloud, Splats
from ..splats.start import first_splats, with_points
from .depth_loss import depth_weight
from .gaussians import Gaussians, first_state
from .hexsplat import Hexsplat, first_views
from .living import Living, with_lives
from .radiance import Radiance


class Model(Protocol):
    """Something that can be shown."""

    extent: Extent
    antialiasing: Antialiasing | None
    by_rays: bool  # a picture costs by the pixel, so it can be drawn in pieces or at some pixels only

    @property
    def count(self) -> int:
        """How many Gaussians there are."""

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False
    ) -> Picture:
        """The picture's memory is reused by the next `draw` or `step`; `clone` it to keep it. A `draft` may be rougher."""

    def contents(self, time: float) -> Splats | Cloud:
        """The scene at one time, with every moved attribute baked in."""

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Points and opacities at enough times to find the emptiness mask."""

    def pictures(self) -> dict[str, np.ndarray]:
        """Its feature planes, if it has any, each [H, W, 3] from 0 to 1."""


class Method(Model, Protocol):
    """Something that can also be trained."""

    steps: Steps

    @property
    def workload(self) -> float:
        """What is plotted beside the loss: the count, or the share of samples that the last step skipped."""

    def step(self, frames: Frames, clock: Clock) -> float:
        """One step. Returns the loss; if that is not finite, nothing has changed. A GPU's is of the step before."""

    def maintain(self, frames: Frames, clock: Clock) -> list[str]:
        """Whatever the schedule asks for between steps. Returns the names of the `actions` taken."""

    def rewind(self, frames: Frames, clock: Clock) -> None:
        """The schedule has gone back to here. Undo what it had done later, so that it can be done at the new pace."""

    def cap(self, count: int) -> None:
        """Add no Gaussians beyond this many. It takes no memory."""

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        """What the user can have done now, by name. Each returns a sentence on what it did."""

    def state(self) -> dict[str, Tensor]:
        """A copy of everything that `restore` needs."""


def restore(kernels: Kernels, extent: Extent, settings: Settings, state: dict[str, Tensor]) -> Method:
    if settings.method == "hexplane":
        return Radiance(kernels, extent, settings, state)
    gaussians = Gaussians(kernels, extent, settings, state)
    if settings.has_lives:
        return Living(gaussians)
    return Hexsplat(gaussians, state) if settings.method == "hexsplat" else gaussians


def start(
    kernels: Kernels, extent: Extent, settings: Settings, scene: Scene, frames: Frames, report: Callable[[str, float], None]
) -> tuple[Method, Scene]:
    """An untrained model, whose extent may be better than the one given, and the scene with any points found."""
    among = first_views(frames).tolist()
    if (settings.method == "gaussians" or settings.has_lives) and not frames.from_fixed_cameras:
        among = list(range(len(frames)))
    scene, extent = with_points(scene, extent, settings, frames, among, partial(report, "Finding points"))
    if settings.method == "hexplane":
        return Radiance.start(kernels, extent, settings, frames), scene
    with_depths = [index for index in among if depth_weight(settings, frames, index)]
    splats = first_splats(scene, extent, settings, frames, among, with_depths)
    focal = float(np.median([camera.fy for camera in frames.cameras]))
    antialiasing = Antialiasing(focal) if settings.antialias == "on" else None
    lives = None
    if settings.has_lives:
        splats, lives = with_lives(splats, extent, settings, frames, partial(report, "Finding what moves"))
    return restore(kernels, extent, settings, first_state(splats, antialiasing, lives)), scene
