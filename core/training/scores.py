"""Comparing a model with photos that it was not trained on."""

from collections.abc import Iterator
from math import log10

from ..kernels import Kernels
from ..methods import Method
from ..scenes.frames import Frames
from ..splats.rasterizer import Colour

BEST_PSNR = 100.0  # what equal pictures score


def psnr(mean_squared_error: float) -> float:
    return -10 * log10(max(mean_squared_error, 10 ** (-BEST_PSNR / 10)))


def score_views(kernels: Kernels, model: Method, frames: Frames, background: Colour) -> Iterator[tuple[float, float]]:
    """PSNR and SSIM of each view in turn."""
    for index, view in enumerate(frames.views):
        camera, photo = frames.shot(index)
        colour = model.draw(camera, view.time, background).colour.clamp_(max=1)
        _, unlike, squared = kernels.compare(colour, photo, background, 0.0)[0].tolist()
        yield psnr(squared), 1 - unlike
