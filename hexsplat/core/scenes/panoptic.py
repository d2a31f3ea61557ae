"""Multi-view video as prepared for Dynamic 3D Gaussians: train_meta.json and test_meta.json beside `ims`."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..camera import Array
from ..errors import UserError
from ..formats.documents import read_json, reading
from .scene import Scene, View
from .views import Views, check_count, radial_lens


def detect(folder: Path) -> bool:
    return (folder / "train_meta.json").is_file()


def load(folder: Path) -> Scene:
    views = Views(folder, mask_conventions=False)
    train, test = (_split(folder / f"{name}_meta.json", views) for name in ("train", "test"))
    cloud = _cloud(folder / "init_pt_cld.npz")
    return Scene(folder, "panoptic", train, [], test, cloud[:, :3], cloud[:, 3:], calibration=folder / "train_meta.json")


def _split(file: Path, views: Views) -> list[View]:
    if not file.is_file():
        return []
    content = read_json(file)
    made = []
    with reading(str(file), "Panoptic"):
        check_count([name for names in content["fn"] for name in names], file)
        for instant, cameras in enumerate(zip(content["fn"], content["k"], content["w2c"], strict=True)):
            for name, ((fx, _, cx), (_, fy, cy), _), camera_from_world in zip(*cameras, strict=True):
                pose = np.linalg.inv(np.array(camera_from_world, float).reshape(4, 4))
                lens = radial_lens(content["w"], content["h"], (fx, fy, cx, cy))
                made.append(views.make(file.parent, name, pose, lens, instant, under="ims"))
    return made


def _cloud(file: Path) -> Array:
    if not file.is_file():
        return np.empty((0, 6))
    try:
        with np.load(file, allow_pickle=False) as archive:
            return np.array(archive["data"][:, range(6)], np.float64)
    except (ValueError, KeyError, IndexError, EOFError, TypeError, BadZipFile) as error:
        raise UserError(f"{file} does not hold rows of x, y, z, r, g, b under the name data ({error}).") from None
