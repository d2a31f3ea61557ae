"""Decoded photos, kept as 8-bit on the device that trains."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from threading import Event

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..errors import UserError
from ..memory import free_bytes
from .images import IGNORED, Pixels, decode, develop, reduce
from .scene import View
from .videos import video_frames

SMALLEST_SIDE = 32  # pixels; the warm-up reduces no further
MEMORY_SHARE = 0.8  # of what is free, that photos may take


def _decoded(views: dict[int, View], downscale: int) -> Iterator[tuple[int, Pixels | None]]:
    """Of one image, or of frames of one video."""
    wanted = {view.frame: index for index, view in views.items() if view.frame is not None}
    if not wanted:
        yield from ((index, decode(view, downscale)) for index, view in views.items())
        return
    for number, frame in video_frames(views[next(iter(views))].path, min(wanted)):
        if (index := wanted.pop(number, None)) is not None:
            yield index, develop(views[index], np.ascontiguousarray(frame.to_ndarray(format="rgba")), downscale)
        if not wanted:
            return


class Frames:
    """The photos of some views at the training size. Views whose file turns out to be damaged are left out."""

    def __init__(
        self, views: list[View], downscale: int, device: torch.device, report: Callable[[float], None] = lambda share: None
    ) -> None:
        for view in views:
            if downscale > min(view.camera.width, view.camera.height):
                raise UserError(f"--downscale {downscale} leaves nothing of {view.path}.")
        cameras = [view.camera.reduced(downscale) for view in views]
        starts = np.cumsum([0, *(camera.width * camera.height for camera in cameras)])
        free = free_bytes(device)
        if 4 * starts[-1] > MEMORY_SHARE * free:
            enough = int(downscale * (4 * starts[-1] / (MEMORY_SHARE * free)) ** 0.5) + 1
            raise UserError(
                f"The photos need {4e-9 * starts[-1]:.1f} GB, with {free / 1e9:.1f} free; use --downscale {enough}."
            )
        self.pixels = torch.empty(starts[-1], 4, dtype=torch.uint8, device=device)  # of all, so that rays can be gathered
        photos = [self.pixels[starts[k] : starts[k + 1]].view(c.height, c.width, 4) for k, c in enumerate(cameras)]

        loaded = _fill(photos, views, downscale, report)
        if views and not loaded:
            raise UserError(f"No image could be decoded (such as {views[0].path}).")
        self.views, self.cameras, self._photos = (
            [views[k] for k in loaded],
            [cameras[k] for k in loaded],
            [photos[k] for k in loaded],
        )
        self.starts, self.times = starts[loaded], np.array([view.time for view in self.views])
        self.damaged = [views[k].name for k in set(range(len(views))).difference(loaded)]
        self._reduced: dict[int, tuple[int, Camera, Tensor]] = {}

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
        return any(((photo[..., 3] < 255) & heeded(photo)).any() for photo in self._photos)

    @cached_property
    def videos(self) -> list[list[int]]:
        """The views of each distinct camera, in order of time."""
        videos = defaultdict(list)
        for index in np.argsort(self.times, kind="stable").tolist():
            camera = self.cameras[index]
            videos[camera.world_from_camera.tobytes(), camera.fx, camera.width, camera.height].append(index)
        return list(videos.values())

    @property
    def from_fixed_cameras(self) -> bool:
        return 1 < len(self.videos) <= len(self) / 3

    @cached_property
    def video_of(self) -> np.ndarray:
        """For each view, its place in `videos`."""
        result = np.empty(len(self), int)
        for number, video in enumerate(self.videos):
            result[video] = number
        return result


def heeded(pixels: Tensor) -> Tensor:
    """Which of pixels [..., 4] are not masked out."""
    return pixels.view(torch.int32)[..., 0] != IGNORED


def _fill(photos: list[Tensor], views: list[View], downscale: int, report: Callable[[float], None]) -> list[int]:
    """Decode on every core, a file to a thread. Returns the views that were readable."""
    files: dict[object, dict[int, View]] = defaultdict(dict)
    for index, view in enumerate(views):
        files[view.path][index] = view
    loaded: list[int] = []
    stop = Event()

    def load(file: dict[int, View]) -> None:
        for index, pixels in _decoded(file, downscale):
            if stop.is_set():
                return
            if pixels is not None and pixels.shape == photos[index].shape:
                if photos[index].is_cpu:  # PyTorch's copy would start a team of threads from each of these
                    photos[index].numpy()[...] = pixels
                else:
                    photos[index].copy_(torch.from_numpy(pixels))
                loaded.append(index)

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        jobs = [pool.submit(load, file) for file in files.values()]
        for job in jobs:
            while not job.done():
                report(len(loaded) / len(views))
                wait([job], 0.1)
            job.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return sorted(loaded)
