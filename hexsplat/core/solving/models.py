"""Writing what has been solved as a COLMAP model in text."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import Array
from ..scenes.colmap import TIMES
from ..scenes.scene import Lens

MODEL = Path("sparse", "0")


@dataclass(frozen=True)
class Placed:
    name: str  # in the scene's `images`
    world_from_camera: Array
    lens: Lens


def write_model(scene: Path, images: list[Placed], points: Array, colours: Array) -> None:
    lenses = {lens: number for number, lens in enumerate(dict.fromkeys(image.lens for image in images), 1)}
    poses = np.linalg.inv([image.world_from_camera for image in images])
    quats = Rotation.from_matrix(poses[:, :3, :3]).as_quat(scalar_first=True)
    files = {
        "cameras": [(number, lens.model, lens.width, lens.height, *lens.parameters) for lens, number in lenses.items()],
        "images": [
            (k + 1, *quats[k], *poses[k, :3, 3], lenses[image.lens], f"{image.name}\n") for k, image in enumerate(images)
        ],
        "points3D": [(k + 1, *points[k], *(255 * colours[k]).round().astype(int), 0) for k in range(len(points))],
    }
    (scene / MODEL).mkdir(parents=True, exist_ok=True)
    for name, rows in files.items():
        (scene / MODEL / f"{name}.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows), "utf-8")


def write_times(scene: Path, seconds: dict[str, float]) -> None:
    (scene / TIMES).write_text(json.dumps(seconds, indent=1))
