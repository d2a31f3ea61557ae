"""Choosing the rays that a step of a radiance field learns from."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera
from ..extent import Extent
from ..kernels.formulas.marching import RAY_JITTER
from ..memory import upload
from ..scenes.frames import Frames
from ..schedule import Clock
from .photo_pool import PhotoPool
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
        self._frames = frames
        self._photos = PhotoPool(frames)
        device = frames.device
        self._lenses = upload(np.array(list(map(lens_of, frames.cameras, frames.times.tolist()))), device)
        self._widths = torch.tensor([camera.width for camera in frames.cameras], device=device)
        self._video_of = upload(frames.video_of, device)
        self._sizes = np.array([camera.width * camera.height for camera in frames.cameras])
        self._video = _Video(frames, self._photos) if importance and frames.from_fixed_cameras else None

    def draw(self, count: int, clock: Clock) -> tuple[Tensor, Tensor, Tensor]:
        """Rays [count, RAY], their pixels [count, 4] as 8-bit RGBA, and their views' places in `Frames.videos`."""
        random = clock.random("rays")
        video = self._video
        device = self._frames.device
        stage = int(np.searchsorted(STAGES, clock.progress, "right"))
        pool = self._photos.stock(video.key_frames if video and stage == 0 else self._frames.share, clock)
        views = np.sort(random.choice(pool, count * CANDIDATES if video else count))
        pixels = (random.random(len(views)) * self._sizes[views]).astype(np.int64)
        chosen = upload(np.stack([views, pixels, self._photos.starts[views] + pixels]), device)
        if video:
            # Resampling a few candidates needs no map of weights, which would be as large as the video.
            mass = video.weights(pool, views, pixels, stage, random).cumsum(0)
            marks = (torch.arange(count, device=device) + random.random()) * (mass[-1] / count)
            chosen = chosen[:, torch.searchsorted(mass, marks).clamp_(max=len(mass) - 1)]
        rays = rays_of(self._lenses.index_select(0, chosen[0]), chosen[1], self._widths[chosen[0]])
        rays[:, RAY_JITTER] = upload(random.random(count, np.float32), device)
        return rays, self._photos.pixels.index_select(0, chosen[2]), self._video_of[chosen[0]]

    def patches(self, count: int, extent: Extent, clock: Clock) -> Tensor:
        """[count × PATCH², RAY] rays from poses between a training camera and a near one, looking about at the focus."""
        random = clock.random("patches")
        cameras = self._frames.cameras
        lenses = []
        for _ in range(count):
            one, *others = (cameras[k] for k in random.integers(len(cameras), size=5))
            other = min(others, key=lambda camera: np.linalg.norm(camera.eye - one.eye))
            eye = one.eye + random.random() * (other.eye - one.eye)
            target = random.normal(extent.focus, 0.03 * extent.scale)
            pose = Camera.looking_at(eye, target, -one.axes[1], 1.0, 1, 1).world_from_camera
            left, top = random.random(2) * (one.width - PATCH, one.height - PATCH)
            lenses.append(
                lens_of(
                    replace(one, world_from_camera=pose).cut(left, top, PATCH, PATCH),
                    random.choice(self._frames.times),
                )
            )
        each = upload(np.repeat(lenses, PATCH**2, 0), self._frames.device)
        return rays_of(each, torch.arange(len(each), device=each.device) % PATCH**2, PATCH)


class _Video:
    def __init__(self, frames: Frames, photos: PhotoPool) -> None:
        """One median picture a camera is all that is kept."""
        self._frames = frames
        self._photos = photos
        own = {
            number: mine
            for number, video in enumerate(frames.videos)
            if len(mine := np.array(video)[np.isin(video, frames.share)])
        }
        self.key_frames = np.concatenate([video[:: min(max(len(video) // 10, 1), KEY_EVERY)] for video in own.values()])
        samples = [video[:: -(-len(video) // MEDIAN_FRAMES)].tolist() for video in own.values()]
        frames.load(np.concatenate([self.key_frames, *samples]))
        medians = [torch.stack([frames.shot(k)[1] for k in sample]).median(0).values.flatten(0, 1) for sample in samples]
        self._medians = torch.cat(medians)
        self._median_starts = np.zeros(len(frames.videos), int)
        self._median_starts[list(own)] = np.cumsum([0, *map(len, medians[:-1])])

    def weights(
        self, pool: np.ndarray, views: np.ndarray, pixels: np.ndarray, stage: int, random: np.random.Generator
    ) -> Tensor:
        def colours(store: Tensor, starts: np.ndarray) -> Tensor:
            return store.index_select(0, upload(starts + pixels, store.device))[:, :3] / 255

        photos = self._photos
        own = colours(photos.pixels, photos.starts[views])
        if stage < 2:
            squares = (own - colours(self._medians, self._median_starts[self._frames.video_of[views]])).square_()
            weights = squares / (squares + GAMMAS[stage] ** 2)
        else:
            weights = (own - colours(photos.pixels, photos.starts[self._nearby(pool, views, random)])).abs_()
        return weights.mean(1).clamp_(min=FLOORS[stage])

    def _nearby(self, pool: np.ndarray, views: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """For each view, one of the pool that the same camera took at about the same time."""
        frames = self._frames
        places = np.empty(len(self._frames), int)
        ordered = pool[np.lexsort((frames.times[pool], frames.video_of[pool]))]
        places[ordered] = np.arange(len(pool))
        reach = max(NEARBY * len(pool) // len(frames), 1)
        bounds = np.searchsorted(frames.video_of[ordered], np.arange(len(frames.videos) + 1))
        first = np.maximum(places[views] - reach, bounds[frames.video_of[views]])
        end = np.minimum(places[views] + reach + 1, bounds[frames.video_of[views] + 1])
        return ordered[random.integers(first, end)]
