"""What the splat formats share. Splats are rows of float32 in a table's order: see `kernels.formulas.layout`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from ..antialiasing import Antialiasing
from ..attributes import COLUMNS
from ..errors import UserError
from ..settings import MOST_GAUSSIANS

Rows = NDArray[np.float32]
Tell = Callable[[str], None]  # hears what a format could not hold
MEANS, LOG_SCALES, QUATS, LOGITS = (COLUMNS[name] for name in ("means", "log_scales", "quats", "logits"))
HIGHER = slice(COLUMNS["harmonics"].start + 3, None)
FIRST = slice(COLUMNS["harmonics"].start, HIGHER.start)
DEGREES = {0: 0, 9: 1, 24: 2, 45: 3}  # by the number of higher values
OTHERS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])  # a quaternion's components but one


@dataclass(frozen=True)
class Stored:
    """What a file holds."""

    rows: Rows
    antialiasing: Antialiasing | None = None
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))  # [3] to add to the means


def check_count(path: Path, count: int) -> None:
    if not 0 <= count <= MOST_GAUSSIANS:
        raise UserError(f"{path} claims {count:,} splats; the limit is {MOST_GAUSSIANS:,}.")


def assembled(*parts: np.ndarray) -> Rows:
    return np.concatenate(parts, 1, dtype=np.float32)


def logits_of(levels: np.ndarray) -> np.ndarray:
    """From opacities of 0 to 255."""
    return logit(levels.astype(np.float32).clip(1e-3, 254.99) / 255)


def by_channel(higher: np.ndarray) -> np.ndarray:
    """All of red's higher harmonics first, as PLY files have them."""
    return higher.reshape(len(higher), higher.shape[1] // 3, 3).mT.reshape(higher.shape)


def by_harmonic(higher: np.ndarray) -> np.ndarray:
    return higher.reshape(len(higher), 3, higher.shape[1] // 3).mT.reshape(higher.shape)


def unit_quats(rows: Rows) -> np.ndarray:
    return rows[:, QUATS] / np.linalg.norm(rows[:, QUATS], axis=1, keepdims=True).clip(1e-30)


def smallest_three(quats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of each unit quaternion's largest component, and with that made positive, the others times √2."""
    largest = np.abs(quats).argmax(1)
    signs = np.sign(np.take_along_axis(quats, largest[:, None], 1))
    return largest.astype(np.uint32), (np.take_along_axis(quats, OTHERS[largest], 1) * signs * 2**0.5).clip(-1, 1)


def from_smallest_three(largest: np.ndarray, others: np.ndarray) -> np.ndarray:
    quats = np.repeat(np.sqrt((1 - np.square(others).sum(1, keepdims=True) / 2).clip(0)), 4, 1)
    np.put_along_axis(quats, OTHERS[largest], others / 2**0.5, 1)
    return quats


def levels(values: np.ndarray, what: str, path: Path, tell: Tell) -> NDArray[np.uint8]:
    """[N, k] rounded to bytes, telling how many splats had to be clipped."""
    if clipped := int(((values < -1) | (values > 256)).any(1).sum()):
        tell(f"{path.name} cannot hold the {what} of {clipped:,} splats, which were clipped.")
    return (values.clip(0, 255) + 0.5).astype(np.uint8)


def flipped(rows: Rows) -> Rows:
    """In place, half a turn about x: between the axes of PLY files and OpenGL's."""
    negated = [1, 2, 8, 9, *(11 + 3 * k + channel for k in (1, 2, 4, 7, 9, 11, 12, 14) for channel in range(3))]
    rows *= np.where(np.isin(np.arange(rows.shape[1]), negated), np.float32(-1), np.float32(1))
    return rows
