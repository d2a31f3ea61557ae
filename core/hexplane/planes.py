"""Three pairs of feature planes, XY·ZT, XZ·YT and YZ·XT, at several resolutions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..kernels import Kernels
from ..kernels.formulas.layout import LANES

TIME = 3
AXES = ((0, 1), (2, TIME), (0, 2), (1, TIME), (1, 2), (0, TIME))  # along each plane's width and height; pairs adjoin
STENCIL = 7  # most cells in one cell's smoothness gradient: itself, two along space, four along time


@dataclass(frozen=True)
class Plane:
    first: int  # cell
    width: int
    height: int
    across: int  # axis
    down: int

    def of(self, cells: Tensor) -> Tensor:
        """[height, width, 16] view."""
        return cells[self.first : self.first + self.width * self.height].view(self.height, self.width, LANES)


class HexPlane:
    """The shape of the planes and the operations on them. The values are the caller's `cells` [cell_count, 16]."""

    def __init__(self, kernels: Kernels, levels: Sequence[Sequence[int]]) -> None:
        """Each level is the cells along x, y, z and time: multiples of 4."""
        self._kernels = kernels
        self.planes: list[Plane] = []
        self.cell_count = 0
        for sizes in levels:
            for across, down in AXES:
                self.planes.append(Plane(self.cell_count, sizes[across], sizes[down], across, down))
                self.cell_count += sizes[across] * sizes[down]
        self.pairs = len(self.planes) // 2
        self._table = torch.tensor([list(vars(plane).values()) for plane in self.planes]).to(kernels.device, torch.int32)

    def read(self, cells: Tensor, points: Tensor) -> Tensor:
        """[N, 16 × pairs] products at points [N, 4] in the unit cube; 16 divides N."""
        out = cells.new_empty(len(points), self.pairs * LANES)
        self._kernels.backend.each_row("read_pairs", len(points), self.pairs, points, cells, self._table, self.pairs, out)
        return out

    def read_backward(self, cells: Tensor, points: Tensor, d_out: Tensor, d_cells: Tensor) -> None:
        """Add the gradient of `read` to `d_cells`."""
        arguments = (points, cells, self._table, self.pairs, d_out, d_cells)
        self._kernels.backend.each_row("read_pairs_backward", len(points), self.pairs, *arguments, adds=True)

    def smoothness_stencil(self, space: float, time: float) -> tuple[Tensor, Tensor]:
        """Indices and weights with which `Kernels.mix` gives the gradient of the smoothness cost.

        The cost sums, over planes and axes, the mean squared difference along space times `space`, and the mean
        squared second difference along time times `time`.
        """

        def along(axis: int, size: int, others: int) -> sparse.csr_array:
            differences = sparse.csr_array(np.diff(np.eye(size), 2 if axis == TIME else 1, axis=0))
            share = 2 * (time if axis == TIME else space) / (differences.shape[0] * others * LANES)
            return share * (differences.T @ differences)

        blocks = [sparse.kronsum(along(p.across, p.width, p.height), along(p.down, p.height, p.width)) for p in self.planes]
        matrix = sparse.block_diag(blocks, "csr")
        matrix.eliminate_zeros()
        used = np.arange(STENCIL) < np.diff(matrix.indptr)[:, None]
        indices, weights = np.zeros(used.shape, np.int32), np.zeros(used.shape, np.float32)
        indices[used], weights[used] = matrix.indices, matrix.data
        return torch.from_numpy(indices).to(self._kernels.device), torch.from_numpy(weights).to(self._kernels.device)

    def time_planes(self, cells: Tensor) -> Iterator[Tensor]:
        """[time, space, 16] views."""
        return (plane.of(cells) for plane in self.planes if plane.down == TIME)
