"""NeRF's JSON: transforms_train.json and its kin (Blender, D-NeRF), or one transforms.json (nerfstudio, instant-ngp).

A frame's own values win over those at the top of the file.
"""

from dataclasses import replace
from functools import partial
from math import pi, radians, tan
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..camera import OPENGL_FROM_OPENCV, Array
from ..errors import UserError
from ..formats.documents import read_json, reading
from ..formats.ply_tables import read_cloud
from .files import reduction_of
from .panoramas import panorama_lens
from .scene import PANORAMA, SPLITS, DepthMap, Lens, Scene, View, instants
from .views import Views, check_count, radial_lens

PERSPECTIVE = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")
SOLVER_KEYS = ("colmap_im_id", "applied_transform", "sharpness", "aabb_scale")  # nerfstudio's and instant-ngp's converters'
MILLIMETRE = 1e-3
OTHER_LENSES = ("equirectangular", "orthographic", "ftheta_p0")


def detect(folder: Path) -> bool:
    return (folder / "transforms_train.json").is_file() or (folder / "transforms.json").is_file()


def load(folder: Path) -> Scene:
    files = [folder / f"transforms_{split}.json" for split in SPLITS]
    views = Views(folder, mask_conventions=not files[0].is_file())
    if files[0].is_file():
        contents: list[Any] = [read_json(file) if file.is_file() else {"frames": []} for file in files]
        train, val, test = (_frames(*each, views) for each in zip(files, contents, strict=True))
        name = "dnerf" if len(instants(train + val + test)) > 1 else "blender"
        file = files[0]
        content = contents[0]
    else:
        name = "nerfstudio"
        content = read_json(file := folder / "transforms.json")
        train, val, test = _listed(file, content, _frames(file, content, views))
    with reading(str(file), "NeRF"):
        cloud = content.get("ply_file_path") and views.finder.find(folder, content["ply_file_path"])
    points, colours = read_cloud(cloud or None)
    solved = name != "nerfstudio" or any(key in each for each in (content, *content["frames"][:1]) for key in SOLVER_KEYS)
    return Scene(folder, name, train, val, test, points, colours, calibration=file, poses_are_tracked=not solved)


def _key(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _listed(file: Path, content: dict[str, Any], views: list[View]) -> list[list[View]]:
    """Without a test list the validation views are the test views, and without a training list all others train."""
    with reading(str(file), "nerfstudio"):
        train, val, test = (set(map(_key, content.get(f"{split}_filenames") or ())) for split in SPLITS)
        known = {_key(frame["file_path"]) for frame in content["frames"]}
    if unknown := (train | val | test) - known:
        raise UserError(f"{file} lists {min(unknown)} in a split, but has no such frame.")
    chosen = (train or known - val - test, val if test else set(), test or val)
    return [[view for view in sorted(views, key=lambda view: view.name) if _key(view.name) in names] for names in chosen]


def _frames(file: Path, content: Any, views: Views) -> list[View]:
    with reading(str(file), "NeRF"):
        check_count(frames := content["frames"], file)
        timed = any("time" in frame for frame in frames)
        made = []
    for number, frame in enumerate(frames, 1):
        with reading(f"Frame {number} of {file}", "NeRF"):
            name = frame["file_path"]
            fields = {**content, **frame}
            mask = views.finder.find(file.parent, frame["mask_path"]) if frame.get("mask_path") else None
            if frame.get("mask_path") and not mask:
                raise UserError(f"The mask {frame['mask_path']} of frame {number} of {file} is missing.")
            time = float(frame["time"]) if timed else 0.0
            view = views.make(file.parent, name, _pose(frame["transform_matrix"]), partial(_lens, fields), time, mask)
            depth = _depth_map(file, fields, views)
            made.append(replace(view, depth=depth) if depth else view)
    return made


def _depth_map(file: Path, fields: dict[str, Any], views: Views) -> DepthMap | None:
    """nerfstudio's are in millimetres, and instant-ngp's in a unit that the file states. A frame may have lost its own."""
    name = fields.get("depth_file_path") or (fields.get("integer_depth_scale") and fields.get("depth_path"))
    path = views.finder.find(file.parent, name) if name else None
    return DepthMap(path, float(fields.get("integer_depth_scale") or MILLIMETRE)) if path else None


def _pose(rows: Any) -> Array:
    matrix = np.array(rows, np.float64)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise ValueError("transform_matrix is not 4 rows of 4 numbers")
    world_from_opengl_camera = np.eye(4)
    world_from_opengl_camera[:3] = matrix[:3]
    # A camera object that was scaled in Blender sees the same picture.
    world_from_opengl_camera[:3, :3] /= np.sqrt(np.square(matrix[:3, :3]).sum(0) + 1e-60)
    return world_from_opengl_camera @ OPENGL_FROM_OPENCV


def _focal(fields: dict[str, Any], axis: str, side: float) -> float | None:
    if f"fl_{axis}" in fields:
        return float(fields[f"fl_{axis}"])
    angle = radians(float(fields[f"{axis}_fov"])) if f"{axis}_fov" in fields else fields.get(f"camera_angle_{axis}")
    if angle is not None and not 0 < float(angle) < pi:
        raise ValueError(f"camera_angle_{axis} is {angle}, but must be in radians, between 0 and 3.14")
    return None if angle is None else side / 2 / tan(float(angle) / 2)


def _lens(fields: dict[str, Any], path: Path, width: int, height: int) -> Lens:
    named = PurePosixPath(fields["file_path"].replace("\\", "/")).parent.name.casefold()
    reduction = 1 if path.parent.name.casefold() == named else reduction_of(path.parent)  # only a reduced copy was found
    wide = float(fields.get("w", width * reduction))
    high = float(fields.get("h", height * reduction))
    if fields.get("latlong") or fields.get("camera_model") == PANORAMA:
        return panorama_lens(round(wide), round(high))
    fx, fy = _focal(fields, "x", wide), _focal(fields, "y", high)
    if fx is None and fy is None:
        raise KeyError("camera_angle_x or fl_x")
    intrinsics = (fx or fy or 0, fy or fx or 0, float(fields.get("cx", wide / 2)), float(fields.get("cy", high / 2)))
    k1, k2, k3, k4, p1, p2 = map(
        float, fields.get("distortion_params") or (fields.get(key) or 0 for key in ["k1", "k2", "k3", "k4", "p1", "p2"])
    )
    model = next((key for key in OTHER_LENSES if fields.get(key)), None) or fields.get("camera_model", "OPENCV")
    if model == "OPENCV_FISHEYE" or fields.get("is_fisheye"):
        return Lens("OPENCV_FISHEYE", round(wide), round(high), (*intrinsics, k1, k2, k3, k4))
    if model not in PERSPECTIVE:
        raise UserError(f"The lens of {path} is {model}, which is not supported.")
    return radial_lens(wide, high, intrinsics, k1, k2, p1, p2, k3, k4)
