"""Drawing a table of Gaussians into working memory. `autograd` builds independent, differentiable pictures on this."""

import numpy as np
from torch import Tensor

from ..antialiasing import DILATION, Antialiasing
from ..attributes import harmonics_in
from ..camera import Camera
from ..crop import Crop, cube_from_world
from ..kernels import Kernels, Raster
from ..kernels.formulas.layout import LANES
from ..kernels.jobs import Drawing
from .picture import Colour, Picture


def view_of(
    camera: Camera,
    background: Colour,
    near: float,
    antialiasing: Antialiasing | None = None,
    crop: Crop | None = None,
    hardness: float = 0.0,
    time: float = 0.0,
    edits: int = 0,
    tinting: float = 0.0,
) -> np.ndarray:
    """As `kernels.formulas.layout` has it."""
    lens = (camera.fx, camera.fy, camera.cx, camera.cy, camera.width, camera.height)
    look = (near, *background, hardness)
    blur = (antialiasing.blur(camera), 1) if antialiasing else (DILATION, 0)
    return np.concatenate(
        [camera.axes.ravel(), camera.eye, lens, look, cube_from_world(crop).ravel(), blur, [time, edits, tinting]]
    )


def raster_of(
    kernels: Kernels,
    table: Tensor,
    view: Tensor,
    shape: tuple[int, int, int],
    deformations: Tensor | None = None,
    degree: int = 3,
    differentiable: bool = True,
    marks: Tensor | None = None,
) -> tuple[Tensor, Raster]:
    """The first 3 or all 5 planes of a `Picture`, and the way back to the Gaussians. The next call overwrites both."""
    screen = kernels.buffers.get("screen", len(table) * LANES, LANES)
    image = kernels.buffers.get("image", *shape)
    harmonics = min((degree + 1) ** 2, harmonics_in(table.shape[1]))
    job = Drawing(table, harmonics, deformations, view, screen, image, differentiable, marks)
    return image, kernels.backend.Raster(job, kernels.buffers)


def draw_table(
    kernels: Kernels,
    table: Tensor,
    camera: Camera,
    view: np.ndarray,
    deformations: Tensor | None = None,
    marks: Tensor | None = None,
) -> Picture:
    """With no way back. The next call overwrites it."""
    shape = (5, camera.height, camera.width)
    return Picture.of(
        raster_of(kernels, table, kernels.floats(view), shape, deformations, differentiable=False, marks=marks)[0]
    )
