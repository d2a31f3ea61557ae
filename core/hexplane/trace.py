"""Rays through a radiance field, forward and backward. `kernels.formulas.marching` has the layouts."""

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop, cube_from_world
from ..kernels.formulas.layout import LANES
from ..kernels.formulas.marching import RAY, SAMPLE
from .field import Field

BATCH = 8192  # rays of a picture traced at a time


def lens_of(camera: Camera, time: float) -> np.ndarray:
    """[3, RAY] a ray is (1, column, row) times this. Its samples are in the middle of their strides."""
    across, down = camera.axes[0] / camera.fx, camera.axes[1] / camera.fy
    lens = np.zeros((3, RAY), np.float32)
    lens[0] = (*camera.eye, *(camera.axes[2] + (0.5 - camera.cx) * across + (0.5 - camera.cy) * down), time, 0.5)
    lens[1:, 3:6] = across, down
    return lens


def rays_of(lenses: Tensor, pixels: Tensor, widths: Tensor | int) -> Tensor:
    """[N, RAY] through the pixels of these numbers, of one lens or a lens each."""
    rows = pixels // widths
    return (
        lenses[..., 0, :]
        .addcmul((pixels - rows * widths)[:, None], lenses[..., 1, :])
        .addcmul_(rows[:, None], lenses[..., 2, :])
    )


def trace_picture(
    field: Field, camera: Camera, time: float, background: tuple[float, float, float], crop: Crop | None = None
) -> Tensor:
    """[5, H, W] as in a `Picture`."""
    kernels, count = field.kernels, camera.width * camera.height
    lens, backgrounds = (
        torch.from_numpy(lens_of(camera, time)).to(kernels.device),
        kernels.floats(background).repeat(BATCH, 1),
    )
    planes = kernels.buffers.get("image", 5, count)
    for first in range(0, count, BATCH):
        length = min(BATCH, count - first)
        pixels = torch.arange(first, first + length + -length % LANES, device=kernels.device)
        planes[:, first : first + length] = Trace(field, rays_of(lens, pixels, camera.width), backgrounds, crop).planes[
            :, :length
        ]
    return planes.view(5, camera.height, camera.width)


class Trace:
    """`planes` [5, rays] is as in a `Picture`. It, and the way back, last until the next trace."""

    def __init__(self, field: Field, rays: Tensor, backgrounds: Tensor, crop: Crop | None = None) -> None:
        """16 divides the number of rays."""
        self._field, kernels, space = field, field.kernels, field.space
        count, capacity, each_row = len(rays), space.most_samples(field.stride), kernels.backend.each_row
        lengths = (space.nearest, space.aspect.max(), field.stride, field.settings.shade_above)
        terms = np.concatenate([space.local_from_world.ravel(), lengths, cube_from_world(crop).ravel()])
        samples = kernels.buffers.get("samples", count, capacity, SAMPLE)
        counts, self.planes = kernels.buffers.get("ray counts", count, 4, dtype=torch.int32), rays.new_empty(5, count)
        arguments: tuple[Tensor | int, ...] = (
            rays,
            count,
            kernels.floats(terms),
            capacity,
            samples,
            field.voxel.gaps,
            *field.density(),
        )
        each_row("march", count, 1, *arguments, counts, self.planes)

        ends = counts.cumsum(0, dtype=torch.int32)
        self._kept, self._shaded, self.read, self.passed = ends[-1].tolist()  # the one wait for the device
        self._rays = (rays, capacity, samples, counts, ends)
        self._points, weights, headings = self._lists(self._shaded, points=4, weights=1, headings=3)
        each_row("pack", count, 1, *self._rays, self._points, weights, headings)
        self._colours = field.colours(self._points, headings)
        each_row("composite", count, 1, count, counts, ends, weights, self._colours, backgrounds, self.planes)

    def _lists(self, length: int, **widths: int) -> list[Tensor]:
        """Arrays for packed samples, with 1 to 16 rows of zeros after them."""
        buffers = self._field.kernels.buffers
        lists = [buffers.get(name, (length // LANES + 1) * LANES, width) for name, width in widths.items()]
        for each in lists:
            each[length:] = 0
        return lists

    def backward(self, gradients: Tensor, d_spread: float = 0.0) -> None:
        """Give the field the gradients [rays, 4] at the colours and at the weighted sums of depth, and that at
        the spread of each ray's weights."""
        field, count = self._field, len(gradients)
        (d_colours,), kept = self._lists(self._shaded, d_colours=3), self._lists(self._kept, kept_points=4, d_features=1)
        arguments: tuple[Tensor | int, ...] = (
            *self._rays,
            count,
            self._colours,
            self.planes,
            gradients,
            field.kernels.floats([d_spread]),
            d_colours,
            *kept,
        )
        field.kernels.backend.each_row("uncomposite", count, 1, *arguments)
        field.colours_backward(self._points, d_colours)
        field.density_backward(*kept)
