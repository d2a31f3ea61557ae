"""The photos of some views at the training size, as 8-bit RGBA. Each is decoded when first needed, or in the background."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property
from math import prod
from mmap import PAGESIZE
from statistics import fmean
from threading import Event

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..errors import UserError
from ..formats.photos import Pixels
from ..memory import free_bytes, pinned
from ..settings import RunSettings
from ..team import Team
from .cache import Budget, Cache
from .images import decode_each, reduce
from .lenses import IGNORED
from .scene import View, instants

SMALLEST_SIDE = 32  # pixels; the warm-up reduces no further
SAMPLED = 12  # photos that say whether a capture has transparency
BACKDROP_SAMPLED, BACKDROP_LEVELS, BACKDROP_SHARE = 4, 3, 0.1  # photos; how near to its colour; of their pixels
DECODING_BYTES, DECODING_BUDGET = 10, 2e9  # for each pixel of a file while it is decoded, and for all threads
LEAD = 4  # steps between asking for a photo that is not on the device and needing it


class Frames:
    """Nothing depends on how far decoding has come. A damaged file gives a photo whose every pixel is ignored."""

    def __init__(
        self,
        views: list[View],
        downscale: int,
        device: torch.device,
        report: Callable[[float], None] = lambda share: None,
        budget: Budget | None = None,
        team: Team | None = None,
    ) -> None:
        """`report` hears of long waits. Of a team's views this process keeps only its `share`."""
        self.team = team = team or Team()
        for view in views:
            if downscale > min(view.camera.width, view.camera.height):
                raise UserError(f"--downscale {downscale} leaves nothing of {view.path}.")
        if len(views) < team.size:
            raise UserError(f"{team.size} processes cannot share {len(views)} training views.")
        self.views, self.cameras, self.device = views, [view.camera.reduced(downscale) for view in views], device
        self.times, self.instants = np.array([view.time for view in views]), instants(views)
        self.outward = np.lexsort((self.times, np.abs(self.times - np.median(self.times))))  # from the middle of time
        self.share = np.sort(self.outward[team.rank :: team.size])
        self.cache = Cache(views, self.cameras, downscale, self.share, device, budget or Budget.of(device, RunSettings()))
        self.streams = not self.cache.all_on_device
        self.damaged: dict[int, str] = {}  # the names of those found so far

        self._downscale, self._report = downscale, report
        self._wanting = np.zeros(len(views), bool)  # of the share, and not yet decoded
        self._wanting[self.share] = [not (k in self.cache.files and self.cache.files[k].exists()) for k in self.share]
        self._reduced: dict[int, tuple[int, Tensor]] = {}
        self._coming: dict[tuple[int, int], Future[Tensor]] = {}
        self._backdrops: dict[tuple[float, float, float], bool] = {}
        decoding = DECODING_BYTES * max(prod(view.size) for view in views)
        affordable = int(min(DECODING_BUDGET, free_bytes(torch.device("cpu")) / 4) / decoding)
        self._threads = max(min(os.cpu_count() or 1, affordable) // team.on_this_machine, 1)
        self._filler, self._closed = ThreadPoolExecutor(self._threads, "decoder"), Event()
        self._fetcher = ThreadPoolExecutor(min(self._threads, LEAD), "fetcher")

    def __len__(self) -> int:
        return len(self.views)

    def load(self, indices: Iterable[int] | None = None) -> None:
        """Decode these now, or all, a file to a thread."""
        chosen = self.share if indices is None else np.fromiter(indices, int)
        if not len(chosen := chosen[self._wanting[chosen]]):
            return
        pool, stop = ThreadPoolExecutor(self._threads), Event()
        try:
            for job in self._start(pool, chosen, stop):
                while wait([job], 0.1).not_done:
                    self._report(1 - self._wanting[chosen].mean())
                job.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def fill(self) -> None:
        """Decode the rest in the background, until `close`. What fails there fails again when the photo is needed."""
        self._start(self._filler, self.outward[self._wanting[self.outward]], self._closed)

    def close(self) -> None:
        self._closed.set()
        for pool in (self._filler, self._fetcher):
            pool.shutdown(cancel_futures=True)

    def _start(self, pool: ThreadPoolExecutor, indices: np.ndarray, stop: Event) -> list[Future[None]]:
        def work(group: list[int]) -> None:
            if group := [index for index in group if self._wanting[index]]:
                for _ in self._decode(group):
                    if stop.is_set():
                        return

        files = defaultdict(list)
        for index in indices.tolist():
            files[self.views[index].path].append(index)
        return [pool.submit(work, group) for group in files.values()]

    def _decode(self, indices: list[int]) -> Iterator[Pixels]:
        """Of one file, into the cache. Two threads may do the same photo, and then write the same bytes."""
        for index, pixels in decode_each({index: self.views[index] for index in indices}, self._downscale):
            shape = (self.cameras[index].height, self.cameras[index].width, 4)
            if pixels is None or pixels.shape != shape:
                self.damaged[index], pixels = self.views[index].name, np.full(shape, (255, 255, 255, 0), np.uint8)
            if index not in self.damaged or index not in self.cache.files:  # the next run is to hear of the damage too
                self.cache.put(index, pixels)
            self._wanting[index] = False
            yield pixels

    def _limited(self, index: int, factor: int) -> int:
        return max(min(factor, min(self.cameras[index].width, self.cameras[index].height) // SMALLEST_SIDE), 1)

    def _fetch(self, index: int, factor: int) -> Tensor:
        """On the device, or in host memory from which it can be sent there."""
        reduced = self._reduced.pop(index, None)
        photo = reduced[1] if reduced and reduced[0] == factor else self.cache.get(index, factor)
        if photo is None:
            whole = self.cache.get(index)
            photo = torch.from_numpy(next(self._decode([index]))) if whole is None else whole
            if factor > 1:
                photo = torch.from_numpy(reduce(photo.numpy(), factor)) if photo.is_cpu else reduced_on_device(photo, factor)
        if factor > 1 and index not in self.cache.files:
            self._reduced[index] = factor, photo
        if not photo.is_cpu:
            return photo
        if index in self.cache.files:
            photo.numpy().ravel()[::PAGESIZE].max()  # reads it from the disk now
        with torch.cuda.device_of(self.cache.pixels):
            return pinned(photo.numpy(), self.device)

    def expect(self, index: int, factor: int = 1) -> None:
        """Prepare a `shot` on another thread."""
        if (key := (index, self._limited(index, factor))) not in self._coming:
            self._coming[key] = self._fetcher.submit(self._fetch, *key)
            if len(self._coming) > 2 * LEAD:
                self._coming.pop(next(iter(self._coming))).cancel()

    def shot(self, index: int, factor: int = 1) -> tuple[Camera, Tensor]:
        """A view's camera and its photo [H, W, 4], reduced by a further factor."""
        camera, factor = self.cameras[index], self._limited(index, factor)
        coming = self._coming.pop((index, factor), None)
        photo = coming.result() if coming else self._fetch(index, factor)
        return camera.reduced(factor) if factor > 1 else camera, photo.to(self.device, non_blocking=True)

    def readable(self, indices: Iterable[int] | None = None) -> list[int]:
        """Those of these views, or of all, that are not damaged."""
        chosen = list(range(len(self)) if indices is None else indices)
        self.load(chosen)
        if not (whole := [index for index in chosen if index not in self.damaged]):
            raise UserError(f"No image could be decoded (such as {self.views[chosen[0]].path}).")
        return whole

    @cached_property
    def has_transparency(self) -> bool:
        """Video has none."""
        images = [index for index, view in enumerate(self.views) if view.frame is None]
        photos = (self.shot(index)[1] for index in images and self.readable(images[:: -(-len(images) // SAMPLED)]))
        return any(((photo[..., 3] < 255) & heeded(photo)).any() for photo in photos)

    def stand_against(self, colour: tuple[float, float, float]) -> bool:
        """Whether the photos are opaque, and show their subject against a backdrop of this very colour."""
        if colour not in self._backdrops:
            own = self.outward[self.team.rank :: self.team.size][:BACKDROP_SAMPLED].tolist()
            errors = ((self.shot(k)[1][::4, ::4, :3].cpu() - 255 * torch.tensor(colour)).abs().amax(2) for k in own)
            share = fmean((each <= BACKDROP_LEVELS).float().mean().item() for each in errors)
            self._backdrops[colour] = share > BACKDROP_SHARE and not self.has_transparency
        return self._backdrops[colour]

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


def reduced_on_device(photo: Tensor, factor: int) -> Tensor:
    """`images.reduce` of a photo that Pillow cannot reach."""

    def squares(values: Tensor) -> Tensor:
        return values.unfold(0, factor, factor).unfold(1, factor, factor)

    colour, alpha = photo.float().split([3, 1], 2)
    weight = squares(alpha).sum((3, 4))
    mean_alpha = (weight / factor**2).round_()
    mean_colour = (squares(colour * alpha).sum((3, 4)) / weight.clamp_min(1)).round_()
    smaller = torch.cat([mean_colour * (mean_alpha > 0), mean_alpha], 2).byte()
    smaller.view(torch.int32)[..., 0].masked_fill_(~squares(heeded(photo)).all((2, 3)), IGNORED)
    return smaller


def heeded(pixels: Tensor) -> Tensor:
    """Which of pixels [..., 4] are not masked out."""
    return pixels.view(torch.int32)[..., 0] != IGNORED
