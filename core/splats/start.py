"""The Gaussians that training starts from."""

import numpy as np
import torch
from scipy.spatial import KDTree

from ..camera import Array
from ..kernels.formulas.harmonics import Y0
from ..scenes.extent import Extent
from ..scenes.frames import Frames
from .splats import Splats

START_OPACITY = 0.1
FEWEST_POINTS = 100  # a smaller cloud is made up with random points
CARVING_VIEWS = 24
TRIES = 40  # random points drawn for each one kept by carving


def splats_at(points: Array, colours: Array, degree: int, scale: float) -> Splats:
    """Faint round Gaussians, each as large as the distance to its three nearest neighbours."""
    count = len(points)
    distances = KDTree(points).query(points, 4, workers=-1)[0][:, 1:]
    sizes = np.sqrt(np.square(distances).mean(1)).clip(1e-4 * scale, 0.1 * scale)
    harmonics = torch.zeros(count, (degree + 1) ** 2, 3)
    harmonics[:, 0] = torch.from_numpy((colours - 0.5) / Y0)
    return Splats(
        torch.from_numpy(points).float(),
        torch.from_numpy(sizes).float().log()[:, None].expand(count, 3),
        torch.tensor([1.0, 0, 0, 0]).expand(count, 4),
        torch.full((count,), START_OPACITY).logit(),
        harmonics,
    )


def random_points(extent: Extent, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Grey points all over the bounds."""
    return random.uniform(extent.low, extent.high, (count, 3)), np.full((count, 3), 0.5)


def carved_points(
    extent: Extent, count: int, frames: Frames, among: list[int], random: np.random.Generator
) -> tuple[Array, Array]:
    """The random points that the photos `among` most often show as opaque, in the mean colour they show there."""
    points, _ = random_points(extent, min(TRIES * count, count + 10**6), random)
    sums = np.zeros((len(points), 4))
    chosen = random.permutation(among)[:CARVING_VIEWS]
    for index in chosen:
        camera, photo = frames.shot(index)
        pixels, inside = camera.project(points)
        columns, rows = pixels[inside].astype(int).T
        rgba = photo.cpu().numpy()[rows, columns] / 255
        rgba[:, :3] *= rgba[:, 3:]
        sums[inside] += rgba
    best = np.argsort(-sums[:, 3], kind="stable")[:count]
    return points[best], (sums[best, :3] + 0.005) / (sums[best, 3:] + 0.01)
