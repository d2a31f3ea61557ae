"""COLMAP's layout: a sparse model beside a folder of images, and perhaps one of masks."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import UserError
from .colmap_files import file_of, read_cameras, read_images, read_points
from .documents import read_json, reading
from .scene import Scene
from .views import Views, check_count

# Where models are kept, each with the folder of its own images. The first place that has one is used.
PLACES = (
    ("sparse", "images"),
    ("dense/0/sparse", "dense/0/images"),
    ("dense/sparse", "dense/images"),
    ("colmap/sparse", "images"),
    ("distorted/sparse", "input"),
)
TIMES = "times.json"  # ours: each image's name and its time, in any unit


def _models(folder: Path) -> tuple[list[Path], str]:
    for sparse, images in PLACES:
        candidates = [folder / sparse, *sorted((folder / sparse).glob("*/"))]
        if models := [model for model in candidates if file_of(model / "cameras")]:
            return models, images
    return [], ""


def detect(folder: Path) -> bool:
    return bool(_models(folder)[0])


def load(folder: Path) -> Scene:
    models, images = _models(folder)
    shots, model = max(((sorted(read_images(model)), model) for model in models), key=lambda found: len(found[0]))
    check_count(shots, model)
    lenses, poses = read_cameras(model), np.array([shot.pose for shot in shots]).reshape(-1, 7)
    for shot, usable in zip(shots, np.isfinite(poses).all(1) & (np.abs(poses[:, :4]).max(1) > 1e-100), strict=True):
        if not usable:
            raise UserError(f"The pose of {shot.name} in {model} has a value that is not a finite number, or no rotation.")
        if shot.camera not in lenses:
            raise UserError(f"{shot.name} uses camera {shot.camera}, which the model in {model} does not list.")
    world_from_cameras = np.tile(np.eye(4), (len(shots), 1, 1))
    if shots:
        turns = Rotation.from_quat(poses[:, :4] / np.abs(poses[:, :4]).max(1, keepdims=True), scalar_first=True).inv()
        world_from_cameras[:, :3, :3], world_from_cameras[:, :3, 3] = turns.as_matrix(), -turns.apply(poses[:, 4:])
    times = [0.0] * len(shots)
    if (folder / TIMES).is_file():
        with reading(str(folder / TIMES), "name-to-time"):
            listed = read_json(folder / TIMES)
            times = [float(listed[shot.name]) for shot in shots]

    views, made, masks = Views(), [], Path(images).with_name("masks").as_posix()
    for shot, pose, time in zip(shots, world_from_cameras, times, strict=True):
        mask = views.finder.find(folder, f"{masks}/{shot.name}.png") or views.finder.find(folder, f"{masks}/{shot.name}")
        made += views.make(folder, shot.name, pose, lenses[shot.camera], time, mask, under=images)
    cloud = np.array(read_points(model)).reshape(-1, 6)
    return Scene(folder, "colmap", made, points=cloud[:, :3], colours=cloud[:, 3:] / 255, skipped=views.skipped)
