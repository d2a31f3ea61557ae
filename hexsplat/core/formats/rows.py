"""What the splat formats share. Splats are rows of float32 in a table's order: see `kernels.formulas.layout`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from scipy.special import logit

from ..antialiasing import Antialiasing
from ..attributes import COLUMNS
from ..errors import UserError
from ..harmonics import basis
from ..settings import MOST_GAUSSIANS
from .staging import Staging

Rows = NDArray[np.float32]
Tell = Callable[[str], None]  # hears what a format could not hold
MEANS, LOG_SCALES, QUATS, LOGITS = (COLUMNS[name] for name in ("means", "log_scales", "quats", "logits"))
HIGHER = slice(COLUMNS["harmonics"].start + 3, None)
FIRST = slice(COLUMNS["harmonics"].start, HIGHER.start)
DEGREES = {0: 0, 9: 1, 24: 2, 45: 3}  # by the number of higher values
OTHERS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])  # a quaternion's components but one


FLIP = np.diag([1.0, -1.0, -1.0])
SPREADING = (
    (32, 0x1F00000000FFFF),
    (16, 0x1F0000FF0000FF),
    (8, 0x100F00F00F00F00F),
    (4, 0x10C30C30C30C30C3),
    (2, 0x1249249249249249),
)
MOST_HIGHER = max(DEGREES)  # a fourth band is left out
POLYNOMIALS = 15


@dataclass(frozen=True)
class Motion:
    """Each splat's `own` numbers are, by kind:

    lives: the columns of `attributes.Life`.
    keyframes: four nodes that it follows, then their weights.
    spacetime: Spacetime Gaussians' (Li et al. 2024) centre and log width in time, three orders of motion, and its
    omega over the quaternion.
    """

    kind: str
    own: Rows
    nodes: Rows | None = None  # [nodes, 3]
    keyframes: Rows | None = None  # [times, nodes, 12] deformations without their pivots, evenly from time 0 to 1


@dataclass(frozen=True)
class Stored:
    """What a file holds."""

    rows: Rows
    antialiasing: Antialiasing | None = None
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))  # [3] to add to the means
    staging: Staging | None = None
    motion: Motion | None = None
    contributions: np.ndarray | None = None  # [N] the most pixels that each makes up, so that a writer can spend its bits

    def only(self, kept: np.ndarray) -> Self:
        motion = self.motion and replace(self.motion, own=self.motion.own[kept])
        contributions = None if self.contributions is None else self.contributions[kept]
        return replace(self, rows=self.rows[kept], motion=motion, contributions=contributions)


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


def rotation_vectors(quats: np.ndarray) -> np.ndarray:
    """Of unit quaternions, in half turns."""
    axes = quats[:, 1:] * np.where(quats[:, :1] < 0, np.float32(-1), np.float32(1))
    sines = np.linalg.norm(axes, axis=1, keepdims=True).clip(1e-20)
    return axes * (np.arctan2(sines, np.abs(quats[:, :1])) / (np.pi / 2 * sines))


def from_rotation_vectors(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.hstack([np.cos(np.pi / 2 * lengths), vectors * (np.pi / 2 * np.sinc(lengths / 2))])


def without_slivers(log_scales: np.ndarray) -> np.ndarray:
    """No axis under a thousandth of the longest, which is thin enough and saves a format's levels."""
    return np.maximum(log_scales, log_scales.max(1, keepdims=True) - 7).clip(-30)


def z_order(points: np.ndarray) -> np.ndarray:
    """Indices along a Z curve through space that is squeezed far out, so that stray points cost no resolution."""
    codes = np.zeros(len(points), np.uint64)
    sample = np.sort(points[:: len(points) // 4096 + 1], 0)
    for axis in range(3 * bool(len(points))):
        centre = sample[len(sample) // 2, axis]
        offsets = (points[:, axis] - centre) / (4 * np.median(np.abs(sample - np.median(sample, 0))) + 1e-30)
        code = (2**20 * (1 + offsets / (1 + np.abs(offsets))) - 0.5).clip(0).astype(np.uint64)
        for shift, mask in SPREADING:
            code = (code | code << shift) & mask
        codes |= code << axis
    return codes.argsort(kind="stable")


def transformed(rows: Rows, turn: np.ndarray, scale: float = 1.0, shift: np.ndarray | float = 0.0) -> Rows:
    """A copy under p -> scale turn p + shift. The harmonics turn too.

    If `turn` mirrors, so do the splats: an ellipsoid is its own image through its centre.
    """
    result = rows.copy()
    result[:, MEANS] = rows[:, MEANS] @ (scale * turn.T) + shift
    result[:, LOG_SCALES] += np.log(scale)
    proper = turn * np.sign(np.linalg.det(turn))
    if np.count_nonzero(turn) == 3 and turn.diagonal().all():  # as other tools do, its own axes are reversed too
        result[:, QUATS] *= np.append(1, proper.diagonal())
    else:
        x, y, z, w = Rotation.from_matrix(proper).as_quat()
        result[:, QUATS] = rows[:, QUATS] @ np.array(
            [[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]], np.float32
        )
    if count := (rows.shape[1] - HIGHER.start) // 3:
        directions = Rotation.random(64, rng=0).apply((0, 0, 1))
        after, before = (np.column_stack(basis(each.T))[:, :count] for each in (directions, directions @ turn))
        mixing = np.linalg.lstsq(after, before)[0].round(7).astype(np.float32)
        result[:, HIGHER] = rows[:, HIGHER] @ np.kron(mixing.T, np.eye(3, dtype=np.float32))
    return result


def flipped(rows: Rows) -> Rows:
    """Half a turn about x: between the axes of PLY files and OpenGL's."""
    return transformed(rows, FLIP)
