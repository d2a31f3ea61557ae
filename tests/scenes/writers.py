"""Small captures with known cameras, written without the product's code. Each photo shows one white dot, at DOT."""

import json
from functools import cache
from itertools import product
from math import atan

import av
import numpy as np
import pycolmap
from PIL import Image
from scipy import ndimage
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


def nerfstudio(folder, edit=lambda content: None, radial=0.0, images="images"):
    frames = []
    for k, pose in enumerate(poses()):
        intrinsics = (FOCAL + 5 * k, 80, 44 + k, 35)
        photo(folder / images / f"{k}.png", pose, intrinsics, radial)
        own = dict(zip(("fl_x", "fl_y", "cx", "cy"), intrinsics, strict=True))
        frames.append({"file_path": f"images/{k}.png", "transform_matrix": (pose * [1, -1, -1, 1]).tolist(), **own})
    edit(content := {"camera_model": "OPENCV", "w": WIDTH, "h": HEIGHT, "k1": radial, "fl_x": 1, "frames": frames})
    (folder / "transforms.json").write_text(json.dumps(content))
    return folder


def nerfies(folder, radial=0.3):
    """The camera files describe images twice as large. Views 4 and 5 are for validation."""
    (folder / "camera").mkdir(parents=True)
    for k, pose in enumerate(poses()):
        photo(folder / f"rgb/2x/{k:03}.png", pose, (FOCAL, 0.9 * FOCAL, 44, 35), radial)
        camera = {
            "orientation": pose[:3, :3].T.tolist(),
            "position": pose[:3, 3].tolist(),
            "focal_length": 2 * FOCAL,
            "skew": 0,
        }
        camera |= {"pixel_aspect_ratio": 0.9, "principal_point": [88, 70], "image_size": [2 * WIDTH, 2 * HEIGHT]}
        (folder / f"camera/{k:03}.json").write_text(
            json.dumps(camera | {"radial_distortion": [radial, 0, 0], "tangential": [0, 0]})
        )
    names = [f"{k:03}" for k in range(6)]
    (folder / "dataset.json").write_text(json.dumps({"ids": names, "train_ids": names[:4], "val_ids": names[4:]}))
    (folder / "metadata.json").write_text(json.dumps({name: {"warp_id": 10 * (k % 3)} for k, name in enumerate(names)}))
    np.save(folder / "points.npy", [DOT])
    return folder


def video(path, pictures, rotation=0, sound=None):
    """At 30 frames a second, and with sound at 16,000 samples a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "8", "g": "5"})
        stream.cctx.width, stream.cctx.height = pictures[0].size
        if rotation:
            stream.set_display_rotation(rotation)
        if sound is not None:
            track = container.add_stream("aac", 16_000, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = 16_000, 0
            container.mux([*track.encode(samples), *track.encode()])
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
    return path


def neural_3d_video(folder):
    """Camera numbers have gaps and lengths differ. Frame t has a blue of 20 t."""
    for k, file in enumerate(sorted((llff(folder) / "images").iterdir())):
        red, green, _ = Image.open(file).split()
        frames = [Image.merge("RGB", (red, green, Image.new("L", red.size, 20 * t))) for t in range(12 + k % 2)]
        video(folder / f"cam{k + k // 3:02}.mp4", frames)
        file.unlink()
    return folder


@cache
def _wallpaper():
    return ndimage.zoom(np.random.default_rng(0).random((3, 70, 70)) ** 2, (1, 8, 8), order=1)


def room_along(eye, rays, ball=None):
    """The inside of a cube, 12 wide, papered with noise; and perhaps a mottled red ball, 1.4 wide, at a place."""
    points = eye + rays * ((6 * np.sign(rays) - eye) / rays).min(-1, keepdims=True)
    axis = np.abs(points).argmax(-1)
    u, v = (np.take_along_axis(points, (axis[..., None] + k) % 3, -1)[..., 0] for k in (1, 2))
    colours = ndimage.map_coordinates(_wallpaper(), [axis, (u + 6) * 46, (v + 6) * 46], order=1)[..., None].repeat(3, -1)
    if ball is not None:
        rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        along = rays @ (ball - eye)
        inside = 0.7**2 - np.square(ball - eye).sum() + along**2
        hit = (inside > 0) & (along > 0)
        normals = eye + (along[hit] - np.sqrt(inside[hit]))[:, None] * rays[hit] - ball
        colours[hit] = (0.75 + 0.25 * np.sin(11 * normals).prod(1, keepdims=True)) * (1, 0.1, 0.1)
    return Image.fromarray((255 * colours).astype(np.uint8))


def textured_room(pose, size=(320, 240), focal=260, ball=None):
    columns, rows = np.meshgrid(np.arange(size[0]) + 0.5 - size[0] / 2, np.arange(size[1]) + 0.5 - size[1] / 2)
    return room_along(pose[:3, 3], np.stack([columns / focal, rows / focal, np.ones_like(rows)], -1) @ pose[:3, :3].T, ball)


def panorama_of_room(pose, width):
    across, down = np.meshgrid(
        (np.arange(width) + 0.5) / width * 2 * np.pi - np.pi, (np.arange(width // 2) + 0.5) / width * 2 * np.pi
    )
    rays = np.stack([np.sin(down) * np.sin(across), -np.cos(down), np.sin(down) * np.cos(across)], -1)
    return room_along(pose[:3, 3], rays @ pose[:3, :3].T)


def ball_at(time):
    """It is thrown across the view of `room_poses`, from time 0 to 1."""
    return np.array([1.3 + 2.4 * time, 3.7 - 2.4 * time, 0.4 + 4 * time * (1 - time)])


def rig_with_ball(folder, instants=10, size=(96, 72), focal=78):
    """In Panoptic's layout: nine cameras, of which the middle one is for testing."""
    cameras = list(room_poses(9))
    for split, chosen in (("train", [0, 1, 2, 3, 5, 6, 7, 8]), ("test", [4])):
        names = [[f"{k}/{t:06}.png" for k in chosen] for t in range(instants)]
        for t, k in product(range(instants), chosen):
            (folder / f"ims/{k}").mkdir(parents=True, exist_ok=True)
            large = textured_room(cameras[k], np.multiply(size, 2), 2 * focal, ball_at(t / (instants - 1)))
            large.reduce(2).save(folder / f"ims/{k}/{t:06}.png")
        lens = [[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]]
        poses = [np.linalg.inv(cameras[k]).tolist() for k in chosen]
        content = {
            "w": size[0],
            "h": size[1],
            "fn": names,
            "k": [[lens] * len(chosen)] * instants,
            "w2c": [poses] * instants,
        }
        (folder / f"{split}_meta.json").write_text(json.dumps(content))
    walls = np.random.default_rng(0).uniform(-6, 6, (6000, 3))
    walls[np.arange(6000), np.arange(6000) % 3] = 6
    np.savez(folder / "init_pt_cld.npz", data=np.hstack([walls, np.full((6000, 4), 0.3)]))
    return folder


def room_poses(count):
    """A walk past one of the room's corners."""
    for k in np.linspace(-1, 1, count):
        turn = (
            Rotation.from_euler("z", -45 + 10 * k, degrees=True) * Rotation.from_euler("x", -70, degrees=True)
        ).as_matrix()
        yield np.vstack([np.column_stack([turn, (1.8 * k, -1.8 * k, 0.7 * k * k)]), [0, 0, 0, 1]])
