"""Bundle adjustment that stays well posed when the camera only turns, or stands still.

A point is a ray from where it was first seen and an inverse depth along it (Civera et al. 2008). Weak priors say that depths
are about 1 and that the camera travels little, so those hold wherever the pictures say nothing (Yu and Gallup 2014).
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation

from ..camera import Array
from .tracks import Tracks

# A prior's weight is the error in pixels that one unit of it counts as.
DEPTH_PRIOR, TRAVEL_PRIOR, FOCAL_PRIOR, DISTORTION_PRIOR = 0.5, 30.0, 10.0, 30.0
NEARNESS = (0.02, 20.0)  # the range of inverse depths
STRAY = 0.5  # pixels of root mean square error at which a track counts a quarter
DAMPING = 1e-6
CHUNK = 256  # points that are eliminated at a time


@dataclass
class Bundle:
    rotations: Array  # [F, 3, 3] camera from world
    eyes: Array  # [F, 3]
    anchors: Array  # [P, 3, 4] world from the camera that first saw each point, as that was then thought to be
    points: Array  # [P, 3] x and y of its ray there, and its inverse depth
    focal: float  # pixels
    usual_focal: float
    distortion: float = 0.0  # of COLMAP's SIMPLE_RADIAL

    def _rays(self, tracks: NDArray[np.intp]) -> Array:
        axes = self.anchors[tracks]
        return axes[:, :, 0] * self.points[tracks, :1] + axes[:, :, 1] * self.points[tracks, 1:2] + axes[:, :, 2]

    def positions(self, tracks: NDArray[np.intp]) -> Array:
        return self.anchors[tracks, :, 3] + self._rays(tracks) / self.points[tracks, 2:]

    def local(self, seen: Tracks) -> Array:
        """[N, 3] each point in its camera's axes, times its inverse depth."""
        offsets = self.anchors[seen.tracks, :, 3] - self.eyes[seen.frames]
        world = self._rays(seen.tracks) + self.points[seen.tracks, 2:] * offsets
        local = np.einsum("nij,nj->ni", self.rotations[seen.frames], world)
        local[:, 2] = local[:, 2].clip(0.05)
        return local

    def _residuals(self, seen: Tracks, local: Array) -> Array:
        slopes = local[:, :2] / local[:, 2:]
        return self.focal * (1 + self.distortion * np.square(slopes).sum(1, keepdims=True)) * slopes - seen.pixels

    def errors(self, seen: Tracks) -> Array:
        """[P] each track's root mean square error in pixels; 0 for one that is not among these."""
        return _by_track(seen, self._residuals(seen, self.local(seen)), len(self.points))

    def _linearised(self, seen: Tracks) -> tuple[Array, Array, Array]:
        """Residuals [N, 2], and their derivatives by the pose and lens [N, 2, 8] and by the point [N, 2, 3]."""
        local = self.local(seen)
        slopes = local[:, :2] / local[:, 2:]
        square = np.square(slopes).sum(1, keepdims=True)
        bend = 1 + self.distortion * square
        by_slopes = bend[:, :, None] * np.eye(2) + 2 * self.distortion * slopes[:, :, None] * slopes[:, None]
        by_local = np.concatenate([by_slopes, -by_slopes @ slopes[:, :, None]], 2) * (self.focal / local[:, 2:, None])
        by_world = by_local @ self.rotations[seen.frames]
        by_camera: list[Array] = [
            np.cross(local[:, None], by_local),
            -self.points[seen.tracks, 2:, None] * by_world,
            self.focal * np.stack([bend * slopes, square * slopes], 2),
        ]
        along = self.anchors[seen.tracks][:, :, (0, 1, 3)]
        along[:, :, 2] -= self.eyes[seen.frames]
        return self._residuals(seen, local), np.concatenate(by_camera, 2), by_world @ along

    def adjust(
        self, seen: Tracks, first_free: int, steps: int, stray: float = STRAY, lens: tuple[bool, bool] = (False, False),
        points: bool = True,
    ) -> None:  # fmt: skip
        """Gauss-Newton steps on the poses from one frame on, on the points, and perhaps on the focal length and distortion.

        Whole tracks are weighted by Geman and McClure's function, so that those on moving things drop out.
        """
        frames, frame_of = np.unique(seen.frames, return_inverse=True)
        tracks, track_of = np.unique(seen.tracks, return_inverse=True)
        columns = np.hstack([6 * frame_of[:, None] + np.arange(6), np.tile([-2, -1], (len(frame_of), 1))])
        free = np.append(np.repeat(frames >= first_free, 6), lens)
        columns %= len(free)
        for _ in range(steps * bool(free.any())):
            residuals, by_camera, by_point = self._linearised(seen)
            weights = 1 / (1 + np.square(_by_track(seen, residuals, len(self.points))[seen.tracks] / stray))
            residuals *= weights[:, None]
            by_camera *= weights[:, None, None]
            by_point *= weights[:, None, None]

            matrix, gradient = self._priors(frames)
            per_frame = _sums(frame_of, by_camera.mT @ by_camera)
            for own, block in zip(columns[np.searchsorted(frame_of, np.arange(len(frames)))], per_frame, strict=True):
                matrix[np.ix_(own, own)] += block
            gradient += np.bincount(columns.ravel(), np.einsum("nki,nk->ni", by_camera, residuals).ravel(), len(free))

            if points:
                own_matrices = _sums(track_of, by_point.mT @ by_point) + np.diag([1e-3, 1e-3, DEPTH_PRIOR**2])
                own_gradients = _sums(track_of, np.einsum("nki,nk->ni", by_point, residuals))
                trust = np.bincount(track_of, weights**2) / np.bincount(track_of)
                own_gradients[:, 2] += trust * DEPTH_PRIOR**2 * (self.points[tracks, 2] - 1)
                roots = np.linalg.cholesky(np.linalg.inv(own_matrices))  # the Schur complement is then a plain square
                coupling = (by_camera.mT @ by_point) @ roots[track_of]
                whitened = np.einsum("pij,pi->pj", roots, own_gradients)
                _eliminate(matrix, coupling, frame_of, track_of)
                pulled = np.einsum("nij,nj->ni", coupling, whitened[track_of])
                gradient -= np.bincount(columns.ravel(), pulled.ravel(), len(free))

            matrix[np.diag_indices_from(matrix)] *= 1 + DAMPING
            change = np.zeros(len(free))
            change[free] = -scipy.linalg.lu_solve(scipy.linalg.lu_factor(matrix[np.ix_(free, free)]), gradient[free])
            self._move(frames, change)
            if points:
                whitened += _sums(track_of, np.einsum("nij,ni->nj", coupling, change[columns]))
                self.points[tracks] -= np.einsum("pij,pj->pi", roots, whitened)
                self.points[tracks, 2] = self.points[tracks, 2].clip(*NEARNESS)

    def _priors(self, frames: NDArray[np.intp]) -> tuple[Array, Array]:
        """The normal equations of all but the points'."""
        size = 6 * len(frames) + 2
        matrix = np.eye(size)
        gradient = np.zeros(size)
        differences = TRAVEL_PRIOR * np.diff(np.eye(len(frames)), axis=0)
        for axis in range(3):
            matrix[3 + axis : -2 : 6, 3 + axis : -2 : 6] += differences.T @ differences
            gradient[3 + axis : -2 : 6] = differences.T @ (differences @ self.eyes[frames, axis])
        weights = np.square([FOCAL_PRIOR, DISTORTION_PRIOR])
        matrix[-2:, -2:] += np.diag(weights)
        gradient[-2:] = weights * (np.log(self.focal / self.usual_focal), self.distortion)
        return matrix, gradient

    def _move(self, frames: NDArray[np.intp], change: Array) -> None:
        poses = change[:-2].reshape(-1, 6)
        self.rotations[frames] = Rotation.from_rotvec(poses[:, :3]).as_matrix() @ self.rotations[frames]
        self.eyes[frames] += poses[:, 3:]
        self.focal = float(
            np.clip(self.focal * np.exp(change[-2].clip(-0.3, 0.3)), self.usual_focal / 3, 5 * self.usual_focal)
        )
        self.distortion += change[-1]


