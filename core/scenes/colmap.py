"""COLMAP's layout: a sparse model beside a folder of images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import Camera
from ..errors import UserError
from .colmap_files import Shot, file_of, read_cameras, read_images, read_points
from .images import fullest_folder, scale_from, size_of
from .lenses import pinhole_of
from .scene import Lens, Scene, View

# Where models are kept, each with the folder of its own images. The first place that has one is used.
PLACES = (
    ("sparse", "images"),
    ("dense/0/sparse", "dense/0/images"),
    ("colmap/sparse", "images"),
    ("distorted/sparse", "input"),
)
ONE_FOCAL_LENGTH = ("SIMPLE_", "RADIAL")  # prefixes of the models whose parameters start f, cx, cy


def _models(folder: Path) -> tuple[list[Path], Path]:
    for sparse, images in PLACES:
        candidates = [folder / sparse, *sorted((folder / sparse).glob("*/"))]
        if models := [model for model in candidates if file_of(model / "cameras")]:
            return models, fullest_folder(folder / images)
    return [], folder


def detect(folder: Path) -> bool:
    return bool(_models(folder)[0])


def load(folder: Path) -> Scene:
    models, images = _models(folder)
    shots, model = max(((read_images(model), model) for model in models), key=lambda found: len(found[0]))
    lenses = read_cameras(model)
    views, skipped = [], []
    for shot in sorted(shots):
        if shot.camera not in lenses:
            raise UserError(f"{shot.name} uses camera {shot.camera}, which the model in {model} does not list.")
        path = images / shot.name.replace("\\", "/")
        if size := size_of(path):
            views.append(_view(shot, path, _fitted(lenses[shot.camera], path, *size)))
        else:
            skipped.append(shot.name)
    cloud = np.array(read_points(model)).reshape(-1, 6)
    return Scene(folder, "colmap", views, points=cloud[:, :3], colours=cloud[:, 3:] / 255, skipped=skipped)


def _fitted(lens: Lens, path: Path, width: int, height: int) -> Lens:
    """The lens for an image that may have been resized since calibration."""
    x, y = scale_from(lens.width, lens.height, path, width, height)
    factors = ((x + y) / 2, x, y) if lens.model.startswith(ONE_FOCAL_LENGTH) else (x, y, x, y)
    parameters = (*np.multiply(lens.parameters[: len(factors)], factors).tolist(), *lens.parameters[len(factors) :])
    return replace(lens, width=width, height=height, parameters=parameters)


def _view(shot: Shot, path: Path, lens: Lens) -> View:
    if not np.isfinite([*shot.pose, *lens.parameters]).all() or not any(shot.pose[:4]):
        raise UserError(f"The camera of {path} has a value that is not a finite number, or no rotation.")
    camera_from_world = np.eye(4)
    camera_from_world[:3, :3] = Rotation.from_quat(shot.pose[:4], scalar_first=True).as_matrix()
    camera_from_world[:3, 3] = shot.pose[4:]
    world_from_camera = np.linalg.inv(camera_from_world)
    if lens.model not in ("PINHOLE", "SIMPLE_PINHOLE"):
        return View(shot.name, path, Camera(world_from_camera, *pinhole_of(lens)), lens=lens)
    *focal, cx, cy = lens.parameters
    return View(shot.name, path, Camera(world_from_camera, focal[0], focal[-1], cx, cy, lens.width, lens.height))
