"""What drawing gives."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..memory import download

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Picture:
    colour: Tensor  # [3, H, W] over the background; from 0, and may pass 1
    alpha: Tensor  # [H, W]
    weighted_depth: Tensor  # [H, W] the sum of depths times their blend weights

    @classmethod
    def of(cls, planes: Tensor) -> Self:
        """Views into [5, H, W]."""
        return cls(planes[:3], planes[3], planes[4])

    @property
    def planes(self) -> Tensor:
        """[5, H, W], a copy."""
        return torch.cat([self.colour, self.alpha[None], self.weighted_depth[None]])

    @property
    def depth(self) -> Tensor:
        """[H, W] mean distance along the optical axis of what was drawn; 0 where nothing was."""
        return self.weighted_depth / self.alpha.clamp_min(1e-6)

    def clone(self) -> Self:
        return self.of(self.planes)

    def pixels(self) -> NDArray[np.uint8]:
        return pixels_of(self.colour)


def pixels_of(colour: Tensor) -> NDArray[np.uint8]:
    """[H, W, 4] opaque RGBA in host memory, of [3, H, W]."""
    levels = colour.detach().contiguous().mul(255).add_(0.5).clamp_(max=255).to(torch.int32)
    packed = levels[0].add_(levels[1], alpha=1 << 8).add_(levels[2], alpha=1 << 16).add_(-1 << 24)
    return download(packed[..., None].view(torch.uint8))
