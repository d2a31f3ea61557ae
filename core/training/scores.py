"""Comparing a model with photos that it was not trained on."""

from collections.abc import Iterator
from math import ceil, log10, sqrt

from torch import Tensor

from ..camera import Camera
from ..kernels import Kernels, loss_terms
from ..methods import Model
from ..scenes.frames import Frames, heeded
from ..splats.rasterizer import Colour

LATTICE = 6400  # pixels
BEST_PSNR = 100.0  # what equal pictures score


def psnr(mean_squared_error: float) -> float:
    return -10 * log10(max(mean_squared_error, 10 ** (-BEST_PSNR / 10)))


def _score(
    kernels: Kernels, model: Model, camera: Camera, time: float, photo: Tensor, background: Colour
) -> tuple[float, float]:
    colour = model.draw(camera, time, background).colour.clamp_(max=1)
    _, unlike, squared = kernels.compare(colour, photo, kernels.floats(loss_terms(photo, background)))[0].tolist()
    share = max(heeded(photo).float().mean().item(), 1e-9)
    return psnr(squared / share), 1 - unlike / share


def score_views(kernels: Kernels, model: Model, frames: Frames, background: Colour) -> Iterator[tuple[float, float]]:
    """PSNR and SSIM of each view in turn, but for the damaged."""
    for index in frames.readable():
        camera, photo = frames.shot(index)
        yield _score(kernels, model, camera, frames.views[index].time, photo, background)


def quick_psnr(kernels: Kernels, model: Model, frames: Frames, index: int, background: Colour) -> float:
    """A view's PSNR; for a model that is drawn by rays, an estimate from a lattice of its pixels."""
    camera, photo = frames.shot(index)
    every = ceil(sqrt(camera.width * camera.height / LATTICE)) if model.by_rays else 1
    photo = photo[::every, ::every].contiguous()
    camera = camera.lattice(every)
    return _score(kernels, model, camera, frames.views[index].time, photo, background)[0]
