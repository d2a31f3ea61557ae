"""Kernels with a thread to a Gaussian: projection and listing its tiles on the way out, and Adam on the way back.

A *pair* is a Gaussian and a tile of 16×8 pixels that its ellipse touches.
"""

import triton
import triton.language as tl

from .primitives import Floats, Ints, Longs, Values, constant, f, load_record
from .programs import lane_indices

WIDE, HIGH = constant(16), constant(8)
WARP = constant(32)


@triton.jit
def project(depths: Floats, arguments: Values) -> None:
    i = lane_indices()
    tl.store(depths + i, f.project(i, *arguments)[4])


@triton.jit(do_not_specialize=["across", "down", "listing", "room"])
def walk_tiles(
    order: Longs, screen: Floats, across: int, down: int, ends: Longs, listing: int, room: int, tiles: Ints, owners: Ints
) -> None:
    """One warp takes 32 Gaussians, consecutive in depth, through their rows of tiles.

    The first pass writes each one's number of pairs to `ends`. Once those are summed, the second (`listing`) writes the
    pairs, as far as there is `room`. Both are one compiled kernel, without fused multiply-adds, so they cannot differ.
    """
    rank = tl.program_id(0) * WARP + tl.arange(0, WARP)
    i = tl.load(order + rank).to(tl.int32)
    splat = load_record(screen, i)
    x, y, high = splat[f.CENTRE], splat[f.CENTRE + 1], splat[f.REACH + 1]
    top, bottom = f.cell_range(y - high, y + high, HIGH, down * 1.0)
    at = tl.load(ends + rank - 1, rank * listing > 0, other=0).to(tl.int32)
    for step in range(tl.max(bottom - top).to(tl.int32)):
        row = top + step
        above = row * HIGH + 0.5 - y
        least, most = f.span(splat, above, above + (HIGH - 1))
        left, right = f.cell_range(x + least, x + most, WIDE, across * 1.0)
        count = tl.where(row < bottom, right - left, 0.0).to(tl.int32)
        if listing:
            first = row.to(tl.int32) * across + left.to(tl.int32)
            for k in range(tl.max(count)):
                writing = (k < count) & (at + k >= 0) & (at + k < room)
                tl.store(tiles + at + k, first + k, writing)
                tl.store(owners + at + k, i, writing)
        at += count
    if listing == 0:
        tl.store(ends + rank, at)


@triton.jit
def learn(sums: Floats, state: Values, arguments: Values) -> None:
    i = lane_indices()
    f.learn(i, load_record(sums, i), state, *arguments)
