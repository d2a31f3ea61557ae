"""What the panels read and change, and the picture that follows from it. No toolkit."""

from collections import deque
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from hexsplat.core.camera import Camera
from hexsplat.core.crop import Crop
from hexsplat.core.extent import triple
from hexsplat.core.scenes.scene import View
from hexsplat.core.training.engine import Engine
from hexsplat.core.training.messages import Notice, Request, Status

from . import guides
from .compositor import Compositor
from .director import Director
from .navigation import Orbit
from .playhead import ENDINGS, Playhead
from .preferences import Preferences
from .selecting import Selecting

OVERLAYS = {
    "cameras": "The capture's cameras: blue for training, orange for testing. Click one to see its photo.",
    "points": "The points that training started from",
    "grid": "A floor, and the world's x, y and z in red, green and blue",
    "bounds": "The box that the scene is taken to lie in, and the crop box",
    "mask": "The emptiness mask: the cells that hold something at any time (M)",
    "path": "The camera path and its keyframes",
    "trails": "Where the Gaussians that move most have lately been",
}
_camera_lines = lru_cache(1)(guides.cameras)


class State:
    def __init__(self, engine: Engine, compositor: Compositor, preferences: Preferences) -> None:
        self.engine = engine
        self.compositor = compositor
        self.preferences = preferences
        self.notices: deque[Notice] = deque(maxlen=50)
        self.status = Status()  # the engine's, as of this tick
        self.size = (1, 1)  # of the viewport
        self.playhead = Playhead(ending=preferences.ending if preferences.ending in ENDINGS else "loop")
        self.director = Director()
        self.overlays = OVERLAYS.keys() & preferences.overlays
        self.comparison = "wipe"
        self.wipe = 0.5
        self.orbit: Orbit | None = None  # None until something is open
        self.look = "colour"
        self.crop = Crop((0, 0, 0), (1, 1, 1))
        self.cropping = False
        self.photo: int | None = None  # the view that is being compared
        self.tab = ""
        self.selecting = Selecting()

    def follow(self, status: Status) -> None:
        old = self.status
        self.status = status
        if status.source and status.source is not old.source:
            self.preferences.opened(status.source.path)
            self.playhead.instants = status.instants
            self.playhead.seconds = status.duration
            self.playhead.playing = False
            self.look = "colour"
            self.photo = None
            if status.extent != old.extent:  # the same scene, trained anew, keeps its view and its path
                self.cropping = False
                self.playhead.time = 0.0
                self.reset_view()
                self.reset_crop()
                self.selecting.box = Crop(self.crop.centre, triple([min(self.crop.size) / 2] * 3))
        if status.extent and self.orbit and status.placement != old.placement:
            self.orbit = self.orbit.upright(np.array((status.placement or status.extent).up))
            if status.source is old.source and status.placement:
                self.overlays.add("grid")

    @property
    def editing(self) -> bool:
        return self.tab == "Edit" and bool(self.status.gaussians)

    @property
    def wiping(self) -> bool:
        """Between the model and a second one."""
        return bool(self.status.beside) and self.photo is None and not self.editing

    @property
    def views(self) -> list[View]:
        return self.status.scene.views if self.status.scene else []

    @property
    def has_photos(self) -> bool:
        return bool(self.status.scene and self.status.scene.has_photos)

    @property
    def folder(self) -> Path:
        """Where exports go unless the user says."""
        return self.status.folder or Path()

    def steer(self, orbit: Orbit) -> None:
        """Take the view back from a photo or a preview."""
        self.orbit = orbit
        self.photo = None
        self.director.stop_preview()

    def reset_view(self) -> None:
        if self.status.extent:
            self.steer(Orbit.of(self.status.extent).upright(np.array((self.status.placement or self.status.extent).up)))

    def frame_scene(self) -> None:
        if self.orbit:
            centre, size = np.array(self.crop.centre), np.array(self.crop.size)
            self.steer(self.orbit.framing(centre - size / 2, centre + size / 2))

    def bounds(self) -> Crop:
        assert self.status.extent
        low, high = np.array(self.status.extent.low), np.array(self.status.extent.high)
        return Crop(triple((low + high) / 2), triple(high - low))

    def reset_crop(self) -> None:
        self.crop = self.bounds()

    def show_photo(self, index: int) -> None:
        if self.orbit and (views := self.views):
            self.steer(self.orbit.through(views[index % len(views)].camera))
            self.photo = index % len(views)
            self.playhead.seek(views[self.photo].time)

    def step_photo(self, by: int) -> None:
        self.show_photo(0 if self.photo is None else self.photo + by)

    def toggle_overlay(self, name: str) -> None:
        self.overlays ^= {name}

    def advance(self, seconds: float) -> None:
        self.playhead.advance(seconds)
        self.director.advance(seconds)
        if (shot := self.director.previewed) and self.orbit:
            self.orbit = self.orbit.through(shot.camera(1, 1))
            self.photo = None
            self.playhead.seek(shot.time)
        if self.photo is not None and self.playhead.time != self.views[self.photo].time:
            self.photo = None

    def wanted(self) -> object:
        """Equal for as long as `request` would give the same picture."""
        director = self.director
        overlays = frozenset(self.overlays)
        framing = director.previewed or (self.orbit, self.photo, self.playhead.time)
        return (
            self.status.source,
            framing,
            self.size,
            self.look,
            self.crop,
            self.cropping,
            overlays,
            director.path,
            director.selected,
            self.wiping and self.wipe,
            self.editing and (self.selecting.solid, len(self.selecting.floor or ())),
            self.status.placement,
        )

    def request(self, size: tuple[int, int] | None = None, overlays: bool = True) -> Request | None:
        """The picture that the viewport should show, or the same view at another size."""
        if not self.orbit:
            return None
        playing = self.playhead.playing or self.director.playing
        record = self.status.record
        request = Request(
            self.orbit.camera(*size or self.size),
            self.playhead.time,
            self.look,
            self.crop if self.cropping else None,
            playing,
            wipe=self.wipe if self.wiping else None,
            selection=self.editing and not size,
        )
        if shot := self.director.previewed:
            path = self.director.path
            camera = shot.camera(*size or (path.width, path.height))
            return replace(
                request,
                camera=camera if size else _fitted(camera, self.size),
                time=shot.time,
                background=path.background if self.cropping else None,
            )
        if self.photo is not None and record and self.has_photos and not size:
            view = self.views[self.photo]
            return replace(request, camera=view.camera.reduced(record.settings.downscale), photo=view)
        if overlays:
            return replace(request, mask="mask" in self.overlays, trails="trails" in self.overlays, guides=self._guides())
        return request

    def _guides(self) -> guides.Lines | None:
        shown = self.overlays
        extent = self.status.extent
        scene = self.status.scene
        parts = []
        assert extent and self.orbit
        if "grid" in shown:
            parts.append(guides.grid(extent, self.orbit.up, self.status.placement))
        if "bounds" in shown:
            parts.append(guides.box(self.crop, guides.ORANGE) if self.cropping else guides.box(self.bounds(), guides.BLUE))
        if "points" in shown and scene:
            parts.append(guides.points(scene))
        if "cameras" in shown and scene:
            parts.append(_camera_lines(scene, extent))
        if "path" in shown and self.director.key:
            parts.append(guides.path(self.director.path, self.director.selected, extent))
        if self.editing and (solid := self.selecting.solid):
            parts.append((guides.ellipsoid if solid.round else guides.box)(solid.box, guides.ORANGE))
        if self.editing and (floor := self.selecting.floor):
            parts.append(guides.lines(floor, floor, guides.ORANGE, 12))
        return np.vstack(parts) if parts else None


def _fitted(camera: Camera, size: tuple[int, int]) -> Camera:
    return camera.scaled(min(size[0] / camera.width, size[1] / camera.height, 1))


def name_of(status: Status | None) -> str:
    return (status.folder or status.source.path).resolve().name if status and status.source else ""
