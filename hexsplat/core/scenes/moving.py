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
    ordered = np.sort(torch.stack(list(map(colours_of, photos)), -1).cpu().numpy(), kind="stable")
    middle = ordered[..., (len(photos) - 1) // 2].astype(np.float32) + ordered[..., len(photos) // 2]
    return torch.from_numpy(middle / 2).to(photos[0].device)


def moving_pixels(photo: Tensor, median: Tensor) -> Tensor:
    """[H, W], never a masked one."""
    red, green, blue = ((colours_of(photo) - median).abs_() > MOVING).unbind(2)
    return (red | green | blue) & heeded(photo)
