"""From a radiance field's appearance features to a colour."""

import numpy as np
import torch
from torch import Tensor

from ..constants import Y0
from ..kernels import Kernels
from ..kernels.formulas.harmonics import basis
from ..kernels.formulas.layout import LANES
from ..settings import Settings
from .decoder import Decoder

APPEARANCE = 27  # values after the projection; also three colours of nine harmonics


def fuse_pairs(features: Tensor, fusion: str) -> Tensor:
    if fusion == "concatenate":
        return features
    first, second, third = features.unflatten(1, (-1, 3, LANES)).unbind(2)
    return (first + second + third if fusion == "sum" else first * second * third).flatten(1)


def fuse_pairs_backward(features: Tensor, fusion: str, gradient: Tensor) -> Tensor:
    if fusion == "concatenate":
        return gradient
    pairs = features.unflatten(1, (-1, 3, LANES))
    gradient = gradient.unflatten(1, (-1, 1, LANES))
    return (
        (gradient.expand_as(pairs) if fusion == "sum" else gradient * pairs.roll(1, 2) * pairs.roll(2, 2))
        .flatten(1)
        .contiguous()
    )


class Shader:
    """A projection, then an MLP or spherical harmonics. The values are the caller's flat array of length `size`.

    A row of 32 holds the projection and then the view's heading, so that one positional encoding serves both.
    """

    def __init__(self, kernels: Kernels, settings: Settings, channels: int) -> None:
        self._kernels = kernels
        self._settings = settings
        widths = [2 * LANES * (1 + 2 * settings.frequencies), settings.mlp_width, settings.mlp_width, 3]
        self._projection = Decoder(kernels, "projection", [channels, APPEARANCE])
        self._mlp = Decoder(kernels, "shader", widths if settings.shading == "mlp" else [])
        self.size = self._projection.size + self._mlp.size

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        return self._projection.layers(flat) + self._mlp.layers(flat[self._projection.size :])

    def untrained(self, used: Tensor, random: np.random.Generator) -> Tensor:
        """`used` is 0 for the channels that only pad a rank to 16, which then stay zero for good."""
        flat = torch.zeros(self.size)
        projection, *layers = (weights for weights, _ in self.layers(flat))
        for weights in (projection, *layers):
            weights.copy_(torch.from_numpy(random.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))))
        projection *= used[:, None]
        for weights in layers[:1]:
            weights.unflatten(0, (-1, 2 * LANES))[:, APPEARANCE + 3 :] = 0
        return flat

    def shade(self, flat: Tensor, features: Tensor, headings: Tensor) -> Tensor:
        """Colours [N, 3] seen along unit headings [N, 3]."""
        kernels = self._kernels
        frequencies = self._settings.frequencies
        inputs = appearance = self._projection.forward(flat, fuse_pairs(features, self._settings.across_pairs))
        if self._mlp.size:
            appearance[:, APPEARANCE : APPEARANCE + 3] = headings
            if frequencies:
                inputs = kernels.buffers.get("encoded", len(features), 2 * LANES * (1 + 2 * frequencies))
                kernels.backend.each_row("encode", len(features), 2, appearance, frequencies, inputs)
            colours = self._mlp.forward(flat[self._projection.size :], inputs)[:, :3].contiguous().sigmoid_()
        else:
            inputs = torch.stack([torch.full_like(headings[:, 0], Y0), *basis(headings.T)[:8]], 1)[:, None]
            colours = (appearance[:, :APPEARANCE].unflatten(1, (3, 9)) * inputs).sum(2).add_(0.5).relu_()
        self._last = features, inputs, colours
        return colours

    def shade_backward(self, d_colours: Tensor, d_flat: Tensor) -> Tensor:
        """For the last `shade`: fill `d_flat`, and return the gradient at the features."""
        kernels = self._kernels
        frequencies = self._settings.frequencies
        features, inputs, colours = self._last
        d_appearance = kernels.buffers.get("d_appearance", len(colours), 2 * LANES)
        if self._mlp.size:
            d_logits = kernels.buffers.get("d_logits", len(colours), LANES).zero_()
            d_logits[:, :3] = d_colours * colours * (1 - colours)
            d_inputs = self._mlp.backward(d_logits, d_flat[self._projection.size :])
            if frequencies:
                kernels.backend.each_row("encode_backward", len(colours), 2, inputs, frequencies, d_inputs, d_appearance)
            else:
                d_appearance = d_inputs
        else:
            d_appearance[:, :APPEARANCE] = ((d_colours * (colours > 0))[..., None] * inputs).flatten(1)
        d_appearance[:, APPEARANCE:] = 0
        return fuse_pairs_backward(features, self._settings.across_pairs, self._projection.backward(d_appearance, d_flat))
