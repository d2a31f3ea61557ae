"""Comparing a model with photos that it was not trained on."""

from math import ceil, log10, sqrt

from torch import Tensor

from ..camera import Camera
from ..kernels import Kernels, loss_terms
from ..methods import Model
from ..scenes.frames import Frames, heeded
from ..splats.picture import Colour

LATTICE = 6400  # pixels
BEST_PSNR = 100.0  # what equal pictures score


def psnr(mean_squared_error: float) -> float:
    return -10 * log10(max(mean_squared_error, 10 ** (-BEST_PSNR / 10)))


def over_background(photo: Tensor, background: Colour) -> Tensor:
    """[3, H, W] from 0 to 1, of a photo [H, W, 4]."""
    rgba = photo.permute(2, 0, 1) / 255
    return rgba.new_tensor(background)[:, None, None].lerp(rgba[:3], rgba[3:]).contiguous()


def scores_of(kernels: Kernels, colour: Tensor, photo: Tensor, background: Colour) -> tuple[float, float] | None:
    """PSNR and SSIM over the pixels that are not masked. None if there are none."""
    if not (share := heeded(photo).float().mean().item()):
        return None
    _, unlike, squared = kernels.compare(colour, photo, kernels.floats(loss_terms(photo, background)))[0].tolist()
    return psnr(squared / share), 1 - unlike / share


def _score(
    kernels: Kernels, model: Model, camera: Camera, time: float, photo: Tensor, background: Colour
) -> tuple[float, float] | None:
    return scores_of(kernels, model.draw(camera, time, background).colour.clamp_(max=1), photo, background)


def score_view(kernels: Kernels, model: Model, frames: Frames, index: int, background: Colour) -> tuple[float, float] | None:
    """PSNR and SSIM. None if the photo is damaged, or masked all over."""
    camera, photo = frames.shot(index)
    return _score(kernels, model, camera, frames.views[index].time, photo, background)


def quick_psnr(kernels: Kernels, model: Model, frames: Frames, index: int, background: Colour) -> float | None:
    """A view's PSNR; for a model that is drawn by rays, an estimate from a lattice of its pixels."""
    camera, photo = frames.shot(index)
    every = ceil(sqrt(camera.width * camera.height / LATTICE)) if model.by_rays else 1
    photo = photo[::every, ::every].contiguous()
    scores = _score(kernels, model, camera.lattice(every), frames.views[index].time, photo, background)
    return scores and scores[0]
