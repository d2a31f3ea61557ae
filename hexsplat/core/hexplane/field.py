"""A radiance field: a HexPlane of density, one of appearance, and the shader."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..crop import Crop, cube_from_world
from ..kernels import Kernels, Parameters, adam_terms
from ..kernels.formulas.density import COPIES
from ..kernels.formulas.layout import LANES, PADDING
from ..settings import Settings
from .planes import HexPlane, PlaneOptimizer, Smoothness
from .shader import Shader
from .space import Space
from .voxel import Voxel

ADAM = (0.99, 1e-8)  # beta 2 and epsilon
PARTS = ("density", "appearance")


def chunks_of(ranks: tuple[int, ...]) -> list[tuple[int, int]]:
    """The pairs of 16 channels that hold these ranks: which of the three each is, and how many channels it uses."""
    return [
        (k, min(rank - first, LANES))
        for first in range(0, max(ranks), LANES)
        for k, rank in enumerate(ranks)
        if rank > first
    ]


def used_channels(ranks: tuple[int, ...]) -> Tensor:
    """[pairs, 16] 1 for a channel within its rank."""
    return (torch.arange(LANES) < torch.tensor(chunks_of(ranks))[:, 1:]).float()


class Field:
    """At one grid and with one voxel; either change makes a new `Field` from the old one's parameters."""

    def __init__(
        self, kernels: Kernels, settings: Settings, space: Space, grid: list[int], voxel: Voxel, held: dict[str, Parameters]
    ) -> None:
        """`grid` is the nodes along x, y, z and time. `held` has the two PARTS and "network", or is empty until `start`."""
        self.kernels = kernels
        self.settings = settings
        self.space = space
        self.grid = grid
        self.voxel = voxel
        self.held = held
        self._ranks = dict(zip(PARTS, (settings.density_ranks, settings.appearance_ranks), strict=True))
        adding, multiplied = settings.within_pairs == "sum", settings.across_pairs == "multiply"
        self.planes = {
            part: HexPlane(kernels, [(k, grid) for k, _ in chunks_of(self._ranks[part])], adding) for part in PARTS
        }
        self._tied = 1 if settings.across_pairs == "concatenate" else 3  # pairs that share a weight of the projections
        self._basis_size = self.planes["density"].pairs // self._tied * LANES
        self._shader_at = -(-self._basis_size // PADDING) * PADDING  # the network is the density's basis, then the shader
        self._shader = Shader(kernels, settings, self.planes["appearance"].pairs // self._tied * LANES)
        chunks = (-(-rank // LANES) for rank in settings.density_ranks)
        shape = [space.kind, *grid, *chunks, adding, multiplied, settings.activation == "softplus", *voxel.occupied.shape]
        self._shape = torch.tensor(shape, dtype=torch.int32, device=kernels.device)
        self.stride = settings.stride * space.cell(grid)
        for part, parameters in held.items():
            if len(parameters.values) != (
                self.planes[part].cell_count if part in PARTS else self._shader_at + self._shader.size
            ):
                raise ValueError(f"the {part} does not have the size that the settings give it")

    def start(self, random: np.random.Generator) -> None:
        """Planes of faint noise; a product of six needs its factors nearer to 1."""
        mean, deviation = (0.5, 0.9) if self.settings.across_pairs == "multiply" else (0.0, 0.1)
        if self.settings.across_pairs == "multiply" and self.settings.within_pairs == "sum":
            mean, deviation = mean / 2, deviation / 2
        used = {part: used_channels(ranks) for part, ranks in self._ranks.items()}
        for part, planes in self.planes.items():
            cells = torch.from_numpy(random.standard_normal((planes.cell_count, LANES), np.float32)) * deviation + mean
            for k, plane in enumerate(planes.planes):
                plane.of(cells).mul_(used[part][k // 2])
            self.held[part] = Parameters(cells.to(self.kernels.device))
        basis, channels = (used[part][:: self._tied].flatten() for part in PARTS)
        network = torch.cat([basis, torch.zeros(self._shader_at - len(basis)), self._shader.untrained(channels, random)])
        self.held["network"] = Parameters(network.to(self.kernels.device))

    def regridded(self, grid: list[int]) -> "Field":
        """The same field on other planes, with Adam started afresh."""
        field = Field(self.kernels, self.settings, self.space, grid, self.voxel, {})
        for part, planes in self.planes.items():
            field.held[part] = Parameters(planes.resampled(self.held[part].values, field.planes[part]))
        field.held["network"] = Parameters(self.held["network"].values)
        return field

    def masked(self) -> "Field":
        """The same field with its voxel brought up to date. Features are linear between nodes, so those are the times."""
        times = np.linspace(0, 1, min(self.grid[3], self.settings.mask_times)).tolist()
        voxel = self.voxel.updated(self.grid[:3], lambda points: self.opacity(points, times), self.settings.mask_above)
        return Field(self.kernels, self.settings, self.space, self.grid, voxel, self.held)

    def unmasked(self) -> "Field":
        voxel = Voxel(np.ones((2, 2, 2), bool), self.kernels.device)
        return Field(self.kernels, self.settings, self.space, self.grid, voxel, self.held)

    def course(self, crop: Crop | None) -> Tensor:
        """The argument `space` of the formulas."""
        space = self.space
        lengths = (space.nearest, space.aspect.max(), self.stride, self.settings.shade_above)
        return self.kernels.floats(np.concatenate([space.local_from_world.ravel(), lengths, cube_from_world(crop).ravel()]))

    @cached_property
    def whole_course(self) -> Tensor:
        return self.course(None)

    def density(self) -> tuple[Tensor, ...]:
        """The arguments `shape, cells, pairs, basis` of the formulas."""
        basis = self.held["network"].values[: self._basis_size].view(-1, 1, LANES).expand(-1, self._tied, -1).contiguous()
        return self._shape, self.held["density"].values, self.planes["density"].table, basis

    def opacity(self, points: Tensor, times: list[float]) -> Tensor:
        """[N] at points [N, 3] of the cube: the greatest, over the times, alpha of half a cell."""
        padded = padded_rows(points)
        floats = self.kernels.floats
        out = points.new_zeros(len(padded))
        half = floats([self.space.cell(self.grid) / 2])
        self.kernels.backend.each_row(
            "densest", len(padded), 1, padded, floats(times), len(times), *self.density(), half, out
        )
        return out[: len(points)]

    def colours(self, points: Tensor, headings: Tensor) -> Tensor:
        """[N, 3] at points [N, 4] seen along unit headings [N, 3]; 16 divides N."""
        features = self.planes["appearance"].read(self.held["appearance"].values, points)
        return self._shader.shade(self.held["network"].values[self._shader_at :], features, headings)

    @cached_property
    def _optimizers(self) -> dict[str, PlaneOptimizer]:
        # Total variation is twice the mean squared differences.
        costs = {
            part: Smoothness(2, 2 * self.settings.time_variation, self.settings.time_order, ranks)
            for part, ranks in self._ranks.items()
        }
        return {p: PlaneOptimizer(self.kernels, self.planes[p], self.held[p], costs[p], self.voxel.reached) for p in PARTS}

    @cached_property
    def _d_network(self) -> Tensor:
        return torch.zeros_like(self.held["network"].values)

    def colours_backward(self, points: Tensor, d_colours: Tensor) -> None:
        """For the last call of `colours`."""
        d_features = self._shader.shade_backward(d_colours, self._d_network[self._shader_at :])
        d_cells = self._optimizers["appearance"].gradient
        self.planes["appearance"].read_backward(self.held["appearance"].values, points, d_features, d_cells)

    def density_backward(self, points: Tensor, d_features: Tensor) -> None:
        pairs = self.planes["density"].pairs
        d_basis = points.new_zeros(pairs, COPIES, LANES)
        arguments = (points, d_features, *self.density(), self._optimizers["density"].gradient, d_basis)
        self.kernels.backend.each_row("density_backward", len(points), pairs, *arguments, adds=True)
        repeats = 3 if self.settings.across_pairs == "multiply" else 1  # each factor of a product reports all of it
        self._d_network[: self._basis_size] = d_basis.view(-1, self._tied * COPIES, LANES).sum(1).flatten() / repeats

    def rates(self, step: int, decay: float) -> dict[str, list[float]]:
        """For Adam's step, counted from the last change of grid, with the rates and the variation's weight times `decay`."""
        settings = self.settings
        planes = adam_terms(decay * self.settings.field_rate, step, *ADAM)
        variations = zip(PARTS, (settings.density_variation, settings.appearance_variation), strict=True)
        rates = {part: [*planes, decay * (variation or 0)] for part, variation in variations}
        return rates | {"network": adam_terms(decay * settings.shader_rate, step, *ADAM)}

    def adam_step(self, rates: dict[str, Tensor]) -> None:
        for part in PARTS:
            self._optimizers[part].adam_step(rates[part])
        self.held["network"].adam_step(self.kernels, self._d_network, rates["network"])


def padded_rows(values: Tensor) -> Tensor:
    """With rows of zeros added until 16 divides their number."""
    return torch.nn.functional.pad(values, (0, 0, 0, -len(values) % LANES)).contiguous()
