"""Decoding photos into the cache: when they are first needed, or in the background."""

import os
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from math import prod
from threading import Event

import numpy as np
import torch

from ..formats.photos import Pixels
from ..memory import free_bytes
from .cache import Cache
from .images import decode_each
from .viewset import ViewSet

DECODING_BYTES = 10  # for each pixel of a file, while it is decoded
DECODING_BUDGET = 2e9  # bytes, for all threads


class Loader:
    """A damaged file gives a photo whose every pixel is ignored."""

    def __init__(self, views: ViewSet, cache: Cache, report: Callable[[float], None]) -> None:
        """`report` hears of long waits."""
        self._views = weakref.proxy(views)  # which holds this, and whose photos are not to wait for the collector
        self._cache = cache
        self._report = report
        self.damaged: dict[int, str] = {}  # the names of those found so far
        self._wanting = np.zeros(len(views), bool)  # of the share, and not yet decoded
        self._wanting[views.share] = [not (k in cache.files and cache.files[k].exists()) for k in views.share]
        budget = min(DECODING_BUDGET, free_bytes(torch.device("cpu")) / 4)
        affordable = int(budget / (DECODING_BYTES * max(prod(view.size) for view in views.views)))
        self.threads = max(min(os.cpu_count() or 1, affordable) // views.process_group.on_this_machine, 1)
        self._filler = ThreadPoolExecutor(self.threads, "decoder")
        self._closed = Event()

    def load(self, indices: np.ndarray) -> None:
        """Decode these now, a file to a thread."""
        if not len(indices := indices[self._wanting[indices]]):
            return
        pool = ThreadPoolExecutor(self.threads)
        stop = Event()
        try:
            for job in self._start(pool, indices, stop):
                while wait([job], 0.1).not_done:
                    self._report(1 - self._wanting[indices].mean())
                job.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def fill(self) -> None:
        """Decode the rest in the background, until `close`. What fails there fails again when the photo is needed."""
        outward = self._views.outward
        self._start(self._filler, outward[self._wanting[outward]], self._closed)

    def close(self) -> None:
        self._closed.set()
        self._filler.shutdown(cancel_futures=True)

    def _start(self, pool: ThreadPoolExecutor, indices: np.ndarray, stop: Event) -> list[Future[None]]:
        def work(group: list[int]) -> None:
            if group := [index for index in group if self._wanting[index]]:
                for _ in self.decode(group):
                    if stop.is_set():
                        return

        files = defaultdict(list)
        for index in indices.tolist():
            files[self._views.views[index].path].append(index)
        return [pool.submit(work, group) for group in files.values()]

    def decode(self, indices: list[int]) -> Iterator[Pixels]:
        """Of one file, into the cache. Two threads may do the same photo, and then write the same bytes."""
        views = {index: self._views.views[index] for index in indices}
        for index, pixels in decode_each(views, self._views.downscale):
            camera = self._views.cameras[index]
            if pixels is None or pixels.shape != (camera.height, camera.width, 4):
                self.damaged[index] = views[index].name
                pixels = np.full((camera.height, camera.width, 4), (255, 255, 255, 0), np.uint8)
            if index not in self.damaged or index not in self._cache.files:  # the next run is to hear of the damage too
                self._cache.put(index, pixels)
            self._wanting[index] = False
            yield pixels
