"""Working memory that is kept from step to step."""

from math import prod

import torch
from torch import Tensor

from ..memory import zeros

HEADROOM = 1.25  # a list's room over the longest that it has been
NEARLY_FULL, FAR_TOO_LARGE = 0.95, 0.7  # shares of its room
REVIEW_EVERY = 256  # lengths noted between two looks at whether a room can shrink


def _room_for(length: int) -> int:
    return int(HEADROOM * length) + 16


class Rooms:
    """Fixed capacities for the lists whose length only the device knows, so that a step need not wait to hear it."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.needs: dict[str, Tensor] = {}  # the true lengths in the step that is being run
        self.waits = True  # for those lengths, so that nothing overflows
        self._recent: dict[str, list[int]] = {}

    def length(self, name: str, needed: Tensor) -> int:
        self.needs[name] = needed
        if self.waits and int(needed) >= NEARLY_FULL * self.sizes.get(name, 0):
            self.sizes[name] = _room_for(int(needed))
        return self.sizes[name]

    def note(self, name: str, needed: int) -> None:
        """Make the room fit a length that a step turned out to need."""
        recent = self._recent.setdefault(name, [])
        recent.append(needed)
        size, wanted, review = self.sizes[name], _room_for(max(recent)), len(recent) == REVIEW_EVERY
        if needed >= NEARLY_FULL * size or (review and wanted < FAR_TOO_LARGE * size):
            self.sizes[name] = wanted
        if review:
            recent.clear()


class Buffers:
    """Named, uninitialised tensors. Asking the system for fresh pages at every step would cost as much as a kernel."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.moves = 0  # how often a name has been given other memory
        self.rooms: Rooms | None = None  # during a step that may be replayed
        self._held: dict[str, Tensor] = {}
        self._shaped: dict[str, Tensor] = {}

    def clear(self) -> None:
        self._held.clear()
        self._shaped.clear()
        self.moves += 1

    def get(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A tensor that shares memory with the last one of this name."""
        shaped = self._shaped.get(name)
        if shaped is None or shaped.shape != shape:
            size = prod(shape)
            if name not in self._held or len(self._held[name]) < size:
                self._held[name] = zeros([size + size // 4 + 1], self.device, dtype)
                self.moves += 1
            shaped = self._shaped[name] = self._held[name][:size].view(shape)
        return shaped

    def length(self, name: str, needed: Tensor) -> int:
        """How long to make a list. With `rooms` that may be more or less than is needed: pad it, or cut it short."""
        return self.rooms.length(name, needed) if self.rooms else int(needed)
