"""Reading captures. Each layout has a module with `detect` and `load`, and all give the same `Scene`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from types import ModuleType

import numpy as np

from ..errors import UserError
from ..extent import Triple, origin_for
from ..formats.photos import EXR, refusal_of_exr
from . import colmap, llff, metashape, multipleview, nerfies, opensfm, panoptic, realityscan, transforms
from .files import DEEPEST
from .panoramas import with_faces
from .repairs import repaired, with_unplaced_noted
from .scene import Scene, instants, listing, matches

CALIBRATIONS = (".json", ".xml", ".csv", ".npy", ".bin", ".txt")
INNER_FOLDERS = re.compile(r"images(_\d+)?|input|ims|rgb|sparse_?|distorted|dense|opensfm|\d|train|test|val")
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar")
DEMO = Path(__file__).parents[2] / "assets" / "demo"


def layout_of(folder: Path) -> ModuleType | None:
    """A COLMAP model, with its lenses and points, is preferred to LLFF's poses unless those are of videos."""
    last = (llff,) if llff.has_videos(folder) else (colmap, llff)
    return next(
        (
            layout
            for layout in (transforms, panoptic, nerfies, multipleview, *last, metashape, realityscan, opensfm)
            if layout.detect(folder)
        ),
        None,
    )


def scene_around(path: Path) -> Path:
    """The folder of the scene that this is a calibration file or an inner folder of; or else itself."""
    name = path.name.casefold()
    calibration = path.is_file() and path.suffix.lower() in CALIBRATIONS and not name.endswith("meta.json")
    if calibration or name.endswith("_meta.json") or (path.is_dir() and INNER_FOLDERS.fullmatch(name)):
        above = path.absolute().parents[:DEEPEST]
        inner = [bool(INNER_FOLDERS.fullmatch(folder.name.casefold())) for folder in above]
        reachable = above[: inner.index(False) + 1] if False in inner else above
        if path.is_dir() and layout_of(path) not in (None, colmap):
            return path
        return next((folder for folder in reversed(reachable) if layout_of(folder)), path)
    return path


def open_scene(
    folder: Path | str, holdout: int | None = None, origin: Triple | None = None, exclude: Sequence[str] = ()
) -> Scene:
    """Read the cameras and the images' headers. Without test views of its own, every `holdout`th by name is one.

    Coordinates are measured from `origin`, which by default is zero unless the scene lies very far from it.
    Views whose names match a pattern to `exclude`, or lie in a folder that does, are left out.
    """
    folder = scene_around(Path(folder))
    if folder.suffix.lower() in ARCHIVES and folder.is_file():
        raise UserError(f"{folder} is an archive; unpack it, and give its folder.")
    if not folder.is_dir():
        raise UserError(
            f"{folder} is not a folder; 'hexsplat prepare' makes a scene of a video."
            if folder.exists()
            else f"{folder} does not exist."
        )
    next(folder.iterdir(), None)  # one that may not be read is not to pass for empty
    if not (layout := layout_of(folder)):
        if exr := next(folder.glob(f"*{EXR}", case_sensitive=False), None):
            raise refusal_of_exr(exr)
        signs = "transforms JSON, COLMAP model, or cameras of Metashape, RealityScan, OpenSfM, LLFF, Nerfies or Panoptic"
        raise UserError(f"{folder} is in no known layout: it has no {signs}; 'hexsplat prepare' finds cameras for photos.")
    # The split and the times are of all the views that are listed, so a missing image does not change the others'.
    scene = _in_unit_time(_held_out(with_unplaced_noted(layout.load(folder)), holdout))
    scene = reduce(_without, exclude, scene)
    finite = np.isfinite(scene.points + scene.colours).all(1)
    skipped = [view.name for view in scene.views if view.missing]
    scene = scene.with_views(lambda view: None if view.missing else view)
    scene = replace(scene, points=scene.points[finite], colours=scene.colours[finite], skipped=skipped)
    if not scene.train:
        if holdout and scene.test and not skipped:
            raise UserError(f"--holdout {holdout} leaves {folder} no view to train on.")
        raise UserError(f"{folder} has no readable training image{f' (such as {skipped[0]})' if skipped else ''}.")
    scene = repaired(with_faces(scene))
    return _measured_from(scene, origin or origin_for(np.array([view.camera.eye for view in scene.train])))


def _held_out(scene: Scene, holdout: int | None) -> Scene:
    if not holdout or any(not view.missing for view in scene.test):
        return scene
    test = sorted(scene.train, key=lambda view: view.name)[::holdout]
    held = set(test)
    return replace(scene, train=[view for view in scene.train if view not in held], test=scene.test + test)


def _without(scene: Scene, pattern: str) -> Scene:
    rest = scene.with_views(lambda view: None if matches(view.name, pattern) else view)
    if len(rest.views) == len(scene.views):
        raise UserError(
            f"--exclude {pattern} matches no view; their names are like {listing(v.name for v in scene.views[:1])}."
        )
    if not rest.train:
        raise UserError(f"--exclude {pattern} leaves {scene.folder} no view to train on.")
    return rest


def _in_unit_time(scene: Scene) -> Scene:
    """With the times of all splits taken to 0 to 1 by one map."""
    times = instants(scene.views)
    if not times or (times[0] == 0 and times[-1] in (0, 1)):
        return scene
    span = times[-1] - times[0] or 1
    return scene.with_views(lambda view: replace(view, time=(view.time - times[0]) / span))


def _measured_from(scene: Scene, origin: Triple) -> Scene:
    if any(origin):
        scene = scene.with_views(lambda view: replace(view, camera=view.camera.moved(np.negative(origin))))
    return replace(scene, points=scene.points - origin, origin=origin)
