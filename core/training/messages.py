"""What passes between the engine and a window. None of it needs PyTorch, so a window can open before that has loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..camera import Camera
from ..scenes.extent import Extent
from .record import Record


@dataclass(frozen=True)
class Request:
    camera: Camera
    time: float
    playing: bool = False  # time is moving by itself, not under the user's hand
    depth: bool = False  # also send what overlays need in order to hide behind the scene
    mask: bool = False  # also send the emptiness mask


@dataclass(frozen=True)
class Mask:
    cells: NDArray[np.bool_]  # [x, y, z] occupied at some time
    extent: Extent  # whose box they fill


@dataclass(frozen=True)
class Frame:
    request: Request
    pixels: NDArray[np.uint8]  # [H, W, 4]; smaller than asked for while the view moves
    depth: NDArray[np.float32] | None = None  # [H, W, 2] depth and alpha
    mask: Mask | None = None


@dataclass(frozen=True)
class Status:
    doing: str = ""  # work that holds everything else up
    share: float | None = None  # how much of it is done, if that is known
    extent: Extent | None = None  # None until something is open
    instants: Sequence[float] = ()
    gaussians: int = 0
    record: Record | None = None  # None for a splat file
    folder: Path | None = None  # the run's
    training: bool = False
    history: Sequence[Sequence[float]] = ()  # as in `Trainer`; rows are only ever appended
    scores: Sequence[Sequence[float]] = ()


@dataclass(frozen=True)
class Notice:
    text: str
    failed: bool = False
