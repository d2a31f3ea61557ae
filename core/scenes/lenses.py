"""Undoing lens distortion, with COLMAP's own lens models."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UserError
from .scene import Lens


@lru_cache(maxsize=4096)
def _cameras(lens: Lens) -> tuple[Any, Any]:
    import pycolmap  # noqa: PLC0415 - large, and most scenes are undistorted already

    pycolmap.logging.minloglevel = 3
    real = pycolmap.Camera(model=lens.model, width=lens.width, height=lens.height, params=lens.parameters)
    return real, pycolmap.undistort_camera(pycolmap.UndistortCameraOptions(), real)


def pinhole_of(lens: Lens, path: Path | None = None) -> tuple[float, float, float, float, int, int]:
    """fx, fy, cx, cy, width and height of the widest pinhole picture that the lens fills."""
    try:
        ideal = _cameras(lens)[1]
    except (ValueError, TypeError, RuntimeError):
        ideal = None
    if ideal is None or not np.isfinite(ideal.params).all():
        raise UserError(f"The {lens.model} lens of {path} cannot be undistorted.")
    fx, fy, cx, cy = ideal.params.tolist()
    return fx, fy, cx, cy, ideal.width, ideal.height


@lru_cache(maxsize=2)
def _sources(lens: Lens) -> NDArray[np.float32]:
    """[H, W, 2] where each undistorted pixel is in the file, from -1 to 1."""
    fx, fy, cx, cy, width, height = pinhole_of(lens)
    x, y = np.meshgrid((np.arange(width) + 0.5 - cx) / fx, (np.arange(height) + 0.5 - cy) / fy)
    pixels = _cameras(lens)[0].img_from_cam(np.stack([x, y, np.ones_like(x)], -1).reshape(-1, 3))
    return (2 * pixels / (lens.width, lens.height) - 1).reshape(height, width, 2).astype(np.float32)


def undistort(pixels: NDArray[np.uint8], lens: Lens) -> NDArray[np.uint8]:
    import torch  # noqa: PLC0415 - the window opens before PyTorch has loaded

    rgba = torch.from_numpy(pixels).permute(2, 0, 1).float()
    rgba[:3] *= rgba[3] / 255
    grid = torch.from_numpy(_sources(lens))
    rgba = torch.nn.functional.grid_sample(rgba[None], grid[None], padding_mode="border", align_corners=False)[0]
    rgba[:3] *= 255 / rgba[3].clamp_min(1e-3)
    return rgba.round_().clamp_(0, 255).byte().permute(1, 2, 0).contiguous().numpy()
