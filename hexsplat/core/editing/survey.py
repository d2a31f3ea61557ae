"""What each Gaussian does in some views: the backward pass, with nothing stepped."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..kernels import Raster, loss_terms
from ..kernels.formulas.layout import CONTRIBUTION, DELETED, EDITS, HARMONICS, LANES, LOGIT, MARKS, STATISTICS
from ..kernels.jobs import GradientTable, Outputs
from ..scenes.frames import Frames
from ..scenes.scene import View, instants
from ..splats.picture import Colour
from ..splats.rasterizer import raster_of
from ..splats.splats import table_of
from .editor import Editable

SIDE = 640  # pixels along the longer side, at least, at which views are drawn
MOST_VIEWS, VIEWS_AN_INSTANT = 150, 4  # the second where Gaussians are brief, if that makes more
NOTICED = 0.02  # pixels that a Gaussian must make up for a view to count as showing it
HUBER_DELTA = 0.1  # smaller errors say little against a Gaussian
TRIAL_VIEWS = 20
BATCH = 16


@dataclass(frozen=True)
class Survey:
    """Each is [N]."""

    greatest: Tensor  # the most pixels that it makes up of any view
    showing: Tensor  # views that it is noticed in
    pixels: Tensor  # that it makes up of all the photos
    harm: Tensor  # by how much, from 0 to 1, the pixels that it makes up would come nearer to the photos without it
    views: int

    def under(self, share: float) -> float:
        """The `greatest` under which the Gaussians have, together, that share of everyone's."""
        ordered = self.greatest.sort().values
        totals = ordered.cumsum(0, dtype=torch.float64)
        return ordered[int((totals < share * totals[-1]).sum())].item()


def spread_over(views: list[View], brief: bool) -> list[View]:
    """Evenly through time, and at random among the cameras."""
    count = max(MOST_VIEWS, VIEWS_AN_INSTANT * len(instants(views)) * brief)
    shuffled = [views[k] for k in np.random.default_rng(0).permutation(len(views))]
    return sorted(shuffled, key=lambda view: view.time)[:: ceil(len(views) / count)] if views else []


def survey(
    model: Editable,
    views: list[View],
    downscale: int,
    background: Colour,
    photos: bool = False,
    hidden: Tensor | None = None,
) -> Generator[float, None, Survey]:
    """Yields the share done. Without `photos`, no harm is found. Pixels are those of the training size.

    The `hidden` Gaussians are left out, like the deleted ones.
    """
    gaussians = model.gaussians
    kernels = gaussians.kernels
    table = gaussians.table
    views = spread_over(views, bool(table.life))
    statistics = table.values.new_zeros(len(table.values), STATISTICS, LANES)
    d_table = table.values.new_zeros(len(table.values), table.values.shape[1] if table.life else HARMONICS + 3, LANES)
    greatest, showing, weight, gradient = table.values.new_zeros(4, len(table.values), LANES)
    size = views[0].camera.width * views[0].camera.height / downscale**2
    marks = _marks_without(model, hidden)
    for done, (view, camera, photo) in enumerate(_shots(views, downscale, kernels.device, photos), 1):
        deformations = model.deformations(view.time)
        image, raster = _drawn(model, camera, view.time, background, deformations, marks)
        if photo is None:
            d_image = image.new_zeros(image.shape)
        else:
            d_image = kernels.compare(image, photo, kernels.floats(loss_terms(photo, background, 0, HUBER_DELTA)))[1]
        d_deformations = None if deformations is None else kernels.buffers.get("d_deformations", table.slots, LANES)
        statistics[:, CONTRIBUTION] = 0
        raster.backward(d_image, Outputs(1, statistics, d_deformations), GradientTable(d_table, image.new_zeros(1)))
        pixels = statistics[:, CONTRIBUTION] * (view.camera.width * view.camera.height / downscale**2)
        torch.maximum(greatest, pixels, out=greatest)
        showing += pixels > NOTICED
        if photo is not None:
            weight += statistics[:, CONTRIBUTION]
            gradient += d_table[:, LOGIT]
            d_table[:, LOGIT] = 0
        yield done / len(views)
    harm = gradient * (1 + table.values[:, LOGIT].clamp(max=60).exp()) / weight.clamp_min(1e-30)
    greatest, showing, weight, harm = (each.flatten()[: table.count] for each in (greatest, showing, weight, harm))
    return Survey(greatest, showing, weight * size, harm, len(views))


def errors_without(
    model: Editable, views: list[View], downscale: int, background: Colour, choices: list[Tensor]
) -> Generator[float, None, list[float]]:
    """The squared error over some of the photos, with each choice of Gaussians hidden."""
    kernels = model.gaussians.kernels
    views = spread_over(views, False)
    views = views[:: ceil(len(views) / TRIAL_VIEWS)]
    marks = [_marks_without(model, hidden) for hidden in choices]
    errors = np.zeros(len(choices))
    for done, (view, camera, photo) in enumerate(_shots(views, downscale, kernels.device, True), 1):
        assert photo is not None
        terms = kernels.floats(loss_terms(photo, background))
        for choice, each in enumerate(marks):
            image = _drawn(model, camera, view.time, background, model.deformations(view.time), each)[0]
            errors[choice] += kernels.compare(image, photo, terms)[0][2].item()
        yield done / len(views)
    return errors.tolist()


def _marks_without(model: Editable, hidden: Tensor | None) -> Tensor:
    table = model.gaussians.table
    absent = ~model.gaussians.shown() if hidden is None else ~model.gaussians.shown() | hidden
    return table_of(
        torch.nn.functional.pad(absent[:, None].float(), (DELETED, MARKS - DELETED - 1, 0, table.slots - table.count))
    )


def _drawn(
    model: Editable, camera: Camera, time: float, background: Colour, deformations: Tensor | None, marks: Tensor
) -> tuple[Tensor, Raster]:
    gaussians = model.gaussians
    view = gaussians.view(camera, time, background)
    view[EDITS] = 1
    shape = (3, camera.height, camera.width)
    return raster_of(
        gaussians.kernels, gaussians.table.values, gaussians.kernels.floats(view), shape, deformations, marks=marks
    )


def _shots(
    views: list[View], downscale: int, device: torch.device, photos: bool
) -> Iterator[tuple[View, Camera, Tensor | None]]:
    for first in range(0, len(views), BATCH):
        batch = views[first : first + BATCH]
        factor = max(downscale, max(batch[0].camera.width, batch[0].camera.height) // SIDE)
        if photos:
            (frames := Frames(batch, factor, device)).load()
        for index, view in enumerate(batch):
            yield (view, *frames.shot(index)) if photos else (view, view.camera.reduced(factor), None)