def _by_track(seen: Tracks, residuals: Array, count: int) -> Array:
    squares = np.bincount(seen.tracks, np.square(residuals).sum(1), count)
    return np.sqrt(squares / np.bincount(seen.tracks, minlength=count).clip(1))


def _sums(groups: NDArray[np.intp], values: Array) -> Array:
    adding = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return np.reshape(adding @ values.reshape(len(values), -1), (-1, *values.shape[1:]))


def _eliminate(matrix: Array, coupling: Array, frame_of: NDArray[np.intp], track_of: NDArray[np.intp]) -> None:
    """Take the square of the couplings [N, 8, 3] from the matrix. Tracks that begin together span few of the frames."""
    chunks = track_of // CHUNK
    for chosen in np.split(np.argsort(chunks, kind="stable"), np.cumsum(np.bincount(chunks))[:-1]):
        frames = frame_of[chosen]
        tracks = track_of[chosen] % CHUNK
        poses = np.zeros((frames[-1] - frames[0] + 1, 6, CHUNK, 3))
        poses[frames - frames[0], :, tracks] = coupling[chosen, :6]
        lens = np.zeros((CHUNK, 2, 3))
        lens[: tracks.max() + 1] = _sums(tracks, coupling[chosen, 6:])
        dense = np.vstack([poses.reshape(-1, 3 * CHUNK), lens.transpose(1, 0, 2).reshape(2, -1)])
        own = np.r_[6 * frames[0] : 6 * frames[-1] + 6, -2, -1]
        matrix[np.ix_(own, own)] -= dense @ dense.T
