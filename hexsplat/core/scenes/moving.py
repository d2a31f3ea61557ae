"""Which pixels of a fixed camera move: those that differ from its median picture by more than 0.1 in any channel."""

import numpy as np
import torch
from torch import Tensor

from .frames import heeded

MOVING = 0.1 * 255  # levels


def colours_of(photo: Tensor) -> Tensor:
    """[H, W, 3] levels, over black."""
    return photo[..., :3] if photo[..., 3].min() == 255 else (photo[..., :3] * (photo[..., 3:] / 255)).round_().byte()


def median_picture(photos: list[Tensor]) -> Tensor:
    """[H, W, 3] levels."""
    levels = [colours_of(photo).contiguous().cpu().numpy() for photo in photos]
    middles = [_ranked(levels, rank) for rank in {(len(photos) - 1) // 2, len(photos) // 2}]
    return torch.from_numpy(np.mean(middles, 0, np.float32)).to(photos[0].device)


def _ranked(levels: list[np.ndarray], rank: int) -> np.ndarray:
    """What sorting each pixel's levels would put at that place. It is found bit by bit, which is several times as quick."""
    found = np.zeros_like(levels[0])
    for bit in reversed(range(8)):
        tried = found | 1 << bit
        below = np.zeros(found.shape, np.min_scalar_type(len(levels)))
        for each in levels:
            below += (each < tried).view(np.uint8)
        found |= (below <= rank).view(np.uint8) << bit
    return found


def moving_pixels(photo: Tensor, median: Tensor) -> Tensor:
    """[H, W], never a masked one."""
    red, green, blue = ((colours_of(photo) - median).abs_() > MOVING).unbind(2)
    return (red | green | blue) & heeded(photo)
