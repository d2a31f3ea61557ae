"""The edits that have been made to a model, in order. A deleted Gaussian is marked with the number of its edit."""

import torch
from torch import Tensor

from ..extent import triple
from ..placement import Placement


class Edits:
    def __init__(self, state: dict[str, Tensor]) -> None:
        rows = state.get("edits.placements", torch.zeros(1, 7)).tolist()
        # After no edit, after one, and so on. Those beyond `count` have been undone.
        self._placements = [Placement(triple(row[:3]), triple(row[3:6]), row[6]) if row[6] else None for row in rows]
        self.count = int(state.get("edits.count", 0))

    def state(self) -> dict[str, Tensor]:
        if len(self._placements) == 1:
            return {}
        rows = [[*each.up, *each.origin, each.scale] if each else [0] * 7 for each in self._placements]
        return {"edits.placements": torch.tensor(rows, dtype=torch.float64), "edits.count": torch.tensor(self.count)}

    @property
    def placement(self) -> Placement | None:
        """None until the scene has been levelled."""
        return self._placements[self.count]

    @property
    def undone(self) -> int:
        return len(self._placements) - 1 - self.count

    def add(self, placement: Placement | None) -> None:
        self.count += 1
        self._placements[self.count :] = [placement]
