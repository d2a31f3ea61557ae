"""Small captures with known cameras, written without the product's code. Each photo shows one white dot, at DOT."""

import json
from math import atan

import numpy as np
import pycolmap
from PIL import Image
from scipy.spatial.transform import Rotation

WIDTH, HEIGHT, FOCAL = 96, 64, 90.0
DOT = np.array([0.7, -0.4, 0.5])


def poses(count=6):
    """World from camera in OpenCV's axes, on a ring about the origin, with z up."""
    for k in range(count):
        turn = Rotation.from_euler("zx", [0, -110], degrees=True)
        turn = (Rotation.from_euler("z", 360 * k / count, degrees=True) * turn).as_matrix()
        yield np.vstack([np.column_stack([turn, -4 * turn[:, 2]]), [0, 0, 0, 1]])


def photo(path, pose, intrinsics=(FOCAL, FOCAL, WIDTH / 2, HEIGHT / 2), radial=0.0):
    fx, fy, cx, cy = intrinsics
    local = (DOT - pose[:3, 3]) @ pose[:3, :3]
    x, y = local[:2] / local[2] * (1 + radial * np.square(local[:2] / local[2]).sum())
    columns, rows = np.meshgrid(np.arange(WIDTH) + 0.5, np.arange(HEIGHT) + 0.5)
    spot = np.exp(-(np.square(columns - fx * x - cx) + np.square(rows - fy * y - cy)) / 8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((255 * spot).round().astype(np.uint8)).convert("RGB").save(path)


def blender(folder, times=None, splits=("train", "test")):
    for split in splits:
        frames = []
        for k, pose in enumerate(poses()):
            photo(folder / split / f"r_{k}.png", pose)
            frames.append({"file_path": f"./{split}/r_{k}", "transform_matrix": (pose * [1, -1, -1, 1]).tolist()})
            if times:
                frames[-1]["time"] = times[split][k]
        content = {"camera_angle_x": 2 * atan(WIDTH / 2 / FOCAL), "frames": frames}
        (folder / f"transforms_{split}.json").write_text(json.dumps(content, indent=1))
    return folder


def colmap(folder, text=False, radial=0.0, place="sparse/0", images="images", count=6, points=150):
    """Unequal focal lengths and an off-centre principal point."""
    intrinsics, model = (FOCAL, 0.9 * FOCAL, 44.0, 35.0), pycolmap.Reconstruction()
    kind, parameters = ("OPENCV", (*intrinsics, radial, 0, 0, 0)) if radial else ("PINHOLE", intrinsics)
    model.add_camera_with_trivial_rig(
        pycolmap.Camera(model=kind, width=WIDTH, height=HEIGHT, params=parameters, camera_id=1)
    )
    for k, pose in enumerate(poses(count)):
        photo(folder / images / f"shot_{k}.png", pose, intrinsics, radial)
        image = pycolmap.Image(name=f"shot_{k}.png", keypoints=np.ones((k, 2)), camera_id=1, image_id=count - k)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(np.linalg.inv(pose)[:3]))
    for point in np.random.default_rng(0).normal(DOT, 0.1, (points, 3)):
        model.add_point3D(point, pycolmap.Track(), np.array([255, 51, 0], np.uint8))
    (folder / place).mkdir(parents=True)
    (model.write_text if text else model.write_binary)(folder / place)
    return folder


def llff(folder, images="images"):
    """The calibration is of images twice as large."""
    rows = []
    for k, pose in enumerate(poses()):
        photo(folder / images / f"{k:03}.png", pose)
        right, down, forward, eye = pose[:3].T
        rows.append([*np.column_stack([down, right, -forward, eye, (2 * HEIGHT, 2 * WIDTH, 2 * FOCAL)]).ravel(), 2, 9])
    np.save(folder / "poses_bounds.npy", rows)
    return folder


def panoptic(folder, instants=3):
    for split, cameras in (("train", range(4)), ("test", range(4, 6))):
        chosen, names = [list(poses())[k] for k in cameras], [[f"{k}/{t:06}.png" for k in cameras] for t in range(instants)]
        for row in names:
            for name, pose in zip(row, chosen, strict=True):
                photo(folder / "ims" / name, pose, (FOCAL, 80, 44, 35))
        intrinsics = [[[[FOCAL, 0, 44], [0, 80, 35], [0, 0, 1]]] * len(chosen)] * instants
        content = {"w": WIDTH, "h": HEIGHT, "fn": names, "k": intrinsics, "w2c": [np.linalg.inv(chosen).tolist()] * instants}
        (folder / f"{split}_meta.json").write_text(json.dumps(content))
    return folder
