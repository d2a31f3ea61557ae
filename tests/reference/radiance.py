"""HexPlane as its authors write it: every sample of every ray in one array, masks, grid_sample and autograd."""

from math import pi

import torch
from torch.nn.functional import softplus

from .planes import PAIRS, sample
from .raster import harmonics


def samples_of(space, rays, stride):
    """Points [rays, S, 3] in the unit cube, their depths, and which exist."""
    matrix = rays.new_tensor(space.local_from_world)
    origins, directions = rays[:, :3] @ matrix[:, :3].T + matrix[:, 3], rays[:, 3:6] @ matrix[:, :3].T
    u = (torch.arange(int((3**0.5, 1, 2)[space.kind] / stride) + 2).to(rays) + rays[:, 7:]) * stride
    if space.kind == 0:
        faces = torch.stack([-origins / directions, (1 - origins) / directions])
        start = faces.amin(0).amax(1, keepdim=True).clamp_min(space.nearest)
        depths = start + u * space.aspect.max() / rays[:, 3:6].norm(dim=1, keepdim=True)
        exists = depths <= faces.amax(0).amin(1, keepdim=True)
    elif space.kind == 1:
        u = u + 1 - 1 / (origins[:, 2:] + space.nearest * directions[:, 2:]).clamp_min(1)
        depths, exists = (1 / (1 - u) - origins[:, 2:]) / directions[:, 2:], (u <= 0.999) & (directions[:, 2:] > 0)
    else:
        centre = -(origins * directions).sum(1, keepdim=True) / directions.square().sum(1, keepdim=True)
        length = (1 + (origins + centre * directions).norm(dim=1, keepdim=True)) / directions.norm(dim=1, keepdim=True)
        u = u + torch.nn.functional.softsign((space.nearest - centre) / length)
        depths, exists = centre + length * u / (1 - u.abs()), u <= 0.999
    depths = torch.where(exists, depths, 1.0)
    points = origins[:, None] + depths[..., None] * directions[:, None]
    x, y, z = points.unbind(-1)
    if space.kind == 1:
        points = torch.stack([x / z, y / z, 1 - 1 / z], -1)
    elif space.kind == 2:
        radius = points.norm(dim=-1)
        points = torch.stack([0.5 + y.atan2(x) / (2 * pi), (z / radius).acos() / pi, radius / (1 + radius)], -1)
    return points, depths, exists & ((points[..., :2] - 0.5).abs() <= 0.5001).all(-1)


def encoded(values, frequencies):
    return [values, *(wave(2**k * values) for k in range(frequencies) for wave in (torch.sin, torch.cos))]


class Radiance(torch.nn.Module):
    """`density` and `appearance` are six planes [height, width, rank] each; the MLP's weights are [inputs, outputs]."""

    def __init__(self, settings, density, appearance, basis, projection, offset, mlp):
        super().__init__()
        self.settings = settings
        self.density, self.appearance, self.mlp = map(torch.nn.ParameterList, (density, appearance, mlp))
        self.basis, self.projection, self.offset = map(torch.nn.Parameter, (basis, projection, offset))

    def features(self, planes, points):
        readings = torch.stack if self.settings.across_pairs != "concatenate" else list
        within = torch.mul if self.settings.within_pairs == "multiply" else torch.add
        pairs = readings([within(*(sample(planes[2 * k + j], points[:, PAIRS[k][j]]) for j in (0, 1))) for k in range(3)])
        return (
            torch.cat(pairs, 1)
            if readings is list
            else pairs.sum(0)
            if self.settings.across_pairs == "sum"
            else pairs.prod(0)
        )

    def sigma(self, points):
        feature = self.features(self.density, points) @ self.basis
        return softplus(feature - 10) * (feature > -3) if self.settings.activation == "softplus" else feature.relu()

    def colour(self, points, headings):
        appearance = self.features(self.appearance, points) @ self.projection + self.offset
        if not self.mlp:
            return (0.5 + (appearance.unflatten(1, (3, 9)) * harmonics(headings)[:, None, :9]).sum(2)).relu()
        values = encoded(torch.cat([appearance, headings], 1), self.settings.frequencies)
        w1, b1, w2, b2, w3, b3 = self.mlp
        return (((torch.cat(values, 1) @ w1 + b1).relu() @ w2 + b2).relu() @ w3 + b3).sigmoid()

    def forward(self, space, occupied, stride, rays, backgrounds):
        """[5, rays] colour, alpha and the weighted sum of depths."""
        points, depths, read = samples_of(space, rays, stride)
        points = torch.cat([points, rays[:, None, 6:7].expand(-1, points.shape[1], 1)], 2)
        nearest = (points[read][:, :3].clamp(0, 1) * (rays.new_tensor(occupied.shape) - 1)).round().long()
        read[read.clone()] = occupied[*nearest.T]
        sigma = torch.zeros_like(depths)
        sigma[read] = self.sigma(points[read])
        through = (-75 * stride * sigma).exp()
        light = torch.cat([torch.ones_like(through[:, :1]), through[:, :-1]], 1).cumprod(1)
        weights = light * (1 - through) * (light > 1e-4)
        shaded, colours = weights > self.settings.shade_above, torch.full_like(points[..., :3], 0.5)
        headings = torch.nn.functional.normalize(rays[:, 3:6])[:, None].expand_as(colours)
        colours[shaded] = self.colour(points[shaded], headings[shaded])
        self.weights = weights
        alpha = weights.sum(1, keepdim=True)
        colour = (weights[..., None] * colours).sum(1) + (1 - alpha) * backgrounds
        return torch.cat([colour, alpha, (weights * depths).sum(1, keepdim=True)], 1).T

    def spread(self, stride):
        """Of the last rays' weights."""
        u = stride * torch.arange(self.weights.shape[1]).to(self.weights)
        return ((self.weights @ (u[:, None] - u).abs()) * self.weights).sum()

    def variation(self):
        def of(planes):
            along_height = [
                (
                    self.settings.time_variation * p.diff(self.settings.time_order, dim=0).square().mean()
                    if k % 2
                    else p.diff(dim=0).square().mean()
                )
                for k, p in enumerate(planes)
            ]
            return 2 * (sum(along_height) + sum(plane.diff(dim=1).square().mean() for plane in planes))

        return self.settings.density_variation * of(self.density) + self.settings.appearance_variation * of(self.appearance)

    def optimizer(self):
        groups = [
            {"params": [*self.density, *self.appearance], "lr": self.settings.field_rate},
            {"params": [self.basis, self.projection, self.offset, *self.mlp], "lr": self.settings.shader_rate},
        ]
        return torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1e-8)
