"""Choosing the rays that a step of a radiance field learns from."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..kernels.formulas.marching import RAY_JITTER
from ..scenes.extent import Extent
from ..scenes.frames import Frames
from ..schedule import Clock
from .trace import lens_of, rays_of

PATCH = 8  # pixels a side, of a patch from an unseen pose

# For video from fixed cameras (Li et al. 2022, with the constants of HexPlane's release).
STAGES = (300 / 650, 550 / 650)  # fractions of the run at which the first two end
GAMMAS = (0.001, 0.02)
KEY_EVERY = 30  # frames; a short video has ten key frames instead
NEARBY = 25  # frames
FLOORS = (0.05, 0.05, 0.1)  # least weight in each stage; pixels that never change would otherwise never be drawn
CANDIDATES = 8  # pixels weighed for each one chosen
MEDIAN_FRAMES = 15


class Batches:
    """Pixels are drawn evenly from all views, or by importance if fixed cameras each saw several instants."""

    def __init__(self, frames: Frames, importance: bool) -> None:
        self._frames, device = frames, frames.pixels.device
        self._lenses = torch.from_numpy(np.array(list(map(lens_of, frames.cameras, frames.times.tolist())))).to(device)
        self._widths = torch.tensor([camera.width for camera in frames.cameras], device=device)
        self._video_of = torch.from_numpy(frames.video_of).to(device)
        self._sizes = np.array([camera.width * camera.height for camera in frames.cameras])
        self._video = _Video(frames) if importance and frames.from_fixed_cameras else None

    def draw(self, count: int, clock: Clock) -> tuple[Tensor, Tensor, Tensor]:
        """Rays [count, RAY], their pixels [count, 4] as 8-bit RGBA, and their views' places in `Frames.videos`."""
        random, video, device = clock.random("rays"), self._video, self._widths.device
        stage = int(np.searchsorted(STAGES, clock.progress, "right"))
        pool = video.key_frames if video and stage == 0 else np.arange(len(self._frames))
        views = np.sort(random.choice(pool, count * CANDIDATES if video else count))
        pixels = (random.random(len(views)) * self._sizes[views]).astype(np.int64)
        chosen = torch.from_numpy(np.stack([views, pixels, self._frames.starts[views] + pixels])).to(device)
        if video:
            # Resampling a few candidates needs no map of weights, which would be as large as the video.
            mass = video.weights(views, pixels, stage, random).cumsum(0)
            marks = (torch.arange(count, device=device) + random.random()) * (mass[-1] / count)
            chosen = chosen[:, torch.searchsorted(mass, marks).clamp_(max=len(mass) - 1)]
        rays = rays_of(self._lenses.index_select(0, chosen[0]), chosen[1], self._widths[chosen[0]])
        rays[:, RAY_JITTER] = torch.from_numpy(random.random(count, np.float32)).to(device)
        return rays, self._frames.pixels.index_select(0, chosen[2]), self._video_of[chosen[0]]

    def patches(self, count: int, extent: Extent, clock: Clock) -> Tensor:
        """[count × PATCH², RAY] rays from poses between a training camera and a near one, looking about at the focus."""
        random, cameras, lenses = clock.random("patches"), self._frames.cameras, []
        for _ in range(count):
            one, *others = (cameras[k] for k in random.integers(len(cameras), size=5))
            other = min(others, key=lambda camera: np.linalg.norm(camera.eye - one.eye))
            eye, target = one.eye + random.random() * (other.eye - one.eye), random.normal(extent.focus, 0.03 * extent.scale)
            pose = Camera.looking_at(eye, target, -one.axes[1], 1.0, 1, 1).world_from_camera
            left, top = random.random(2) * (one.width - PATCH, one.height - PATCH)
            lenses.append(
                lens_of(
                    replace(one, world_from_camera=pose).cut(left, top, PATCH, PATCH),
                    random.choice(self._frames.times),
                )
            )
        each = torch.from_numpy(np.repeat(lenses, PATCH**2, 0)).to(self._widths.device)
        return rays_of(each, torch.arange(len(each), device=each.device) % PATCH**2, PATCH)


class _Video:
    def __init__(self, frames: Frames) -> None:
        """One median picture a camera is all that is kept."""
        self._frames, self._order, videos = frames, np.concatenate(frames.videos), frames.videos
        self.key_frames = np.concatenate([video[:: min(max(len(video) // 10, 1), KEY_EVERY)] for video in videos])
        self._place, self._bounds = np.argsort(self._order), np.cumsum([0, *map(len, videos)])
        medians = [
            torch.stack([frames.shot(k)[1] for k in video[:: -(-len(video) // MEDIAN_FRAMES)]])
            .median(0)
            .values.flatten(0, 1)
            for video in videos
        ]
        self._medians, self._median_starts = torch.cat(medians), np.cumsum([0, *map(len, medians)])

    def weights(self, views: np.ndarray, pixels: np.ndarray, stage: int, random: np.random.Generator) -> Tensor:
        def colours(store: Tensor, starts: np.ndarray) -> Tensor:
            return store.index_select(0, torch.from_numpy(starts + pixels).to(store.device))[:, :3] / 255

        frames, cameras = self._frames, self._frames.video_of[views]
        own = colours(frames.pixels, frames.starts[views])
        if stage < 2:
            squares = (own - colours(self._medians, self._median_starts[cameras])).square_()
            weights = squares / (squares + GAMMAS[stage] ** 2)
        else:
            places = self._place[views]
            near = random.integers(
                np.maximum(places - NEARBY, self._bounds[cameras]),
                np.minimum(places + NEARBY + 1, self._bounds[cameras + 1]),
            )
            weights = (own - colours(frames.pixels, frames.starts[self._order[near]])).abs_()
        return weights.mean(1).clamp_(min=FLOORS[stage])
