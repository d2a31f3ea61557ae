"""Working memory that is kept from step to step."""

from math import prod

import torch
from torch import Tensor

from ..memory import zeros

HEADROOM = 1.25  # a list's capacity over the longest that it has been
NEARLY_FULL, FAR_TOO_LARGE = 0.95, 0.7  # shares of its capacity
FIRST_REVIEW = 256  # lengths noted before a look at whether a capacity can shrink


def _capacity_for(length: int) -> int:
    return int(HEADROOM * length) + 16


class Capacities:
    """Fixed sizes for the lists whose length only the device knows, so that a step need not wait to hear it."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.needs: dict[str, Tensor] = {}  # the true lengths in the step that is being run
        self.waits = True  # for those lengths, so that nothing overflows
        self._recent: dict[str, tuple[int, int]] = {}  # how many lengths have been noted, and the longest
        self._review = FIRST_REVIEW

    def length(self, name: str, needed: Tensor) -> int:
        self.needs[name] = needed
        if self.waits and (length := int(needed)) >= NEARLY_FULL * self.sizes.get(name, 0):
            self.sizes[name] = _capacity_for(length)
        return self.sizes[name]

    def note(self, name: str, needed: int) -> None:
        """Make the capacity fit a length that a step turned out to need. After each shrinking it waits longer to shrink
        again, so that a few heavy views among many do not overflow at every visit."""
        if name not in self.sizes:
            return
        noted, longest = self._recent.get(name, (0, 0))
        noted = noted + 1
        longest = max(longest, needed)
        if needed >= NEARLY_FULL * self.sizes[name]:
            self.sizes[name] = _capacity_for(longest)
        elif noted >= self._review and _capacity_for(longest) < FAR_TOO_LARGE * self.sizes[name]:
            self.sizes[name], self._review, noted = _capacity_for(longest), 2 * self._review, 2 * self._review
        self._recent[name] = (noted, longest) if noted < self._review else (0, 0)


class Buffers:
    """Named, uninitialised tensors. Asking the system for fresh pages at every step would cost as much as a kernel."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.moves = 0  # how often a name has been given other memory
        self.capacities: Capacities | None = None  # during a step that may be replayed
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
        """How long to make a list. With `capacities` that may be more or less than is needed."""
        return self.capacities.length(name, needed) if self.capacities else int(needed)
