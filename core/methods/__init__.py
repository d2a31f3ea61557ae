"""The ways to model a scene, behind one protocol."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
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


class Method(Protocol):
    extent: Extent

    @property
    def count(self) -> int:
        """How many Gaussians there are."""

    def draw(self, camera: Camera, time: float, background: Colour) -> Picture:
        """The picture's memory is reused by the next `draw` or `learn`; `clone` it to keep it."""

    def splats(self, time: float) -> Splats:
        """The scene at one time, with every moved attribute baked in."""

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Points and opacities at enough times to find the emptiness mask."""

    def choose_view(self, times: np.ndarray, clock: Clock) -> int:
        """Which of the training views, taken at these times, the next step learns from."""

    def learn(self, camera: Camera, time: float, photo: Tensor, background: Colour, clock: Clock) -> Tensor:
        """One step. Returns the mean |error|, 1 - SSIM and error², on the device."""

    def maintain(self, clock: Clock) -> bool:
        """Whatever the schedule asks for between steps. True if the set of Gaussians changed."""

    def densify(self, clock: Clock) -> None:
        """Add Gaussians now, up to the cap."""

    def state(self) -> dict[str, Tensor]:
        """A copy of everything that `restore` needs."""


def restore(kernels: Kernels, extent: Extent, settings: Settings, state: dict[str, Tensor]) -> Method:
    gaussians = Gaussians(kernels, extent, settings, state)
    return Hexsplat(gaussians, state) if settings.method == "hexsplat" else gaussians


def first_state(scene: Scene, frames: Frames, extent: Extent, settings: Settings) -> dict[str, Tensor]:
    """Gaussians on the scene's points, or at random where it has too few."""
    random = Clock(0, 0, settings.seed).random("start")
    points, colours = scene.points, scene.colours
    if len(points) < FEWEST_POINTS:
        if settings.carve and frames.has_transparency():
            order = by_nearness(np.array([view.time for view in frames.views])).tolist()
            among = order[:FIRST_VIEWS] if settings.method == "hexsplat" else order
            more = carved_points(extent, settings.random_points, frames, among, random)
        else:
            more = random_points(extent, settings.random_points, random)
        points, colours = np.vstack([points, more[0]]), np.vstack([colours, more[1]])
    chosen = random.permutation(len(points))[: settings.max_gaussians]
    chosen = chosen[spatial_order(torch.from_numpy(points[chosen])).numpy()]
    return {"gaussians.values": splats_at(points[chosen], colours[chosen], settings.sh_degree, extent.scale).rows()}
