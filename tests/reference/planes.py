"""A HexPlane and the motion field on it, by grid_sample and autograd. A plane is [height, width, channels]."""

import torch
from torch.nn.functional import grid_sample

from .raster import carry

X, Y, Z, T = range(4)
PAIRS = (((X, Y), (Z, T)), ((X, Z), (Y, T)), ((Y, Z), (X, T)))


def sample(plane, coordinates):
    grid = (2 * coordinates - 1)[None, None]
    return grid_sample(plane.permute(2, 0, 1)[None], grid, align_corners=True, padding_mode="border")[0, :, 0].T


def read(planes, points):
    """Each six planes are one level, pairs adjoining."""
    readings = [sample(plane, points[:, PAIRS[k // 2 % 3][k % 2]]) for k, plane in enumerate(planes)]
    return torch.cat([one * other for one, other in zip(readings[::2], readings[1::2], strict=True)], 1)


def smoothness(planes, space, time):
    along_width = sum(plane.diff(dim=1).square().mean() for plane in planes)
    along_height = sum(plane.diff(dim=0).square().mean() for plane in planes[::2])
    return space * (along_width + along_height) + time * sum(plane.diff(2, dim=0).square().mean() for plane in planes[1::2])


def rigidity(deformations, others, weight, slack):
    pivots = others[:, 12:15].detach()
    miss = carry(deformations, pivots)[0] - carry(others, pivots)[0]
    return weight * (slack**2 + miss.square().sum(1)).sqrt().sum()
