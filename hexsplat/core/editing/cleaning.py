"""Which Gaussians are floaters, and which are the subject."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..kernels.formulas.layout import LOG_SCALE, LOGIT, MIN_ALPHA
from ..scenes.scene import View, videos_of
from ..splats.splats import rows_of
from .editor import Editable, found_placement
from .survey import Survey

NOTHING = 0.02  # pixels
HARMFUL, GRAVE = 0.02, 0.12
CHANCE = 0.15  # the harm that one pixel may show by chance
MUDDLING = 0.003  # share of the pixels that gravely harmful ones make up, above which those behind them are misjudged
PASSES = 4
FEW_VIEWS = 0.05  # of all
NEIGHBOURS = 8
APART = 4.0  # how much farther from its neighbours a stray Gaussian is than those are from theirs, and than it is wide
SUBJECT_CAMERAS, MOST_CAMERAS = 0.8, 60  # share of the cameras that have the subject in their picture
SUBJECT_RADIUS, ABOVE_FLOOR = 0.6, 0.012  # scene scales


def gravest(survey: Survey) -> Tensor | None:
    """Those without which the rest must be surveyed again, if there are any."""
    grave = survey.harm > GRAVE + CHANCE * survey.pixels.rsqrt()
    return grave if survey.share[grave].sum() > MUDDLING else None


def floaters(model: Editable, survey: Survey | None) -> Tensor:
    """Those that contribute nothing, those that the photos contradict, and strays that few views show.

    Without cameras there is no survey, and they are the invisible and the strays.
    """
    table = model.gaussians.table
    invisible = table.values[:, LOGIT].flatten()[: table.count].sigmoid() < MIN_ALPHA
    if not survey:
        return invisible & ~model.moving() | _strays(model)
    seldom = survey.showing < max(FEW_VIEWS * survey.views, 3)
    return (
        (survey.greatest < NOTHING)
        | (survey.harm > HARMFUL + CHANCE * survey.pixels.rsqrt())
        | (seldom & _strays(model) & ~model.moving())
    )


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
