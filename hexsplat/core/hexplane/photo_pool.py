"""The photos that a step's rays are drawn from, side by side in one array on the device."""

import numpy as np

from ..scenes.frames import LEAD, Frames
from ..schedule import Clock

FIRST_VIEWS = 256  # one more joins at each step, so that training need not wait for all to be decoded
MOST_SLOTS = 512


class PhotoPool:
    """If the device holds all photos, it is the cache's own array. If not, it has slots through which they take turns."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self.pixels = frames.cache.pixels
        self.starts = frames.cache.starts
        self._held: dict[int, int] = {}  # the slot of each view
        if frames.streams:
            self._length = max(camera.width * camera.height for camera in frames.cameras)
            self._slots = min(max(frames.cache.spare // (4 * self._length), 1), MOST_SLOTS, len(frames.share))
            self.pixels = self.pixels.new_empty(self._slots * self._length, 4)
            self.starts = np.full(len(frames), -1)

    def stock(self, views: np.ndarray, clock: Clock) -> np.ndarray:
        """Those of the views that this step may read, in rising order."""
        frames = self._frames
        order = clock.random("pool", 0).permutation(views)
        if not frames.streams:
            frames.load(pool := np.sort(order[: FIRST_VIEWS + clock.step]))
            return pool
        *turns, coming = order[(clock.step + np.arange(self._slots + LEAD)) % len(order)].tolist()
        frames.load(pool := np.unique(turns[: self._slots]))
        self._held = {view: self._held[view] for view in pool.tolist() if view in self._held}
        free = set(range(self._slots)).difference(self._held.values())
        for view in set(pool.tolist()).difference(self._held):
            photo = frames.shot(view)[1].flatten(0, 1)
            self._held[view] = free.pop()
            self.starts[view] = start = self._held[view] * self._length
            self.pixels[start : start + len(photo)] = photo
        if coming not in self._held:
            frames.expect(coming)
        return pool
