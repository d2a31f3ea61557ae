"""Where decoded photos are kept: on the device as far as the budget goes, then in host memory, then in the store.

Training visits all photos equally often, so a fixed place for each does as well as any eviction could.
"""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..errors import UserError
from ..formats.photos import Pixels
from ..memory import free_bytes, zeros
from ..settings import RunSettings
from .images import reduce
from .scene import View
from .store import Store

FREE_SHARE = 0.5  # of free memory, that is the budget
STORED_FACTORS = (1, 2, 4)  # the warm-up's steps are too short to read and reduce a whole photo in
WHOLE_SHARE = 0.8  # of a budget; the rest is for reduced copies, or for the photos that rays are being drawn from


@dataclass(frozen=True)
class Budget:
    """In bytes."""

    device: int
    host: int  # beside a GPU
    store: int
    pooled: bool = False  # photos that are not all on the device are read through a pool there, so none need stay
    processes: int = 1  # of a process group, that share this machine's store

    @classmethod
    def of(cls, device: torch.device, settings: RunSettings, processes: int = 1) -> Self:
        """For one of that many processes on this machine."""
        host = FREE_SHARE * free_bytes(torch.device("cpu")) / processes
        store = int(1e9 * settings.store_gb)
        given = settings.cache_gb and 1e9 * settings.cache_gb
        pooled = settings.method == "hexplane"
        if device.type == "cpu":
            return cls(int(given or host), 0, store, pooled, processes)
        own = min(FREE_SHARE * free_bytes(device), given or np.inf)
        return cls(int(own), int(given - own if given else host), store, pooled, processes)


class Cache:
    """Keeps the photos of `share` only. Any thread may use it."""

    def __init__(
        self,
        views: list[View],
        cameras: list[Camera],
        downscale: int,
        share: np.ndarray,
        device: torch.device,
        budget: Budget,
    ) -> None:
        self._shapes = [(camera.height, camera.width) for camera in cameras]
        sizes = np.array([4 * camera.width * camera.height for camera in cameras], np.int64)
        ends = sizes[share].cumsum()
        limits = WHOLE_SHARE * np.array([budget.device, budget.host])
        if budget.pooled and ends[-1] > limits[0]:
            limits[0] = 0
        bounds = np.searchsorted(ends, limits.cumsum(), "right")
        on_device, on_host, stored = np.split(share, bounds)
        self.all_on_device = len(on_device) == len(share)
        self.spare = round((1 - WHOLE_SHARE) * budget.device)

        self.pixels = zeros((int(sizes[on_device].sum()) // 4, 4), device, torch.uint8)  # in one piece, to gather rays from
        self.starts = np.full(len(views), -1)  # in `pixels`
        self.starts[on_device] = (sizes[on_device].cumsum() - sizes[on_device]) // 4
        self._on_host = set(on_host.tolist())
        self._held = dict[int, Tensor]()

        self._store = Store()
        self.files: dict[int, Path] = {}
        if len(stored):
            files = [self._store.file_of(view, downscale) for view in views]  # other ranks' files are to stay too
            self.files = {index: files[index] for index in stored.tolist()}
            size = budget.processes * sum(map(self._stored_bytes, self.files))
            held = budget.processes * (ends[-1] - sizes[stored].sum())
            if size > (space := self._store.free_up(files, size, budget.store)):
                enough = int(downscale * ((size + 2 * held) / (space + held + 1)) ** 0.5) + 1
                remedy = "raise --store-gb" if space == budget.store else "free some of that disk"
                raise UserError(
                    f"The photos need {size / 1e9:.1f} GB in {self._store.folder}, which has space for {space / 1e9:.1f}; "
                    f"{remedy}, or use --downscale {enough}."
                )

    def put(self, index: int, pixels: Pixels) -> None:
        if (start := self.starts[index]) >= 0:
            photo = self.pixels[start : start + pixels.size // 4].view(pixels.shape)
            if photo.is_cpu:  # PyTorch's copy would start a process group of threads from each of ours
                photo.numpy()[...] = pixels
            else:
                photo.copy_(torch.from_numpy(pixels))
            self._held[index] = photo
        elif index in self._on_host:
            self._held[index] = torch.from_numpy(pixels)
        elif index in self.files:
            copies = (reduce(pixels, factor) for factor, _ in self._levels(index))
            self._store.write(self.files[index], np.concatenate([each.ravel() for each in copies]))

    def _levels(self, index: int) -> list[tuple[int, tuple[int, int, int]]]:
        """The factor and shape of each copy in a stored photo's file."""
        height, width = self._shapes[index]
        return [
            (factor, (height // factor, width // factor, 4)) for factor in STORED_FACTORS if factor <= min(height, width)
        ]

    def _stored_bytes(self, index: int) -> int:
        return sum(prod(shape) for _, shape in self._levels(index))

    def get(self, index: int, factor: int = 1) -> Tensor | None:
        """[H, W, 4] wherever it is, if it is kept at that reduction.

        A stored one is mapped, and counts as this process's memory only while it is held.
        """
        if index not in self.files:
            return self._held.get(index) if factor == 1 else None
        try:
            mapped = torch.from_file(str(self.files[index]), False, self._stored_bytes(index), dtype=torch.uint8)
        except RuntimeError:  # it is missing, or cut short
            return None
        levels = dict(self._levels(index))
        copies = dict(zip(levels, mapped.split([prod(shape) for shape in levels.values()]), strict=True))
        return copies[factor].view(levels[factor]) if factor in levels else None
