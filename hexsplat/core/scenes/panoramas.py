"""360° photos, equirectangular with the middle straight ahead, cut into the six pinhole faces of a cube."""

from dataclasses import replace
from math import pi

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import Array, Camera
from .scene import PANORAMA, Lens, Scene, View

# Degrees to the right, and up.
FACES = {"front": (0, 0), "right": (90, 0), "back": (180, 0), "left": (270, 0), "up": (0, 90), "down": (0, -90)}
PANORAMA_FROM_FACES = Rotation.from_euler("YX", list(FACES.values()), degrees=True).as_matrix().round()


def panorama_lens(width: int, height: int, face: int = 0) -> Lens:
    """Its parameters are those of a pinhole in the middle, and then which face it gives."""
    return Lens(PANORAMA, width, height, (width / (2 * pi), height / pi, width / 2, height / 2, face))


def face_of(lens: Lens) -> tuple[float, float, float, float, int, int]:
    """fx, fy, cx, cy, width and height of a face whose middle is as sharp as the panorama."""
    side = max(round(lens.width / pi), 1)
    return side / 2, side / 2, side / 2, side / 2, side, side


def sources_of(lens: Lens, places: Array) -> Array:
    """[..., 2] pixels in the panorama, of places [..., 2] from -1 to 1 across and down its face."""
    rays = np.concatenate([places, np.ones_like(places[..., :1])], -1)
    x, y, z = np.moveaxis(rays @ PANORAMA_FROM_FACES[int(lens.parameters[4])].T.astype(places.dtype), -1, 0)
    return np.stack(
        [(np.arctan2(x, z) / (2 * pi) + 0.5) * lens.width, (np.arctan2(y, np.hypot(x, z)) / pi + 0.5) * lens.height], -1
    )


def with_faces(scene: Scene) -> Scene:
    """In place of each panorama. Its depth map, being of distances, is left out."""

    def faces(view: View) -> list[View]:
        if not view.lens or view.lens.model != PANORAMA:
            return [view]
        made = []
        for face, name in enumerate(FACES):
            pose = view.camera.world_from_camera.copy()
            pose[:3, :3] = pose[:3, :3] @ PANORAMA_FROM_FACES[face]
            lens = panorama_lens(*view.size, face)
            made.append(
                replace(view, name=f"{view.name}/{name}", camera=Camera(pose, *face_of(lens)), lens=lens, depth=None)
            )
        return made

    train, val, test = ([face for view in views for face in faces(view)] for views in (scene.train, scene.val, scene.test))
    return replace(scene, train=train, val=val, test=test)
