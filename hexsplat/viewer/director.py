"""Editing and previewing a camera path. Plain logic: no toolkit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import pi
from typing import Any

import numpy as np

from hexsplat.core.extent import Extent
from hexsplat.core.orbits import orbit_among
from hexsplat.core.path import CameraPath, Shot
from hexsplat.core.scenes.scene import View

from .navigation import TURN, Orbit

ORBIT_KEYS, ORBIT_SECONDS = 12, 6.0
CAPTURE_KEYS, CAPTURE_SECONDS = 16, 10.0


def shot_of(orbit: Orbit, time: float, seconds: float = 2.0) -> Shot:
    return Shot(orbit.camera(1, 1).world_from_camera, orbit.fov, time, seconds)


class Director:
    def __init__(self) -> None:
        self.path = CameraPath()
        self.selected = 0
        self.position: float | None = None  # the frame being previewed
        self.playing = False
        self.past: list[tuple[CameraPath, int]] = []

    @property
    def key(self) -> Shot | None:
        return self.path.keyframes[self.selected] if self.path.keyframes else None

    @property
    def previewed(self) -> Shot | None:
        return None if self.position is None else self.path.frames[int(self.position) % self.path.count]

    def put(self, path: CameraPath, selected: int | None = None) -> None:
        self.past.append((self.path, self.selected))
        self._take(path, self.selected if selected is None else selected)

    def _take(self, path: CameraPath, selected: int) -> None:
        self.path = path
        self.selected = max(min(selected, len(path.keyframes) - 1), 0)
        self.stop_preview()

    def undo(self) -> None:
        if self.past:
            self._take(*self.past.pop())

    def set(self, **fields: Any) -> None:
        """A file's own frames outlast a change of size only."""
        given = self.path.given if fields.keys() <= {"width", "height"} else ()
        self.put(replace(self.path, given=given, **fields))

    def _set_keys(self, keys: Iterable[Shot], selected: int, **fields: Any) -> None:
        self.put(replace(self.path, keyframes=tuple(keys), given=(), **fields), selected)

    def add(self, shot: Shot) -> None:
        """After the selected keyframe."""
        keys = self.path.keyframes
        at = self.selected + 1
        self._set_keys((*keys[:at], shot, *keys[at:]), at)

    def edit(self, **fields: Any) -> None:
        self._set_keys(
            (replace(key, **fields) if k == self.selected else key for k, key in enumerate(self.path.keyframes)),
            self.selected,
        )

    def delete(self) -> None:
        self._set_keys((key for k, key in enumerate(self.path.keyframes) if k != self.selected), self.selected)

    def shift(self, by: int) -> None:
        """Move the selected keyframe in the order."""
        keys = list(self.path.keyframes)
        if 0 <= self.selected + by < len(keys):
            keys.insert(self.selected + by, keys.pop(self.selected))
            self._set_keys(keys, self.selected + by)

    def retime(self, first: float, last: float) -> None:
        """Let the scene's time run evenly from the first keyframe to the last; equal times freeze it."""
        keys = self.path.keyframes
        seconds = np.cumsum([0, *(key.seconds for key in keys[1:])])
        times = (first + (last - first) * seconds / (seconds[-1] or 1)).tolist()
        self._set_keys((replace(key, time=time) for key, time in zip(keys, times, strict=False)), self.selected)

    def orbit(self, orbit: Orbit, time: float) -> None:
        """Once round the pivot, with the scene frozen."""
        turns = (orbit.turned(2 * pi / TURN * k / ORBIT_KEYS, 0) for k in range(ORBIT_KEYS))
        self._set_keys((shot_of(turned, time, ORBIT_SECONDS / ORBIT_KEYS) for turned in turns), 0, loop=True)

    def orbit_among(self, views: list[View], extent: Extent, time: float) -> None:
        """For a capture that does not go all round."""
        path = orbit_among(views, extent, time)
        self._set_keys(path.keyframes, 0, loop=True, width=path.width, height=path.height)

    def follow(self, views: Sequence[View]) -> None:
        """Through the capture's cameras, in order of time and then of the files."""
        ordered = sorted(views, key=lambda view: view.time)
        picks = [ordered[k] for k in np.unique(np.linspace(0, len(views) - 1, CAPTURE_KEYS).round().astype(int))]
        seconds = CAPTURE_SECONDS / max(len(picks) - 1, 1)
        self._set_keys(
            (Shot(view.camera.world_from_camera, view.camera.fov, view.time, seconds) for view in picks), 0, loop=False
        )

    def seek(self, frame: float) -> None:
        if self.path.count:
            self.position = frame
            self.playing = False

    def toggle(self) -> None:
        if self.playing or not self.path.count:
            self.stop_preview()
        else:
            self.position = self.position or 0.0
            self.playing = True

    def stop_preview(self) -> None:
        self.position = None
        self.playing = False

    def advance(self, seconds: float) -> None:
        if self.playing and self.position is not None:
            self.position = (self.position + seconds * self.path.fps) % self.path.count
