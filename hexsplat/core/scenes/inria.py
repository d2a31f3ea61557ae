"""The cameras that an output folder of Inria's trainer lists. It has no photos."""

from pathlib import Path

import numpy as np

from ..camera import Camera
from ..formats.documents import read_json, reading
from .scene import View


def inria_views(folder: Path) -> list[View]:
    views = []
    if (file := folder / "cameras.json").is_file():
        with reading(str(file), "Inria"):
            for each in read_json(file):
                pose = np.vstack([np.column_stack([np.array(each["rotation"], float), each["position"]]), [0, 0, 0, 1]])
                width, height = int(each["width"]), int(each["height"])
                camera = Camera(pose, float(each["fx"]), float(each["fy"]), width / 2, height / 2, width, height)
                views.append(View(str(each["img_name"]), file, camera))
    return views
