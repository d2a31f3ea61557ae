"""Copying a radiance field's values into the layout of its twin."""

import torch

from hexsplat.core.hexplane.field import chunks_of
from tests.reference.radiance import Radiance


def unpacked(field, which="values"):
    """The arguments of the twin, from the field's values or from one of Adam's moments."""
    settings, network = field.settings, getattr(field.held["network"], which)

    def planes(part, ranks):
        cells, own = getattr(field.held[part], which), field.planes[part].planes
        pieces = list(enumerate(chunks_of(ranks)))
        return [
            torch.cat([own[2 * n + j].of(cells)[..., :used] for n, (pair, used) in pieces if pair == k], 2)
            for k in range(3)
            for j in (0, 1)
        ]

    def channels(rows, ranks):
        pieces = list(enumerate(chunks_of(ranks)[:: 1 if settings.across_pairs == "concatenate" else 3]))
        return torch.cat([rows[16 * n : 16 * n + used] for k in range(3) for n, (pair, used) in pieces if pair == k])

    (projection, offset), *layers = field._shader.layers(network[field._shader_at :])
    layers[:1] = [(weights.unflatten(0, (-1, 32))[:, :30].flatten(0, 1), bias) for weights, bias in layers[:1]]
    return (
        planes("density", settings.density_ranks),
        planes("appearance", settings.appearance_ranks),
        channels(network, settings.density_ranks),
        channels(projection, settings.appearance_ranks),
        offset.clone(),
        [each.clone() for layer in layers for each in layer],
    )


def twin_of(field):
    return Radiance(field.settings, *unpacked(field))
