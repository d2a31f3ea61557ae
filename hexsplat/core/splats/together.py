"""Gaussians that several processes train, each on its own view."""

from dataclasses import replace

import torch
from torch import Tensor

from ..kernels import Kernels, Raster
from ..kernels.formulas.adam import BETA_1
from ..kernels.formulas.layout import COVER, HARMONICS, LANES, LOG_SCALE, LOGIT, MEAN, QUAT
from ..kernels.jobs import Lesson
from ..team import Team

RATE_STARTS = (MEAN, LOG_SCALE, QUAT, LOGIT, HARMONICS, HARMONICS + 3)  # the first row of a table that each rate is for


def learn_together(kernels: Kernels, raster: Raster, d_image: Tensor, table: Tensor, lesson: Lesson) -> None:
    """`raster.learn` with the team's mean gradient.

    That kernel never stores a gradient. But at rates of zero, and from moments of zero, it leaves the values alone and
    makes the first moment a tenth of the gradient.
    """
    rows, moments = HARMONICS + 3 * lesson.harmonics, kernels.buffers.get("own moments", 2, *table.shape)
    moments[:, :, :rows] = 0
    raster.learn(d_image, replace(lesson, first_moments=moments[0], second_moments=moments[1], rates=0 * lesson.rates))
    gradients = torch.div(moments[0, :, :rows], 1 - BETA_1, out=kernels.buffers.get("gradients", len(table), rows, LANES))
    ends = (*RATE_STARTS[1:], rows)
    rates = torch.cat([rate.expand(end - start) for rate, start, end in zip(lesson.rates, RATE_STARTS, ends, strict=True)])
    state = (table, lesson.first_moments, lesson.second_moments, table.shape[1])
    arguments = (*state, kernels.team.mean(gradients), rows, rates, int(lesson.everyone))
    kernels.backend.each_lane("table_adam", len(table) * LANES, *arguments)


def pooled(team: Team, statistics: Tensor) -> Tensor:
    """Statistics [N, STATISTICS] over all processes' views, so that each decides the same from them."""
    cover = team.greatest(statistics[:, COVER].clone())
    team.mean(statistics)[:, COVER] = cover
    return statistics
