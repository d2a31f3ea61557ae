"""The camera of each frame of a video, from the tracks on what stands still, and whether anything does not."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..camera import Array
from .bundle import STRAY, Bundle
from .tracks import Tracks

USUAL_FOCAL = 0.9  # of the longer side, as phones film
WINDOW, EVERY = 12, 3  # the newest frames, which are adjusted together; frames between two such adjustments
KEYFRAMES = 60  # most frames of an adjustment of all, unless the tracks are too short for so few
SHORTEST = 4  # frames of a track that says anything
FEWEST, LEAST_SHARE = 15, 0.2  # tracks on still things, and their share of all, without which a frame's camera is a guess
NO_DISTORTION = 0.012  # share of the way to a corner by which a lens may bend it and be taken for a pinhole
STRETCH = 10  # frames over which motion is judged; over more, a track drifts
MOVES, OVER_USUAL = 0.8, 6  # pixels of error over such a stretch, and times the usual one, that a moving thing shows
TOGETHER, OF = 6, 8  # a track is on a moving thing if so many of its nearest stray too
MOVING_SHARE = 0.012  # of the tracks, in a quarter of the stretches


@dataclass(frozen=True)
class Odometry:
    bundle: Bundle
    still: NDArray[np.intp]  # the tracks that it explains
    moving_share: float
    lost: int  # frames with too few of those

    @property
    def moves(self) -> bool:
        return self.moving_share > MOVING_SHARE


def solve(seen: Tracks, count: int, side: int, report: Callable[[float], None] = lambda share: None) -> Odometry:
    """For so many frames, whose longer side is so long. The first camera is at the origin, and depths are about 1."""
    total = int(seen.tracks.max(initial=-1)) + 1
    lengths = np.bincount(seen.tracks)
    seen = seen.where(lengths[seen.tracks] >= min(SHORTEST, count))
    focal = USUAL_FOCAL * side
    rotations = np.tile(np.eye(3), (count, 1, 1))
    bundle = Bundle(rotations, np.zeros((count, 3)), np.zeros((total, 3, 4)), np.ones((total, 3)), focal, focal)
    gap = max(min(count // KEYFRAMES, int(np.median(lengths[seen.tracks])) // 6), 1) if len(seen.tracks) else 1
    known = np.zeros(total, bool)
    next_whole = WINDOW
    for frame in range(count):
        report(0.7 * frame / count)
        _add_frame(bundle, seen.between(frame, frame + 1), frame, known)
        if frame and frame % (EVERY * gap) == 0:
            recent = _keyframes(seen.between(frame - 2 * WINDOW * gap, frame + 1), gap)
            bundle.adjust(recent, max(frame - WINDOW * gap, 1), 2, 2 * STRAY)
        if frame == next_whole * gap:
            bundle.adjust(_keyframes(seen.between(0, frame + 1), gap), 1, 4, 2 * STRAY, (True, False))
            next_whole *= 2

    keys = _keyframes(seen, gap)
    bundle.adjust(keys, 1, 6, 2 * STRAY, (True, True))
    report(0.85)
    bends = abs(bundle.distortion) * np.square(seen.pixels / bundle.focal).sum(1).max(initial=0) > NO_DISTORTION
    bundle.distortion *= bends
    bundle.adjust(keys, 1, 5, STRAY, (True, bool(bends)))
    errors = bundle.errors(keys)
    still = np.flatnonzero((errors > 0) & (errors < 2 * STRAY) | (errors == 0) & np.isin(np.arange(total), keys.tracks))
    on_still = seen.where(np.isin(seen.tracks, still))
    for frame in (frame for frame in range(count) if frame % gap):
        bundle.rotations[frame], bundle.eyes[frame] = bundle.rotations[frame - 1], bundle.eyes[frame - 1]
        bundle.adjust(on_still.between(frame, frame + 1), frame, 4, 1e3, points=False)
    enough = np.maximum(FEWEST, LEAST_SHARE * np.bincount(seen.frames, minlength=count))
    lost = int((np.bincount(on_still.frames, minlength=count) < enough).sum())
    return Odometry(bundle, still, _moving_share(bundle, seen, count), lost)


def _keyframes(seen: Tracks, gap: int) -> Tracks:
    keys = seen.where(seen.frames % gap == 0)
    return keys.where(np.bincount(keys.tracks)[keys.tracks] > 1)


def _add_frame(bundle: Bundle, seen: Tracks, frame: int, known: NDArray[np.bool_]) -> None:
    """Place it by the points that are known, and put each new one at the depth of those beside it."""
    old = seen.where(known[seen.tracks])
    new = seen.where(~known[seen.tracks])
    nearness: Array = np.ones(len(new.tracks))
    if frame:
        bundle.rotations[frame], bundle.eyes[frame] = bundle.rotations[frame - 1], bundle.eyes[frame - 1]
    if len(old.tracks) >= FEWEST:
        for stray in (64, 16, 4, 2):
            bundle.adjust(old, frame, 1, stray * STRAY, points=False)
        here = bundle.points[old.tracks, 2] / bundle.local(old)[:, 2]
        nearness = np.median(here[KDTree(old.pixels).query(new.pixels, OF)[1]], 1)
    bundle.anchors[new.tracks] = np.column_stack([bundle.rotations[frame].T, bundle.eyes[frame]])
    bundle.points[new.tracks] = np.column_stack([new.pixels / bundle.focal, nearness])
    known[new.tracks] = True


def _moving_share(bundle: Bundle, seen: Tracks, count: int) -> float:
    """Of tracks that no depth explains, and whose neighbours stray too: an edge or a glint misleads only a few."""
    shares = [0.0] * (count <= SHORTEST)
    for first in range(0, count - SHORTEST, max(STRETCH // 2, count // KEYFRAMES)):
        stretch = seen.between(first, first + STRETCH)
        stretch = stretch.where(np.bincount(stretch.tracks)[stretch.tracks] >= SHORTEST)
        tracks, places = np.unique(stretch.tracks, return_index=True)
        if len(tracks) <= OF:
            shares.append(0)
            continue
        own = replace(bundle, rotations=bundle.rotations.copy(), eyes=bundle.eyes.copy(), points=bundle.points.copy())
        for stray in (4, 2, 1):
            own.adjust(stretch, first + 1, 1, stray * STRAY)
        errors = own.errors(stretch)[tracks]
        strays = errors > max(MOVES, OVER_USUAL * float(np.quantile(errors, 0.4)))
        neighbours = KDTree(stretch.pixels[places]).query(stretch.pixels[places], OF)[1]
        shares.append(float((strays[neighbours].sum(1) >= TOGETHER).mean()))
    return float(np.quantile(shares, 0.75))
