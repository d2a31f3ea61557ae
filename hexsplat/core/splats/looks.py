"""Gaussians redrawn to show what they are and not what they look like. Each look is itself a set of Gaussians."""

from dataclasses import replace
from math import log

import torch
from torch import Tensor

from ..camera import Camera
from ..constants import Y0
from .splats import Splats

HARDNESS = {"centres": 1.0, "ellipsoids": 5.0}  # log2 of the factor on opacity, which flattens the bell into a disc
VISIBLE = -2.0  # the logit below which a Gaussian is left out of those two
RAMP = ((0.10, 0.07, 0.30), (0.16, 0.45, 0.75), (0.25, 0.80, 0.55), (0.98, 0.85, 0.20), (0.90, 0.20, 0.12))


def ramp(shares: Tensor) -> Tensor:
    """[..., 3] from dark blue at 0 to red at 1."""
    stops = shares.new_tensor(RAMP)
    place = shares.nan_to_num().clamp(0, 1) * (len(RAMP) - 1.001)
    return stops[place.long()].lerp(stops[place.long() + 1], place.frac()[..., None])


def _opaque(splats: Splats) -> Splats:
    return replace(splats, logits=torch.where(splats.logits > VISIBLE, 9.0, -100.0), harmonics=splats.harmonics[:, :1])


def centres(splats: Splats, camera: Camera) -> Splats:
    distances = (splats.means - splats.means.new_tensor(camera.eye)).norm(dim=1, keepdim=True)
    return replace(_opaque(splats), log_scales=(0.3 / camera.fy * distances).log().expand(-1, 3))


def ellipsoids(splats: Splats) -> Splats:
    """Solid to one standard deviation. Each is followed by a larger and darker copy, which outlines it."""
    inner = replace(_opaque(splats), log_scales=splats.log_scales + log(0.34))
    outer = replace(inner, log_scales=splats.log_scales + log(0.42), harmonics=0.3 * inner.harmonics - 0.35 / Y0)
    return Splats.of_rows(torch.stack([inner.rows(), outer.rows()], 1).flatten(0, 1))


def by_speed(splats: Splats, speeds: Tensor, typical: float) -> Splats:
    """`typical` is drawn in the ramp's middle."""
    return replace(splats, harmonics=(ramp(speeds / (speeds + typical))[:, None] - 0.5) / Y0)
