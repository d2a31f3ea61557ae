"""From a radiance field's appearance features to a colour. This is matrix products, so PyTorch runs it."""

import numpy as np
import torch
from torch import Tensor

from ..kernels.formulas.harmonics import Y0, basis
from ..kernels.formulas.layout import LANES
from ..settings import Settings
from .decoder import Decoder, decode, decode_backward

APPEARANCE = 27  # values after the projection; also three colours of nine harmonics


def fuse_pairs(features: Tensor, fusion: str) -> Tensor:
    if fusion == "concatenate":
        return features
    first, second, third = features.unflatten(1, (-1, 3, LANES)).unbind(2)
    return (first + second + third if fusion == "sum" else first * second * third).flatten(1)


def unfuse_pairs(features: Tensor, fusion: str, gradient: Tensor) -> Tensor:
    if fusion == "concatenate":
        return gradient
    pairs, gradient = features.unflatten(1, (-1, 3, LANES)), gradient.unflatten(1, (-1, 1, LANES))
    return (
        (gradient.expand_as(pairs) if fusion == "sum" else gradient * pairs.roll(1, 2) * pairs.roll(2, 2))
        .flatten(1)
        .contiguous()
    )


def waves(values: Tensor, frequencies: int) -> list[Tensor]:
    """The values, then sine and cosine of 1, 2, 4… times them."""
    parts = [values, values.sin(), values.cos()] if frequencies else [values]
    for _ in range(frequencies - 1):
        sine, cosine = parts[-2:]
        parts += [2 * sine * cosine, torch.addcmul(torch.ones(()).to(sine), sine, sine, value=-2)]
    return parts


class Shader:
    """A projection, then an MLP or spherical harmonics. The values are the caller's flat array of length `size`."""

    def __init__(self, settings: Settings, channels: int) -> None:
        self._settings = settings
        inputs = APPEARANCE * (1 + 2 * settings.feature_frequencies) + 3 * (1 + 2 * settings.view_frequencies)
        self._projection = Decoder([channels, APPEARANCE])
        self._mlp = Decoder([inputs, settings.mlp_width, settings.mlp_width, 3] if settings.shading == "mlp" else [])
        self.size = self._projection.size + self._mlp.size

    def layers(self, flat: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        return self._projection.layers(flat)[0][0], self._mlp.layers(flat[self._projection.size :])

    def untrained(self, used: Tensor, random: np.random.Generator) -> Tensor:
        """`used` is 0 for the channels that only pad a rank to 16, which then stay zero for good."""
        flat = torch.zeros(self.size)
        projection, layers = self.layers(flat)
        for weights in (projection, *(weights for weights, _ in layers)):
            weights.copy_(torch.from_numpy(random.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))))
        projection *= used[:, None]
        return flat

    def shade(self, flat: Tensor, features: Tensor, headings: Tensor) -> Tensor:
        """Colours [N, 3] seen along unit headings [N, 3]."""
        settings, (projection, layers) = self._settings, self.layers(flat)
        fused = fuse_pairs(features, settings.across_pairs)
        appearance = fused @ projection
        if layers:
            parts = waves(appearance, settings.feature_frequencies)
            values = decode(layers, torch.cat(parts + waves(headings, settings.view_frequencies), 1))
            colours = values[-1].sigmoid()
        else:
            parts, values = [], [torch.stack([torch.full_like(headings[:, 0], Y0), *basis(headings.T)[:8]], 1)[:, None]]
            colours = (appearance.unflatten(1, (3, 9)) * values[0]).sum(2).add_(0.5).relu_()
        self._last = features, fused, parts, values, colours
        return colours

    def shade_backward(self, flat: Tensor, d_colours: Tensor, d_flat: Tensor) -> Tensor:
        """For the last `shade`: fill `d_flat`, and return the gradient at the features."""
        features, fused, parts, values, colours = self._last
        (projection, layers), (d_projection, d_layers) = self.layers(flat), self.layers(d_flat)
        if layers:
            d_inputs = decode_backward(layers, values, d_colours * colours * (1 - colours), d_layers)
            d_appearance, *d_parts = d_inputs[:, : APPEARANCE * len(parts)].split(APPEARANCE, 1)
            for k in range(len(parts) // 2):
                d_appearance = torch.addcmul(d_appearance, d_parts[2 * k], parts[2 * k + 2], value=2**k)
                d_appearance.addcmul_(d_parts[2 * k + 1], parts[2 * k + 1], value=-(2**k))
        else:
            d_appearance = ((d_colours * (colours > 0))[..., None] * values[0]).flatten(1)
        torch.mm(fused.T, d_appearance, out=d_projection)
        return unfuse_pairs(features, self._settings.across_pairs, d_appearance @ projection.T)
