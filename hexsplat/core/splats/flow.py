"""How things move at any place and time, going by the brief Gaussians that are there."""

import numpy as np
from scipy.spatial import KDTree

from ..camera import Array
from .splats import Lives, rows_of
from .table import GaussianTable

NEAREST = 4


class Flow:
    def __init__(self, table: GaussianTable, reach: float) -> None:
        """A Gaussian says nothing of a place beyond its `reach`."""
        lives = Lives.of_table(table.values, table.count)
        parts = (rows_of(table.values[:, :3], table.count), lives.births, lives.log_durations.exp(), lives.velocities)
        brief = lives.brief.nonzero()[:, 0]
        self._means, self._births, self._durations, self._velocities = (each[brief].cpu().numpy() for each in parts)
        self._reach = reach

    def at(self, time: float, points: Array) -> Array:
        """[N, 3] velocities; zero where none is near."""
        there = np.flatnonzero(np.abs(time - self._births) < self._durations)
        velocities = self._velocities[there]
        places = self._means[there] + (time - self._births[there, None]) * velocities
        tree = KDTree(np.nan_to_num(places), balanced_tree=False, compact_nodes=False)
        distances, nearest = tree.query(points, NEAREST, distance_upper_bound=self._reach)
        found = np.vstack([velocities, np.zeros(3)])[nearest]
        return found.sum(1) / np.isfinite(distances).sum(1, keepdims=True).clip(1)
