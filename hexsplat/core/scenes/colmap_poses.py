"""The poses of a COLMAP model, which since version 3.12 are written twice: in `images`, and as `rigs` and `frames`."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import Array
from ..errors import UserError
from .colmap_files import Pose, Shot, file_of, read_frames, read_rigs
from .scene import Lens

AGREEMENT = 1e-3  # radians, and shares of the cameras' spread; text files may have only six digits
JUDGED = 20  # most shots whose keypoints are consulted


def _usable(poses: Array) -> np.ndarray:
    return np.isfinite(poses).all(1) & (np.abs(poses[:, :4]).max(1, initial=0) > 1e-100)


def _matrices(poses: Array) -> Array:
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    if len(poses):
        quats = poses[:, :4] / np.abs(poses[:, :4]).max(1, keepdims=True)
        matrices[:, :3, :3] = Rotation.from_quat(quats, scalar_first=True).as_matrix()
        matrices[:, :3, 3] = poses[:, 4:]
    return matrices


def world_from_cameras(model: Path, shots: list[Shot], lenses: dict[int, Lens], points: Array) -> tuple[Array, list[str]]:
    """[N, 4, 4], and a sentence if the files disagree. `points` are as `read_points` gives them."""
    poses = np.array([shot.pose for shot in shots]).reshape(-1, 7)
    if not (usable := _usable(poses)).all():
        name = shots[usable.argmin()].name
        raise UserError(f"The pose of {name} in {model} has a value that is not a finite number, or no rotation.")
    listed = np.linalg.inv(_matrices(poses))
    if not (shots and file_of(model / "rigs") and (frames_file := file_of(model / "frames"))):
        return listed, []
    try:
        composed, has_rigs = _composed(model, shots, listed)
    except UserError as error:
        return listed, [f"{str(error).rstrip('.')}, so the poses are those of the images file."]

    gaps = np.abs(composed - listed)
    spread = max(np.ptp(listed[:, :3, 3], axis=0).max(), 0.01 * np.abs(listed[:, :3, 3]).max())
    differing = np.flatnonzero((gaps[:, :3, :3].max((1, 2)) > AGREEMENT) | (gaps[:, :3, 3].max(1) > AGREEMENT * spread))
    if not len(differing):
        return listed, []
    # COLMAP obeys the rigs, and may leave `images` stale for a rig's other cameras. But scripts edit only `images`.
    obeyed = has_rigs
    judged = differing[:JUDGED]
    with suppress(ValueError):
        errors = [_error([shots[k] for k in judged], each[judged], lenses, points) for each in (composed, listed)]
        obeyed = errors[0] < errors[1]
    images_file = file_of(model / "images")
    assert images_file
    return composed if obeyed else listed, [
        f"{images_file} and {frames_file.name} disagree on {len(differing):,} of {len(shots):,} poses; "
        f"those of {(frames_file if obeyed else images_file).name} are used."
    ]


def _composed(model: Path, shots: list[Shot], listed: Array) -> tuple[Array, bool]:
    """World from camera by the rigs, where they say; and whether any rig has several cameras."""
    rigs = read_rigs(model)
    places = {(shot.camera, shot.number): place for place, shot in enumerate(shots)}
    chains: dict[int, Pose] = {
        places[camera, number]: rigs[frame.rig][camera] + frame.pose
        for frame in read_frames(model)
        for camera, number in frame.shots
        if (camera, number) in places and camera in rigs.get(frame.rig, ())
    }
    camera_from_rig, rig_from_world = np.array(list(chains.values()), float).reshape(-1, 2, 7).transpose(1, 0, 2)
    usable = _usable(camera_from_rig) & _usable(rig_from_world)
    composed = listed.copy()
    camera_from_world = _matrices(camera_from_rig[usable]) @ _matrices(rig_from_world[usable])
    composed[np.array(list(chains), int)[usable]] = np.linalg.inv(camera_from_world)
    return composed, any(len(cameras) > 1 for cameras in rigs.values())


def _error(shots: list[Shot], poses: Array, lenses: dict[int, Lens], points: Array) -> float:
    """The median distance of keypoints from their points, but for distortion. ValueError if there are none."""
    positions = dict(zip(points[:, 0].tolist(), points[:, 1:4], strict=True))
    errors = []
    for shot, pose in zip(shots, poses, strict=True):
        fx, fy, cx, cy = lenses[shot.camera].intrinsics
        for x, y, number in shot.keypoints().tolist():
            if number in positions:
                local = (positions[number] - pose[:3, 3]) @ pose[:3, :3]
                errors.append(np.hypot(*(local[:2] / max(local[2], 1e-12) - ((x - cx) / fx, (y - cy) / fy))))
    if not errors:
        raise ValueError
    return float(np.nanmedian(errors))
