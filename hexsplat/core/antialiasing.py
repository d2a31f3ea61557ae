"""Mip-Splatting's screen-space filter (Yu et al. 2024): a footprint is blurred, and its opacity lowered to match."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, isqrt

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from .attributes import COLUMNS
from .camera import Camera

DILATION = 0.3  # square pixels that every splat viewer adds to a footprint, so that none falls between pixels
TRAINING_BLUR = 0.2  # ours: with opacity lowered too, DILATION would cost sharpness
SMALLEST_BLUR = 0.06  # a little under a pixel's own 1 / 12, since overlapping faint layers thicken an edge
SMALLEST_SIZE = 0.45  # of the training size; a smaller picture is averaged from a larger
MOST_SAMPLES = 1920 * 1080  # pixels of that larger one


@dataclass(frozen=True)
class Antialiasing:
    """The mark of Gaussians that were trained with it."""

    focal: float = 0.0  # pixels, of the photos that they were trained on; 0 if that is not known

    def blur(self, camera: Camera) -> float:
        """In square pixels. Most of training's is part of the shapes, and shrinks with them in a smaller picture."""
        if not self.focal:
            return DILATION
        return SMALLEST_BLUR + (TRAINING_BLUR - SMALLEST_BLUR) * min(camera.fy / self.focal, 1) ** 2

    def supersampling(self, camera: Camera) -> int:
        """Samples along a pixel's side. No filter of single Gaussians is right where many surfaces share a pixel."""
        affordable = isqrt(MOST_SAMPLES // (camera.width * camera.height))
        return max(min(ceil(SMALLEST_SIZE * self.focal / camera.fy), affordable, 4), 1)

    def baked(self, rows: np.ndarray, cameras: Sequence[Camera]) -> np.ndarray:
        """Rows for a viewer that lowers no opacity: lowered already, by the mean that these cameras would."""
        rotations = Rotation.from_quat(rows[:, COLUMNS["quats"]], scalar_first=True).as_matrix()
        factors = np.zeros(len(rows))
        for camera in cameras:
            offsets = rows[:, COLUMNS["means"]] - camera.eye
            distances = np.linalg.norm(offsets, axis=1, keepdims=True).clip(1e-20)
            along = np.einsum("nij,ni->nj", rotations, offsets / distances) ** 2
            variances = (np.exp(rows[:, COLUMNS["log_scales"]].astype(float)) * camera.fy / distances) ** 2
            determinant = (np.roll(variances, 1, 1) * np.roll(variances, 2, 1) * along).sum(1)
            trace = (variances * (1 - along)).sum(1)
            factors += np.sqrt(determinant / (determinant + DILATION * (trace + DILATION))) / len(cameras)
        baked = rows.copy()
        baked[:, COLUMNS["logits"]] = logit((expit(rows[:, COLUMNS["logits"]]) * factors[:, None]).clip(1e-9, 1 - 1e-9))
        return baked
