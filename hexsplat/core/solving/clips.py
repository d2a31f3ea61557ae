"""The part of a video that is used, and its frames as upright pictures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from ..camera import Array
from ..errors import UserError
from ..formats.videos import frame_times, pixels_of, video_frames, video_header

EVERY_FRAME_FOR = 20.0  # seconds; a longer clip of something moving is thinned to as many frames
MOVING_SIDE, STILL_SIDE = 1280, 1920  # most pixels along a frame's longer side, by default


@dataclass(frozen=True)
class Choices:
    """What a user may decide of the footage."""

    frames: int | None = None  # most that are taken from a video
    moving: bool | None = None
    start: float = 0.0  # seconds
    end: float = inf
    size: int | None = None  # most pixels along a frame's longer side


@dataclass(frozen=True, eq=False)
class Clip:
    path: Path
    size: tuple[int, int]  # with square pixels, before it is turned upright
    seconds: Array  # of every frame of the video

    @classmethod
    def of(cls, path: Path) -> Self:
        if not len(seconds := frame_times(path)):
            raise UserError(f"{path} has no frames.")
        return cls(path, video_header(path).shown_size, seconds)

    def size_within(self, side: int) -> tuple[int, int]:
        scale = min(side / max(self.size), 1)
        return max(round(scale * self.size[0]), 1), max(round(scale * self.size[1]), 1)

    def frames(self, numbers: Iterable[int]) -> Iterator[Any]:
        """In rising order, in which one may come twice."""
        decoded = video_frames(self.path)
        number, frame = -1, None
        for wanted in numbers:
            while number < wanted:
                number, frame = next(decoded, (None, None))  # type: ignore[assignment]
                if frame is None:
                    raise UserError(f"{self.path} cannot be decoded as far as {self.seconds[wanted]:.1f} s; try --end.")
            yield frame

    def picture(self, frame: Any, side: int) -> Image.Image:
        return Image.fromarray(pixels_of(frame, self.size_within(side))).convert("RGB").rotate(frame.rotation, expand=True)


def trimmed(seconds: Array, choices: Choices, source: Path) -> np.ndarray:
    """The places of those times that lie from `start` to `end`, counted from the first."""
    since = seconds - seconds[0]
    kept = np.flatnonzero((since >= choices.start - 1e-6) & (since <= choices.end + 1e-6))
    if len(kept) < 3:
        raise UserError(f"{source} lasts {since[-1]:.1f} s, and fewer than 3 of its frames are left to use.")
    return kept


def thinned(places: np.ndarray, seconds: Array, most: int | None) -> np.ndarray:
    """Evenly, to at most so many or else to those of `EVERY_FRAME_FOR`."""
    most = most or int((seconds[places] - seconds[places[0]] <= EVERY_FRAME_FOR).sum())
    return places[np.linspace(0, len(places) - 1, min(max(most, 3), len(places))).round().astype(int)]


def size_note(clip: Clip, side: int) -> list[str]:
    if max(clip.size) <= side:
        return []
    return [f"Frames of {max(clip.size)} pixels along their longer side are reduced to {side}; --size chooses otherwise."]
