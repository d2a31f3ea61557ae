"""LLFF's layout: poses_bounds.npy, with a row for each image in order of name."""

from pathlib import Path

import numpy as np

from ..camera import Array, Camera
from ..errors import UserError
from .images import fullest_folder, images_in, scale_from, size_of
from .scene import Scene, View


def detect(folder: Path) -> bool:
    return (folder / "poses_bounds.npy").is_file()


def read_poses(file: Path) -> Array:
    try:
        rows = np.load(file, mmap_mode="r", allow_pickle=False)
        if rows.ndim != 2 or rows.shape[1] != 17 or not len(rows):
            raise ValueError(f"its shape is {rows.shape}")
        return np.array(rows, np.float64)
    except (ValueError, EOFError, AttributeError) as error:
        raise UserError(f"{file} is not rows of 17 numbers ({error}).") from None


def camera_of(row: Array, path: Path, width: int, height: int) -> Camera:
    down, right, backward, eye, (full_height, full_width, focal) = row[:15].reshape(3, 5).T
    x, y = scale_from(full_width, full_height, path, width, height)
    world_from_camera = np.vstack([np.column_stack([right, down, -backward, eye]), [0, 0, 0, 1]])
    return Camera(world_from_camera, focal * x, focal * y, width / 2, height / 2, width, height)


def depths_of(rows: Array) -> tuple[float, float] | None:
    near, far = float(rows[:, 15].min()), float(np.median(rows[:, 16]))
    return (near, far) if 0 < near < far < np.inf else None


def load(folder: Path) -> Scene:
    rows, images = read_poses(folder / "poses_bounds.npy"), fullest_folder(folder / "images")
    paths = images_in(images)
    if len(paths) != len(rows):
        raise UserError(f"{folder / 'poses_bounds.npy'} has {len(rows)} poses, but {images} has {len(paths)} images.")
    views, skipped = [], []
    for row, path in zip(rows, paths, strict=True):
        if size := size_of(path):
            views.append(View(path.name, path, camera_of(row, path, *size)))
        else:
            skipped.append(path.name)
    return Scene(folder, "llff", views, depths=depths_of(rows), skipped=skipped)
