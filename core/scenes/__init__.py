"""Reading captures. Each layout has a module with `detect` and `load`, and all give the same `Scene`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import UserError
from . import blender, colmap, llff, panoptic
from .scene import Scene, View, instants

LAYOUTS = (blender, panoptic, colmap, llff)
DEMO = Path(__file__).parents[2] / "assets" / "demo"


def open_scene(folder: Path | str, holdout: int | None = None) -> Scene:
    """Read the cameras and the images' headers. Without test views of its own, every `holdout`th by name is one."""
    folder = Path(folder)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder." if folder.exists() else f"{folder} does not exist.")
    layout = next((layout for layout in LAYOUTS if layout.detect(folder)), None)
    if not layout:
        signs = "transforms_train.json, COLMAP model, poses_bounds.npy or train_meta.json"
        raise UserError(f"{folder} is in no known layout: it has no {signs}.")
    scene = _normalised(layout.load(folder))
    if not scene.train:
        example = f" (such as {scene.skipped[0]})" if scene.skipped else ""
        raise UserError(f"{folder} has no readable training image{example}.")
    if holdout and not scene.test:
        test = sorted(scene.train, key=lambda view: view.name)[::holdout]
        held = set(test)
        scene = replace(scene, train=[view for view in scene.train if view not in held], test=test)
        if not scene.train:
            raise UserError(f"--holdout {holdout} leaves {folder} no view to train on.")
    return scene


def _normalised(scene: Scene) -> Scene:
    """With the times of all splits mapped to 0 to 1 by one map, and without points that are not finite."""
    times, finite = instants(scene.views) or [0.0], np.isfinite(scene.points + scene.colours).all(1)

    def timed(views: list[View]) -> list[View]:
        return [replace(view, time=(view.time - times[0]) / (times[-1] - times[0] or 1)) for view in views]

    points, colours = scene.points[finite], scene.colours[finite]
    return replace(
        scene, train=timed(scene.train), val=timed(scene.val), test=timed(scene.test), points=points, colours=colours
    )
