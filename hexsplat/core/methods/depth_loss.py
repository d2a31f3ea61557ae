"""Depth supervision, from depth maps (Kerbl et al. 2024) or the solver's points (Deng et al. 2022).

A step compares some pixels of known depth. The loss is the mean of |ln(drawn depth / known depth)|, which has no unit,
rounded near zero and tapered far from it, since either source has outliers.
"""

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..kernels.steps import Given
from ..memory import upload
from ..scenes.frames import Frames, heeded
from ..schedule import Clock
from ..settings import Settings

SAMPLES = 4096  # pixels a step
TOLERANCE, OUTLIER = 0.01, 1.0  # in the log of depth
LAST_WEIGHT = 0.1  # over the first
FEW_VIEWS, ENOUGH_VIEWS = 16, 40  # points count in full up to the one; from the other on, the photos say as much


def depth_weight(settings: Settings, frames: Frames, index: int) -> float:
    """Of a view, at the start of the run."""
    if frames.views[index].depth:
        return settings.depth_weight
    if len(frames.instants) > 1 or not len(frames.cloud[0]):  # where things move, any may pass in front of the points
        return 0.0
    return settings.depth_weight * float(np.clip((ENOUGH_VIEWS - len(frames)) / (ENOUGH_VIEWS - FEW_VIEWS), 0, 1))


def depth_inputs(
    settings: Settings, frames: Frames, index: int, camera: Camera, clock: Clock
) -> dict[str, Tensor | list[float]]:
    """Empty if this step has no depths to go by. `camera` is of the size that is drawn."""
    weight = clock.decayed(depth_weight(settings, frames, index), LAST_WEIGHT)
    if not weight or not len(known := frames.depths(index)):
        return {}
    across, down, depths = known[clock.random("depth").integers(len(known), size=SAMPLES)].T
    pixels = (down * camera.height).astype(int) * camera.width + (across * camera.width).astype(int)
    return {
        "depth pixels": upload(pixels, frames.device),
        "depths": upload(np.ascontiguousarray(depths), frames.device),
        "depth weight": [weight / SAMPLES],
    }


def depth_loss(image: Tensor, photo: Tensor, given: Given, d_image: Tensor) -> Tensor:
    """[1]. Its gradient is written to planes 3 and 4 of `d_image`."""
    pixels = given["depth pixels"]
    alpha, weighted_depth = image[3:].flatten(1).index_select(1, pixels).clamp_min(1e-20)
    weights = given["depth weight"] * (heeded(photo).flatten()[pixels] & (alpha > 0.1))
    errors = (weighted_depth / (alpha * given["depths"])).log()
    sizes = (errors.square() + TOLERANCE**2).sqrt()
    slopes = weights * errors / (sizes * (1 + sizes / OUTLIER))
    d_image[3:].zero_().flatten(1).index_add_(1, pixels, torch.stack([-slopes / alpha, slopes / weighted_depth]))
    return (weights * OUTLIER * (sizes / OUTLIER).log1p()).sum()[None]
