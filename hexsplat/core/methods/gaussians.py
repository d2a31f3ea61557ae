"""3D Gaussian Splatting: a still scene, or the resting shape of a moving one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from math import inf, log
from statistics import fmean
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..kernels import Kernels, Parameters, adam_terms, loss_terms
from ..kernels.formulas.layout import COVER, HARMONICS, LANES, LOG_SCALE, LOGIT, MEAN, QUAT, STATISTICS
from ..kernels.formulas.similarity import TERM_GAIN
from ..kernels.jobs import Lesson
from ..kernels.steps import Given
from ..scenes.extent import Extent
from ..scenes.frames import LEAD, Frames
from ..schedule import Clock
from ..settings import BACKGROUNDS, Settings
from ..splats import density
from ..splats.rasterizer import Colour, Picture, raster_of, rasterize, view_of
from ..splats.splats import Splats, hide_padding, padded, rows_of, table_of
from ..splats.together import learn_together, pooled
from .exposure import Exposure
from .motion import Motion

FAINT = 0.05  # opacity below which a prune that the user asks for removes a Gaussian
SPARSELY = 8  # exposure is judged from every so many pixels along each side
JUDGED_OVER = 3  # passes through the views between two prunes by contribution, so that what few of them show can stay
SPARE = 1.5  # slots for each Gaussian in a table that has just grown, on a GPU
SHORTEST_ROUND = 25  # steps; fewer say little about where Gaussians are missing


class Gaussians:
    by_rays = False

    def __init__(self, kernels: Kernels, extent: Extent, settings: Settings, state: dict[str, Tensor]) -> None:
        """From what `state()` gave. Only "gaussians.values" is needed to start."""
        self.kernels, self.extent, self.settings = kernels, extent, settings
        self.steps = kernels.steps()
        rows = state["gaussians.values"].to(kernels.device)
        names = ("gaussians.first", "gaussians.second", "gaussians.statistics")
        first, second, statistics = (table_of(state[name].to(kernels.device)) if name in state else None for name in names)
        self._hold(Parameters(table_of(rows), first, second), statistics, len(rows))
        self._exposure = Exposure(state, kernels)
        self._rounds, self._resets, self._round_step = state.get("gaussians.counters", torch.zeros(3).long()).tolist()

    @classmethod
    def of(cls, kernels: Kernels, extent: Extent, settings: Settings, splats: Splats) -> Self:
        return cls(kernels, extent, settings, {"gaussians.values": splats.rows()})

    def _hold(self, state: Parameters, statistics: Tensor | None, count: int) -> None:
        """If memory runs out, nothing has changed."""
        hide_padding(state.values, count)
        self._state, self.count = state, count
        if statistics is not None:
            self._statistics = statistics

    @cached_property
    def _statistics(self) -> Tensor:
        return self._state.values.new_zeros(len(self._state.values), STATISTICS, LANES)

    def state(self) -> dict[str, Tensor]:
        tables = {name: getattr(self._state, name) for name in Parameters.PARTS} | {"statistics": self._statistics}
        counters = torch.tensor([self._rounds, self._resets, self._round_step])
        return (
            self._exposure.state()
            | {"gaussians.counters": counters}
            | {f"gaussians.{k}": rows_of(v, self.count) for k, v in tables.items()}
        )

    @property
    def slots(self) -> int:
        """The count with the table's padding: the length of an array of poses."""
        return len(self._state.values) * LANES

    @property
    def gauge(self) -> float:
        return self.count

    def pictures(self) -> dict[str, np.ndarray]:
        return {}

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, poses: Tensor | None = None
    ) -> Picture:
        return Picture(
            rasterize(self.kernels, self._state.values, camera, background, self.extent.near(camera), poses, crop=crop)[0]
        )

    def contents(self, time: float, poses: Tensor | None = None) -> Splats:
        return Splats.of_rows(rows_of(self._posed(self._state.values, poses), self.count))

    def cloud(self, time: float, poses: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Means [N, 3] and opacities [N]."""
        table = self._posed(self._state.values[:, : LOGIT + 4], poses)
        return rows_of(table[:, MEAN:LOG_SCALE], self.count), table[:, LOGIT].flatten()[: self.count].sigmoid()

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        yield self.cloud(0)

    def _posed(self, table: Tensor, poses: Tensor | None) -> Tensor:
        if poses is not None:
            table = table.clone(memory_format=torch.contiguous_format)
            self.kernels.backend.each_lane("bake", self.slots, table, table.shape[1], poses)
        return table

    def choose_view(self, frames: Frames, clock: Clock) -> int:
        """Every view of this process's share once, in a new order each time round."""
        epoch, place = divmod(clock.step, len(frames.share))
        return int(clock.random("views", epoch).permutation(frames.share)[place])

    def learn(self, frames: Frames, clock: Clock) -> float:
        return self.learn_view(frames, self.choose_view, clock)

    def _reduction(self, clock: Clock) -> int:
        if clock.progress < self.settings.quarter_size_until:
            return 4
        return 2 if clock.progress < self.settings.half_size_until else 1

    def _degree(self, clock: Clock) -> int:
        return min(clock.periods(self.settings.band_every), self.settings.sh_degree)

    def _rates(self, clock: Clock) -> list[float]:
        chosen, correction = self.settings, adam_terms(1, clock.step)[0]
        position = clock.decayed(correction * self.extent.scale, chosen.position_decay, chosen.cooldown)
        factor = clock.decayed(correction, chosen.rate_decay, chosen.cooldown)
        others = (chosen.scale_rate, chosen.rotation_rate, chosen.opacity_rate, chosen.colour_rate, chosen.harmonics_rate)
        return [position * chosen.position_rate, *(factor * rate for rate in others)]

    def learn_view(
        self, frames: Frames, choose: Callable[[Frames, Clock], int], clock: Clock, motion: Motion | None = None
    ) -> float:
        """One step on the view that is chosen, of the Gaussians and of what moves them."""
        settings, index = self.settings, choose(frames, clock)
        (camera, photo), background = frames.shot(index, self._reduction(clock)), BACKGROUNDS[settings.background]
        if frames.streams:
            frames.expect(choose(frames, later := clock.ahead(LEAD)), self._reduction(later))
        if settings.random_background and clock.progress < settings.random_until and not frames.stand_against(background):
            background = tuple(clock.random("background").random(3).tolist())
        degree = self._degree(clock)
        harmonics = 1 if clock.step % settings.harmonics_every else (degree + 1) ** 2
        inputs: dict[str, Tensor | np.ndarray | list[float]] = {
            "view": view_of(camera, background, self.extent.near(camera)),
            "photo": photo,
            "terms": loss_terms(photo, background, settings.ssim_weight, settings.knee),
            "rates": self._rates(clock),
            **(motion.inputs(frames.times[index], clock) if motion else {}),
        }
        if self._exposure.applies(frames, settings.exposure):
            inputs |= {"video": [frames.video_of[index]], "exposure": [self._exposure.rate(clock)]}
        self.steps.house(self._state, *Parameters.PARTS)
        self.steps.house(self, "_statistics")
        return self.steps.run(partial(self._step, degree, harmonics, motion), (degree, harmonics), inputs)[0]

    def _step(self, degree: int, harmonics: int, motion: Motion | None, given: Given) -> Tensor:
        kernels, state, photo, terms = self.kernels, self._state, given["photo"], given["terms"]
        poses = motion.poses_at(given["moment"]) if motion else None
        image, raster = raster_of(kernels, state.values, given["view"], (3, len(photo), photo.shape[1]), poses, degree)
        if "video" in given:
            gains, video = self._exposure.gains(), given["video"].long()
            terms[TERM_GAIN:] = gains.index_select(0, video)[0]
        errors, d_image = kernels.compare(image, photo, terms)
        loss, gate = kernels.verdict(errors[:1].lerp(errors[1:2], self.settings.ssim_weight))
        if "video" in given:
            drawn, pixels = image[:, ::SPARSELY, ::SPARSELY].flatten(1).T, photo[::SPARSELY, ::SPARSELY].flatten(0, 1)
            self._exposure.learn(given["exposure"] + gate, gains, video.expand(len(drawn)), drawn, pixels)
        d_poses = kernels.buffers.get("d_poses", self.slots if motion else 0, LANES)
        rates = given["rates"] + gate
        lesson = Lesson(state.first, state.second, harmonics, rates, self.settings.dense_adam, self._statistics, d_poses)
        if kernels.team.size == 1:
            raster.learn(d_image, lesson)
        else:
            learn_together(kernels, raster, d_image, state.values, lesson)
        if motion:
            motion.learn(d_poses, given, gate)
        return loss

    def maintain(self, frames: Frames, clock: Clock) -> list[str]:
        settings = self.settings
        if clock.progress >= settings.densify_until and self.slots > padded(self.count):
            self._keep(torch.arange(self.count, device=self.kernels.device))
            return ["densify"]  # the last round only gives back the spare slots
        rounds, resets = clock.periods(settings.densify_every), clock.periods(settings.reset_every)
        if rounds <= self._rounds or clock.step - self._round_step < SHORTEST_ROUND:
            return []
        if not settings.densify_from < clock.progress < settings.densify_until:
            return []
        self._rounds = rounds
        pixels = fmean(camera.width * camera.height for camera in frames.cameras)
        span = JUDGED_OVER * len(frames) // frames.team.size
        judging = clock.step // span > self._round_step // span
        above = density.threshold(settings, pixels, clock.step / clock.progress)
        self.densify(clock, replace(settings, densify_above=above, prune_cover=judging * settings.prune_cover / pixels))
        if resets > self._resets:
            self._resets = resets
            self.reset_opacity(clock)
            return ["densify", "reset opacity"]
        return ["densify"]

    def rewind(self, frames: Frames, clock: Clock) -> None:
        self._rounds = min(self._rounds, clock.periods(self.settings.densify_every))
        self._resets = min(self._resets, clock.periods(self.settings.reset_every))
        unused = HARMONICS + 3 * (self._degree(clock) + 1) ** 2
        for part in Parameters.PARTS:
            getattr(self._state, part)[:, unused:] = 0

    def cap(self, count: int) -> None:
        self.settings = replace(self.settings, max_gaussians=count)

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        return {"densify": self.densify, "prune": self.prune, "reset opacity": self.reset_opacity}

    def _census(self) -> tuple[Tensor, Tensor]:
        """Rows without the higher harmonics, which density control has no use for, and rows of statistics."""
        rows = rows_of(self._state.values[:, : HARMONICS + 3], self.count)
        return rows, pooled(self.kernels.team, rows_of(self._statistics, self.count))

    def _gathered(self, sources: Tensor, moments: Tensor, slots: int) -> tuple[Parameters, Tensor]:
        """New tables, and their statistics."""
        state, gathered = self._state, partial(self.kernels.gathered, slots=slots)
        tables = gathered(state.values, sources), gathered(state.first, moments), gathered(state.second, moments)
        return Parameters(*tables), gathered(self._statistics, sources)

    def _keep(self, kept: Tensor) -> None:
        self._hold(*self._gathered(kept, kept, padded(len(kept))), len(kept))

    def _slots_for(self, count: int) -> int:
        """Tables keep their size for several rounds, and so the graphs of their steps."""
        if not self.kernels.replays:
            return padded(count)
        return self.slots if count <= self.slots else padded(min(int(SPARE * count), max(self.settings.cap, count)))

    def densify(self, clock: Clock, scheduled: Settings | None = None) -> str:
        """Prune; clone the small Gaussians that the photos pull at and split the large; restore spatial order.

        A `scheduled` round brings its thresholds. In one that the user asks for, some are added and none go.
        """
        settings, scale = scheduled or replace(self.settings, prune_opacity=0.0, prune_cover=0.0), self.extent.scale
        rows, statistics = self._census()
        splats, largest = Splats.of_rows(rows), settings.prune_size * scale if scheduled and self._resets else inf
        kept = density.survivors(splats, statistics, settings, largest, clock.step - self._round_step)
        parents = density.parents(splats, statistics, kept, settings, not scheduled)
        large = splats.log_scales[parents].amax(1).exp() > settings.split_above * scale

        random, children, divided = clock.random("split"), rows[parents], parents[large]
        children[large] = density.split(children[large], random)
        rows[divided] = density.split(rows[divided], random)
        unchanged = torch.arange(len(rows), device=rows.device).index_fill_(0, divided, -1)

        shapes = torch.cat([rows[:, :QUAT].index_select(0, kept), children[:, :QUAT]])
        order = density.spatial_order(shapes[:, MEAN:LOG_SCALE])
        sources = torch.cat([kept, parents])[order]
        moments = torch.cat([unchanged[kept], torch.full_like(parents, -1)])[order]
        state, carried = self._gathered(sources, moments, self._slots_for(len(sources)))
        state.values[: padded(len(sources)) // LANES, :QUAT] = table_of(shapes.index_select(0, order))
        carried[:, : STATISTICS if settings.prune_cover else COVER] = 0  # contributions add up until they are judged
        self._hold(state, carried, len(sources))
        self._round_step = clock.step
        return f"Densified from {len(splats):,} to {self.count:,} Gaussians."

    def prune(self, clock: Clock) -> str:
        """Remove the faint, and any beyond the cap."""
        (rows, statistics), faint = self._census(), max(self.settings.prune_opacity, min(FAINT, self.settings.reset_to / 2))
        settings = replace(self.settings, prune_cover=0.0, prune_opacity=faint)
        self._keep(density.survivors(Splats.of_rows(rows), statistics, settings, inf, 0))
        return f"Pruned from {len(rows):,} to {self.count:,} Gaussians."

    def reset_opacity(self, clock: Clock) -> str:
        ceiling = self.settings.reset_to
        self._state.values[:, LOGIT].clamp_(max=log(ceiling / (1 - ceiling)))
        self._state.first[:, LOGIT] = self._state.second[:, LOGIT] = 0
        return f"Lowered every opacity to at most {ceiling:g}."
