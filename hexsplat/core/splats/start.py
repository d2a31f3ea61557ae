"""The Gaussians that training starts from."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from ..camera import Array
from ..constants import Y0
from ..extent import Extent
from ..scenes.frames import Frames
from ..scenes.scene import Scene
from ..schedule import Clock
from ..settings import Settings
from ..solving.sfm import has_solver, triangulate
from .density import spatial_order
from .splats import Splats

START_OPACITY = 0.1
FEWEST_POINTS = 100  # a smaller cloud is made up with random points
DENSE = 5  # times `random_points`; a larger cloud is left as it is
CARVING_VIEWS = 24
TRIANGULATED_VIEWS, TRIANGULATED_SIDE = 32, 640
NEIGHBOURS = 5
TRIES = 40  # random points drawn for each one kept by carving


def with_points(
    scene: Scene, extent: Extent, settings: Settings, frames: Frames, among: list[int], report: Callable[[float], None]
) -> tuple[Scene, Extent]:
    """A real capture's points, with more where it has no texture.

    If it has none, they are those that its photos `among` agree on, with the extent that they show.
    """
    if not settings.triangulate or frames.has_transparency or len(scene.points) > DENSE * settings.random_points:
        return scene, extent
    points = scene.points
    colours = scene.colours
    if len(points) < FEWEST_POINTS:
        if len(among) < 3 or not has_solver():
            return scene, extent
        factor = max(frames.cameras[0].width, frames.cameras[0].height) // TRIANGULATED_SIDE
        shots = (frames.shot(index, factor) for index in frames.readable(among[:: -(-len(among) // TRIANGULATED_VIEWS)]))
        points, colours = triangulate([(camera, photo.cpu().numpy()) for camera, photo in shots], report)
        if len(points) < FEWEST_POINTS:
            return scene, extent
        cameras = [view.camera for view in scene.train]
        extent = replace(Extent.of_capture(cameras, points, scene.depths), origin=extent.origin)
    more = guessed_points(points, settings.random_points, frames, among, Clock(0, 0, settings.seed).random("guess"))
    return replace(scene, points=np.vstack([points, more[0]]), colours=np.vstack([colours, more[1]])), extent


def first_splats(
    scene: Scene, extent: Extent, settings: Settings, frames: Frames, among: list[int], with_depths: list[int]
) -> Splats:
    """On the scene's points and on the known depths of some views, or at random where those are too few."""
    random = Clock(0, 0, settings.seed).random("start")
    points = scene.points
    colours = scene.colours
    if with_depths:
        more = points_at_depths(settings.random_points, frames, with_depths, random)
        points, colours = np.vstack([points, more[0]]), np.vstack([colours, more[1]])
    if len(points) < FEWEST_POINTS:
        if settings.carve and frames.has_transparency:
            more = carved_points(extent, settings.random_points, frames, among, random)
        else:
            more = random_points(extent, settings.random_points, random)
        points, colours = np.vstack([points, more[0]]), np.vstack([colours, more[1]])
    chosen = random.permutation(len(points))[: settings.cap]
    chosen = chosen[spatial_order(torch.from_numpy(points[chosen])).numpy()]
    return splats_at(points[chosen], colours[chosen], settings.sh_degree, extent.scale)


def guessed_points(
    known: Array, count: int, frames: Frames, among: list[int], random: np.random.Generator
) -> tuple[Array, Array]:
    """Random pixels, each at the depth of the known points that are seen beside it. They cover what has no texture."""
    points, colours = [np.empty((0, 3))], [np.empty((0, 3))]
    for index in (chosen := frames.readable(random.permutation(among)[:CARVING_VIEWS])):
        camera, photo = frames.shot(index)
        pixels, inside = camera.project(known)
        if count and inside.sum() >= NEIGHBOURS:
            places = random.random((-(-count // len(chosen)), 2)) * (camera.width, camera.height)
            depths = ((known[inside] - camera.eye) @ camera.axes[2])[KDTree(pixels[inside]).query(places, NEIGHBOURS)[1]]
            points.append(np.array(list(map(camera.unproject, *places.T, np.quantile(depths, 0.75, 1)))))
            colours.append(photo.cpu().numpy()[*places.astype(int).T[::-1], :3] / 255)
    return np.vstack(points), np.vstack(colours)


def points_at_depths(count: int, frames: Frames, among: list[int], random: np.random.Generator) -> tuple[Array, Array]:
    """Random pixels whose depth is known, in their colours."""
    points, colours = [np.empty((0, 3))], [np.empty((0, 3))]
    for index in (chosen := frames.readable(random.permutation(among)[:CARVING_VIEWS])):
        camera, photo = frames.shot(index)
        across, down, depths = frames.depths(index)[: count // len(chosen)].T.astype(float)
        x, y = across * camera.width, down * camera.height
        rgba = photo.cpu().numpy()[y.astype(int), x.astype(int)]
        opaque = rgba[:, 3] == 255
        points.append(np.reshape(list(map(camera.unproject, x[opaque], y[opaque], depths[opaque])), (-1, 3)))
        colours.append(rgba[opaque, :3] / 255)
    return np.vstack(points), np.vstack(colours)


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
    for index in frames.readable(random.permutation(among)[:CARVING_VIEWS]):
        camera, photo = frames.shot(index)
        pixels, inside = camera.project(points)
        columns, rows = pixels[inside].astype(int).T
        rgba = photo.cpu().numpy()[rows, columns] / 255
        rgba[:, :3] *= rgba[:, 3:]
        sums[inside] += rgba
    best = np.argsort(-sums[:, 3], kind="stable")[:count]
    return points[best], (sums[best, :3] + 0.005) / (sums[best, 3:] + 0.01)
