"""Adaptive density control (Kerbl et al. 2023): when a round is due, and what it does to a table.

Each change gives a new table, so if memory runs out the old one is whole.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf, log
from statistics import fmean

import torch
from torch import Tensor

from ..attributes import COLUMNS
from ..kernels.formulas.layout import CONTRIBUTION, HARMONICS, LANES, LOGIT, STATISTICS
from ..scenes.frames import Frames
from ..schedule import Clock
from ..settings import Settings
from . import density
from .splats import Lives, Splats, padded, rows_of, table_of
from .table import GaussianTable

FAINT = 0.05  # opacity below which a prune that the user asks for removes a Gaussian
JUDGED_OVER = 3  # passes through the views between two prunes by contribution, so that what few of them show can stay
SPARE = 1.5  # slots for each Gaussian in a table that has just grown, on a GPU
SHORTEST_ROUND = 25  # steps; fewer say little about where Gaussians are missing
FIRST_SHARE, ALWAYS = 0.1, 0.02  # of the way to the cap, with lives; and of the count, that a round may add in any case
SPLIT_ATTRIBUTES = ("means", "log_scales")  # what `density.split` changes


class Densifier:
    def __init__(self, settings: Settings, scale: float, state: dict[str, Tensor]) -> None:
        self.settings = settings
        self._scale = scale
        self._rounds, self._resets, self._round_step = state.get("gaussians.counters", torch.zeros(3).long()).tolist()

    def state(self) -> dict[str, Tensor]:
        return {"gaussians.counters": torch.tensor([self._rounds, self._resets, self._round_step])}

    def rewind(self, clock: Clock) -> None:
        self._rounds = min(self._rounds, clock.periods(self.settings.densify_every))
        self._resets = min(self._resets, clock.periods(self.settings.reset_every))

    def scheduled(
        self, table: GaussianTable, frames: Frames, clock: Clock, births: Callable[[], Tensor] | None = None
    ) -> tuple[GaussianTable, list[str]]:
        """The table after whatever is due, and the names of those actions. `births` gives rows for a round to add."""
        settings = self.settings
        if clock.progress >= settings.densify_until and table.slots > padded(table.count):
            everyone = torch.arange(table.count, device=table.values.device)
            return table.gathered(everyone), ["densify"]  # the last round only gives back the spare slots
        rounds = clock.periods(settings.densify_every)
        if rounds <= self._rounds or clock.step - self._round_step < SHORTEST_ROUND:
            return table, []
        if not settings.densify_from < clock.progress < settings.densify_until:
            return table, []

        self._rounds = rounds
        pixels = fmean(camera.width * camera.height for camera in frames.cameras)
        span = JUDGED_OVER * len(frames) // frames.process_group.size
        judging = clock.step // span > self._round_step // span
        above = density.threshold(settings, pixels, clock.step / clock.progress)
        thresholds = replace(settings, densify_above=above, prune_cover=judging * settings.prune_cover / pixels)
        born = None
        if table.life:  # or the cap would be reached while the photos are small, and leave nothing for their detail
            allowed = max(
                int(settings.cap * min(clock.progress / settings.densify_until + FIRST_SHARE, 1) ** 2), table.count
            )
            thresholds = replace(thresholds, max_gaussians=min(allowed + int(ALWAYS * table.count), settings.cap))
            born = births() if births else None
        table = self.densified(table, clock, thresholds, born)
        if (resets := clock.periods(settings.reset_every)) <= self._resets:
            return table, ["densify"]
        self._resets = resets
        self.reset_opacity(table)
        return table, ["densify", "reset opacity"]

    def densified(
        self, table: GaussianTable, clock: Clock, thresholds: Settings | None = None, born: Tensor | None = None
    ) -> GaussianTable:
        """Prune; of those with a large view-space gradient, clone the small and split the large; restore spatial order.

        A scheduled round brings its `thresholds`, and perhaps whole rows that are `born`. In one that the user asks for,
        some are added and none go.
        """
        settings = thresholds or replace(self.settings, prune_opacity=0.0, prune_cover=0.0)
        rows, statistics = _census(table)
        splats = Splats.of_rows(rows)
        lives = table.lives()
        largest = settings.prune_size * self._scale if thresholds and self._resets else inf
        kept = density.survivors(splats, statistics, settings, largest, clock.step - self._round_step, lives)
        born = table.values.new_empty(0, table.values.shape[1]) if born is None else born[: (settings.cap - len(kept)) // 2]
        settings = replace(settings, max_gaussians=settings.cap - len(born))
        parents = density.parents(splats, statistics, kept, settings, forced=not thresholds)
        large = splats.log_scales[parents].amax(1).exp() > settings.split_above * self._scale

        random = clock.random("split")
        children = rows[parents]
        divided = parents[large]
        children[large] = density.split(children[large], random)
        rows[divided] = density.split(rows[divided], random)
        unchanged = torch.arange(len(rows), device=rows.device).index_fill_(0, divided, -1)

        changed = {
            name: torch.cat([each[:, COLUMNS[name]] for each in (rows.index_select(0, kept), children, born)])
            for name in SPLIT_ATTRIBUTES
        }
        sources = torch.cat([kept, parents])
        order = density.spatial_order(changed["means"])
        if lives:
            lived = torch.cat([lives.rows()[sources], born[:, table.life :]])
            order = density.by_lifetime(order, Lives.of_rows(lived))
        none = kept.new_full((len(parents) + len(born),), -1)
        sources = torch.cat([sources, none[len(parents) :]])[order]
        moments = torch.cat([unchanged[kept], none])[order]
        result = table.gathered(sources, moments, self._slots_for(table, len(sources)))
        for name, values in changed.items():
            result.values[: padded(result.count) // LANES, COLUMNS[name]] = table_of(values.index_select(0, order))
        if len(born):
            places = (sources < 0).nonzero()[:, 0]
            born = born[order[places] - len(kept) - len(parents)]
            result.values[places // LANES, :, places % LANES] = born
            result.statistics[places // LANES, CONTRIBUTION, places % LANES] = 1  # not yet to be judged
            if table.marks is not None and result.marks is not None:  # what is born among the deleted is deleted
                beside = table.kernels.backend.nearest(born[:, :3], splats.means, 1)[1][:, 0]
                result.marks[places // LANES, :, places % LANES] = table.marks[beside // LANES, :, beside % LANES]
        # Contributions add up until they are judged.
        result.statistics[:, : STATISTICS if settings.prune_cover else CONTRIBUTION] = 0
        self._round_step = clock.step
        return result

    def _slots_for(self, table: GaussianTable, count: int) -> int:
        """Tables keep their size for several rounds, and so the graphs of their steps."""
        if not table.kernels.replays:
            return padded(count)
        return table.slots if count <= table.slots else padded(min(int(SPARE * count), max(self.settings.cap, count)))

    def pruned(self, table: GaussianTable) -> GaussianTable:
        """Without the faint, and any beyond the cap."""
        rows, statistics = _census(table)
        faint = max(self.settings.prune_opacity, min(FAINT, self.settings.reset_to / 2))
        settings = replace(self.settings, prune_cover=0.0, prune_opacity=faint)
        return table.gathered(density.survivors(Splats.of_rows(rows), statistics, settings, inf, 0))

    def reset_opacity(self, table: GaussianTable) -> None:
        """In place."""
        ceiling = self.settings.reset_to
        table.values[:, LOGIT].clamp_(max=log(ceiling / (1 - ceiling)))
        table.parameters.exp_avg[:, LOGIT] = 0
        table.parameters.exp_avg_sq[:, LOGIT] = 0


def _census(table: GaussianTable) -> tuple[Tensor, Tensor]:
    """Rows without the higher harmonics, and rows of statistics over all processes' views, so that each decides the same."""
    statistics = rows_of(table.statistics, table.count)
    group = table.kernels.process_group
    contributions = group.greatest(statistics[:, CONTRIBUTION].clone())
    group.mean(statistics)[:, CONTRIBUTION] = contributions
    return rows_of(table.values[:, : HARMONICS + 3], table.count), statistics
