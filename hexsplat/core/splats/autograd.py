"""The rasterizer as a differentiable PyTorch function."""

import weakref
from collections import defaultdict, deque
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..antialiasing import Antialiasing
from ..attributes import harmonics_in
from ..camera import Camera, check_size
from ..errors import UserError
from ..kernels import Kernels
from ..kernels.formulas.layout import FOCAL, LANES, STATISTICS
from ..kernels.jobs import GradientTable, Outputs
from .picture import Colour, Picture
from .rasterizer import raster_of, view_of
from .splats import Splats, padded

NEAR = 0.01

# Working memory that no picture's graph holds any more. Fresh pages would cost as much as the kernels.
_idle: dict[torch.device, deque[Kernels]] = defaultdict(lambda: deque(maxlen=2))


def rasterize(
    splats: Splats,
    camera: Camera,
    background: Colour = (0.0, 0.0, 0.0),
    *,
    world_from_camera: Tensor | None = None,
    antialias: bool = False,
    near: float = NEAR,
) -> Picture:
    """Draw Gaussians on the device that they are on. Colour, alpha and depth are differentiable in every attribute.

    `world_from_camera` [4, 4] stands in for the camera's pose, and receives a gradient. With `antialias`, opacity is lowered
    to make up for the blur that every footprint gets. Nothing is drawn at a depth below `near`.
    """
    splats.check()
    check_size(camera.width, camera.height)
    device = splats.means.device
    if device.type not in ("cpu", "cuda"):
        raise UserError(f"Gaussians are drawn on a CPU or an NVIDIA GPU, and these are on {device}.")
    if len(background) != 3 or getattr(background, "requires_grad", False):
        raise UserError("The background is three plain numbers; to learn one, draw over black and add it times 1 - alpha.")
    red, green, blue = map(float, background)
    view = torch.from_numpy(view_of(camera, (red, green, blue), near, Antialiasing() if antialias else None))
    view = view.to(device, torch.float32)
    if world_from_camera is not None:
        if world_from_camera.shape != (4, 4):
            raise UserError(f"world_from_camera must be [4, 4], not {list(world_from_camera.shape)}.")
        view = torch.cat([world_from_camera[:3].T.flatten().to(view), view[FOCAL:]])  # the axes, then the eye
    parts = splats.parts()
    differentiable = torch.is_grad_enabled() and any(each.requires_grad for each in (view, *parts))
    with torch.cuda.device_of(view):
        return Picture(*Rasterize.apply((camera.height, camera.width), differentiable, view, *parts))


def _kernels_on(device: torch.device) -> Kernels:
    return Kernels(device.type)


class Rasterize(torch.autograd.Function):
    """Each call has working memory of its own, for as long as its graph lasts."""

    @staticmethod
    def forward(ctx: Any, size: tuple[int, int], differentiable: bool, view: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
        idle = _idle[view.device]
        try:
            kernels = idle.pop()
        except IndexError:
            kernels = _kernels_on(view.device)
        splats = Splats(*parts)
        table = kernels.buffers.get("table", padded(len(splats)) // LANES, splats.width, LANES)
        image, raster = raster_of(kernels, splats.table(table), view, (5, *size), differentiable=differentiable)
        weakref.finalize(raster, idle.append, kernels)
        ctx.drawn = (kernels, raster, table) if differentiable else None
        ctx.count = len(splats)
        ctx.size = size
        ctx.view_length = len(view)
        ctx.set_materialize_grads(False)
        return image[:3].clone(), image[3].clone(), image[4].clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        kernels, raster, table = ctx.drawn
        buffers = kernels.buffers
        colour_only = gradients[1] is None and gradients[2] is None
        d_image = buffers.get("d_image", 3 if colour_only else 5, *ctx.size)
        for planes, gradient in zip((d_image[:3], *d_image[3:]), gradients, strict=False):
            planes.zero_() if gradient is None else planes.copy_(gradient)

        d_table = buffers.get("d_table", *table.shape).zero_()
        d_views = buffers.get("d_views", len(table) * LANES, LANES).zero_() if ctx.needs_input_grad[2] else None
        statistics = buffers.get("statistics", len(table), STATISTICS, LANES)
        outputs = Outputs(harmonics_in(table.shape[1]), statistics, d_views=d_views)
        raster.backward(d_image, outputs, GradientTable(d_table, table.new_zeros(1)))

        d_view = None
        if d_views is not None:
            d_view = torch.nn.functional.pad(d_views.sum(0)[:FOCAL], (0, ctx.view_length - FOCAL))
        return None, None, d_view, *Splats.of_table(d_table, ctx.count).parts()
