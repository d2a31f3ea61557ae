"""Splat files as a model: one file, still or moving, or numbered frames on the timeline."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..editing.editor import Editable
from ..extent import Extent, triple
from ..formats.splat_files import SplatFile, instants_in, read_splats
from ..kernels import Kernels
from ..memory import free_bytes
from ..settings import Settings
from ..splats.picture import Colour, Picture
from ..splats.splats import Lives, Splats
from .deformed import Deformed
from .gaussians import Gaussians, first_state
from .living import Living
from .recorded import Keyframes, Spacetime

MEMORY_SHARE = 0.4  # of what is free, for frames kept ready
MASK_FRAMES = 12


class Replay:
    by_rays = False

    def __init__(self, kernels: Kernels, files: list[Path], cameras: list[Camera], flip: bool = False) -> None:
        """The first file gives the first view if it can, or else the cameras do, if there are any."""
        self._kernels = kernels
        self.files = files
        self._flip = flip
        first = read_splats(files[0], flip)
        count = len(files) if len(files) > 1 else instants_in(first)
        self.instants = np.linspace(0, 1, count).tolist() if count > 1 else []
        self.staging = first.staging
        self.motion = first.motion if len(files) == 1 else None
        points = first.rows[:: len(first.rows) // 50_000 + 1, :3].astype(float)
        origin = triple(first.origin)
        if first.staging:
            offset = np.subtract(first.staging.extent.origin, origin)
            places = {name: triple(getattr(first.staging.extent, name) + offset) for name in ("low", "high", "focus", "eye")}
            self.extent = replace(first.staging.extent, origin=origin, **places)  # type: ignore[arg-type]
        elif cameras and not any(origin):
            self.extent = Extent.of_capture(cameras, points)
        else:
            self.extent = Extent.of_cloud(points, origin)
        self.dropped = first.dropped
        self._edits: list[Callable[[Editable], object]] = []
        self._first = self._shown = self._model(first)
        self.antialiasing = first.antialiasing
        free = free_bytes(kernels.device)
        self._load = lru_cache(max(int(MEMORY_SHARE * free / (1.1 * first.rows.nbytes + 1)), 1))(self._read)

    def _model(self, file: SplatFile) -> Gaussians | Deformed | Living:
        motion = self.motion
        lives = Lives.of_rows(torch.from_numpy(motion.own)) if motion and motion.kind == "lives" else None
        state = first_state(Splats.of_rows(torch.from_numpy(file.rows)), file.antialiasing, lives)
        gaussians = Gaussians(self._kernels, self.extent, Settings(), state)
        if not motion:
            return gaussians
        if lives:
            return Living(gaussians)
        return Deformed(gaussians, (Keyframes if motion.kind == "keyframes" else Spacetime)(gaussians, motion))

    def _read(self, number: int) -> Gaussians | Deformed | Living:
        file = read_splats(self.files[number], self._flip)
        file.rows[:, :3] += file.origin - self.extent.origin
        model = self._model(file)
        for edit in self._edits:
            edit(model)
        return model

    def at(self, time: float) -> Gaussians | Deformed | Living:
        number = round(time * (len(self.files) - 1))
        self._shown = self._load(number) if number else self._first
        return self._shown

    def edit[Result](self, edit: Callable[[Editable], Result]) -> Result:
        """Frames share no Gaussians, so each is edited in the same way as it is read."""
        result = edit(self._first)
        if len(self.files) > 1:
            self._edits.append(edit)
            self._load.cache_clear()
        return result

    @property
    def count(self) -> int:
        return self._shown.count

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False
    ) -> Picture:
        return self.at(time).draw(camera, time, background, crop, draft)

    def contents(self, time: float) -> Splats:
        return self.at(time).contents(time)

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        for time in np.linspace(0, 1, min(len(self.files), MASK_FRAMES)).tolist():
            yield from self.at(time).clouds()

    def pictures(self) -> dict[str, np.ndarray]:
        return {}
