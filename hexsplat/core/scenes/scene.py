"""What every dataset layout is read into."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

import numpy as np

from ..camera import Array, Camera, is_rigid
from ..errors import UserError

SPLITS = ("train", "val", "test")
MOST_VIEWS = 200_000
PANORAMA = "EQUIRECTANGULAR"
ONE_FOCAL_LENGTH = ("SIMPLE_", "RADIAL")  # prefixes of the lens models whose parameters start f, cx, cy


@dataclass(frozen=True)
class Lens:
    """A distorting lens, as COLMAP describes it at the size of the image file."""

    model: str
    width: int
    height: int
    parameters: tuple[float, ...]

    @property
    def intrinsics(self) -> tuple[float, ...]:
        """fx, fy, cx and cy."""
        return (self.parameters[0], *self.parameters[:3]) if self.model.startswith(ONE_FOCAL_LENGTH) else self.parameters[:4]

    def scaled(self, x: float, y: float) -> Self:
        """With its focal lengths and principal point multiplied, and the same width and height."""
        fx, fy, cx, cy = self.intrinsics
        if self.model in ("PINHOLE", "SIMPLE_PINHOLE"):
            return replace(self, model="PINHOLE", parameters=(fx * x, fy * y, cx * x, cy * y))
        if self.model.startswith(ONE_FOCAL_LENGTH):
            return replace(self, parameters=(fx * ((x + y) / 2), cx * x, cy * y, *self.parameters[3:]))
        return replace(self, parameters=(fx * x, fy * y, cx * x, cy * y, *self.parameters[4:]))


@dataclass(frozen=True)
class DepthMap:
    """A file whose values, times `scale` plus `offset`, are depths or inverse depths. 0 is unknown."""

    path: Path
    scale: float  # 0 if only the scene's points can tell
    offset: float = 0.0
    inverse: bool = False


@dataclass(frozen=True, eq=False)
class View:
    name: str
    path: Path
    camera: Camera  # at full size, after undistortion
    time: float = 0.0  # 0 to 1; a layout's `load` may use any unit
    lens: Lens | None = None
    mask: Path | None = None  # says which pixels to ignore
    turned: bool = False  # the calibration is of the image as its EXIF rotation shows it
    frame: int | None = None  # if `path` is a video
    depth: DepthMap | None = None
    alpha_masks: bool = False  # the image's alpha says which pixels to ignore, and not which are transparent
    missing: bool = False  # the image is, or is unreadable; only a layout's `load` gives such views

    @property
    def size(self) -> tuple[int, int]:
        """Of the image, before undistortion."""
        return (self.lens.width, self.lens.height) if self.lens else (self.camera.width, self.camera.height)

    def __post_init__(self) -> None:
        camera = self.camera
        if not np.isfinite([*camera.world_from_camera.ravel(), camera.fx, camera.fy, camera.cx, camera.cy]).all():
            raise UserError(f"The camera of {self.path} has a value that is not a finite number.")
        if not np.isfinite(self.time):
            raise UserError(f"The time of {self.path} is not a finite number.")
        if min(camera.fx, camera.fy) <= 0:
            raise UserError(f"The camera of {self.path} has a focal length that is not positive.")
        if not is_rigid(camera.world_from_camera):
            raise UserError(f"The pose of {self.path} is not a rotation and a translation.")


@dataclass(frozen=True, eq=False)
class Scene:
    folder: Path
    format: str
    train: list[View]
    val: list[View] = field(default_factory=list)
    test: list[View] = field(default_factory=list)
    points: Array = field(default_factory=lambda: np.empty((0, 3)))  # [N, 3] world units
    colours: Array = field(default_factory=lambda: np.empty((0, 3)))  # [N, 3] 0 to 1
    depths: tuple[float, float] | None = None  # of the nearest and farthest content, if the layout states them
    skipped: list[str] = field(default_factory=list)  # images that are missing or unreadable
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # in the files' coordinates, of the ones here
    calibration: Path | None = None  # the file that describes the lenses
    poses_are_tracked: bool = False  # by a phone, say: nothing shows that a solver has adjusted them
    seconds: float = 0.0  # from time 0 to time 1, if it is known to be a film
    unplaced: int = 0  # photos that have no camera
    notes: list[str] = field(default_factory=list)  # sentences on what was repaired or left out

    @property
    def has_photos(self) -> bool:
        return self.format != "cameras"

    @property
    def views(self) -> list[View]:
        return self.train + self.val + self.test

    def with_views(self, change: Callable[[View], View | None]) -> Self:
        """With each view changed, or left out."""
        train, val, test = (list(filter(None, map(change, split))) for split in (self.train, self.val, self.test))
        return replace(self, train=train, val=val, test=test)


def instants(views: Iterable[View]) -> list[float]:
    return sorted({view.time for view in views})


def usual_duration(instants: int) -> float:
    """Seconds in which to play a capture that does not say."""
    return min(max(instants / 30, 2.0), 60.0)


def videos_of(views: list[View]) -> list[list[int]]:
    """The places of each distinct camera's views, in order of time."""
    videos = defaultdict(list)
    for index in sorted(range(len(views)), key=lambda index: views[index].time):
        camera = views[index].camera
        videos[camera.world_from_camera.tobytes(), camera.fx, camera.width, camera.height].append(index)
    return list(videos.values())


def is_rig(videos: list[list[int]]) -> bool:
    return 1 < len(videos) <= sum(map(len, videos)) / 3


def matches(name: str, pattern: str) -> bool:
    """Whether a view's name, its last parts or one of its folders is that, with or without wildcards and extension."""
    ends = [name.split("/", k)[-1] for k in range(name.count("/") + 1)]
    spellings = (pattern, f"{pattern.rstrip('/')}/*", f"{pattern}.*")
    return pattern in ends or any(fnmatchcase(end, spelling) for end in ends for spelling in spellings)


def listing(names: Iterable[str]) -> str:
    names = sorted(set(names))
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def skipped_warning(names: Iterable[str]) -> str:
    """Empty if no image was skipped."""
    names = set(names)
    return f"Skipped {len(names)} missing or unreadable image{'s' * (len(names) > 1)}: {listing(names)}." if names else ""
