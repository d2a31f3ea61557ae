"""Reading captures. Each layout has a module with `detect` and `load`, and all give the same `Scene`."""

from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from ..errors import UserError
from . import colmap, llff, nerfies, panoptic, transforms
from .extent import Triple, origin_for
from .scene import Scene, View, instants

DEMO = Path(__file__).parents[2] / "assets" / "demo"


def layout_of(folder: Path) -> ModuleType | None:
    """A COLMAP model, with its lenses and points, is preferred to LLFF's poses unless those are of videos."""
    last = (llff,) if llff.has_videos(folder) else (colmap, llff)
    return next((layout for layout in (transforms, panoptic, nerfies, *last) if layout.detect(folder)), None)


def open_scene(folder: Path | str, holdout: int | None = None, origin: Triple | None = None) -> Scene:
    """Read the cameras and the images' headers. Without test views of its own, every `holdout`th by name is one.

    Coordinates are measured from `origin`, which by default is zero unless the scene lies very far from it.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise UserError(
            f"{folder} is not a folder; 'hexsplat prepare' makes a scene of a video."
            if folder.exists()
            else f"{folder} does not exist."
        )
    if not (layout := layout_of(folder)):
        signs = "transforms JSON, COLMAP model, poses_bounds.npy, dataset.json or train_meta.json"
        raise UserError(f"{folder} is in no known layout: it has no {signs}; 'hexsplat prepare' finds cameras for photos.")
    scene = layout.load(folder)
    if not scene.train:
        example = f" (such as {scene.skipped[0]})" if scene.skipped else ""
        raise UserError(f"{folder} has no readable training image{example}.")
    scene = _normalised(scene, origin or origin_for(np.array([view.camera.eye for view in scene.train])))
    if holdout and not scene.test:
        test = sorted(scene.train, key=lambda view: view.name)[::holdout]
        held = set(test)
        scene = replace(scene, train=[view for view in scene.train if view not in held], test=test)
        if not scene.train:
            raise UserError(f"--holdout {holdout} leaves {folder} no view to train on.")
    return scene


def _normalised(scene: Scene, origin: Triple) -> Scene:
    """With the times of all splits taken to 0 to 1 by one map, and without points that are not finite."""
    times, finite = instants(scene.views), np.isfinite(scene.points + scene.colours).all(1)

    def moved(views: list[View]) -> list[View]:
        if not any(origin) and times[0] == 0 and times[-1] in (0, 1):
            return views
        span = times[-1] - times[0] or 1
        return [
            replace(view, time=(view.time - times[0]) / span, camera=view.camera.moved(np.negative(origin)))
            for view in views
        ]

    train, val, test = map(moved, (scene.train, scene.val, scene.test))
    return replace(
        scene,
        train=train,
        val=val,
        test=test,
        points=scene.points[finite] - origin,
        colours=scene.colours[finite],
        origin=origin,
    )
