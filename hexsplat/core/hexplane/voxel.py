"""A radiance field's emptiness voxel: the nodes of the unit cube near which there is something at some time."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from .planes import TIME, Plane

MOST_NODES = 256**3
PIECE = 1 << 20  # nodes measured at a time


class Voxel:
    def __init__(self, occupied: NDArray[np.bool_], device: torch.device) -> None:
        self.occupied = occupied  # [x, y, z]; a sample is skipped unless its nearest node is
        gaps = ndimage.distance_transform_cdt(~occupied).clip(0, 127).astype(np.int8)
        self.gaps = torch.from_numpy(gaps).to(device)

    def nodes(self, sizes: Sequence[int]) -> Tensor:
        """[N, 3] indices of the nodes of another grid that are not skipped."""
        nearest = (
            np.linspace(0, old - 1, new).round().astype(int) for old, new in zip(self.occupied.shape, sizes, strict=True)
        )
        return torch.from_numpy(self.occupied[np.ix_(*nearest)]).to(self.gaps.device).nonzero().int()

    def updated(self, grid: Sequence[int], opacity: Callable[[Tensor], Tensor], least: float) -> Self:
        """Keep, of what is occupied, the nodes whose opacity reaches `least`, and their 26 neighbours.

        A field that has learned little is faint everywhere, so the threshold is never above the mean.
        """
        shrink = min((MOST_NODES / prod(grid)) ** (1 / 3), 1)
        sizes = [max(int(size * shrink), 2) for size in grid]
        nodes = self.nodes(sizes)
        opacities = torch.cat([opacity(piece / (piece.new_tensor(sizes) - 1)) for piece in nodes.split(PIECE)])
        occupied = np.zeros(sizes, bool)
        occupied[*nodes[opacities >= min(least, 0.999 * opacities.mean().item())].cpu().numpy().T] = True
        return type(self)(ndimage.maximum_filter(occupied, 3), self.gaps.device) if occupied.any() else self

    def reached(self, plane: Plane) -> NDArray[np.bool_]:
        """[height, width] the plane's cells that a sample which is not skipped may read."""

        def touches(axis: int, size: int) -> NDArray[np.float32]:
            own = self.occupied.shape[axis]
            apart = np.abs(np.linspace(0, 1, size)[:, None] - np.linspace(0, 1, own))
            return (apart <= 1.01 / (size - 1) + 0.5 / (own - 1)).astype(np.float32)

        shadow = self.occupied.any(tuple({0, 1, 2} - {plane.across, plane.down}))
        across = touches(plane.across, plane.width) @ shadow
        if plane.down == TIME:
            return np.broadcast_to(across > 0, (plane.height, plane.width))
        return touches(plane.down, plane.height) @ across.T > 0
