"""Gaussians born at the place and instant of the error, after Spacetime Gaussians' guided sampling (Li et al. 2024)."""

from collections.abc import Iterable
from math import log

import numpy as np
import torch
from torch import Tensor

from ..camera import Array, Camera
from ..constants import Y0
from ..scenes.frames import heeded
from .picture import Picture
from .splats import Lives, Splats

type Shot = tuple[Camera, Tensor, float]  # a camera, its photo and its time
CELL = 4  # pixels along the side of a square that may give one birth
WRONG = 0.06  # mean error there above which it may
MOST = 200  # births in one view
NEARER = 0.01  # share of its depth by which a newborn stands before what was drawn
OPACITY = 0.3
DURATION = 2.4  # instants


def newborn(
    points: Array, colours: Array, sizes: Array, velocities: Array, time: float, interval: float, degree: int
) -> Tensor:
    """Rows of a table with lives: round Gaussians that last a few instants."""
    count = len(points)
    harmonics = torch.zeros(count, (degree + 1) ** 2, 3)
    harmonics[:, 0] = torch.from_numpy((colours - 0.5) / Y0)
    splats = Splats(
        torch.from_numpy(points),
        torch.from_numpy(sizes).log()[:, None].expand(count, 3),
        torch.tensor([1.0, 0, 0, 0]).expand(count, 4),
        torch.full((count,), OPACITY).logit(),
        harmonics,
    )
    lives = Lives(torch.full((count,), time), torch.full((count,), log(DURATION * interval)), torch.from_numpy(velocities))
    return torch.cat([splats.rows(), lives.rows()], 1).float()


def wrong_places(
    picture: Picture, photo: Tensor, random: np.random.Generator, changed: Tensor | None = None
) -> tuple[Array, Array, Array]:
    """Pixel coordinates [N, 2], depths and colours, of cells in which the picture is far from the opaque photo.

    If it is known by how much each pixel has `changed`, no more of its error counts, since the rest is the background's.
    """
    wanted = photo.permute(2, 0, 1) / 255
    error = (picture.colour - wanted[:3]).abs_().mean(0) * (heeded(photo) & (photo[..., 3] == 255))
    error = error if changed is None else error.minimum(changed)
    planes = torch.cat([error[None], picture.alpha[None], picture.weighted_depth[None], wanted[:3]])
    cells = torch.nn.functional.avg_pool2d(planes, CELL, ceil_mode=True).cpu().numpy().astype(float)
    rows, columns = np.nonzero((cells[0] > WRONG) & (cells[1] > 0.1))
    chosen = np.argsort(random.exponential(size=len(rows)) / cells[0, rows, columns] ** 2)[:MOST]
    _, alpha, weighted_depth, *colours = cells[:, rows[chosen], columns[chosen]]
    places = (np.column_stack([columns[chosen], rows[chosen]]) + 0.5) * CELL
    return places, (1 - NEARER) * weighted_depth / alpha, np.column_stack(colours)


def points_at(camera: Camera, places: Array, depths: Array) -> Array:
    rays = np.column_stack([(places - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(places))])
    return camera.eye + depths[:, None] * (rays @ camera.axes)


def by_optical_flow(shot: Shot, others: Iterable[Shot], places: Array, points: Array) -> Array:
    """Velocities that keep the points at their depth, by following their pixels (Lucas and Kanade 1981)."""
    import cv2  # noqa: PLC0415 - large, and only a single video needs it

    _, photo, time = shot
    total = np.zeros_like(points)
    count = np.zeros((len(points), 1))
    for camera, other, then in others:
        if then != time and other.shape == photo.shape:
            greys = (cv2.cvtColor(each.cpu().numpy(), cv2.COLOR_RGBA2GRAY) for each in (photo, other))
            moved, found, _ = cv2.calcOpticalFlowPyrLK(*greys, (places - 0.5).astype(np.float32), None, winSize=(13, 13))
            there = points_at(camera, moved + 0.5, (points - camera.eye) @ camera.axes[2])
            total += np.where(found, (there - points) / (then - time), 0)
            count += found
    return total / count.clip(1)
