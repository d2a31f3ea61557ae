"""Density control: which Gaussians to clone, split and prune. Runs every few hundred steps, so it is plain PyTorch."""

from math import ceil, log

import numpy as np
import torch
from torch import Tensor

from ..kernels.formulas.layout import ABSOLUTE_GRADIENT, CONTRIBUTION, GRADIENT, SEEN
from ..settings import DensitySettings
from .splats import Lives, Splats

SPLIT_SHRINK = 1.6
FORCED_SHARE = 0.1  # what a round that the user asks for adds at least
ENOUGH_VIEWS, ENOUGH_SHARE = 50, 2 / 3  # in view for fewer steps, and less of a round, a Gaussian may only have been hidden
USUAL_STEPS, USUAL_SIDE = 15_000, 800  # of the run that `densify_above` is stated for
THRIFT_RANGE = (0.75, 4.0)


def threshold(settings: DensitySettings, pixels: float, steps: float) -> float:
    """`densify_above` for a run of this length on photos of this size.

    A short run has no time to place many Gaussians, and small photos have no detail for them.
    """
    shortfall = USUAL_STEPS / steps * max(USUAL_SIDE / pixels**0.5, 1)
    return settings.densify_above * float(np.clip(shortfall**settings.threshold_power, *THRIFT_RANGE))


def survivors(
    splats: Splats, statistics: Tensor, settings: DensitySettings, largest: float, steps: int, lives: Lives | None = None
) -> Tensor:
    """Indices of the Gaussians to keep: never none, and never more than the cap.

    The statistics are of this many `steps`, and `prune_cover` is a share of a picture.
    """
    keep = (splats.logits.sigmoid() >= settings.prune_opacity) & (splats.log_scales.amax(1).exp() <= largest)
    seldom_seen = statistics[:, SEEN] < min(ENOUGH_VIEWS, ENOUGH_SHARE * steps)
    if lives:
        seldom_seen &= ~lives.brief  # which all of those are
    keep &= (statistics[:, CONTRIBUTION] >= settings.prune_cover) | seldom_seen
    kept = keep.nonzero()[:, 0] if keep.any() else torch.arange(len(splats), device=keep.device)
    if len(kept) > settings.cap:
        kept = kept[splats.logits[kept].topk(settings.cap).indices]
    return kept


def parents(splats: Splats, statistics: Tensor, kept: Tensor, settings: DensitySettings, forced: bool) -> Tensor:
    """Indices of the kept Gaussians that are to become two."""
    need = (
        statistics[:, ABSOLUTE_GRADIENT if settings.densify_by == "absolute" else GRADIENT]
        / statistics[:, SEEN].clamp_min(1)
    )[kept]
    count = min(int((need >= settings.densify_above).sum()), ceil(settings.max_growth * len(kept)))
    if forced:
        count = max(count, ceil(FORCED_SHARE * len(kept)))
        if not need.any():  # no step since the last round
            need = splats.log_scales[kept].amax(1)
    return kept[need.topk(min(count, settings.cap - len(kept))).indices]


def split(rows: Tensor, random: np.random.Generator) -> Tensor:
    """For each row, a smaller Gaussian at a point drawn from it."""
    children = Splats.of_rows(rows := rows.clone())
    offsets = torch.from_numpy(random.standard_normal((len(rows), 3), np.float32)).to(rows) * children.log_scales.exp()
    w, axis = torch.nn.functional.normalize(children.quats).split([1, 3], 1)
    twice = 2 * axis.cross(offsets, 1)
    children.means.add_(offsets + w * twice + axis.cross(twice, 1))
    children.log_scales.sub_(log(SPLIT_SHRINK))
    return rows


def spatial_order(points: Tensor) -> Tensor:
    """Indices along a Z curve. Neighbours in memory then share bins and are visible together."""
    sample = points[:: len(points) // 1024 + 1]
    centre = sample.median(0).values
    offsets = (points - centre) / (2 * (sample - centre).abs().median() + 1e-20)
    code = (512 + 511 * offsets / (1 + offsets.abs())).int()  # squeezed, so that stray points cost no resolution
    for shift, mask in ((16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)):
        code = (code | code << shift) & mask
    return (code[:, 0] | code[:, 1] << 1 | code[:, 2] << 2).argsort(stable=True)


def by_lifetime(order: Tensor, lives: Lives) -> Tensor:
    """That order within each group of about the same duration and birth. Neighbours in memory are then absent together."""
    octaves = (lives.log_durations / log(2)).ceil().clamp(-24, 1)
    stretches = (lives.births / octaves.exp2()).floor().clamp(0, 2**24)
    groups = ((1 - octaves).long() << 25) + stretches.long() * lives.brief
    return order[groups[order].argsort(stable=True)]


def evenly_by_weight(weights: Tensor, count: int) -> Tensor:
    """At most so many distinct indices, as dense as the weights are."""
    marks = (torch.arange(count, device=weights.device) + 0.5) / count * weights.sum()
    return torch.searchsorted(weights.cumsum(0), marks).clamp_(max=len(weights) - 1).unique()
