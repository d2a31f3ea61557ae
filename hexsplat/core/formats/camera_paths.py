"""Camera paths as nerfstudio's camera_path.json: matrices are by rows and in OpenGL's axes, angles in degrees."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import OPENGL_FROM_OPENCV, is_rigid
from ..crop import Crop
from ..errors import UserError
from ..extent import triple
from ..path import CameraPath, Shot
from .atomic import replacing
from .documents import read_json, reading

MADE_KEYFRAMES = 12  # taken from the frames of a file whose own cannot be read


def read_path(file: Path) -> CameraPath:
    content = read_json(file)
    with reading(str(file), "nerfstudio camera path"):
        if (kind := (content.get("camera_type") or "perspective").strip().lower()) != "perspective":
            raise UserError(f"{file} asks for a {kind} camera; only perspective ones can be drawn.")
        frames = content["camera_path"]
        keys = content.get("keyframes", [])
        timed = all("render_time" in frame for frame in frames)
        times = [frame["render_time"] for frame in frames] if timed else np.linspace(0, 1, len(frames))
        given = tuple(_shot(frame["camera_to_world"], frame["fov"], time) for frame, time in zip(frames, times, strict=True))
        seconds = float(content.get("seconds") or 0)
        fps = float(content.get("fps") or (len(given) / seconds if seconds else 30))
        loop = bool(content.get("is_cycle"))
        if keys and all(isinstance(key["matrix"], list) for key in keys):
            keyframes = tuple(_keyframe(key, content, k / max(len(keys) - 1, 1)) for k, key in enumerate(keys))
        else:  # the older viewer's
            picks = (
                np.unique(np.linspace(0, len(given) - 1, MADE_KEYFRAMES).round().astype(int)) if given else np.empty(0, int)
            )
            keyframes = tuple(
                replace(given[k], seconds=gap / fps) for k, gap in zip(picks, np.diff(picks, prepend=-1), strict=True)
            )
        crop = background = None
        if box := content.get("crop"):
            crop = Crop(triple(box["crop_center"]), triple(box["crop_scale"]), triple(box.get("crop_rot", (0, 0, 0))))
            if colour := box.get("crop_bg_color"):
                background = triple(np.clip([float(colour[name]) / 255 for name in "rgb"], 0, 1))
        size = int(content["render_width"]), int(content["render_height"])
        path = CameraPath(keyframes, loop, fps, *size, crop, background, given)
    if not path.count:
        raise UserError(f"{file} has no frames and no keyframes.")
    return path


def _shot(matrix: Any, fov: Any, time: Any) -> Shot:
    world_from_camera = np.vstack([np.array(matrix, np.float64).reshape(-1, 4)[:3], [0, 0, 0, 1]]) @ OPENGL_FROM_OPENCV
    if not is_rigid(world_from_camera):
        raise ValueError("a camera's matrix is not a rotation and a translation")
    return Shot(world_from_camera, float(np.radians(float(fov))), min(max(float(time), 0.0), 1.0))


def _keyframe(key: dict[str, Any], content: dict[str, Any], share: float) -> Shot:
    time = key["render_time"] if key.get("override_time_enabled") else content.get("default_time", share)
    seconds = key.get("override_transition_sec") if key.get("override_transition_enabled") else None
    seconds = content.get("default_transition_sec", 2.0) if seconds is None else seconds
    return replace(_shot(key["matrix"], key["fov"], time), seconds=float(seconds))


def write_path(file: Path, path: CameraPath) -> None:
    def entry(matrix: str, shot: Shot) -> dict[str, Any]:
        values = (shot.world_from_camera @ OPENGL_FROM_OPENCV).ravel().tolist()
        return {
            matrix: values,
            "fov": float(np.degrees(shot.fov)),
            "aspect": path.width / path.height,
            "render_time": shot.time,
        }

    if not path.count:
        raise UserError("The path has no keyframes to save.")
    overrides = {"override_transition_enabled": True, "override_time_enabled": True}
    content = {
        "camera_type": "perspective",
        "render_width": path.width,
        "render_height": path.height,
        "fps": path.fps,
        "seconds": path.count / path.fps,
        "is_cycle": path.loop,
        "smoothness_value": 0.0,
        "default_fov": float(np.degrees(path.frames[0].fov)),
        "default_transition_sec": 2.0,
        "default_time": 0.0,
        "keyframes": [entry("matrix", key) | overrides | {"override_transition_sec": key.seconds} for key in path.keyframes],
        "camera_path": [entry("camera_to_world", frame) for frame in path.frames],
    }
    if crop := path.crop:
        levels = (round(255 * each) for each in path.background or (1, 1, 1))
        content["crop"] = {
            "crop_center": crop.centre,
            "crop_scale": crop.size,
            "crop_rot": crop.angles,
            "crop_bg_color": dict(zip("rgb", levels, strict=True)),
        }
    with replacing(file) as opened:
        opened.write(json.dumps(content).encode())
