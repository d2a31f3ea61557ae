"""Motion that was read from a file, as `formats.rows.Motion` describes it."""

import torch
from torch import Tensor

from ..formats.rows import Motion
from ..kernels.formulas.layout import FADE, GROW, LANES, PIVOT, SHIFT, TURN
from .gaussians import Gaussians


def _on_device(gaussians: Gaussians, own: Tensor) -> Tensor:
    return torch.nn.functional.pad(own, (0, 0, 0, gaussians.table.slots - len(own))).to(gaussians.kernels.device)


class Keyframes:
    def __init__(self, gaussians: Gaussians, motion: Motion) -> None:
        self._kernels = kernels = gaussians.kernels
        own = _on_device(gaussians, torch.from_numpy(motion.own))
        self._links = own[:, :4].int().contiguous()
        self._weights = own[:, 4:].contiguous()
        self._keyframes = kernels.floats(motion.keyframes)  # type: ignore[arg-type]
        self._pivots = torch.nn.functional.pad(kernels.floats(motion.nodes), (0, LANES - PIVOT - 3))  # type: ignore[arg-type]

    def deformations(self, time: float) -> Tensor:
        last = len(self._keyframes) - 1
        place = min(max(time, 0), 1) * last
        nodes = self._keyframes[int(place)].lerp(self._keyframes[min(int(place) + 1, last)], place % 1)
        out = self._kernels.buffers.get("deformations", len(self._links), LANES)
        return self._kernels.mix(torch.cat([nodes, self._pivots], 1), self._links, self._weights, out)


class Spacetime:
    def __init__(self, gaussians: Gaussians, motion: Motion) -> None:
        own = _on_device(gaussians, torch.from_numpy(motion.own))
        self._centres, self._log_widths, self._orders, self._turning = own.split([1, 1, 9, 4], 1)
        splats = gaussians.contents(0)
        self._rest = own.new_zeros(len(own), LANES)
        self._rest[: len(splats), PIVOT : PIVOT + 3] = splats.means
        self._logits = _on_device(gaussians, splats.logits[:, None])

    def deformations(self, time: float) -> Tensor:
        ages = time - self._centres
        first, second, third = self._orders.split(3, 1)
        opacities = self._logits.sigmoid() * (-(ages / self._log_widths.exp()).square()).exp()
        result = self._rest.clone()
        result[:, SHIFT:TURN] = ages * (first + ages * (second + ages * third))
        result[:, TURN:GROW] = ages * self._turning
        result[:, FADE : FADE + 1] = opacities.logit(1e-7) - self._logits
        return result
