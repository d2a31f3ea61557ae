"""The default camera path. It keeps among the views that were filmed, since nothing is known of any other."""

from math import atan, pi, tan

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .camera import Array, Camera, unit
from .extent import Extent
from .path import CameraPath, Shot
from .scenes.scene import View, instants, is_rig, videos_of

KEYS, SECONDS = 24, 6.0
WIDEST_GAP = pi / 2  # between two cameras' bearings, in a capture that goes all round
SWAY = 0.06  # scene scales that a path strays from a hand-held camera, at most
NARROWER = 0.8  # its view then, so that the edges show only what was in the picture
STEADYING = 0.04  # of a video's time, over which its camera's path is smoothed


def orbit_among(views: list[View], extent: Extent, time: float | None = None, seconds: float = SECONDS) -> CameraPath:
    """With the scene frozen at a time, or else running once through. Without any views, it goes round the first view."""
    videos = videos_of(views)
    first = Camera.looking_at(extent.eye, extent.focus, extent.up, extent.fov, 1280, 720)
    cameras = [views[video[0]].camera for video in videos] or [first]
    runs = time is None
    shares = np.linspace(0, 1, KEYS, endpoint=runs)
    times = shares if runs else np.full(KEYS, time or 0.0)
    fov = float(np.median([camera.fov for camera in cameras]))
    if is_hand_held(views):
        poses = _swaying(views, extent, times, shares)
        fov = 2 * atan(NARROWER * tan(fov / 2))
    elif goes_all_round(views, extent):
        poses = _round(cameras, extent, shares)
    else:
        poses = _within(cameras, extent, shares)
        fov = 2 * atan(NARROWER * tan(fov / 2))
    keys = (Shot(pose, fov, float(now), seconds / (KEYS - runs)) for pose, now in zip(poses, times, strict=True))
    size = cameras[0].scaled(min(1920 / max(cameras[0].width, cameras[0].height), 1))
    return CameraPath(tuple(keys), not runs, width=size.width + size.width % 2, height=size.height + size.height % 2)


def _bearings(eyes: Array, extent: Extent) -> tuple[Array, Array, Array]:
    """Each eye's angle round the up axis from the first view; and the directions at angles 0 and a quarter turn."""
    up = np.array(extent.up)
    back = np.subtract(extent.eye, extent.focus) + 1e-6 * extent.scale * np.eye(3)[np.abs(up).argmin()]
    second = unit(np.cross(up, back))
    first = np.cross(second, up)
    return np.arctan2((eyes - extent.focus) @ second, (eyes - extent.focus) @ first), first, second


def goes_all_round(views: list[View], extent: Extent) -> bool:
    """Whether any side may be looked from; as far as is known, if there are no views."""
    return not views or (
        not is_hand_held(views) and _surrounds([views[video[0]].camera for video in videos_of(views)], extent)
    )


def _surrounds(cameras: list[Camera], extent: Extent) -> bool:
    angles = np.sort(_bearings(np.array([camera.eye for camera in cameras]), extent)[0])
    inward = np.mean([camera.axes[2] @ (extent.focus - camera.eye) > 0 for camera in cameras])
    return bool(np.diff(angles, append=angles[0] + 2 * pi).max() < WIDEST_GAP and inward > 0.9)


def is_hand_held(views: list[View]) -> bool:
    """Whether each view follows on from the one before, as in a video and not in D-NeRF's scenes."""
    if len(instants(views)) < 2 or is_rig(videos_of(views)):
        return False
    forwards = np.array([view.camera.axes[2] for view in sorted(views, key=lambda view: view.time)])
    return bool(np.median((forwards[1:] * forwards[:-1]).sum(1)) > np.cos(0.1))


def _looking(eye: Array, target: Array, up: Array) -> Array:
    return Camera.looking_at(eye, target, up, 1, 1, 1).world_from_camera


def _round(cameras: list[Camera], extent: Extent, shares: Array) -> list[Array]:
    """Once round, at about the height and distance of the cameras on each side."""
    up = np.array(extent.up)
    offsets = np.array([camera.eye for camera in cameras]) - extent.focus
    angles, first, second = _bearings(offsets + extent.focus, extent)
    distances = np.linalg.norm(offsets, axis=1)
    rises = np.arcsin((offsets @ up / distances).clip(-1, 1))
    poses = []
    for angle in 2 * pi * shares:
        weights = np.exp(3 * np.cos(angles - angle)) * np.cos(rises)
        rise, distance = np.average([rises, distances], 1, weights)
        back = np.cos(rise) * (np.cos(angle) * first + np.sin(angle) * second) + np.sin(rise) * up
        poses.append(_looking(extent.focus + distance * back, np.array(extent.focus), up))
    return poses


def _within(cameras: list[Camera], extent: Extent, shares: Array) -> list[Array]:
    """A loop whose every pose is a mean of cameras: in turn, of those that lie farthest in each direction."""
    eyes = np.array([camera.eye for camera in cameras])
    targets = eyes + extent.scale * np.array([camera.axes[2] for camera in cameras])
    both = np.hstack([eyes, targets])
    places = np.linalg.svd(both - both.mean(0), full_matrices=False)[0][:, :2] * len(both) ** 0.5
    poses = []
    for angle in 2 * pi * shares:
        weights = np.exp(1.5 * (places @ (np.cos(angle), np.sin(angle))[: places.shape[1]]).clip(max=2))
        eye, target = np.average(both, 0, weights).reshape(2, 3)
        outward = np.average(np.linalg.norm(eyes - extent.focus, axis=1), weights=weights)
        eye = extent.focus + outward * unit(eye - extent.focus)  # a mean of points on an arc lies inside it
        down = np.average([camera.axes[1] for camera in cameras], 0, weights)
        poses.append(_looking(eye, target, -down))
    return poses


def _swaying(views: list[View], extent: Extent, times: Array, shares: Array) -> list[Array]:
    """Once round where the camera was at each time, and no farther from there than it travelled."""
    views = sorted(views, key=lambda view: view.time)
    given = np.array([view.camera.world_from_camera[:3] for view in views])
    steady = gaussian_filter1d(given, max(STEADYING * len(views), 0.1), 0, mode="nearest")
    reach = min(np.linalg.norm(np.ptp(given[:, :, 3], axis=0)) / 2, SWAY * extent.scale)
    poses = []
    for time, angle in zip(times, 2 * pi * shares, strict=True):
        place = np.interp(time, [view.time for view in views], np.arange(len(views)))
        pose = np.array([np.interp(place, np.arange(len(views)), each) for each in steady.reshape(-1, 12).T]).reshape(3, 4)
        right, down, forward, eye = pose.T
        target = eye + extent.scale * forward
        poses.append(_looking(eye + reach * (np.sin(angle) * right + np.cos(angle) * down / 2), target, -down))
    return poses
