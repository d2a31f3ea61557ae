"""3D Gaussian Splatting (Kerbl et al. 2023): a still scene, or the resting shape of a moving one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..antialiasing import Antialiasing
from ..attributes import COLUMNS
from ..camera import Camera
from ..crop import Crop
from ..editing.history import Edits
from ..extent import Extent
from ..kernels import Kernels, Parameters
from ..kernels.formulas.layout import DELETED, HARMONICS, LOGIT
from ..scenes.frames import Frames
from ..schedule import Clock
from ..settings import Settings
from ..splats.densifier import Densifier
from ..splats.picture import Colour, Picture
from ..splats.rasterizer import draw_table, view_of
from ..splats.splats import Lives, Splats, rows_of
from ..splats.table import GaussianTable, state_of
from .gaussian_schedule import degree_at, view_at
from .gaussian_step import GaussianStep

MASK_TIMES = 24  # at which a moving scene is looked at for the emptiness mask
TINTING = 0.6


def first_state(splats: Splats, antialiasing: Antialiasing | None = None, lives: Lives | None = None) -> dict[str, Tensor]:
    """What an untrained or a read model is restored from."""
    mark = {"gaussians.antialiasing": torch.tensor(antialiasing.focal, dtype=torch.float64)} if antialiasing else {}
    return state_of(splats, lives=lives) | mark


class Gaussians:
    """A table, what steps it, and what densifies it."""

    by_rays = False

    def __init__(self, kernels: Kernels, extent: Extent, settings: Settings, state: dict[str, Tensor]) -> None:
        """From what `state()` or `first_state` gave."""
        self.kernels = kernels
        self.extent = extent
        self.settings = settings
        self.antialiasing = (
            Antialiasing(state["gaussians.antialiasing"].item()) if "gaussians.antialiasing" in state else None
        )
        self.table = GaussianTable.of_state(kernels, state)
        self.edits = Edits(state)
        self.tinted = False  # the selection is drawn as such
        self.densifier = Densifier(settings, extent.scale, state)
        self.stepper = GaussianStep(kernels, extent, settings, self.antialiasing, state)
        self.steps = self.stepper.steps

    @classmethod
    def of(
        cls, kernels: Kernels, extent: Extent, settings: Settings, splats: Splats, antialiasing: Antialiasing | None = None
    ) -> Self:
        return cls(kernels, extent, settings, first_state(splats, antialiasing))

    def state(self) -> dict[str, Tensor]:
        state = self.table.state() | self.densifier.state() | self.stepper.state() | self.edits.state()
        if self.antialiasing:
            state["gaussians.antialiasing"] = torch.tensor(self.antialiasing.focal, dtype=torch.float64)
        return state

    @property
    def count(self) -> int:
        return self.table.count

    @property
    def workload(self) -> float:
        return self.count

    def pictures(self) -> dict[str, np.ndarray]:
        return {}

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False,
        deformations: Tensor | None = None,
    ) -> Picture:  # fmt: skip
        factor = self.antialiasing.supersampling(camera) if self.antialiasing and not draft else 1
        camera = camera.resized(factor * camera.width, factor * camera.height)
        view = self.view(camera, time, background, crop)
        picture = draw_table(self.kernels, self.table.values, camera, view, deformations, self.table.marks)
        return picture if factor == 1 else Picture.of(torch.nn.functional.avg_pool2d(picture.planes, factor))

    def view(self, camera: Camera, time: float, background: Colour, crop: Crop | None = None) -> np.ndarray:
        """A camera that stands exactly where a training photo's was given stands where that has been refined to."""
        camera = self.stepper.cameras.refined(camera)
        edits = {"edits": self.edits.count, "tinting": TINTING * self.tinted}
        return view_of(camera, background, self.extent.near(camera), self.antialiasing, crop, time=time, **edits)  # type: ignore[arg-type]

    @property
    def gaussians(self) -> Self:
        return self

    def shown(self) -> Tensor:
        """[N] which have not been deleted."""
        deleted = self.table.marked(DELETED)
        return (deleted == 0) | (deleted > self.edits.count)

    def moving(self) -> Tensor:
        return torch.zeros(self.count, dtype=torch.bool, device=self.kernels.device)

    def deformations(self, time: float) -> None:
        return None

    def contents(self, time: float, deformations: Tensor | None = None) -> Splats:
        rows = rows_of(self._deformed(self.table.values, deformations), self.count)
        return Splats.of_rows(rows[self.shown()] if self.edits.count else rows)

    def cloud(self, time: float, deformations: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Means [N, 3] and opacities [N]."""
        table = self._deformed(self.table.values[:, : HARMONICS + 3], deformations)
        return rows_of(table[:, COLUMNS["means"]], self.count), table[:, LOGIT].flatten()[: self.count].sigmoid()

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        means, opacities = self.cloud(0)
        yield means, opacities * self.shown()

    def _deformed(self, table: Tensor, deformations: Tensor | None) -> Tensor:
        if deformations is not None:
            table = table.clone(memory_format=torch.contiguous_format)
            self.kernels.backend.each_lane("bake", self.table.slots, table, table.shape[1], deformations)
        return table

    def step(self, frames: Frames, clock: Clock) -> float:
        return self.stepper.take(self.table, frames, view_at, clock)

    def maintain(self, frames: Frames, clock: Clock, births: Callable[[], Tensor] | None = None) -> list[str]:
        self.table, done = self.densifier.scheduled(self.table, frames, clock, births)
        return done

    def rewind(self, frames: Frames, clock: Clock) -> None:
        self.densifier.rewind(clock)
        unused = HARMONICS + 3 * (degree_at(self.settings, clock) + 1) ** 2
        for part in Parameters.PARTS:
            getattr(self.table.parameters, part)[:, unused : self.table.life or None] = 0

    def cap(self, count: int) -> None:
        self.densifier.settings = replace(self.densifier.settings, max_gaussians=count)

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        return {"densify": self.densify, "prune": self.prune, "reset opacity": self.reset_opacity}

    def densify(self, clock: Clock, thresholds: Settings | None = None) -> str:
        before = self.count
        self.table = self.densifier.densified(self.table, clock, thresholds)
        return f"Densified from {before:,} to {self.count:,} Gaussians."

    def prune(self, clock: Clock) -> str:
        before = self.count
        self.table = self.densifier.pruned(self.table)
        return f"Pruned from {before:,} to {self.count:,} Gaussians."

    def reset_opacity(self, clock: Clock) -> str:
        self.densifier.reset_opacity(self.table)
        return f"Lowered every opacity to at most {self.settings.reset_to:g}."
