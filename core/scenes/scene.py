"""What every dataset layout is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..camera import Array, Camera, is_rigid
from ..errors import UserError

SPLITS = ("train", "val", "test")
MOST_VIEWS = 200_000


@dataclass(frozen=True)
class Lens:
    """A distorting lens, as COLMAP describes it at the size of the image file."""

    model: str
    width: int
    height: int
    parameters: tuple[float, ...]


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

    @property
    def has_photos(self) -> bool:
        return self.format != "cameras"

    @property
    def views(self) -> list[View]:
        return self.train + self.val + self.test


def instants(views: Iterable[View]) -> list[float]:
    return sorted({view.time for view in views})


def skipped_warning(names: Iterable[str]) -> str:
    """Empty if no image was skipped."""
    names = sorted(set(names))
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return f"Skipped {len(names)} missing or unreadable image{'s' * (len(names) > 1)}: {listed}." if names else ""
