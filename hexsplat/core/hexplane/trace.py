"""Rays through a radiance field, forward and backward. `kernels.formulas.marching` has the layouts."""

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..kernels.formulas.layout import LANES
from ..kernels.formulas.marching import KEPT, RAY, SAMPLE, SHADED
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
    kernels = field.kernels
    count = camera.width * camera.height
    lens = torch.from_numpy(lens_of(camera, time)).to(kernels.device)
    backgrounds = kernels.floats(background).repeat(BATCH, 1)
    planes = kernels.buffers.get("image", 5, count)
    for first in range(0, count, BATCH):
        length = min(BATCH, count - first)
        pixels = torch.arange(first, first + length + -length % LANES, device=kernels.device)
        planes[:, first : first + length] = Trace(field, rays_of(lens, pixels, camera.width), backgrounds, crop).planes[
            :, :length
        ]
    return planes.view(5, camera.height, camera.width)


def _running_totals(counts: Tensor) -> Tensor:
    """Down the columns. A GPU gives each column one thread, unless it lies in one piece."""
    return counts.T.contiguous().cumsum(1, dtype=torch.int32).T.contiguous()


class Trace:
    """`planes` [5, rays] is as in a `Picture`. It, and the way back, last until the next trace."""

    def __init__(self, field: Field, rays: Tensor, backgrounds: Tensor, crop: Crop | None = None) -> None:
        """16 divides the number of rays."""
        self._field = field
        kernels = field.kernels
        buffers = field.kernels.buffers
        count = len(rays)
        capacity = field.space.most_samples(field.stride)
        each_row = kernels.backend.each_row
        samples = buffers.get("samples", count, capacity, SAMPLE)
        course = field.course(crop) if crop else field.whole_course
        counts = buffers.get("ray counts", count, 4, dtype=torch.int32)
        self.planes = rays.new_empty(5, count)
        each_row(
            "march",
            count,
            1,
            rays,
            count,
            course,
            capacity,
            samples,
            field.voxel.gaps,
            *field.density(),
            counts,
            self.planes,
        )

        ends = _running_totals(counts)
        self.totals = ends[-1]  # of the columns of `counts`
        self._kept = buffers.length("kept", self.totals[KEPT])
        self._shaded = buffers.length("shaded", self.totals[SHADED])
        if buffers.capacities:  # rays that do not fit lose their samples
            ends = _running_totals(counts.mul_(((ends[:, KEPT] <= self._kept) & (ends[:, SHADED] <= self._shaded))[:, None]))
        self._rays = (rays, capacity, samples, counts, ends)
        self._points, weights, headings = self._lists(self._shaded, points=4, weights=1, headings=3)
        each_row("pack", count, 1, *self._rays, self._points, weights, headings)
        self._colours = field.colours(self._points, headings)
        each_row("composite", count, 1, count, counts, ends, weights, self._colours, backgrounds, self.planes)

    def _lists(self, length: int, **widths: int) -> list[Tensor]:
        """Arrays for packed samples, with at least one row of zeros after them, and a multiple of 16 in all."""
        buffers = self._field.kernels.buffers
        lists = [buffers.get(name, (length // LANES + 1) * LANES, width) for name, width in widths.items()]
        for each in lists:
            each[0 if buffers.capacities else length :].zero_()
        return lists

    def backward(self, gradients: Tensor, d_distortion: Tensor) -> None:
        """Give the field the gradients [rays, 4] at the colours and at the weighted sums of depth, and that at
        the spread of each ray's weights."""
        field = self._field
        count = len(gradients)
        (d_colours,) = self._lists(self._shaded, d_colours=3)
        kept = self._lists(self._kept, kept_points=4, d_features=1)
        arguments: tuple[Tensor | int, ...] = (
            *self._rays,
            count,
            self._colours,
            self.planes,
            gradients,
            d_distortion,
            d_colours,
            *kept,
        )
        field.kernels.backend.each_row("composite_backward", count, 1, *arguments)
        field.colours_backward(self._points, d_colours)
        field.density_backward(*kept)
