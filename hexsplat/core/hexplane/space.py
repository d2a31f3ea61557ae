"""The coordinates that a radiance field's planes span. `kernels.formulas.spaces` has the map into them."""

from dataclasses import dataclass
from math import ceil, pi, sqrt
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..camera import Array, Camera, unit
from ..errors import UserError
from ..extent import Extent
from ..kernels.formulas.spaces import BOX, LAST_U, NDC, SPHERICAL

KINDS = {"box": BOX, "ndc": NDC, "spherical": SPHERICAL}
FORWARD = 0.85  # cosine of the most that a camera of a forward-facing capture turns from their mean
CORE = 0.6  # of the cameras' distance: the radius that takes up half of the spherical grid
NDC_DEPTH = 0.6  # nodes along z for each along the picture's longer side


@dataclass(frozen=True, eq=False)
class Space:
    kind: int
    local_from_world: Array  # [3, 4]
    aspect: Array  # [3] how the nodes are shared among the axes; a box's size in the world
    nearest: float  # depth at which rays start

    @classmethod
    def choose(cls, name: str, cameras: list[Camera], extent: Extent, transparent: bool) -> Self:
        """For "auto": a box round an object that is cut out, NDC if the cameras all face one way, else spherical."""
        forwards = np.array([camera.axes[2] for camera in cameras])
        least = (forwards @ forwards.mean(0)).min() / (np.linalg.norm(forwards.mean(0)) + 1e-9)
        if name == "auto":
            name = "box" if transparent else "ndc" if least > FORWARD else "spherical"
        if name == "box":
            size = np.subtract(extent.high, extent.low)
            return cls(BOX, np.column_stack([np.eye(3), np.negative(extent.low)]) / size[:, None], size, 0.01 * extent.scale)
        if name == "spherical":
            seam = np.subtract(extent.focus, extent.eye)  # longitude wraps on the far side
            across = unit(np.cross(seam + 1e-6 * cameras[0].axes[1], extent.up))
            axes = np.array([np.cross(across, extent.up), across, extent.up]) / (CORE * np.linalg.norm(seam))
            return cls(SPHERICAL, np.column_stack([axes, -axes @ extent.focus]), np.array([2.0, 1, 1]), extent.closest)
        if least < 0.5:
            raise UserError("--space ndc needs cameras that all face one way, and these do not.")
        return cls._ndc(cameras, extent)

    @classmethod
    def _ndc(cls, cameras: list[Camera], extent: Extent) -> Self:
        """The frustum of a mean camera, widened until it holds what the others see."""
        eye = np.mean([c.eye for c in cameras], 0)
        _, down, forward = np.mean([c.axes for c in cameras], 0)
        axes = Camera.looking_at(eye, eye + forward, -down, 1.0, 1, 1).axes / extent.closest
        corners = [
            c.unproject(x, y, depth)
            for c in cameras
            for depth in (1.5 * extent.closest, 1e3 * extent.closest)
            for x in (0, c.width)
            for y in (0, c.height)
        ]
        local = (corners - eye) @ axes.T
        slopes = (local[:, :2] / local[:, 2:].clip(1)).clip(-3, 3)
        low = slopes.min(0)
        size = np.ptp(slopes, axis=0)
        axes[:2] = (axes[:2] - low[:, None] * axes[2]) / size[:, None]
        return cls(NDC, np.column_stack([axes, -axes @ eye]), np.append(size, NDC_DEPTH * size.max()), 0.01 * extent.scale)

    def tensor(self) -> Tensor:
        return torch.tensor([self.kind, *self.local_from_world.ravel(), *self.aspect, self.nearest], dtype=torch.float64)

    @classmethod
    def of_tensor(cls, tensor: Tensor) -> Self:
        values = tensor.cpu().numpy()
        return cls(int(values[0]), values[1:13].reshape(3, 4), values[13:16], float(values[16]))

    def grid(self, side: float) -> list[int]:
        """Nodes along x, y and z, as many in all as a cube of this side has."""
        sizes: list[int] = np.maximum(np.round(side * self.aspect / np.cbrt(self.aspect.prod())), 2).astype(int).tolist()
        return sizes

    def cell(self, grid: list[int]) -> float:
        """The length of a cell in u."""
        return 1 / ((max(grid[:3]) if self.kind == BOX else grid[2]) - 1)

    def most_samples(self, stride: float) -> int:
        return ceil({BOX: sqrt(3), NDC: 1, SPHERICAL: 2}[self.kind] / stride) + 1

    def to_world(self, points: Tensor) -> Tensor:
        """[N, 3] from the unit cube."""
        x, y, z = points.T
        if self.kind == NDC:
            points = torch.stack([x, y, torch.ones_like(z)], 1) / (1 - z.clamp(max=LAST_U))[:, None]
        elif self.kind == SPHERICAL:
            longitude = (2 * x - 1) * pi
            colatitude = y * pi
            radius = z / (1 - z.clamp(max=LAST_U))
            flat = radius * colatitude.sin()
            points = torch.stack([flat * longitude.cos(), flat * longitude.sin(), radius * colatitude.cos()], 1)
        world_from_local = points.new_tensor(np.linalg.inv(np.vstack([self.local_from_world, [0, 0, 0, 1]]))[:3])
        return points @ world_from_local[:, :3].T + world_from_local[:, 3]
