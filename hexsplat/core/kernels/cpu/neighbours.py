"""Nearest neighbours, by SciPy's k-d tree."""

import torch
from scipy.spatial import KDTree
from torch import Tensor


def nearest(points: Tensor, among: Tensor, wanted: int) -> tuple[Tensor, Tensor]:
    distances, indices = KDTree(among.numpy()).query(points.numpy(), wanted, workers=-1)
    return torch.from_numpy(distances).float(), torch.from_numpy(indices)
