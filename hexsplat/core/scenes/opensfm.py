"""reconstruction.json, of OpenSfM and OpenDroneMap: a list of models, of which the largest is used."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import UserError
from ..formats.documents import read_json, reading
from .panoramas import panorama_lens
from .scene import Lens, Scene
from .views import Views, check_count, radial_lens

PLACES = ("reconstruction.json", "opensfm/reconstruction.json")


def detect(folder: Path) -> bool:
    return any((folder / place).is_file() for place in PLACES)


def load(folder: Path) -> Scene:
    file = next(folder / place for place in PLACES if (folder / place).is_file())
    models = read_json(file)
    views = Views(folder)
    made = []
    with reading(str(file), "OpenSfM"):
        model = max(models, key=lambda each: len(each["shots"]))
        check_count(model["shots"], file)
        for name, shot in sorted(model["shots"].items()):
            camera_from_world = np.eye(4)
            camera_from_world[:3] = np.column_stack(
                [Rotation.from_rotvec(shot["rotation"]).as_matrix(), shot["translation"]]
            )
            fields = model["cameras"][shot["camera"]]
            lens: Any = (
                _lens(fields, file, fields["width"], fields["height"]) if fields.get("width") else partial(_lens, fields)
            )
            made.append(views.make(folder, name, np.linalg.inv(camera_from_world), lens, under="images"))
        rows = [[*point["coordinates"], *point["color"]] for point in model.get("points", {}).values()]
        cloud = np.array(rows, float).reshape(-1, 6)
    return Scene(folder, "opensfm", made, [], [], cloud[:, :3], cloud[:, 3:] / 255, calibration=file)


def _lens(fields: dict[str, Any], path: Path, width: int, height: int) -> Lens:
    """Lengths are in longer sides, from the middle."""
    if (kind := fields.get("projection_type", "perspective")) in ("spherical", "equirectangular"):
        return panorama_lens(width, height)
    side = max(width, height)
    fx, fy = (side * float(fields["focal"] if "focal" in fields else fields[f"focal_{axis}"]) for axis in "xy")
    cx, cy, k1, k2, k3, k4, p1, p2 = (
        float(fields.get(name, 0)) for name in ("c_x", "c_y", "k1", "k2", "k3", "k4", "p1", "p2")
    )
    intrinsics = (fx, fy, width / 2 + side * cx, height / 2 + side * cy)
    if kind in ("fisheye", "fisheye_opencv"):
        return Lens("OPENCV_FISHEYE", width, height, (*intrinsics, k1, k2, k3, k4))
    if kind not in ("perspective", "brown", "radial", "simple_radial"):
        raise UserError(f"The lens of {path} is {kind}, which is not supported.")
    return radial_lens(width, height, intrinsics, k1, k2, p1, p2, k3)
