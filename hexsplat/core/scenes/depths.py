"""What is known of a view's depths, as samples: rows of the share across, the share down, and the depth."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree, QhullError

from ..camera import Array, Camera, same_shape
from ..errors import UserError
from ..formats.documents import read_array
from ..formats.photos import UNREADABLE, Pixels, opened
from .lenses import sources_at
from .scene import DepthMap, View

NONE = np.empty((0, 3), np.float32)
POINTS_A_CELL = 4  # of the grid in which the nearest point hides the others
HIDDEN = 1.1  # times the nearest's depth
LEAST_CONTRAST, MOST_COLOUR_GAP = 12, 25  # levels
NEIGHBOURS = 7
FEWEST_TO_FIT = 20  # points


def samples_of(view: View, camera: Camera, photo: Pixels, points: Array, colours: Array, most: int) -> Array:
    """From its depth map if it has one, and else between the points. `camera` and `photo` are at the training size."""
    seen = _seen(points, colours, camera, photo)
    places = np.random.default_rng(0).random((most, 2), np.float32) * np.float32(1 - 1e-6)
    if not view.depth:
        return _interpolated(seen, places, camera.width / camera.height)
    values = _read(view, view.depth)
    scale, offset = view.depth.scale, view.depth.offset
    at_points = _looked_up(values, view, camera, seen[:, :2])
    usable = at_points > 0
    if usable.sum() >= FEWEST_TO_FIT:
        scale, offset = _fitted(view.depth, at_points[usable], seen[usable, 2])
    if not scale:
        return NONE
    raw = _looked_up(values, view, camera, places)
    known = (raw > 0) & (scale * raw + offset > 0)
    depths = (scale * raw[known] + offset) ** (-1 if view.depth.inverse else 1)
    return np.column_stack([places[known], depths]).astype(np.float32)


def _seen(points: Array, colours: Array, camera: Camera, photo: Pixels) -> Array:
    """Samples of the points that the photo shows: in their own colour, on some texture, and not behind a neighbour."""
    pixels, inside = camera.project(points)
    columns, rows = pixels[inside].astype(int).T
    grey = photo[..., 1]
    reach = 2 * max(camera.width // 200, 1) + 1
    contrast = ndimage.maximum_filter(grey, reach)[rows, columns] - ndimage.minimum_filter(grey, reach)[rows, columns]
    shown = (contrast > LEAST_CONTRAST) & (photo[rows, columns, 3] == 255)
    if len(colours) and np.ptp(colours):  # a cloud without colours is grey
        shown &= np.abs(photo[rows, columns, :3] - 255 * colours[inside]).max(1, initial=0) < MOST_COLOUR_GAP
    inside[inside] = shown
    if not inside.any():
        return NONE
    places = (pixels[inside] / (camera.width, camera.height)).clip(max=1 - 1e-6)
    depths = (points[inside] - camera.eye) @ camera.axes[2]
    side = int((len(depths) / POINTS_A_CELL) ** 0.5) + 1
    cells = (places * side).astype(int) @ (1, side)
    nearest = np.full(side * side, np.inf)
    np.minimum.at(nearest, cells, depths)
    return np.column_stack([places, depths])[depths < HIDDEN * nearest[cells]]


def _interpolated(seen: Array, places: Array, aspect: float) -> Array:
    """Linearly in inverse depth, which is exact for a plane, between the samples that agree with their neighbours."""
    from scipy.interpolate import LinearNDInterpolator  # noqa: PLC0415 - slow to import, and few runs need it

    if len(seen) < FEWEST_TO_FIT:
        return NONE
    known = seen[:, :2] * (aspect, 1)
    inverse = 1 / seen[:, 2]
    neighbours = KDTree(known).query(known, NEIGHBOURS)[1]
    agreeing = np.abs(np.log(np.median(inverse[neighbours], 1) / inverse)) < np.log(HIDDEN)
    try:
        depths = 1 / LinearNDInterpolator(known[agreeing], inverse[agreeing])(places * (aspect, 1))
    except (QhullError, ValueError):  # too few are left, or they are in a line
        return NONE
    return np.column_stack([places, depths])[np.isfinite(depths)].astype(np.float32)


def _read(view: View, depth: DepthMap) -> Array:
    """[H, W], with 0 where nothing is known."""
    try:
        if depth.path.suffix.lower() == ".npy":
            values = read_array(depth.path)
        else:
            with opened(depth.path) as image:
                values = np.asarray(image if len(image.getbands()) == 1 else image.getchannel(0))
    except UNREADABLE:
        raise UserError(f"The depth map {depth.path} cannot be read.") from None
    if not same_shape(values.shape[::-1], view.size):
        raise UserError(f"The depth map {depth.path} is not the shape of {view.path}.")
    return np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)


def _looked_up(values: Array, view: View, camera: Camera, places: Array) -> Array:
    """At shares of the undistorted, reduced picture, which may have lost a few pixels at its right and bottom."""
    places = places * (camera.width / camera.fx * view.camera.fx, camera.height / camera.fy * view.camera.fy)
    pixels = sources_at(view.lens, places / (view.camera.width, view.camera.height)) if view.lens else places
    rows_and_columns = (pixels / view.size * values.shape[::-1] - 0.5).T[::-1]
    return ndimage.map_coordinates(values, rows_and_columns, order=0, mode="nearest")


def _fitted(depth: DepthMap, values: Array, depths: Array) -> tuple[float, float]:
    """The scale and offset that its file gives, unless the points say otherwise: poses often have a unit of their own."""
    wanted = 1 / depths if depth.inverse else depths
    if depth.scale and abs(np.median((depth.scale * values + depth.offset) / wanted) - 1) < 0.05:
        return depth.scale, depth.offset
    if not depth.inverse:
        return float(np.median(wanted / values)), 0.0
    spreads = [np.abs(each - np.median(each)).mean() for each in (wanted, values)]
    scale = spreads[0] / spreads[1] if spreads[1] else 0.0
    return float(scale), float(np.median(wanted - scale * values))
