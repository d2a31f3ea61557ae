"""Nearest neighbours among a few thousand points, by trying all."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..formulas.layout import PADDING
from .primitives import Floats, Longs, Values, launch, zeros
from .programs import lane_indices


@triton.jit(do_not_specialize=["count", "choices"])
def find_nearest(
    points: Floats, count: int, among: Floats, choices: int, distances: Floats, indices: Longs, width: tl.constexpr,
    wanted: tl.constexpr,
) -> None:  # fmt: skip
    """A thread to a point. It keeps the nearest so far in order, and sinks each new one through them."""
    i = lane_indices()
    point: Values = ()
    for axis in tl.static_range(width):
        point += (tl.load(points + i * width + axis, i < count, 0.0),)
    nearest: Values = ()
    for _ in tl.static_range(wanted):
        nearest += ((zeros(i) + 3e38, 0 * i),)
    for choice in range(choices):
        square = zeros(i)
        index = 0 * i + choice
        for axis in tl.static_range(width):
            gap = point[axis] - tl.load(among + choice * width + axis)
            square += gap * gap
        before = nearest
        nearest = ()
        for k in tl.static_range(wanted):
            nearer = square < before[k][0]
            nearest += ((tl.where(nearer, square, before[k][0]), tl.where(nearer, index, before[k][1])),)
            square = tl.where(nearer, before[k][0], square)
            index = tl.where(nearer, before[k][1], index)
    for k in tl.static_range(wanted):
        tl.store(distances + i * wanted + k, tl.sqrt(nearest[k][0]), i < count)
        tl.store(indices + i * wanted + k, nearest[k][1], i < count)


def nearest(points: Tensor, among: Tensor, wanted: int) -> tuple[Tensor, Tensor]:
    count, width = points.shape
    found = points.new_zeros(count, wanted), points.new_zeros(count, wanted, dtype=torch.int64)
    arguments = (points.contiguous(), count, among.contiguous(), len(among), *found, width, wanted)
    launch(find_nearest, (triton.cdiv(count, PADDING),), 4, *arguments)
    return found
