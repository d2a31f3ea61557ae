"""The layout of NeRF's Blender scenes and of D-NeRF: transforms_train.json, and the same for val and test."""

import json
from dataclasses import replace
from math import isfinite, pi, tan
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import Camera
from ..errors import UserError
from .images import size_of
from .scene import Scene, View

BLENDER_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])


def detect(folder: Path) -> bool:
    return (folder / "transforms_train.json").is_file()


def load(folder: Path) -> Scene:
    skipped: list[str] = []
    train, val, test = (_split(folder / f"transforms_{name}.json", skipped) for name in ("train", "val", "test"))
    times = [view.time for view in train + val + test] or [0.0]
    first, span = min(times), max(times) - min(times)

    def timed(views: list[View]) -> list[View]:
        return [replace(view, time=(view.time - first) / (span or 1)) for view in views]

    return Scene(folder, "dnerf" if span else "blender", timed(train), timed(val), timed(test), skipped=skipped)


def _split(file: Path, skipped: list[str]) -> list[View]:
    if not file.is_file():
        return []
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} is not valid JSON ({error}).") from None
    place = str(file)
    views = []
    try:
        frames = content["frames"]
        timed = any("time" in frame for frame in frames)
        for number, frame in enumerate(frames, 1):
            place = f"Frame {number} of {file}"
            name = frame["file_path"].replace("\\", "/")
            candidates = (file.parent / f"{name}{extension}" for extension in (".png", "", ".jpg"))
            path = next(filter(Path.is_file, candidates), file.parent / name)
            time = float(frame["time"]) if timed else 0.0
            if not isfinite(time):
                raise ValueError("its time is not a finite number")
            if size := size_of(path):
                views.append(View(name, path, _camera({**content, **frame}, *size), time))
            else:
                skipped.append(name)
    except KeyError as error:
        raise UserError(f"{place} has no {error}.") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{place} is not laid out as Blender scenes are ({error}).") from None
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
    return Camera(world_from_blender_camera @ BLENDER_FROM_OPENCV, focal, focal, width / 2, height / 2, width, height)
