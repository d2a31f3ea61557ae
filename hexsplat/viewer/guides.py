"""The lines that are drawn over the scene. Plain geometry: a line is its two ends, its RGBA and its width."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hexsplat.core.camera import Array, Camera, unit
from hexsplat.core.crop import Crop, cube_from_world
from hexsplat.core.extent import Extent
from hexsplat.core.path import CameraPath
from hexsplat.core.placement import Placement
from hexsplat.core.scenes.scene import Scene, View

Lines = NDArray[np.float32]  # [N, 11]
GREY = (0.5, 0.53, 0.6, 0.45)
BLUE = (0.2, 0.5, 0.95, 0.9)
ORANGE = (1.0, 0.55, 0.1, 1.0)
PINK = (0.95, 0.2, 0.6, 1.0)
FRUSTUM = 0.04  # scene scales deep
MOST_POINTS = 30_000
TRAIL = 0.25  # of the scene's time
CUBE = np.array(
    [
        (a, b)
        for a in product((0, 1), repeat=3)
        for b in product((0, 1), repeat=3)
        if np.subtract(b, a).sum() == 1 and np.less_equal(a, b).all()
    ]
)


def lines(starts: ArrayLike, ends: ArrayLike, colours: ArrayLike, width: float = 1.3) -> Lines:
    result = np.empty((np.size(starts) // 3, 11), np.float32)
    result[:, :3], result[:, 3:6] = np.reshape(starts, (-1, 3)), np.reshape(ends, (-1, 3))
    result[:, 6:10], result[:, 10] = colours, width
    return result


def frusta(cameras: Sequence[Camera], depth: float, colour: ArrayLike) -> Lines:
    corners = [[c.unproject(x * c.width, y * c.height, depth) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))] for c in cameras]
    rims = np.reshape(corners, (-1, 4, 3))
    eyes = np.reshape([[camera.eye] * 4 for camera in cameras], (-1, 4, 3))
    return lines(np.hstack([rims, rims]), np.hstack([eyes, np.roll(rims, 1, 1)]), colour)


def cameras(scene: Scene, extent: Extent) -> Lines:
    """Training cameras in blue and the others in orange, each once however many frames it took."""
    groups = ((scene.train, BLUE), (scene.val + scene.test, ORANGE))
    distinct = (
        ({view.camera.world_from_camera.tobytes(): view.camera for view in views}, colour) for views, colour in groups
    )
    return np.vstack([frusta(list(each.values()), FRUSTUM * extent.scale, colour) for each, colour in distinct])


def view_at(views: Sequence[View], camera: Camera, x: float, y: float, time: float, reach: float) -> int | None:
    """The view whose camera is drawn nearest to a pixel, within `reach` pixels; of one camera's, the nearest in time."""
    pixels, inside = camera.project(np.array([view.camera.eye for view in views]))
    distances = np.where(inside, np.linalg.norm(pixels - (x, y), axis=1), np.inf)
    best = int(np.argmin(distances + 1e-3 * np.abs([view.time - time for view in views])))
    return best if distances[best] <= reach else None


def points(scene: Scene) -> Lines:
    every = len(scene.points) // MOST_POINTS + 1
    places = scene.points[::every]
    colours = scene.colours[::every]
    return lines(places, places, np.column_stack([colours, np.ones(len(colours))]), 3.5)


def box(crop: Crop, colour: ArrayLike) -> Lines:
    matrix = cube_from_world(crop)
    edges = (CUBE - matrix[:, 3]) @ np.linalg.inv(matrix[:, :3]).T
    return lines(edges[:, 0], edges[:, 1], colour)


def ellipsoid(crop: Crop, colour: ArrayLike) -> Lines:
    """That fills the box, as three rings."""
    matrix = cube_from_world(crop)
    angles = np.linspace(0, 2 * np.pi, 49)
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) / 2 + 0.5
    rings = (np.array([np.roll(ring, k, 1) for k in range(3)]) - matrix[:, 3]) @ np.linalg.inv(matrix[:, :3]).T
    return lines(rings[:, :-1], rings[:, 1:], colour)


def grid(extent: Extent, up: Array, placement: Placement | None = None) -> Lines:
    """Squares round the origin that has been set, or on the floor of the bounds; the world's x, y and z in colour."""
    spacing = 2 ** np.round(np.log2(extent.scale / 10))
    across = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    along = np.cross(up, across)
    half = np.subtract(extent.high, extent.low) / 2
    centre = np.array(placement.origin) if placement else extent.low + half - up * np.linalg.norm(half * up)
    steps = spacing * np.arange(-8, 9)[:, None]
    middles = centre + np.vstack([steps * across, steps * along])
    halves = 8 * spacing * np.repeat([along, across], 17, 0)
    axes = lines([centre] * 3, centre + 3 * spacing * np.eye(3), np.column_stack([0.15 + 0.7 * np.eye(3), np.ones(3)]), 2.5)
    return np.vstack([lines(middles - halves, middles + halves, GREY, 1), axes])


def path(route: CameraPath, selected: int, extent: Extent) -> Lines:
    eyes = np.reshape([frame.world_from_camera[:3, 3] for frame in route.frames[:: route.count // 1000 + 1]], (-1, 3))
    keys = [key.camera(route.width, route.height) for key in route.keyframes]
    depth = FRUSTUM * extent.scale
    return np.vstack(
        [lines(eyes[:-1], eyes[1:], PINK, 2), frusta(keys, depth, PINK), frusta(keys[selected:][:1], 1.5 * depth, ORANGE)]
    )


def trail_lines(trails: Array, time: float) -> Lines:
    """Where each point of `trails` [times, N, 3] has lately been, fading with age."""
    ages = np.linspace(1, 0, 13)
    places = ((time - TRAIL * ages).clip(0, 1) * (len(trails) - 1.001))[:, None, None]
    before = places[:, 0, 0].astype(int)
    history = trails[before] + (trails[before + 1] - trails[before]) * (places % 1)
    colours = np.repeat(np.multiply(PINK, [[1, 1, 1, 1 - age] for age in ages[1:]]), trails.shape[1], 0)
    return lines(history[:-1], history[1:], colours)
