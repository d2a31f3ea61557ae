"""The small network that turns plane features into poses."""

from itertools import pairwise
from math import sqrt

import numpy as np
import torch
from torch import Tensor

from ..kernels.formulas.layout import PADDING


class Decoder:
    """Linear layers with ReLU between, held in one flat array so that one Adam kernel steps them all."""

    def __init__(self, widths: list[int]) -> None:
        self._shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]  # the last row is the bias
        self._used = sum(rows * columns for rows, columns in self._shapes)
        self.size = -(-self._used // PADDING) * PADDING

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of each layer's weights [inputs, outputs] and bias."""
        parts = flat[: self._used].split([rows * columns for rows, columns in self._shapes])
        matrices = (part.view(shape) for part, shape in zip(parts, self._shapes, strict=True))
        return [(matrix[:-1], matrix[-1]) for matrix in matrices]

    def untrained(self, random: np.random.Generator) -> Tensor:
        """Values whose output is zero."""
        flat = torch.zeros(self.size)
        for weights, _ in self.layers(flat)[:-1]:
            weights.copy_(torch.from_numpy(random.normal(0, sqrt(2 / len(weights)), weights.shape)))
        return flat


def decode(layers: list[tuple[Tensor, Tensor]], features: Tensor) -> list[Tensor]:
    """The input of each layer, then the output."""
    values = [features]
    for number, (weights, bias) in enumerate(layers, 1):
        out = torch.addmm(bias, values[-1], weights)
        values.append(out.relu_() if number < len(layers) else out)
    return values


def decode_backward(
    layers: list[tuple[Tensor, Tensor]], values: list[Tensor], gradient: Tensor, d_layers: list[tuple[Tensor, Tensor]]
) -> Tensor:
    """Fill `d_layers` from the gradient at the output, and return the gradient at the features."""
    for number in reversed(range(len(layers))):
        torch.mm(values[number].T, gradient, out=d_layers[number][0])
        torch.sum(gradient, 0, out=d_layers[number][1])
        gradient = gradient @ layers[number][0].T
        if number:
            gradient = torch.ops.aten.threshold_backward(gradient, values[number], 0)
    return gradient
