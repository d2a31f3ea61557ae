"""Kernels with a warp to a tile. Each thread has four pixels of one column, and every thread reads the same Gaussian.

Tile t's pairs, front to back, are `owners[starts[t]:starts[t + 1]]`. A Gaussian's record is asked for one turn of the
loop before it is needed and its index two, so neither load is waited for.
"""

import triton
import triton.language as tl

from .binning import HIGH, WARP, WIDE
from .primitives import LANES, Floats, Index, Ints, Values, anywhere, constant, f, zeros

BATCH = constant(16)  # pairs between two looks at whether the tile has gone dark


@triton.jit
def pixels_of(tile: Index, width: int, height: int) -> Values:
    """Centres x and y, indices, and which are in the picture: each [4, 32]."""
    across = tl.cdiv(width, WIDE)
    lane, turn = tl.arange(0, WARP)[None, :], tl.arange(0, WIDE * HIGH // WARP)[:, None]
    column = tile % across * WIDE + lane % WIDE
    row = tile // across * HIGH + lane // WIDE + turn * (WARP // WIDE)
    return column + 0.5, row + 0.5, row * width + column, (column < width) & (row < height)


@triton.jit
def owner_at(owners: Ints, pair: Index, end: Index) -> Index:
    return tl.load(owners + pair, pair < end, other=0)


@triton.jit(do_not_specialize=["width", "height"])
def blend_tiles(
    starts: Ints, owners: Ints, screen: Floats, width: int, height: int, image: Floats, planes: tl.constexpr, view: Floats
) -> None:
    tile = tl.program_id(0)
    x, y, at, inside = pixels_of(tile, width, height)
    light, depth = tl.where(inside, 1.0, 0.0), zeros(at)
    colour = (depth, depth, depth)
    start, end = tl.load(starts + tile), tl.load(starts + tile + 1)
    splat, coming = f.fetch_splat(screen, owner_at(owners, start, end) * LANES), owner_at(owners, start + 1, end)
    while (start < end) & anywhere(f.still_open(light)):
        for pair in range(start, tl.minimum(start + BATCH, end)):
            following = f.fetch_splat(screen, coming * LANES)
            coming = owner_at(owners, pair + 2, end)
            light, colour, weight = f.blend(splat, x, y, light, colour)
            if planes > 3:
                depth += weight * splat[f.DEPTH]
            splat = following
        start += BATCH
    colour = f.plus(colour, f.scaled(f.fetch3(view, f.BACKGROUND), light))
    results = (colour[0], colour[1], colour[2], 1.0 - light, depth)
    for plane in tl.static_range(planes):
        tl.store(image + plane * width * height + at, results[plane], inside)


@triton.jit
def load_colour(image: Floats, at: Index, size: Index, inside: Index) -> Values:
    first = image + at
    return tl.load(first, inside, 0.0), tl.load(first + size, inside, 0.0), tl.load(first + 2 * size, inside, 0.0)


@triton.jit(do_not_specialize=["width", "height"])
def unblend_tiles(
    starts: Ints, owners: Ints, screen: Floats, width: int, height: int, image: Floats, d_image: Floats, sums: Floats
) -> None:
    """Each pair's sums over the tile go to its Gaussian's row of `sums` in one atomic addition."""
    tile = tl.program_id(0)
    x, y, at, inside = pixels_of(tile, width, height)
    d_colour = load_colour(d_image, at, width * height, inside)
    behind = f.dot(load_colour(image, at, width * height, inside), d_colour)
    light, o, field = tl.where(inside, 1.0, 0.0), zeros(at), tl.arange(0, LANES)
    start, end = tl.load(starts + tile), tl.load(starts + tile + 1)
    owner, coming = owner_at(owners, start, end), owner_at(owners, start + 1, end)
    splat = f.fetch_splat(screen, owner * LANES)
    while (start < end) & anywhere(f.still_open(light)):
        for pair in range(start, tl.minimum(start + BATCH, end)):
            following, later = f.fetch_splat(screen, coming * LANES), owner_at(owners, pair + 2, end)
            light, behind, parts = f.unblend(splat, x, y, light, behind, d_colour, (o, o, o, o, o, o, o, o, o, o, o))
            record = zeros(field)
            for k in tl.static_range(f.SUMS):
                record = tl.where(field == k, tl.sum(tl.sum(parts[k], 0)), record)
            tl.atomic_add(sums + owner * LANES + field, record, field < f.SUMS, sem="relaxed")
            splat, owner, coming = following, coming, later
        start += BATCH
