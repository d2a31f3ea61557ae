"""The emptiness mask: which cells of the scene's bounds hold something at any time."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..extent import Extent

CELLS = 48  # along the longest side
MIN_OPACITY = 0.25  # summed over a cell's points, at one time


def occupied_cells(extent: Extent, clouds: Iterable[tuple[Tensor, Tensor]]) -> NDArray[np.bool_]:
    """[x, y, z] cells, from the points [N, 3] and opacities [N] at each of several times."""
    size = np.subtract(extent.high, extent.low)
    shape = np.ceil(CELLS * size / size.max()).astype(int)
    occupied = np.zeros(shape, bool)
    for points, opacities in clouds:
        # A border of cells takes what is outside the bounds.
        place = (points - points.new_tensor(extent.low)) * points.new_tensor(shape / size) + 1
        x, y, z = place.nan_to_num_().clamp_(min=0).minimum(points.new_tensor(shape + 1)).long().T
        sums = torch.bincount((x * (shape[1] + 2) + y) * (shape[2] + 2) + z, opacities, int((shape + 2).prod()))
        occupied |= (sums >= MIN_OPACITY).cpu().numpy().reshape(shape + 2)[1:-1, 1:-1, 1:-1]
    return occupied
