"""Gaussians with lives: a background that stands still, and brief Gaussians for whatever moves, enters or leaves."""

from collections.abc import Callable, Iterator
from functools import partial
from math import log

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..attributes import COLUMNS, LASTING
from ..camera import Array, Camera
from ..crop import Crop
from ..extent import Extent
from ..kernels.formulas.layout import LANES, LOG_DURATION, LOGIT, MIN_ALPHA
from ..scenes.frames import Frames
from ..schedule import Clock
from ..settings import BACKGROUNDS, Settings
from ..splats import births
from ..splats.density import by_lifetime, evenly_by_weight, spatial_order
from ..splats.flow import Flow
from ..splats.picture import Colour, Picture
from ..splats.rasterizer import draw_table
from ..splats.seeds import seeds_of
from ..splats.splats import Lives, Splats, padded, rows_of
from .gaussian_schedule import reduction_at
from .gaussians import MASK_TIMES, Gaussians

# Instants that a duration is kept above, so that no time between two of them is empty. Several cameras would otherwise each
# get Gaussians of their own.
SHORTEST_ALONE, SHORTEST_IN_A_RIG = 1.3, 2.0
WIDEST = 0.04  # scene scales, of a brief Gaussian; a wider one would make the background flicker
CHECK_EVERY = 25  # steps
BIRTHS_FROM = 0.05  # fraction of the run; before it the error says nothing of what moves
LOOKS = 0.12  # views searched for births, for each step
TOUCHING = 0.02  # scene scales within which two things are taken to move together


def with_lives(
    splats: Splats, extent: Extent, settings: Settings, frames: Frames, report: Callable[[float], None]
) -> tuple[Splats, Lives]:
    """Those that start a still scene, to last; and brief ones where fixed cameras show something moving."""
    rows = [torch.cat([splats.rows(), Lives.lasting(len(splats)).rows()], 1)]
    random = Clock(0, 0, settings.seed).random("seeds")
    found = seeds_of(frames, extent, random, report) if frames.from_fixed_cameras else []
    for seeds in found:
        sizes = KDTree(seeds.points).query(seeds.points, 4)[0][:, 1:].mean(1).clip(1e-4 * extent.scale, 0.01 * extent.scale)
        rows.append(
            births.newborn(seeds.points, seeds.colours, sizes, seeds.velocities, seeds.time, frames.interval, splats.degree)
        )
    if found:  # the points were found at the middle of time, on what moves too
        middle = min(found, key=lambda seeds: abs(seeds.time - frames.times[frames.outward[0]]))
        rows[0] = rows[0][KDTree(middle.points).query(splats.means.numpy())[0] > TOUCHING * extent.scale]
    joined = torch.cat(rows)
    joined = joined[random.permutation(len(joined))[: settings.cap]]
    joined = joined[by_lifetime(spatial_order(joined[:, :3]), Lives.of_rows(joined))]
    return Splats.of_rows(joined[:, : splats.width]), Lives.of_rows(joined)


