"""LLFF's poses_bounds.npy: a row for each image in order of name or, in Neural 3D Video, for each camNN.mp4."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera import Array, same_shape
from ..errors import UserError
from ..formats.documents import read_array, reading
from ..formats.ply_tables import read_cloud
from ..formats.videos import frame_times, video_header
from .files import fullest_folder, images_in
from .masks import without_masks
from .scene import Lens, Scene, View
from .views import Views, check_count, radial_lens, view_of

POSES = "poses_bounds.npy"


def detect(folder: Path) -> bool:
    return (folder / POSES).is_file()


def has_videos(folder: Path) -> bool:
    return detect(folder) and any(folder.glob("cam*.mp4"))


def _camera(row: Array) -> tuple[Array, Lens]:
    down, right, backward, eye, (height, width, focal) = row[:15].reshape(3, 5).T
    world_from_camera = np.vstack([np.column_stack([right, down, -backward, eye]), [0, 0, 0, 1]])
    return world_from_camera, radial_lens(width, height, (focal, focal, width / 2, height / 2))


def load(folder: Path) -> Scene:
    rows = read_array(folder / POSES, 17)
    videos = sorted(folder.glob("cam*.mp4"))
    images = fullest_folder(folder / "images")
    paths = videos or without_masks(images_in(images), images)
    if len(paths) != len(rows):
        found = f"{folder} has {len(videos)} videos" if videos else f"{images} has {len(paths)} images"
        raise UserError(f"{folder / POSES} has {len(rows)} poses, but {found}.")
    with reading(str(folder / POSES), "LLFF"):
        cameras = list(map(_camera, rows))
        near = float(rows[:, 15].min())
        far = float(np.median(rows[:, 16]))
    depths = (near, far) if 0 < near < far < np.inf else None
    if videos:
        return _video_scene(folder, videos, cameras, depths)
    views = Views(folder)
    made = [views.make(images, path.name, *camera) for path, camera in zip(paths, cameras, strict=True)]
    return Scene(folder, "llff", made, depths=depths, calibration=folder / POSES)


def _video_scene(
    folder: Path, videos: list[Path], cameras: list[tuple[Array, Lens]], depths: tuple[float, float] | None
) -> Scene:
    """As long as the shortest video. cam00 is the test camera."""
    headers = list(map(video_header, videos))
    length = min(header.frames for header in headers)
    check_count(range(length * len(videos)), folder)
    train: list[View] = []
    test: list[View] = []
    for path, header, (pose, lens) in zip(videos, headers, cameras, strict=True):
        size = header.size if same_shape(header.size, (lens.width, lens.height)) else header.shown_size
        first = view_of(path.stem, path, size, pose, lens)
        split = test if path.stem == "cam00" and len(videos) > 1 else train
        split += (replace(first, name=f"{path.stem}/{k:04}", time=k, frame=k) for k in range(length))
    points, colours = read_cloud(next(folder.glob("points3D*.ply"), None))
    seconds = float(np.ptp(frame_times(videos[0])[:length]))
    return Scene(folder, "n3dv", train, [], test, points, colours, depths=depths, seconds=seconds)
