"""The photos of some views at the training size, as 8-bit RGBA on the device."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from mmap import PAGESIZE
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from ..camera import Array, Camera
from ..distributed import ProcessGroup
from ..errors import UserError
from ..memory import pinned
from ..settings import RunSettings
from .cache import Budget, Cache
from .depths import samples_of
from .images import reduce
from .lenses import IGNORED
from .loader import Loader
from .scene import View
from .viewset import ViewSet

SMALLEST_SIDE = 32  # pixels; the warm-up reduces no further
SAMPLED = 12  # photos that say whether a capture has transparency
BACKDROP_SAMPLED, BACKDROP_LEVELS, BACKDROP_SHARE = 4, 3, 0.1  # photos; how near to its colour; of their pixels
LEAD = 4  # steps between asking for a photo that is not on the device and needing it
DEPTHS_A_VIEW, DEPTHS_IN_ALL = 1 << 16, 1 << 25  # most samples that are kept


class Frames(ViewSet):
    """Nothing depends on how far decoding has come. Of a process group's views, this process keeps only its `share`."""

    def __init__(
        self,
        views: list[View],
        downscale: int,
        device: torch.device,
        report: Callable[[float], None] = lambda share: None,
        budget: Budget | None = None,
        process_group: ProcessGroup | None = None,
        cloud: tuple[Array, Array] | None = None,
    ) -> None:
        """`report` hears of long waits. The `cloud` is the solver's points and their colours, which give `depths`."""
        super().__init__(views, downscale, process_group or ProcessGroup())
        self.device = device
        self.cache = Cache(views, self.cameras, downscale, self.share, device, budget or Budget.of(device, RunSettings()))
        self.streams = not self.cache.all_on_device
        self.loader = Loader(self, self.cache, report)
        self.damaged = self.loader.damaged
        self.cloud = cloud or (np.empty((0, 3)), np.empty((0, 3)))
        self._depths: dict[int, Array] = {}
        self._reduced: dict[int, tuple[int, Tensor]] = {}
        self._coming: dict[tuple[int, int], Future[Tensor]] = {}
        self._backdrops: dict[tuple[float, float, float], bool] = {}
        self._fetcher = ThreadPoolExecutor(min(self.loader.threads, LEAD), "fetcher")

    def load(self, indices: Iterable[int] | None = None) -> None:
        """Decode these now, or all."""
        self.loader.load(self.share if indices is None else np.fromiter(indices, int))

    def close(self) -> None:
        self.loader.close()
        self._fetcher.shutdown(cancel_futures=True)

    def depths(self, index: int) -> Array:
        """As `depths.samples_of` gives them."""
        if index not in self._depths:
            most = min(DEPTHS_A_VIEW, DEPTHS_IN_ALL // len(self))
            camera, photo = self.shot(index)
            points, colours = self.cloud
            self._depths[index] = samples_of(self.views[index], camera, photo.cpu().numpy(), points, colours, most)
        return self._depths[index]

    def _limited(self, index: int, factor: int) -> int:
        return max(min(factor, min(self.cameras[index].width, self.cameras[index].height) // SMALLEST_SIDE), 1)

    def _fetch(self, index: int, factor: int) -> Tensor:
        """On the device, or in host memory from which it can be sent there."""
        reduced = self._reduced.pop(index, None)
        photo = reduced[1] if reduced and reduced[0] == factor else self.cache.get(index, factor)
        if photo is None:
            whole = self.cache.get(index)
            photo = torch.from_numpy(next(self.loader.decode([index]))) if whole is None else whole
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
        camera = self.cameras[index]
        factor = self._limited(index, factor)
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
            own = self.outward[self.process_group.rank :: self.process_group.size][:BACKDROP_SAMPLED].tolist()
            errors = ((self.shot(k)[1][::4, ::4, :3].cpu() - 255 * torch.tensor(colour)).abs().amax(2) for k in own)
            share = fmean((each <= BACKDROP_LEVELS).float().mean().item() for each in errors)
            self._backdrops[colour] = share > BACKDROP_SHARE and not self.has_transparency
        return self._backdrops[colour]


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
