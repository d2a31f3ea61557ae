"""Following corners from each frame of a video to the next (Shi and Tomasi 1994)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..camera import Array

SIDE = 800  # pixels along the longer side of the pictures that are tracked
SPACING = 15  # pixels between corners
FAINTEST = 3e-4  # of the strongest corner; low, so that a carpet is followed as well as a toy
FLOW = {"winSize": (15, 15), "maxLevel": 4, "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 0.01)}
RETURNS_WITHIN = 0.4  # pixels, when a corner is followed back


@dataclass(frozen=True)
class Tracks:
    """Observations, in order of frame."""

    frames: NDArray[np.intp]  # [N]
    tracks: NDArray[np.intp]  # [N] numbered as they begin
    pixels: Array  # [N, 2] from the middle of the picture

    def where(self, chosen: NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.frames[chosen], self.tracks[chosen], self.pixels[chosen])

    def between(self, first: int, end: int) -> Self:
        return self.where(slice(*np.searchsorted(self.frames, (first, end))))


def tracks_in(pictures: Iterable[NDArray[np.uint8]]) -> tuple[Tracks, Array]:
    """Of RGB pictures of one size. Also gives each track's first colour, from 0 to 1."""
    corners = np.empty((0, 2), np.float32)
    numbers = np.empty(0, int)
    before = None
    count = 0
    observations, colours = [], []
    for frame, picture in enumerate(pictures):
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        size = np.array(grey.shape[::-1])
        if before is not None and len(corners):
            moved, found, _ = cv2.calcOpticalFlowPyrLK(before, grey, corners, None, **FLOW)
            back, found_back, _ = cv2.calcOpticalFlowPyrLK(grey, before, moved, None, **FLOW)
            kept = (found & found_back)[:, 0].astype(bool) & (np.linalg.norm(back - corners, axis=1) < RETURNS_WITHIN)
            kept &= ((moved > 3) & (moved < size - 4)).all(1)
            corners, numbers = moved[kept], numbers[kept]

        taken = np.zeros_like(grey)
        taken[*corners.round().astype(int).T[::-1]] = 1
        free = 1 - cv2.dilate(taken, np.ones((2 * SPACING - 5,) * 2, np.uint8))
        if (new := cv2.goodFeaturesToTrack(grey, 0, FAINTEST, SPACING, mask=free, blockSize=5)) is not None:
            new = new.reshape(-1, 2).astype(np.float32)
            colours.append(picture[*new.astype(int).T[::-1]] / 255)
            corners = np.vstack([corners, new])
            numbers = np.append(numbers, count + np.arange(len(new)))
            count += len(new)
        observations.append((np.full(len(numbers), frame), numbers, corners + 0.5 - size / 2))
        before = grey
    return Tracks(*map(np.concatenate, zip(*observations, strict=True))), np.vstack([np.empty((0, 3)), *colours])
