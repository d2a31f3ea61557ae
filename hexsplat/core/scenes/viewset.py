"""How some views lie in time and among cameras. No photo is read."""

from functools import cached_property

import numpy as np

from ..distributed import ProcessGroup
from ..errors import UserError
from .scene import View, instants, is_rig, videos_of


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
        return videos_of(self.views)

    @cached_property
    def from_fixed_cameras(self) -> bool:
        return is_rig(self.videos)

    @cached_property
    def interval(self) -> float:
        """The usual time from one instant to the next."""
        return float(np.median(np.diff(self.instants))) if len(self.instants) > 1 else 1.0

    def beside(self, index: int) -> list[int]:
        """The views just before and just after one in time."""
        order = np.argsort(self.times, kind="stable").tolist()
        place = order.index(index)
        return order[max(place - 1, 0) : place] + order[place + 1 : place + 2]

    @cached_property
    def video_of(self) -> np.ndarray:
        """For each view, its place in `videos`."""
        result = np.empty(len(self), int)
        for number, video in enumerate(self.videos):
            result[video] = number
        return result
