"""Splat files as a model: one still scene, or numbered frames on the timeline."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..crop import Crop
from ..extent import Extent, triple
from ..formats.splat_files import SplatFile, read_splats
from ..kernels import Kernels
from ..memory import free_bytes
from ..settings import Settings
from ..splats.picture import Colour, Picture
from ..splats.splats import Splats
from .gaussians import Gaussians

MEMORY_SHARE = 0.4  # of what is free, for frames kept ready
MASK_FRAMES = 12


class Replay:
    by_rays = False

    def __init__(self, kernels: Kernels, files: list[Path], cameras: list[Camera], flip: bool = False) -> None:
        """The cameras, if there are any, give the first view."""
        self._kernels = kernels
        self._files = files
        self._flip = flip
        self.instants = np.linspace(0, 1, len(files)).tolist() if len(files) > 1 else []
        first = read_splats(files[0], flip)
        points = first.rows[:: len(first.rows) // 50_000 + 1, :3].astype(float)
        origin = triple(first.origin)
        self.extent = Extent.of_capture(cameras, points) if cameras and not any(origin) else Extent.of_cloud(points, origin)
        self.dropped = first.dropped
        self._shown = self._gaussians(first)
        self._first = self._shown
        self.antialiasing = first.antialiasing
        free = free_bytes(kernels.device)
        self._load = lru_cache(max(int(MEMORY_SHARE * free / (1.1 * first.rows.nbytes + 1)), 1))(self._read)

    def _gaussians(self, file: SplatFile) -> Gaussians:
        splats = Splats.of_rows(torch.from_numpy(file.rows))
        return Gaussians.of(self._kernels, self.extent, Settings(), splats, file.antialiasing)

    def _read(self, number: int) -> Gaussians:
        file = read_splats(self._files[number], self._flip)
        file.rows[:, :3] += file.origin - self.extent.origin
        return self._gaussians(file)

    def _at(self, time: float) -> Gaussians:
        number = round(time * (len(self._files) - 1))
        self._shown = self._load(number) if number else self._first
        return self._shown

    @property
    def count(self) -> int:
        return self._shown.count

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False
    ) -> Picture:
        return self._at(time).draw(camera, time, background, crop, draft)

    def contents(self, time: float) -> Splats:
        return self._at(time).contents(time)

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        return (self._at(time).cloud(time) for time in np.linspace(0, 1, min(len(self._files), MASK_FRAMES)))

    def pictures(self) -> dict[str, np.ndarray]:
        return {}
