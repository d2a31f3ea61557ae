"""HexPlane as a radiance field (Cao and Johnson 2023)."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..antialiasing import Antialiasing
from ..camera import Camera
from ..crop import Crop
from ..extent import Extent
from ..hexplane.batches import PATCH, Batches
from ..hexplane.field import PARTS, Field, padded_rows
from ..hexplane.space import Space
from ..hexplane.trace import BATCH, Trace, trace_picture
from ..hexplane.voxel import Voxel
from ..kernels import Kernels, Parameters
from ..kernels.formulas.layout import LANES
from ..kernels.formulas.marching import READ
from ..kernels.formulas.spaces import BOX
from ..kernels.steps import Given
from ..scenes.frames import Frames, heeded
from ..schedule import Clock
from ..settings import BACKGROUNDS, Settings
from ..splats.picture import Colour, Picture
from ..splats.splats import Cloud
from .exposure import Exposure

LONE_SHARE = 0.19  # nodes along time for each instant, if one camera saw each; more only learn the views by heart
MOST_TIME_NODES = 300
FAR_POWER, FAR_DECAY = 8, 0.01  # how fast the push away from the camera fades with depth, and over the run
SOLID = 0.1  # alpha over half a cell above which a node is exported
OVERLAY_NODES = 96


def grid_at(space: Space, settings: Settings, last_times: int, level: int) -> list[int]:
    """Nodes along x, y, z and time after `level` growths."""
    share = level / len(settings.grow_at) if settings.grow_at else 1.0
    first_times = max(settings.first_time_share * last_times, 2)
    times = round(first_times * (last_times / first_times) ** share)
    if settings.growth == "aligned":  # n becomes 2n - 1, so the old nodes stay
        return [(size - 1) * 2**level + 1 for size in space.grid(settings.first_grid)] + [times]
    return [*space.grid(settings.first_grid * (settings.last_grid / settings.first_grid) ** share), times]


class Radiance:
    count = 0  # of Gaussians
    by_rays = True
    antialiasing: Antialiasing | None = None

    def __init__(self, kernels: Kernels, extent: Extent, settings: Settings, state: dict[str, Tensor]) -> None:
        self._last_times, self._level, self._masks, self._grown_at = state["field.counters"].tolist()
        space = Space.of_tensor(state["field.space"])
        settings = settings.in_space(space.kind == BOX)
        self.extent = extent
        self._settings = settings
        grid = grid_at(space, settings, self._last_times, self._level)
        voxel = Voxel(state["field.voxel"].numpy(), kernels.device)
        parts = (*PARTS, "network") if "field.network.values" in state else ()
        held = {part: Parameters.of_state(state, f"field.{part}", kernels.device) for part in parts}
        self.field = Field(kernels, settings, space, grid, voxel, held)
        if not held:
            self.field.start(Clock(0, 0, settings.seed).random("field"))
        self._batches: Batches | None = None
        self._exposure = Exposure(state, kernels)
        self.workload = 0.0
        self.steps = kernels.steps()

    @classmethod
    def start(cls, kernels: Kernels, extent: Extent, settings: Settings, frames: Frames) -> Self:
        instants = len(frames.instants)
        times = settings.time_nodes or min(
            round(instants * (1 if len(frames) >= 2 * instants else LONE_SHARE)), MOST_TIME_NODES
        )
        state = {
            "field.counters": torch.tensor([max(times, 2), 0, 0, 0]),
            "field.space": Space.choose(settings.space, frames.cameras, extent, frames.has_transparency).tensor(),
            "field.voxel": torch.ones(2, 2, 2, dtype=torch.bool),
        }
        return cls(kernels, extent, settings, state)

    def state(self) -> dict[str, Tensor]:
        state = {
            "field.counters": torch.tensor([self._last_times, self._level, self._masks, self._grown_at]),
            "field.space": self.field.space.tensor(),
            "field.voxel": torch.from_numpy(self.field.voxel.occupied),
        }
        for part, parameters in self.field.held.items():
            state |= parameters.state(f"field.{part}")
        return state | self._exposure.state()

    def draw(
        self, camera: Camera, time: float, background: Colour, crop: Crop | None = None, draft: bool = False
    ) -> Picture:
        return Picture.of(trace_picture(self.field, camera, time, background, crop))

    def contents(self, time: float) -> Cloud:
        """The nodes that are solid at this time, in the colours that they show to the first view."""
        field = self.field
        points = field.voxel.nodes(field.grid[:3]) / (field.kernels.floats(field.grid[:3]) - 1)
        points = points[field.opacity(points, [time]) > SOLID]
        world = field.space.to_world(points)
        colours = torch.empty_like(points)
        for here, there, out in zip(points.split(BATCH), world.split(BATCH), colours.split(BATCH), strict=True):
            headings = torch.nn.functional.normalize(there - there.new_tensor(self.extent.eye))
            timed = torch.nn.functional.pad(here, (0, 1), value=time)
            out.copy_(field.colours(padded_rows(timed), padded_rows(headings))[: len(out)])
        return Cloud(world, colours)

    def clouds(self) -> Iterator[tuple[Tensor, Tensor]]:
        nodes = self.field.voxel.nodes([OVERLAY_NODES] * 3)
        yield self.field.space.to_world(nodes / (OVERLAY_NODES - 1)), torch.ones(len(nodes), device=nodes.device)

    def pictures(self) -> dict[str, np.ndarray]:
        return self.field.planes["density"].pictures(self.field.held["density"].values)

    def step(self, frames: Frames, clock: Clock) -> float:
        settings = self._settings
        kernels = self.field.kernels
        scale = self.extent.scale
        self._batches = self._batches or Batches(frames, settings.importance)
        count = -(-(settings.rays or 0) // LANES) * LANES
        rays, pixels, videos = self._batches.draw(count, clock)
        if settings.depth_smoothness:
            rays = torch.cat([rays, self._batches.patches(settings.patches, self.extent, clock)])
        if settings.random_background or not frames.has_transparency:  # only an opaque field can match on every colour
            backgrounds = kernels.floats(clock.random("background").random((len(rays), 3), np.float32))
        else:
            backgrounds = kernels.floats(BACKGROUNDS[settings.background]).repeat(len(rays), 1)
        inputs: dict[str, Tensor | list[float]] = {
            "rays": rays,
            "pixels": pixels,
            "backgrounds": backgrounds,
            "push": [-clock.decayed((settings.far_prior or 0) / (count * scale), FAR_DECAY)],
            "d_distortion": [(settings.distortion_weight or 0) / count],
            **self.field.rates(clock.step - self._grown_at, clock.decayed(1, settings.field_decay)),
        }
        if self._exposure.applies(frames, settings.exposure):
            inputs |= {"videos": videos, "exposure": [self._exposure.rate(clock)]}
        loss, read, passed = self.steps.run(self._work, None, inputs)
        self.workload = 1 - read / max(passed, 1)
        return loss

    def _work(self, given: Given) -> Tensor:
        """Gives the loss, and how many samples were read and passed."""
        settings = self._settings
        field = self.field
        scale = self.extent.scale
        rays, pixels, backgrounds, count = given["rays"], given["pixels"], given["backgrounds"], len(given["pixels"])
        trace = Trace(field, rays, backgrounds)
        photo = pixels / 255
        if "videos" in given:
            photo[:, :3] *= (gains := self._exposure.gains())[given["videos"]]
        errors = trace.planes[:3, :count].T - backgrounds[:count].lerp(photo[:, :3], photo[:, 3:])
        errors *= heeded(pixels)[:, None]
        loss, skip = field.kernels.check_loss(errors.square().mean()[None])
        if "videos" in given:
            self._exposure.update(given["exposure"] + skip, gains, given["videos"], trace.planes[:3, :count].T, pixels)
        gradients = rays.new_zeros(len(rays), 4)
        gradients[:count, :3] = errors * (2 / errors.numel())
        if settings.far_prior:  # without it, few cameras each get their picture painted just in front of them
            gradients[:count, 3] = given["push"] * (scale / (trace.planes[4, :count] + scale)) ** FAR_POWER
        if settings.depth_smoothness:
            gradients[count:, 3] = settings.depth_smoothness * roughness_gradient(trace.planes[4, count:], scale)
        trace.backward(gradients, given["d_distortion"])
        field.adam_step({part: given[part] + skip for part in field.held})
        return torch.cat([loss, trace.totals[READ:]])

    def maintain(self, frames: Frames, clock: Clock) -> list[str]:
        due = ["grow grid"] * (self._level < bisect_right(self._settings.grow_at, clock.progress))
        if self._masks < (masks := bisect_right(self._settings.mask_at, clock.progress)):
            self._masks = masks
            due = [*due, "update mask"]
        for name in due:
            self.actions()[name](clock)
        return due

    def rewind(self, frames: Frames, clock: Clock) -> None:
        level, masks = (bisect_right(marks, clock.progress) for marks in (self._settings.grow_at, self._settings.mask_at))
        if masks < self._masks:  # a mask only ever shrinks
            self.field = self.field.unmasked()
            self._masks = masks
        if level < self._level:
            self._regrid(level, clock)
        self.steps.forget()

    def cap(self, count: int) -> None:
        """It has no Gaussians."""

    def actions(self) -> dict[str, Callable[[Clock], str]]:
        return {"update mask": self.update_mask, "grow grid": self.grow_grid}

    def update_mask(self, clock: Clock) -> str:
        self.field = self.field.masked()
        self.field.kernels.buffers.clear()  # they grew to hold the samples of an untrained fog
        self.steps.forget()
        return f"The mask leaves {self.field.voxel.occupied.mean():.1%} of the grid occupied."

    def grow_grid(self, clock: Clock) -> str:
        if self._level == len(self._settings.grow_at):
            return f"The grid is already at its last size, {'×'.join(map(str, self.field.grid))}."
        self._regrid(self._level + 1, clock)
        return f"The grid is now {'×'.join(map(str, self.field.grid))}."

    def _regrid(self, level: int, clock: Clock) -> None:
        self.field = self.field.regridded(grid_at(self.field.space, self._settings, self._last_times, level))
        self._level = level
        self._grown_at = clock.step
        self.steps.forget()


def roughness_gradient(depths: Tensor, scale: float) -> Tensor:
    """Of the mean squared difference between neighbouring depths in square patches (RegNeRF, Niemeyer et al. 2022).

    Depths are squeezed into 0 to 1 first, or the sky would be all that counts.
    """
    depths = depths.clone().requires_grad_()
    patches = (depths / (depths + scale)).view(-1, PATCH, PATCH)
    return torch.autograd.grad(patches.diff(dim=1).square().mean() + patches.diff(dim=2).square().mean(), depths)[0]
