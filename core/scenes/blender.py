"""The layout of NeRF's Blender scenes and of D-NeRF: transforms_train.json, and the same for val and test."""

from math import pi, tan
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import OPENGL_FROM_OPENCV, Camera
from .documents import read_json, reading
from .images import size_of
from .scene import Scene, View, instants


def detect(folder: Path) -> bool:
    return (folder / "transforms_train.json").is_file()


def load(folder: Path) -> Scene:
    skipped: list[str] = []
    train, val, test = (_split(folder / f"transforms_{name}.json", skipped) for name in ("train", "val", "test"))
    return Scene(folder, "dnerf" if len(instants(train + val + test)) > 1 else "blender", train, val, test, skipped=skipped)


def _split(file: Path, skipped: list[str]) -> list[View]:
    if not file.is_file():
        return []
    content, views = read_json(file), []
    with reading(str(file), "Blender"):
        frames = content["frames"]
        timed = any("time" in frame for frame in frames)
    for number, frame in enumerate(frames, 1):
        with reading(f"Frame {number} of {file}", "Blender"):
            name = frame["file_path"].replace("\\", "/")
            candidates = (file.parent / f"{name}{extension}" for extension in (".png", "", ".jpg"))
            path = next(filter(Path.is_file, candidates), file.parent / name)
            if size := size_of(path):
                views.append(View(name, path, _camera({**content, **frame}, *size), float(frame["time"]) if timed else 0.0))
            else:
                skipped.append(name)
    return views


def _camera(fields: dict[str, Any], width: int, height: int) -> Camera:
    angle = float(fields["camera_angle_x"])
    if not 0 < angle < pi:
        raise ValueError(f"camera_angle_x is {angle}, but must be in radians, between 0 and 3.14")
    matrix = np.array(fields["transform_matrix"], np.float64)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise ValueError("transform_matrix is not 4 rows of 4 numbers")
    world_from_blender_camera = np.vstack([matrix[:3], [0, 0, 0, 1]])
    # A camera object that was scaled in Blender sees the same picture.
    world_from_blender_camera[:3, :3] /= np.linalg.norm(matrix[:3, :3], axis=0).clip(1e-30)
    focal = width / 2 / tan(angle / 2)
    return Camera(world_from_blender_camera @ OPENGL_FROM_OPENCV, focal, focal, width / 2, height / 2, width, height)
