"""Faults of real captures that would spoil a run without a sign. Each is put right if it can be, and noted."""

from dataclasses import replace
from math import atan, degrees

import numpy as np

from ..camera import Array, Camera
from ..extent import convergence
from .files import images_in
from .images import decode
from .lenses import share_kept
from .masks import without_masks
from .scene import PANORAMA, Lens, Scene, View, listing
from .views import NETWORK_PATCHES, view_of

STRAY_GAP = 5  # times as far from the middle as the next camera, and as the points
MOST_STRAY = 0.1  # of the cameras; more are a second group
FEWEST_POINTS = 20  # fewer have no say in a run
FEWEST_SEEN = 0.01  # of the points
FARTHEST_POINTS, SMALLEST_CLOUD = 10, 0.01  # times the distance to where the cameras converge
OFF_CENTRE = 0.1  # of a side; no lens has its principal point so far out


def repaired(scene: Scene) -> Scene:
    for repair in (_drop_stray_cameras, _rescale_intrinsics, _drop_unseen_points, _note_cut):
        scene = repair(scene)
    return scene


def _sampled[Item](items: list[Item], most: int) -> list[Item]:
    return items[:: len(items) // most + 1]


def with_unplaced_noted(scene: Scene) -> Scene:
    """A solver leaves out the photos that it could not place. The scene still has its missing views."""
    if scene.format not in ("colmap", "nerfstudio", "metashape", "realityscan", "opensfm"):
        return scene
    folders = {view.path.parent for view in scene.views}
    if scene.format == "colmap":  # a rig has a folder for each camera, and one may have been left out whole
        rigs = {view.path.parent.parent for view in scene.views if "/" in view.name} - {scene.folder}
        folders.update(folder for rig in rigs for folder in rig.glob("[!.]*/"))
    images = (path for folder in folders if folder.is_relative_to(scene.folder) for path in images_in(folder))
    known = {path.with_suffix("") for view in scene.views for path in (view.path, view.mask) if path}
    others = [path.name for path in without_masks(images, scene.folder) if path.with_suffix("") not in known]
    if not others:
        return scene
    total = len(others) + len(scene.views)
    note = f"{len(others):,} of {total:,} photos have no camera, so they are not used: {listing(others)}."
    return replace(scene, unplaced=len(others), notes=[*scene.notes, note])


def _drop_stray_cameras(scene: Scene) -> Scene:
    """One that a solver has misplaced would set the scale of every rate and threshold."""
    eyes = np.unique([view.camera.eye for view in scene.views], axis=0)
    middle = np.median(eyes, 0)
    radii = np.sort(np.linalg.norm(eyes - middle, axis=1))
    content = np.median(np.linalg.norm(scene.points - middle, axis=1)) if len(scene.points) else 0
    # Points in another frame must not hide a stray, so they count for at most four times the cameras' own reach.
    limits = STRAY_GAP * np.maximum(radii, np.minimum(content, 4 * radii))
    fewest = max(len(radii) - max(int(MOST_STRAY * len(radii)), 1), 4)
    limit = next((limits[k - 1] for k in range(fewest, len(radii)) if radii[k] > limits[k - 1]), np.inf)
    strays = {view for view in scene.views if np.linalg.norm(view.camera.eye - middle) > limit}
    if not strays or strays.issuperset(scene.train):
        return scene
    note = f"Left out {listing(view.name for view in strays)}, for lying far from all the other cameras."
    return replace(scene.with_views(lambda view: None if view in strays else view), notes=[*scene.notes, note])


def _drop_unseen_points(scene: Scene) -> Scene:
    """Points in another frame than the cameras', or in another unit, are worse than none."""
    if len(scene.points) < FEWEST_POINTS:
        return scene
    cameras = [view.camera for view in _sampled(scene.train, 200)]
    points = scene.points[:: len(scene.points) // 2000 + 1]
    seen = points[np.any([camera.project(points)[1] for camera in cameras], 0)]
    fault = "No camera sees" if len(seen) <= FEWEST_SEEN * len(points) else ""
    if not fault and len(seen) >= 100 and (focus := convergence(cameras)) is not None:
        distance = np.median([np.linalg.norm(camera.eye - focus) for camera in cameras])
        nearest = np.percentile(np.linalg.norm(seen - focus, axis=1), 2)
        size = np.ptp(np.percentile(seen, (10, 90), axis=0), axis=0).max()
        if nearest > FARTHEST_POINTS * distance or size < SMALLEST_CLOUD * distance:
            fault = "The cameras are not to the scale of"
    if not fault:
        return scene
    note = f"{fault} the scene's {len(scene.points):,} points, so it trains as if it had none."
    return replace(scene, points=scene.points[:0], colours=scene.colours[:0], notes=[*scene.notes, note])


def _lens_of(view: View) -> Lens:
    camera = view.camera
    return view.lens or Lens("PINHOLE", camera.width, camera.height, (camera.fx, camera.fy, camera.cx, camera.cy))


def _stretch(view: View) -> tuple[float, float]:
    """The factors on x and y that would centre the principal point, if it is far out; else ones."""
    width, height = view.size
    cx, cy = view.lens.intrinsics[2:] if view.lens else (view.camera.cx, view.camera.cy)
    if min(cx, cy) < 1 or max(abs(cx / width - 0.5), abs(cy / height - 0.5)) < OFF_CENTRE:
        return 1, 1
    return width / (2 * cx), height / (2 * cy)


def _stretched(view: View) -> View:
    if (factors := _stretch(view)) == (1, 1):
        return view
    fitted = view_of(view.name, view.path, view.size, view.camera.world_from_camera, _lens_of(view).scaled(*factors))
    return replace(view, camera=fitted.camera, lens=fitted.lens)


def _rescale_intrinsics(scene: Scene) -> Scene:
    """Focal length and centre may be of a network's input and not of the photo. But a cropped photo looks the same."""
    suspects = [view for view in scene.train if _stretch(view) != (1, 1)]
    if 2 * len(suspects) < len(scene.train):
        return scene
    # Views that are near in name and time see the same points.
    judged = sorted(suspects, key=lambda view: (view.time, view.name))[:48]
    judged = _sampled(judged, 8)
    given, stretched = (_disagreement(views, scene.points) for views in (judged, list(map(_stretched, judged))))
    x, y = _stretch(judged[0])
    width, height = np.divide(judged[0].size, (x, y))
    if given is not None and stretched is not None and abs(stretched - given) > 0.15 * max(stretched, given):
        wrong = stretched < given
    else:
        patches = (max(abs(side - patch * round(side / patch)) for side in (width, height)) for patch in NETWORK_PATCHES)
        wrong = min(patches) < 0.01 or any(np.allclose((x, y), factor, rtol=0.005) for factor in (0.25, 0.5, 2, 4, 8))
    if not wrong:
        return scene
    note = (
        f"{scene.calibration or scene.folder} gives the focal length and centre of {width:.0f}×{height:.0f} images for "
        f"photos of {judged[0].size[0]}×{judged[0].size[1]}, so they are scaled to the photos."
    )
    return replace(scene.with_views(_stretched), notes=[*scene.notes, note])


def _colours_at(points: Array, camera: Camera, pixels: np.ndarray) -> Array:
    """[N, 3], NaN where a point is out of the picture or not on an opaque pixel."""
    places, inside = camera.project(points)
    colours = np.full((len(points), 4), np.nan)
    colours[inside] = pixels[*places[inside].astype(int).T[::-1]]
    return np.where(colours[:, 3:] == 255, colours[:, :3], np.nan)


def _disagreement(views: list[View], points: Array) -> float | None:
    """Between the colours that neighbouring photos show at the points. None if too few are seen twice."""
    points = points[:: len(points) // 5000 + 1]
    if len(points) < 30 or len(views) < 2:
        return None
    factor = max(min(views[0].size) // 200, 1)
    photos = ((view.camera.reduced(factor), decode(view, factor)) for view in views)
    colours = [_colours_at(points, camera, pixels) for camera, pixels in photos if pixels is not None]
    if len(colours) < 2:
        return None
    seen = np.array(colours)[np.isfinite(colours)]
    changes = np.abs(np.diff(colours, axis=0))
    changes = changes[np.isfinite(changes)]
    return float(changes.mean() / (seen.std() + 1e-6)) if len(changes) >= 100 and seen.std() > 2 else None


def _note_cut(scene: Scene) -> Scene:
    """A pinhole picture cannot hold all that a fisheye sees."""
    view = next((view for view in scene.views if view.lens and view.lens.model != PANORAMA), None)
    if not view or not view.lens or ((share := share_kept(view.lens)) > 0.85 and "FISHEYE" not in view.lens.model):
        return scene
    angle = degrees(2 * atan(view.camera.width / 2 / view.camera.fx))
    kind = "fisheye" if "FISHEYE" in view.lens.model else "wide"
    note = f"The {kind} lens is cut to a pinhole picture {angle:.0f}° wide, which keeps {share:.0%} of each photo."
    return replace(scene, notes=[*scene.notes, note])
