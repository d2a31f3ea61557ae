"""Working memory that is kept from step to step."""

from math import prod

import torch
from torch import Tensor


class Buffers:
    """Named, uninitialised tensors. Asking the system for fresh pages at every step would cost as much as a kernel."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._held: dict[str, Tensor] = {}
        self._shaped: dict[str, Tensor] = {}

    def clear(self) -> None:
        self._held.clear()
        self._shaped.clear()

    def get(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A tensor that shares memory with the last one of this name."""
        shaped = self._shaped.get(name)
        if shaped is None or shaped.shape != shape:
            size = prod(shape)
            if name not in self._held or len(self._held[name]) < size:
                self._held[name] = torch.empty(size + size // 4 + 1, dtype=dtype, device=self.device)
            shaped = self._shaped[name] = self._held[name][:size].view(shape)
        return shaped
