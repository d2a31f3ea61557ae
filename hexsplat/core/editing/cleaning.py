"""Which Gaussians are floaters, and which are the subject."""

from collections.abc import Generator

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..kernels.formulas.layout import LOG_SCALE, LOGIT, MIN_ALPHA
from ..scenes.scene import View, videos_of
from ..splats.picture import Colour
from ..splats.splats import rows_of
from .editor import Editable, found_placement
from .survey import Survey, errors_without, survey

NOTHING = 0.02  # pixels
HARMFUL = (0.32, 0.16, 0.08, 0.04, 0.02)
CHANCE = 0.15  # the harm that one pixel may show by chance
LARGE_GAIN, TOLERANCE = 0.7, 1.02  # factors on the squared error
PASSES = 4
FEW_VIEWS = 0.05  # of all
NEIGHBOURS = 8
APART = 4.0  # how much farther from its neighbours a stray Gaussian is than those are from theirs, and than it is wide
SUBJECT_CAMERAS, MOST_CAMERAS = 0.8, 60  # share of the cameras that have the subject in their picture
SUBJECT_RADIUS, ABOVE_FLOOR = 0.6, 0.012  # scene scales


def contradicted(
    model: Editable, views: list[View], downscale: int, background: Colour
) -> Generator[float, None, tuple[Survey, Tensor]]:
    """The Gaussians that the photos are nearer without, and the last survey.

    A gradient says only that one should be fainter, so several thresholds on the harm are tried. And a floater makes those
    behind it look wrong, so after a large gain the rest are surveyed again.
    """
    hidden = torch.zeros_like(model.moving())
    for _ in range(PASSES):
        surveyed = yield from survey(model, views, downscale, background, True, hidden)
        beyond_chance = surveyed.harm - CHANCE * surveyed.pixels.rsqrt()
        choices = [hidden, *(hidden | (beyond_chance > threshold) for threshold in HARMFUL)]
        errors = yield from errors_without(model, views, downscale, background, choices)
        tried = list(zip(choices, errors, strict=True))
        if min(errors) > LARGE_GAIN * errors[0]:
            return surveyed, [choice for choice, error in tried if error <= TOLERANCE * min(errors)][-1]
        hidden = next(choice for choice, error in tried if error <= np.sqrt(errors[0] * min(errors)))
    return surveyed, hidden


def idle(model: Editable, surveyed: Survey | None) -> Tensor:
    """Those that contribute nothing, and strays that few views show. With no survey, the invisible and all strays."""
    if not surveyed:
        table = model.gaussians.table
        return (table.values[:, LOGIT].flatten()[: table.count].sigmoid() < MIN_ALPHA) | _strays(model)
    seldom = surveyed.showing < max(FEW_VIEWS * surveyed.views, 3)
    return (surveyed.greatest < NOTHING) | (seldom & _strays(model) & ~model.moving())


def _strays(model: Editable) -> Tensor:
    """After the local outlier factor of Breunig et al. 2000."""
    table = model.gaussians.table
    means = model.cloud(0.5)[0].nan_to_num().cpu().numpy()
    if len(means) <= NEIGHBOURS + 1:
        return torch.zeros_like(model.moving())
    distances, neighbours = KDTree(means, balanced_tree=False).query(means, NEIGHBOURS + 1, workers=-1)
    reach = distances[:, -1]
    sizes = rows_of(table.values[:, LOG_SCALE : LOG_SCALE + 3], table.count).amax(1).exp().cpu().numpy()
    usual = np.maximum(np.quantile(reach[neighbours[:, 1:]], 0.25, 1), sizes)
    return torch.from_numpy(reach > APART * usual).to(table.values.device)


def subject(model: Editable, views: list[View]) -> Tensor:
    """What moves, and what stands on the floor near the focus, in the picture of most cameras."""
    extent = model.gaussians.extent
    moving = model.moving()
    means = model.cloud(0.5)[0].cpu().numpy()
    kept = np.linalg.norm(means - extent.focus, axis=1) < SUBJECT_RADIUS * extent.scale
    placement = model.gaussians.edits.placement or found_placement(model)
    if placement.origin != extent.focus:
        kept &= (means - placement.origin) @ placement.up > ABOVE_FLOOR * extent.scale
    if videos := videos_of(views):
        cameras = [views[video[0]].camera for video in videos[:: len(videos) // MOST_CAMERAS + 1]]
        kept[kept] = np.mean([camera.project(means[kept])[1] for camera in cameras], 0) >= SUBJECT_CAMERAS
    return torch.from_numpy(kept).to(moving.device) | moving
