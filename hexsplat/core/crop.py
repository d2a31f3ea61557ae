"""A box outside which nothing is shown or exported."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from .camera import Array
from .extent import Triple


@dataclass(frozen=True)
class Crop:
    centre: Triple
    size: Triple
    angles: Triple = (0.0, 0.0, 0.0)  # radians about the world's x, then y, then z


def cube_from_world(crop: Crop | None) -> Array:
    """[3, 4] the map that takes the inside of the crop to 0 to 1 on each axis."""
    if not crop:
        return np.array([[0, 0, 0, 0.5]] * 3)
    axes = Rotation.from_euler("xyz", crop.angles).as_matrix().T / np.maximum(crop.size, 1e-12)[:, None]
    return np.column_stack([axes, 0.5 - axes @ crop.centre])
