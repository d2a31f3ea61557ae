"""Decoded photos, kept as 8-bit on the device that trains."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..errors import UserError
from .images import decode, reduce
from .scene import View

SMALLEST_SIDE = 32  # pixels; the warm-up reduces no further


class Frames:
    """The photos of some views at the training size. Views whose file turns out to be damaged are left out."""

    def __init__(
        self, views: list[View], downscale: int, device: torch.device, report: Callable[[int], None] = lambda done: None
    ) -> None:
        self.views: list[View] = []
        self.cameras: list[Camera] = []
        self.damaged: list[str] = []
        self._photos: list[Tensor] = []
        self._reduced: dict[int, tuple[int, Camera, Tensor]] = {}
        for view in views:
            if downscale > min(view.camera.width, view.camera.height):
                raise UserError(f"--downscale {downscale} leaves nothing of {view.path}.")
        room = sum((view.camera.width // downscale) * (view.camera.height // downscale) for view in views)
        self.pixels = torch.empty(room, 4, dtype=torch.uint8, device=device)  # of all photos, so that rays can be gathered
        starts = [0]
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            for done, (view, pixels) in enumerate(pool.map(lambda view: (view, decode(view, downscale)), views), 1):
                if pixels is None:
                    self.damaged.append(view.name)
                else:
                    self.views.append(view)
                    self.cameras.append(view.camera.reduced(downscale))
                    starts.append(starts[-1] + pixels.size // 4)
                    self._photos.append(
                        self.pixels[starts[-2] : starts[-1]].view(pixels.shape).copy_(torch.from_numpy(pixels))
                    )
                report(done)
        finally:
            pool.shutdown(cancel_futures=True)
        self.starts, self.times = np.array(starts), np.array([view.time for view in self.views])
        if views and not self.views:
            raise UserError(f"No image could be decoded (such as {views[0].path}).")

    def __len__(self) -> int:
        return len(self.views)

    def shot(self, index: int, factor: int = 1) -> tuple[Camera, Tensor]:
        """A view's camera and its photo [H, W, 4], reduced by a further factor."""
        camera, photo = self.cameras[index], self._photos[index]
        factor = min(factor, min(camera.width, camera.height) // SMALLEST_SIDE)
        if factor <= 1:
            return camera, photo
        if index not in self._reduced or self._reduced[index][0] != factor:
            smaller = torch.from_numpy(reduce(photo.cpu().numpy(), factor)).to(photo.device)
            self._reduced[index] = factor, camera.reduced(factor), smaller
        return self._reduced[index][1:]

    @cached_property
    def has_transparency(self) -> bool:
        return any(photo[..., 3].amin() < 255 for photo in self._photos)
