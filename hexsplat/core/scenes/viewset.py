"""How some views lie in time and among cameras. No photo is read."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from ..distributed import ProcessGroup
from ..errors import UserError
from .scene import View, instants


class ViewSet:
    def __init__(self, views: list[View], downscale: int, process_group: ProcessGroup) -> None:
        for view in views:
            if downscale > min(view.camera.width, view.camera.height):
                raise UserError(f"--downscale {downscale} leaves nothing of {view.path}.")
        if len(views) < process_group.size:
            raise UserError(f"{process_group.size} processes cannot share {len(views)} training views.")
        self.views = views
        self.downscale = downscale
        self.process_group = process_group
        self.cameras = [view.camera.reduced(downscale) for view in views]
        self.times = np.array([view.time for view in views])
        self.instants = instants(views)
        self.outward = np.lexsort((self.times, np.abs(self.times - np.median(self.times))))  # from the middle of time
        self.share = np.sort(self.outward[process_group.rank :: process_group.size])  # of this process

    def __len__(self) -> int:
        return len(self.views)

    @cached_property
    def videos(self) -> list[list[int]]:
        """The views of each distinct camera, in order of time."""
        videos = defaultdict(list)
        for index in np.argsort(self.times, kind="stable").tolist():
            camera = self.cameras[index]
            videos[camera.world_from_camera.tobytes(), camera.fx, camera.width, camera.height].append(index)
        return list(videos.values())

    @property
    def from_fixed_cameras(self) -> bool:
        return 1 < len(self.videos) <= len(self) / 3

    @cached_property
    def video_of(self) -> np.ndarray:
        """For each view, its place in `videos`."""
        result = np.empty(len(self), int)
        for number, video in enumerate(self.videos):
            result[video] = number
        return result
