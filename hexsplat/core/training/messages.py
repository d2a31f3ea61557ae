"""What passes between the engine and a window. None of it needs PyTorch, so a window can open before that has loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..camera import Array, Camera
from ..crop import Crop
from ..extent import Extent, Triple
from ..placement import Placement
from ..scenes.scene import Scene, View
from .history import History
from .plan import Source
from .record import Record

LOOKS = ("colour", "depth", "alpha", "centres", "ellipsoids", "speed")  # the last three are of Gaussians
COMPILING = "Preparing kernels (the first launch compiles them)"
UNREAD_MOTION = (
    "These splats are only the resting shape of a moving model. Its motion is in {}, a pickle, which is never read; "
    "export a PLY for each time from its trainer, and open their folder."
)
NUMBERED_PICTURES = "[0-9][0-9][0-9][0-9][0-9].png"
NUMBERED_SPLATS = "frame_[0-9][0-9][0-9][0-9][0-9]"  # and the format's ending


@dataclass(frozen=True, eq=False)
class Request:
    camera: Camera
    time: float
    look: str = "colour"
    crop: Crop | None = None
    playing: bool = False  # time is moving by itself, not under the user's hand
    transparent: bool = False  # pixels get alpha, and colour multiplied by it
    mask: bool = False  # also send the emptiness mask
    trails: bool = False  # also send the paths of some Gaussians
    background: Triple | None = None  # in place of the model's own
    wipe: float | None = None  # the share of the width, from the left, that shows what is open beside the model
    selection: bool = False  # tint what is selected
    photo: View | None = None  # also send its photo; the camera must be its own, at the training size
    guides: NDArray[np.float32] | None = None  # lines that the window will draw over the frame


@dataclass(frozen=True)
class Mask:
    cells: NDArray[np.bool_]  # [x, y, z] occupied at some time
    extent: Extent  # whose box they fill


@dataclass(frozen=True)
class Frame:
    request: Request
    pixels: NDArray[np.uint8]  # [H, W, 4]; smaller than asked for while the view moves
    depth: NDArray[np.float32] | None = None  # [H, W, 2] depth and alpha, if there are overlays to hide behind the scene
    mask: Mask | None = None
    trails: Array | None = None  # [times, N, 3] evenly from time 0 to 1
    photo: NDArray[np.uint8] | None = None
    psnr: float | None = None


@dataclass(frozen=True)
class Anatomy:
    planes: dict[str, np.ndarray]  # by name, [H, W, 3] from 0 to 1
    occupied: NDArray[np.bool_]  # [x, y, z] the emptiness mask, in the model's own coordinates


@dataclass(frozen=True)
class Status:
    doing: str = ""  # work that holds training up
    share: float | None = None  # how much of it is done, if that is known
    cancellable: bool = False
    source: Source | None = None  # None until something is open
    device: str = ""  # its name
    extent: Extent | None = None
    gaussians: int = 0
    instants: Sequence[float] = ()
    duration: float = 0.0  # seconds from time 0 to time 1
    video: Path | None = None  # that the scene was made from as it was opened
    record: Record | None = None  # None for a splat file
    scene: Scene | None = None  # only its cameras, for a run whose scene has gone
    folder: Path | None = None  # the run's
    background: Triple = (0.0, 0.0, 0.0)
    has_motion: bool = False  # its Gaussians can be followed through time
    edits: int = 0  # that are in force
    undone: int = 0
    placement: Placement | None = None  # if it has been levelled
    beside: "Status | None" = None  # of a second run or file
    training: bool = False
    stop_at: int | None = None
    history: History = field(default_factory=History)


@dataclass(frozen=True)
class Notice:
    text: str
    failed: bool = False
