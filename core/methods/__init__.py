"""The ways to model a scene, behind one protocol."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..formats.ply import Cloud
from ..kernels import Kernels
from ..scenes.extent import Extent
from ..scenes.frames import Frames
from ..scenes.scene import Scene
from ..schedule import Clock
from ..settings import Settings
from ..splats.density import spatial_order
from ..splats.rasterizer import Colour, Picture
from ..splats.splats import Splats
from ..splats.start import FEWEST_POINTS, carved_points, random_points, splats_at
from .gaussians import Gaussians
from .hexsplat import FIRST_VIEWS, Hexsplat, by_nearness
from .radiance import Radiance


class Method(Protocol):
    extent: Extent
    by_rays: bool  # a picture costs by the pixel, so it can be drawn in pieces or at some pixels only

    @property
    def count(self) -> int:
        """How many Gaussians there are."""

    @property
    def gauge(self) -> float:
        """What is plotted beside the loss: the count, or the share of samples that the last step skipped."""

    def draw(self, camera: Camera, time: float, background: Colour, crop: Crop | None = None) -> Picture:
        """The picture's memory is reused by the next `draw` or `learn`; `clone` it to keep it."""

    def contents(self, time: float) -> Splats | Cloud:
        """The scene at one time, with every moved attribute baked in."""

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Points and opacities at enough times to find the emptiness mask."""

    def pictures(self) -> dict[str, np.ndarray]:
        """Its feature planes, if it has any, each [H, W, 3] from 0 to 1."""

    def learn(self, frames: Frames, clock: Clock) -> Tensor:
        """One step. Returns the loss, on the device."""

    def maintain(self, clock: Clock) -> list[str]:
        """Whatever the schedule asks for between steps. Returns the names of the `actions` taken."""

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        """What the user can have done now, by name. Each returns a sentence on what it did."""

    def state(self) -> dict[str, Tensor]:
        """A copy of everything that `restore` needs."""


def restore(kernels: Kernels, extent: Extent, settings: Settings, state: dict[str, Tensor]) -> Method:
    if settings.method == "hexplane":
        return Radiance(kernels, extent, settings, state)
    gaussians = Gaussians(kernels, extent, settings, state)
    return Hexsplat(gaussians, state) if settings.method == "hexsplat" else gaussians


def start(kernels: Kernels, extent: Extent, settings: Settings, scene: Scene, frames: Frames) -> Method:
    if settings.method == "hexplane":
        return Radiance.start(kernels, extent, settings, frames)
    return restore(kernels, extent, settings, {"gaussians.values": _first_splats(extent, settings, scene, frames).rows()})


def _first_splats(extent: Extent, settings: Settings, scene: Scene, frames: Frames) -> Splats:
    """On the scene's points, or at random where it has too few."""
    random = Clock(0, 0, settings.seed).random("start")
    points, colours = scene.points, scene.colours
    if len(points) < FEWEST_POINTS:
        if settings.carve and frames.has_transparency:
            order = by_nearness(frames.times).tolist()
            among = order[:FIRST_VIEWS] if settings.method == "hexsplat" else order
            more = carved_points(extent, settings.random_points, frames, among, random)
        else:
            more = random_points(extent, settings.random_points, random)
        points, colours = np.vstack([points, more[0]]), np.vstack([colours, more[1]])
    chosen = random.permutation(len(points))[: settings.max_gaussians]
    chosen = chosen[spatial_order(torch.from_numpy(points[chosen])).numpy()]
    return splats_at(points[chosen], colours[chosen], settings.sh_degree, extent.scale)
