"""Where things move in front of fixed cameras, and how fast: their moving pixels, triangulated at each instant."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..camera import Array, Camera
from ..extent import Extent
from ..scenes.frames import Frames
from ..scenes.moving import colours_of, median_picture, moving_pixels

SIDE = 320  # pixels along the longer side of the photos that are compared, at least
MEDIAN_OF = 15  # instants
MOST_CAMERAS = 32
RAYS_A_PIXEL, MOST_RAYS = 2, 8000  # tried at an instant, for each moving pixel of an average camera
DEPTHS, FINER = 40, 8  # tried along a ray; then round the best of those
LIKE = 0.15  # sum of differences in red, green and blue at which two colours are half alike
AGAINST = 1.5  # what a camera that sees its background there counts against a point; one that agrees counts 1 for it
AGREEING = 0.2  # share of the cameras that see a point by which those for it must prevail
NEIGHBOURS, ROUNDS = 48, 8  # that share a velocity, and of matching one instant to the next
OVERSHOOT = 1.7  # the closest point is never as far off as the right one
COLOUR_WEIGHT = 0.15  # scene scales from black to white, in that matching


@dataclass(frozen=True)
class Seeds:
    time: float
    points: Array  # [N, 3]
    colours: Array  # [N, 3] 0 to 1
    velocities: Array  # [N, 3] world units in the whole of time


class Instant:
    """The photos of one instant, as one list of pixels."""

    def __init__(self, cameras: list[Camera], pixels: list[Tensor]) -> None:
        """Pixels are [H, W, 4]: red, green, blue, and 1 where they move."""
        self._pixels = torch.cat([each.flatten(0, 1) for each in pixels])
        self._planes = self._pixels.T.contiguous()
        floats = self._pixels.new_tensor
        lenses = np.array([[[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]] for c in cameras])
        self._pixel_from_ray = floats(lenses @ [camera.axes for camera in cameras])
        self._eyes = floats(np.array([camera.eye for camera in cameras]))
        self._sizes = floats([[camera.width, camera.height] for camera in cameras])
        self._starts = floats(np.cumsum([0, *(each[..., 0].numel() for each in pixels[:-1])]), dtype=torch.long)

    def seeds(self, extent: Extent, random: np.random.Generator) -> tuple[Array, Array]:
        """Points and colours: of some moving pixels, each at the depth where the other cameras agree most."""
        moving = self._planes[3].nonzero()[:, 0]
        count = min(int(RAYS_A_PIXEL * len(moving) / len(self._eyes)), MOST_RAYS)
        chosen = moving[np.sort(random.choice(len(moving), count, replace=False))]
        owners = torch.searchsorted(self._starts, chosen, right=True) - 1
        within = chosen - self._starts[owners]
        widths = self._sizes[owners, 0].long()
        places = torch.stack([within % widths + 0.5, within // widths + 0.5, torch.ones_like(within)], 1)
        rays = (self._pixel_from_ray.inverse()[owners] @ places[..., None])[..., 0]
        eyes = self._eyes[owners]
        colours = self._pixels[chosen, :3]

        near = max(extent.closest / 2, 0.1 * extent.scale)
        far = extent.scale + float(np.linalg.norm(np.subtract(extent.high, extent.low))) / 3
        depths = (near**0.5 + torch.linspace(0, 1, DEPTHS, device=eyes.device) * (far**0.5 - near**0.5)).square()
        best, _ = self._best(eyes, rays, colours, depths.expand(count, -1))
        around = torch.linspace(-1, 1, FINER, device=eyes.device) * (far**0.5 - near**0.5) / DEPTHS
        best, share = self._best(eyes, rays, colours, (best.sqrt()[:, None] + around).square())
        kept = share > AGREEING
        return (eyes + best[:, None] * rays)[kept].double().cpu().numpy(), colours[kept].double().cpu().numpy()

    def _best(self, eyes: Tensor, rays: Tensor, colours: Tensor, depths: Tensor) -> tuple[Tensor, Tensor]:
        """For each ray, the best of its depths [N, D], and the share of the cameras by which it prevails."""
        votes = torch.full_like(depths, -1.0)  # a ray's own camera always agrees
        seeing = torch.zeros_like(depths)
        for matrix, eye, (width, height), start in zip(
            self._pixel_from_ray, self._eyes, self._sizes.tolist(), self._starts.tolist(), strict=True
        ):
            x, y, z = torch.addcmul((matrix @ (eyes - eye).T)[..., None], (matrix @ rays.T)[..., None], depths)
            x, y = x.div_(z), y.div_(z)
            inside = (z > 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
            places = y.floor_().mul_(width).add_(x.floor_()).masked_fill_(~inside, 0).int().add_(start).flatten()
            red, green, blue, moves = (plane.index_select(0, places).view_as(depths) for plane in self._planes)
            gap = (
                red.sub_(colours[:, :1])
                .abs_()
                .add_(green.sub_(colours[:, 1:2]).abs_())
                .add_(blue.sub_(colours[:, 2:]).abs_())
            )
            alike = gap.div_(LIKE).square_().add_(1).reciprocal_()
            votes += torch.lerp(AGAINST * (alike - 1), alike, moves).mul_(inside)
            seeing += inside
        most, place = votes.max(1, keepdim=True)
        return depths.gather(1, place)[:, 0], (most / seeing.gather(1, place).clamp_min(4))[:, 0]


def seeds_of(frames: Frames, extent: Extent, random: np.random.Generator, report: Callable[[float], None]) -> list[Seeds]:
    """For each instant that three cameras show."""
    videos = frames.videos[:: -(-len(frames.videos) // MOST_CAMERAS)]
    factor = max(frames.cameras[0].width, frames.cameras[0].height) // SIDE
    frames.load(index for video in videos for index in video)

    def photo(index: int) -> Tensor:
        return frames.shot(index, factor)[1]

    medians = {frames.video_of[v[0]]: median_picture([photo(k) for k in v[:: -(-len(v) // MEDIAN_OF)]]) for v in videos}
    in_order = sorted((index for video in videos for index in video), key=frames.times.__getitem__)
    found = []
    for time, group in groupby(in_order, frames.times.__getitem__):
        report(float(time))
        cameras, pixels = [], []
        for index in group:
            camera, shown = frames.shot(index, factor)
            moves = moving_pixels(shown, medians[frames.video_of[index]])
            cameras.append(camera)
            pixels.append(torch.cat([colours_of(shown) / 255, moves[..., None]], 2))
        if len(cameras) >= 3:
            points, colours = Instant(cameras, pixels).seeds(extent, random)
            if len(points) > NEIGHBOURS:
                found.append(Seeds(float(time), points, colours, np.zeros_like(points)))
    return with_velocities(found, extent.scale)


def with_velocities(instants: list[Seeds], scale: float) -> list[Seeds]:
    """By iterated closest points, in place and colour, towards the instants before and after."""
    trees = [KDTree(np.hstack([each.points / scale, COLOUR_WEIGHT * each.colours])) for each in instants]
    result = []
    for place, seeds in enumerate(instants):
        others = [k for k in (place - 1, place + 1) if 0 <= k < len(instants)]
        neighbours = trees[place].query(trees[place].data, NEIGHBOURS)[1]
        velocities = seeds.velocities
        for _ in range(ROUNDS * bool(others)):
            estimates = []
            for k in others:
                elapsed = instants[k].time - seeds.time
                expected = np.hstack([(seeds.points + elapsed * velocities) / scale, COLOUR_WEIGHT * seeds.colours])
                estimates.append((instants[k].points[trees[k].query(expected)[1]] - seeds.points) / elapsed)
            velocities = velocities + OVERSHOOT * (np.mean(estimates, 0) - velocities)[neighbours].mean(1)
        result.append(replace(seeds, velocities=velocities))
    return result
