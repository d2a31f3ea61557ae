"""4DGaussians' layout for a rig of one's own: camNN/frame_00001.jpg…, and a COLMAP model whose imageN.jpg is camNN."""

import re
from pathlib import Path

from ..errors import UserError
from ..formats.ply_tables import read_cloud
from .colmap_files import file_of, read_cameras, read_images, read_points
from .colmap_poses import world_from_cameras
from .files import images_in
from .masks import without_masks
from .scene import Scene
from .views import Views, check_count

MODEL, CLOUD = "sparse_", "points3D_multipleview.ply"


def detect(folder: Path) -> bool:
    return bool(file_of(folder / MODEL / "cameras")) and any(folder.glob("cam[0-9]*/"))


def _number(name: str) -> int:
    return int(["-1", *re.findall(r"[0-9]+", Path(name).stem)][-1])


def load(folder: Path) -> Scene:
    model = folder / MODEL
    shots = sorted(read_images(model), key=lambda shot: _number(shot.name))
    lenses = read_cameras(model)
    cloud = read_points(model)
    poses, notes = world_from_cameras(model, shots, lenses, cloud)
    cameras = {_number(each.name): each for each in folder.glob("cam[0-9]*/")}
    views = Views(folder)
    made = []
    for shot, pose in zip(shots, poses, strict=True):
        if not (camera := cameras.get(_number(shot.name))) or shot.camera not in lenses:
            raise UserError(f"{shot.name} in {model} has no folder cam{_number(shot.name):02}, or no lens.")
        for path in without_masks(images_in(camera), camera):
            made.append(views.make(folder, f"{camera.name}/{path.name}", pose, lenses[shot.camera], _number(path.name)))
        check_count(made, folder)
    points, colours = read_cloud(folder / CLOUD) if (folder / CLOUD).is_file() else (cloud[:, 1:4], cloud[:, 4:] / 255)
    return Scene(
        folder, "multipleview", made, points=points, colours=colours, notes=notes, calibration=file_of(model / "cameras")
    )
