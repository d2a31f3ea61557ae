"""Pairs of feature planes, XY·ZT, XZ·YT and YZ·XT, 16 channels to a pair."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..kernels import Kernels, Parameters
from ..kernels.formulas.layout import LANES

TIME = 3
AXES = (((0, 1), (2, TIME)), ((0, 2), (1, TIME)), ((1, 2), (0, TIME)))  # of each pair: along its planes' width and height


@dataclass(frozen=True)
class Plane:
    first: int  # cell
    width: int
    height: int
    across: int  # axis
    down: int

    @property
    def name(self) -> str:
        return "XYZT"[self.across] + "XYZT"[self.down]

    def of(self, cells: Tensor) -> Tensor:
        """[height, width, 16] view."""
        return cells[self.first : self.first + self.width * self.height].view(self.height, self.width, LANES)


class HexPlane:
    """The shape of the planes and the operations on them. The values are the caller's `cells` [cell_count, 16]."""

    def __init__(self, kernels: Kernels, pairs: Sequence[tuple[int, Sequence[int]]], adding: bool = False) -> None:
        """A pair is its place in AXES and its nodes along x, y, z and time. Its readings are multiplied, or added."""
        self._kernels = kernels
        self.pairs = len(pairs)
        self._adding = int(adding)
        self.planes: list[Plane] = []
        used = 0
        for number, sizes in pairs:
            for across, down in AXES[number]:
                self.planes.append(Plane(used, sizes[across], sizes[down], across, down))
                used += sizes[across] * sizes[down]
        self.cell_count = (used // LANES + 2) * LANES  # the last 16, at least, belong to no plane
        self.table = torch.tensor([list(vars(plane).values()) for plane in self.planes]).to(kernels.device, torch.int32)

    def read(self, cells: Tensor, points: Tensor) -> Tensor:
        """[N, 16 × pairs] features at points [N, 4] in the unit cube; 16 divides N. Valid until the next call."""
        out = self._kernels.buffers.get("features", len(points), self.pairs * LANES)
        arguments = (points, cells, self.table, self.pairs, self._adding, out)
        self._kernels.backend.each_row("read_pairs", len(points), self.pairs, *arguments)
        return out

    def read_backward(self, cells: Tensor, points: Tensor, d_out: Tensor, d_cells: Tensor) -> None:
        """Add the gradient of `read` to `d_cells`."""
        arguments = (points, cells, self.table, self.pairs, self._adding, d_out, d_cells)
        self._kernels.backend.each_row("read_pairs_backward", len(points), self.pairs, *arguments, adds=True)

    def resampled(self, cells: Tensor, other: "HexPlane") -> Tensor:
        """The cells of the same pairs at other sizes."""
        result = cells.new_zeros(other.cell_count, LANES)
        for old, new in zip(self.planes, other.planes, strict=True):
            image = old.of(cells).permute(2, 0, 1)[None]
            image = torch.nn.functional.interpolate(image, (new.height, new.width), mode="bilinear", align_corners=True)
            new.of(result).copy_(image[0].permute(1, 2, 0))
        return result

    def time_planes(self, cells: Tensor) -> Iterator[Tensor]:
        """[time, space, 16] views."""
        return (plane.of(cells) for plane in self.planes if plane.down == TIME)

    def pictures(self, cells: Tensor) -> dict[str, np.ndarray]:
        """The first plane of each name as [H, W, 3] from 0 to 1: its three principal components."""
        pictures: dict[str, np.ndarray] = {}
        for plane in self.planes[:6]:
            values = plane.of(cells).flatten(0, 1).cpu()
            values = values - values.mean(0)
            axes = torch.linalg.eigh(values.T @ values).eigenvectors[:, -3:]
            colours = values @ (axes * axes.sum(0).sign())
            colours = 0.5 + 0.5 * torch.tanh(colours / (2 * colours.std() + 1e-9))
            pictures[plane.name] = colours.view(plane.height, plane.width, 3).numpy()
        return pictures


@dataclass(frozen=True)
class Smoothness:
    """A cost: over planes and axes, the sum of mean squared differences times `space` or `time`."""

    space: float
    time: float
    time_order: int  # 1 for differences along time, 2 for second differences
    ranks: Sequence[int] = (LANES,) * 3  # channels that each of the three kinds of pair takes the mean over

    def gradient_matrix(self, plane: Plane) -> sparse.csr_array:
        rank = next(rank for rank, pair in zip(self.ranks, AXES, strict=True) if (plane.across, plane.down) in pair)

        def along(axis: int, size: int, others: int) -> sparse.csr_array:
            differences = sparse.eye_array(size, format="csr")
            for _ in range(self.time_order if axis == TIME else 1):
                differences = differences[1:] - differences[:-1]
            share = 2 * (self.time if axis == TIME else self.space) / (max(differences.shape[0], 1) * others * rank)
            return share * (differences.T @ differences)

        return sparse.kronsum(
            along(plane.across, plane.width, plane.height), along(plane.down, plane.height, plane.width), "csr"
        )


class PlaneOptimizer:
    """Adam on a HexPlane's cells, with the gradient of a smoothness cost folded in."""

    def __init__(
        self,
        kernels: Kernels,
        planes: HexPlane,
        cells: Parameters,
        smoothness: Smoothness,
        live: Callable[[Plane], np.ndarray] = lambda plane: np.ones((plane.height, plane.width), bool),
    ) -> None:
        """Only the cells that are `live` are stepped, so no others may get a gradient."""
        self._kernels = kernels
        self._cells = cells
        self.gradient = torch.zeros_like(cells.values)  # add to it; a step clears it
        self._next = cells.values.clone()  # a cell's neighbours must still read its old value
        entries = 3 + 2 * smoothness.time_order
        parts: list[tuple[np.ndarray, ...]] = []
        stencils: dict[object, tuple[np.ndarray, ...]] = {}
        for plane in planes.planes:
            if (kind := (plane.name, plane.width, plane.height)) not in stencils:
                rows = np.flatnonzero(live(plane))
                matrix = smoothness.gradient_matrix(plane)[rows]
                matrix.eliminate_zeros()
                used = np.arange(entries) < np.diff(matrix.indptr)[:, None]
                indices = np.repeat(rows[:, None], entries, 1)
                weights = np.zeros(used.shape, np.float32)
                indices[used], weights[used] = matrix.indices, matrix.data
                stencils[kind] = rows.astype(np.int32), indices.astype(np.int32), weights
            rows, indices, weights = stencils[kind]
            parts.append((rows + plane.first, indices + plane.first, weights))
        spare = planes.cell_count - 1 - np.arange(-sum(len(part[0]) for part in parts) % LANES, dtype=np.int32)
        parts.append((spare, np.zeros((len(spare), entries), np.int32), np.zeros((len(spare), entries), np.float32)))
        self._stencil = [torch.from_numpy(np.concatenate(each)).to(kernels.device) for each in zip(*parts, strict=True)]

    def adam_step(self, terms: Tensor) -> None:
        """`terms` are those of `adam_terms`, then a factor on the cost."""
        kernels = self._kernels
        cells = self._cells
        count, entries = self._stencil[1].shape
        if kernels.process_group.size > 1:
            live = self._stencil[0].long()
            self.gradient.index_copy_(0, live, kernels.process_group.mean(self.gradient.index_select(0, live)))
        state = (cells.values, cells.exp_avg, cells.exp_avg_sq, self.gradient, terms)
        kernels.backend.each_row("smooth_adam", count, 1, *self._stencil, entries, *state, self._next)
        if kernels.replays:  # a graph knows its tensors by address
            cells.values.copy_(self._next)
        else:
            cells.values, self._next = self._next, cells.values
