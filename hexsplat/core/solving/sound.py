"""Aligning videos in time by their sound, with the phase transform of Knapp and Carter 1976."""

from pathlib import Path

import numpy as np
from scipy import fft

from ..camera import Array
from ..formats.videos import sound_of

RATE = 8000  # samples a second
LONGEST = 600  # seconds of each video that are compared
CLEAR = 12  # standard deviations by which the best shift must stand out; unrelated sounds reach about 6


def shift_between(one: Array, other: Array) -> float | None:
    """The seconds by which the other sound starts later, or None if the two have nothing in common."""
    if not (one.any() and other.any()):
        return None
    length = fft.next_fast_len(len(one) + len(other), real=True)
    cross = fft.rfft(_faded(one), length) * fft.rfft(_faded(other), length).conj()
    likeness = np.abs(fft.irfft(cross / (np.abs(cross) + 1e-3 * np.abs(cross).mean()), length))
    best = int(likeness.argmax())
    if likeness[best] < CLEAR * np.sqrt(np.square(likeness).mean()):
        return None
    return (best if best < len(one) else best - length) / RATE


def _faded(sound: Array) -> Array:
    """Two sudden starts would otherwise match each other."""
    from_an_end = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1])
    return (sound - sound.mean()) * np.square(np.sin(np.pi / 2 * (from_an_end / (0.05 * RATE)).clip(max=1)))


def starts_of(videos: list[Path]) -> list[float | None]:
    """When each video's clock reads 0, by one clock. It is None for those that the sound does not tie to most others."""
    sounds = [sound_of(video, RATE, LONGEST) for video in videos]
    best: dict[int, float] = {}
    left = list(range(len(videos)))
    while len(left) > max(len(best), 1):
        starts = {left.pop(0): 0.0}
        for known in (reached := list(starts)):
            for other in left.copy():
                if (shift := shift_between(sounds[known], sounds[other])) is not None:
                    starts[other] = starts[known] + shift
                    left.remove(other)
                    reached.append(other)
        best = max(best, starts, key=len)
    return [best.get(place) if len(best) > 1 else None for place in range(len(videos))]
