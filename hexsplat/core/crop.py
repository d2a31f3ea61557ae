"""A box outside which nothing is shown or exported."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from .camera import Array
from .errors import UserError
from .extent import Triple, triple


@dataclass(frozen=True)
class Crop:
    centre: Triple
    size: Triple
    angles: Triple = (0.0, 0.0, 0.0)  # radians about the world's x, then y, then z

    @classmethod
    def between(cls, corner: ArrayLike, other: ArrayLike, origin: Triple) -> Self:
        """Two corners, in coordinates from which `origin` has not been taken."""
        corners = np.array([corner, other], float) - origin
        if not (np.isfinite(corners).all() and np.ptp(corners, axis=0).all()):
            raise UserError("--crop needs two corners that differ in x, in y and in z.")
        return cls(triple(corners.mean(0)), triple(np.ptp(corners, axis=0)))


def cube_from_world(crop: Crop | None) -> Array:
    """[3, 4] the map that takes the inside of the crop to 0 to 1 on each axis."""
    if not crop:
        return np.array([[0, 0, 0, 0.5]] * 3)
    axes = Rotation.from_euler("xyz", crop.angles).as_matrix().T / np.maximum(crop.size, 1e-12)[:, None]
    return np.column_stack([axes, 0.5 - axes @ crop.centre])
