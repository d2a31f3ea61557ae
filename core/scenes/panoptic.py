"""Multi-view video as prepared for Dynamic 3D Gaussians: train_meta.json and test_meta.json beside `ims`."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..camera import Array, Camera
from ..errors import UserError
from .documents import read_json, reading
from .images import scale_from, size_of
from .scene import Scene, View


def detect(folder: Path) -> bool:
    return (folder / "train_meta.json").is_file()


def load(folder: Path) -> Scene:
    skipped: list[str] = []
    train, test = (_split(folder / f"{name}_meta.json", skipped) for name in ("train", "test"))
    cloud = _cloud(folder / "init_pt_cld.npz")
    return Scene(folder, "panoptic", train, [], test, cloud[:, :3], cloud[:, 3:], skipped=skipped)


def _split(file: Path, skipped: list[str]) -> list[View]:
    if not file.is_file():
        return []
    content, views = read_json(file), []
    with reading(str(file), "Panoptic"):
        for instant, cameras in enumerate(zip(content["fn"], content["k"], content["w2c"], strict=True)):
            for name, intrinsics, camera_from_world in zip(*cameras, strict=True):
                if size := size_of(path := file.parent / "ims" / name):
                    x, y = scale_from(content["w"], content["h"], path, *size)
                    (fx, _, cx), (_, fy, cy), _ = np.array(intrinsics, float) * [[x], [y], [1]]
                    world_from_camera = np.linalg.inv(np.array(camera_from_world, float).reshape(4, 4))
                    views.append(View(name, path, Camera(world_from_camera, fx, fy, cx, cy, *size), instant))
                else:
                    skipped.append(name)
    return views


def _cloud(file: Path) -> Array:
    if not file.is_file():
        return np.empty((0, 6))
    try:
        with np.load(file, allow_pickle=False) as archive:
            return np.array(archive["data"][:, range(6)], np.float64)
    except (ValueError, KeyError, IndexError, EOFError, TypeError, BadZipFile) as error:
        raise UserError(f"{file} does not hold rows of x, y, z, r, g, b under the name data ({error}).") from None