class Living:
    by_rays = False

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians
        self.extent = gaussians.extent
        self.steps = gaussians.steps
        self.antialiasing = gaussians.antialiasing
        self.state = gaussians.state
        self.step = gaussians.step
        self.rewind = gaussians.rewind
        self.cap = gaussians.cap
        self.actions = gaussians.actions
        self.pictures = gaussians.pictures

    @property
    def count(self) -> int:
        return self.gaussians.count

    @property
    def workload(self) -> float:
        return self.count

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False
    ) -> Picture:
        return self.gaussians.draw(camera, time, background, crop, draft)

    def present(self, time: float) -> tuple[Tensor, Tensor]:
        """The indices of those that are there at this time, and their rows as they then are."""
        table = self.gaussians.table
        kernels = table.kernels
        lives = Lives.of_table(table.values, table.count)
        near = (time - lives.births).abs() < 2 * lives.log_durations.exp()
        indices = (near & self.gaussians.shown()).nonzero()[:, 0]
        values = kernels.gathered(table.values, indices, padded(len(indices)))
        kernels.backend.each_lane(
            "bake_lives", len(values) * LANES, values, values.shape[1], table.life, kernels.floats([time])
        )
        rows = rows_of(values, len(indices))
        shown = (rows[:, LOGIT].sigmoid() >= MIN_ALPHA).nonzero()[:, 0]
        return indices[shown], rows.index_select(0, shown)

    def contents(self, time: float) -> Splats:
        return Splats.of_rows(self.present(time)[1][:, : self.gaussians.table.life].contiguous())

    def cloud(self, time: float) -> tuple[Tensor, Tensor]:
        means, opacities = self.gaussians.cloud(0)
        indices, rows = self.present(time)
        means[indices] = rows[:, :3]
        return means, opacities.zero_().index_copy_(0, indices, rows[:, LOGIT].sigmoid())

    def deformations(self, time: float) -> None:
        return None

    def moving(self) -> Tensor:
        return Lives.of_table(self.gaussians.table.values, self.count).brief

    def speeds(self, time: float) -> Tensor:
        return Lives.of_rows(self.present(time)[1]).velocities.norm(dim=1)

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        for time in np.linspace(0, 1, MASK_TIMES).tolist():
            rows = self.present(time)[1]
            yield rows[:, :3], rows[:, LOGIT].sigmoid()

    def trails(self, count: int, times: int) -> Array | None:
        """[times, N, 3] where the flow of the brief Gaussians takes some of the fastest, from the middle of time."""
        rows = self.present(0.5)[1]
        weights = rows[:, LOGIT].sigmoid() * Lives.of_rows(rows).velocities.square().sum(1)
        if not weights.any():
            return None
        flow = Flow(self.gaussians.table, TOUCHING * self.extent.scale)
        moments = np.linspace(0, 1, times)
        places = np.tile(rows[evenly_by_weight(weights, count), :3].cpu().numpy(), (times, 1, 1))
        for ahead in (1, -1):
            for k in range(times // 2, times - 1 if ahead > 0 else 0, ahead):
                elapsed = moments[k + ahead] - moments[k]
                guess = places[k] + elapsed / 2 * flow.at(moments[k], places[k])
                places[k + ahead] = places[k] + elapsed * flow.at(moments[k] + elapsed / 2, guess)
        return places

    def maintain(self, frames: Frames, clock: Clock) -> list[str]:
        if clock.step % CHECK_EVERY == 0:
            table = self.gaussians.table
            shortest = SHORTEST_IN_A_RIG if frames.from_fixed_cameras else SHORTEST_ALONE
            table.values[:, table.life + LOG_DURATION].clamp_(min=log(shortest * frames.interval))
            brief = table.values[:, table.life + LOG_DURATION, None] < LASTING
            table.values[:, COLUMNS["log_scales"]].clamp_(max=torch.where(brief, log(WIDEST * self.extent.scale), torch.inf))
        born = partial(self._born, frames, clock) if clock.progress > BIRTHS_FROM else None
        return self.gaussians.maintain(frames, clock, born)

    def _born(self, frames: Frames, clock: Clock) -> Tensor:
        """Rows for a round of densification to add, from the errors in some views."""
        settings = self.gaussians.settings
        stepper = self.gaussians.stepper
        table = self.gaussians.table
        flow = Flow(table, TOUCHING * self.extent.scale)
        random = clock.random("births")
        looks = max(round(LOOKS * settings.densify_every * clock.step / clock.progress), 1)
        factor = reduction_at(settings, clock)
        born = [torch.empty(0, table.values.shape[1])]

        def shot(index: int) -> births.Shot:
            camera, photo = frames.shot(index, factor)
            return stepper.cameras.refined(camera), photo, float(frames.times[index])

        for index in random.permutation(len(frames))[:looks].tolist():
            camera, photo, time = shot(index)
            view = self.gaussians.view(camera, time, BACKGROUNDS[settings.background])
            picture = draw_table(table.kernels, table.values, camera, view)  # with what has been deleted
            changed = None
            if frames.from_fixed_cameras:
                other = frames.shot(int(random.choice(frames.videos[frames.video_of[index]])), factor)[1]
                changed = (photo[..., :3].float() - other[..., :3]).abs_().mean(2) / 255
            places, depths, colours = births.wrong_places(picture, stepper.as_trained(frames, index, photo), random, changed)
            if not len(places):
                continue
            points = births.points_at(camera, places, depths)
            if frames.from_fixed_cameras:
                velocities = flow.at(time, points)
            else:
                velocities = births.by_optical_flow(shot(index), map(shot, frames.beside(index)), places, points)
            sizes = births.CELL / 2 * depths / camera.fy
            born.append(births.newborn(points, colours, sizes, velocities, time, frames.interval, settings.sh_degree))
        rows = torch.cat(born)
        return rows[random.permutation(len(rows))].to(table.values.device)  # not all may find room
