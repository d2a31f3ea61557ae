"""Drawing a table of Gaussians from a camera."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..camera import Camera
from ..crop import Crop, cube_from_world
from ..kernels import Kernels, Raster
from ..kernels.formulas.layout import HARMONICS, LANES
from ..kernels.jobs import Drawing
from ..memory import download

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Picture:
    planes: Tensor  # [5, H, W] red, green and blue over the background, alpha, the weighted sum of depths

    @property
    def colour(self) -> Tensor:
        """[3, H, W] from 0, and may pass 1."""
        return self.planes[:3]

    @property
    def alpha(self) -> Tensor:
        return self.planes[3]

    @property
    def depth(self) -> Tensor:
        """[H, W] mean distance along the optical axis of what was drawn; 0 where nothing was."""
        return self.planes[4] / self.alpha.clamp_min(1e-6)

    def clone(self) -> Self:
        return type(self)(self.planes.clone())

    def pixels(self) -> NDArray[np.uint8]:
        """[H, W, 4] opaque RGBA in host memory."""
        levels = self.colour.contiguous().mul(255).add_(0.5).clamp_(max=255).to(torch.int32)
        packed = levels[0].add_(levels[1], alpha=1 << 8).add_(levels[2], alpha=1 << 16).add_(-1 << 24)
        return download(packed[..., None].view(torch.uint8))


def view_of(camera: Camera, background: Colour, near: float, crop: Crop | None = None, hardness: float = 0.0) -> np.ndarray:
    """As `kernels.formulas.layout` has it."""
    lens = (camera.fx, camera.fy, camera.cx, camera.cy, camera.width, camera.height)
    return np.concatenate(
        [camera.axes.ravel(), camera.eye, lens, (near, *background, hardness), cube_from_world(crop).ravel()]
    )


def raster_of(
    kernels: Kernels, table: Tensor, view: Tensor, shape: tuple[int, int, int], poses: Tensor | None, degree: int
) -> tuple[Tensor, Raster]:
    """The first 3 or all 5 planes of a `Picture`, and the way back to the Gaussians. The next call overwrites both."""
    screen, image = kernels.buffers.get("screen", len(table) * LANES, LANES), kernels.buffers.get("image", *shape)
    harmonics = min((degree + 1) ** 2, (table.shape[1] - HARMONICS) // 3)
    return image, kernels.backend.Raster(Drawing(table, harmonics, poses, view, screen, image), kernels.buffers)


def rasterize(
    kernels: Kernels,
    table: Tensor,
    camera: Camera,
    background: Colour,
    near: float,
    poses: Tensor | None = None,
    degree: int = 3,
    crop: Crop | None = None,
    hardness: float = 0.0,
) -> tuple[Tensor, Raster]:
    """`raster_of` a whole picture."""
    view = kernels.floats(view_of(camera, background, near, crop, hardness))
    return raster_of(kernels, table, view, (5, camera.height, camera.width), poses, degree)
