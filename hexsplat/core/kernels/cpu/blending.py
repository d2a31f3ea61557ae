"""Kernels that go through the bins: sorting and blending, forward and backward.

A bin is 8×8 tiles and a tile is 4×4 pixels, one vector. Each pair gets a 64-bit mask of exactly the tiles that its
ellipse touches and that still let light through, and only those are blended. While a thread works on a bin, its
scratch holds five vectors for each tile, which fits the first-level cache, and then the pixels' coordinates.
"""

from typing import Any

from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from ..formulas.layout import BACKGROUND, CENTRE, DEPTH, LANES
from ..formulas.primitives import Floats, Ints, Longs
from .binning import BIN
from .lanes import anywhere, exp2, floor, lane_numbers, pack_bytes, spread, swap_quarters, totals, zeros
from .launch import Kernel, f, inlined
from .memory import add_row, advance, as_ints, load_row, load_where, prefetch, store_row, store_where

TILE = 4
SIDE = BIN // TILE
STATE = 5  # forward: red, green, blue, light, depth. Backward: the colour's gradient, light, behind.
LIGHT, EXTRA = 3, 4
XS = SIDE * SIDE * STATE  # scratch rows
YS = XS + SIDE
HISTOGRAM = YS + SIDE
BATCH = 32  # pairs between two looks at which tiles have gone dark
AHEAD = 12  # how far ahead records are asked for


@inlined
def sort_by_depth(keys: Longs, spare: Longs, count: int, histogram: Ints) -> Longs:
    """A stable radix sort on only those bits in which this bin's depths differ. Returns the array it ends in."""
    low, high = 1 << 31, 0
    for k in range(count):
        low, high = min(low, keys[k] >> 32), max(high, keys[k] >> 32)
    bits = 64 - leading_zeros(max(high - low, 1))
    widest = min(max(64 - leading_zeros(count), 4), 12)
    passes = (bits + widest - 1) // widest
    width = (bits + passes - 1) // passes
    digits = (1 << width) - 1
    for shift in range(0, bits, width):
        for digit in range(digits + 1):
            histogram[digit] = 0
        for k in range(count):
            histogram[((keys[k] >> 32) - low) >> shift & digits] += 1
        before = 0
        for digit in range(digits + 1):
            histogram[digit], before = before, before + histogram[digit]
        for k in range(count):
            digit = ((keys[k] >> 32) - low) >> shift & digits
            spare[histogram[digit]] = keys[k]
            histogram[digit] += 1
        keys, spare = spare, keys
    return keys


@inlined
def enter_bin(scratch: Floats, bin_: int, width: int) -> Any:
    across = (width + BIN - 1) // BIN
    left, top = bin_ % across * BIN, bin_ // across * BIN
    down = floor(lane_numbers() * (1 / TILE))
    for k in range(SIDE):
        store_row(scratch, XS + k, lane_numbers() - down * TILE + (left + k * TILE + 0.5))
        store_row(scratch, YS + k, down + (top + k * TILE + 0.5))
    return left, top


@inlined
def tiles_touched(splat: Any, left: int, top: int) -> int:
    """Each lane takes one row of tiles and gives one byte of the mask."""
    above = lane_numbers() * TILE + (top + 0.5) - splat[CENTRE + 1]
    low, high = f.span(splat, above, above + (TILE - 1))
    x = spread(splat[CENTRE]) - left
    first, end = f.cell_range(x + low, x + high, TILE, SIDE)
    return pack_bytes(exp2(end) - exp2(first))


@inlined
def load_colour(scratch: Floats, at: int) -> Any:
    return load_row(scratch, at), load_row(scratch, at + 1), load_row(scratch, at + 2)


@inlined
def blend_pair(scratch: Floats, splat: Any, tiles: int, with_depth: bool) -> None:
    while tiles:
        tile = trailing_zeros(tiles)
        tiles &= tiles - 1
        at = tile * STATE
        x, y = load_row(scratch, XS + (tile & 7)), load_row(scratch, YS + (tile >> 3))
        light, colour, weight = f.blend(splat, x, y, load_row(scratch, at + LIGHT), load_colour(scratch, at))
        f.store3(scratch, at * LANES, 0, colour)
        store_row(scratch, at + LIGHT, light)
        if with_depth:
            add_row(scratch, at + EXTRA, weight * splat[DEPTH])


@inlined
def write_bin(scratch: Floats, view: Floats, image: Floats, planes: int, size: Any, left: int, top: int) -> None:
    width, height = size
    for at in range(0, XS, STATE):
        light = load_row(scratch, at + LIGHT)
        f.store3(scratch, at * LANES, 0, f.plus(load_colour(scratch, at), f.scaled(f.fetch3(view, BACKGROUND), light)))
        store_row(scratch, at + LIGHT, 1.0 - light)
    for plane in range(planes):
        for tile in range(0, SIDE * SIDE, 4):
            x, y, at = left + (tile & 7) * TILE, top + (tile >> 3) * TILE, tile * STATE + plane
            lines = swap_quarters(
                (
                    load_row(scratch, at),
                    load_row(scratch, at + STATE),
                    load_row(scratch, at + 2 * STATE),
                    load_row(scratch, at + 3 * STATE),
                )
            )
            for k in range(TILE):
                inside = lane_numbers() < (width - x) * (y + k < height)
                store_where(image, (plane * height + y + k) * width + x, lines[k], inside)


@Kernel
def blend_bins(
    item: int, scratch: Floats, schedule: Ints, starts: Ints, owners: Ints, masks: Longs, blended: Ints, lengths: Ints,
    screen: Floats, width: int, height: int, image: Floats, planes: int, view: Floats, keys: Longs, spare: Longs,
) -> None:  # fmt: skip
    """Sort and blend one bin, and list in `blended`, front to back, the `lengths[bin]` pairs that had a tile."""
    bin_ = schedule[item]
    left, top = enter_bin(scratch, bin_, width)
    for row in range(XS):
        store_row(scratch, row, 0.0)
    for row in range(LIGHT, XS, STATE):
        store_row(scratch, row, 1.0)
    start, count = starts[bin_], starts[bin_ + 1] - starts[bin_]
    for pair in range(start, start + count):
        masks[pair] = 0
    histogram = as_ints(advance(scratch, HISTOGRAM * LANES))
    ordered = sort_by_depth(advance(keys, start), advance(spare, start), count, histogram)

    columns, rows = min((width - left + TILE - 1) // TILE, SIDE), min((height - top + TILE - 1) // TILE, SIDE)
    lit = ((1 << columns) - 1) * (0x0101010101010101 >> 8 * (SIDE - rows))
    end = start
    for batch in range(0, count, BATCH):
        # Masks first, with no branch to mispredict, so that many pairs are in flight at once.
        first, touched = end, 0
        for k in range(batch, min(batch + BATCH, count)):
            prefetch(screen, owners[ordered[min(k + AHEAD, count - 1)] & 0xFFFFFFFF] * LANES)
            pair = ordered[k] & 0xFFFFFFFF
            tiles = tiles_touched(f.fetch_splat(screen, owners[pair] * LANES), left, top) & lit
            masks[pair], blended[end] = tiles, pair
            end += tiles != 0
            touched |= tiles
        for k in range(first, end):
            splat = f.fetch_splat(screen, owners[blended[k]] * LANES)
            if planes > EXTRA:
                blend_pair(scratch, splat, masks[blended[k]], True)
            else:
                blend_pair(scratch, splat, masks[blended[k]], False)
        while touched:
            tile = trailing_zeros(touched)
            touched &= touched - 1
            lit ^= (1 - anywhere(f.still_open(load_row(scratch, tile * STATE + LIGHT)))) << tile
        if not lit:
            break
    lengths[bin_] = end - start
    write_bin(scratch, view, image, planes, (width, height), left, top)


@inlined
def read_tiles(image: Floats, plane: int, width: int, height: int, x: int, y: int) -> Any:
    at, room = (plane * height + y) * width + x, width - x
    return swap_quarters(
        (
            load_where(image, at, lane_numbers() < room * (y < height)),
            load_where(image, at + width, lane_numbers() < room * (y + 1 < height)),
            load_where(image, at + 2 * width, lane_numbers() < room * (y + 2 < height)),
            load_where(image, at + 3 * width, lane_numbers() < room * (y + 3 < height)),
        )
    )


@Kernel
def unblend_bins(
    item: int, scratch: Floats, schedule: Ints, starts: Ints, owners: Ints, masks: Longs, blended: Ints, lengths: Ints,
    screen: Floats, width: int, height: int, image: Floats, d_image: Floats, sums: Floats,
) -> None:  # fmt: skip
    """Go through one bin's blended pairs again, writing pair p's sums to row p + 1 of `sums`."""
    bin_ = schedule[item]
    if lengths[bin_] == 0:
        return
    left, top = enter_bin(scratch, bin_, width)
    for at in range(0, XS, STATE):
        store_row(scratch, at + LIGHT, 1.0)
        store_row(scratch, at + EXTRA, 0.0)
    for plane in range(3):
        for tile in range(0, SIDE * SIDE, 4):
            column, row = left + (tile & 7) * TILE, top + (tile >> 3) * TILE
            colours = read_tiles(image, plane, width, height, column, row)
            gradients = read_tiles(d_image, plane, width, height, column, row)
            for k in range(4):
                store_row(scratch, (tile + k) * STATE + plane, gradients[k])
                add_row(scratch, (tile + k) * STATE + EXTRA, colours[k] * gradients[k])

    end, o = starts[bin_] + lengths[bin_], zeros(0)
    for k in range(starts[bin_], end):
        coming = blended[min(k + AHEAD, end - 1)]
        prefetch(screen, owners[coming] * LANES)
        prefetch(sums, (coming + 1) * LANES)
        pair = blended[k]
        splat, tiles = f.fetch_splat(screen, owners[pair] * LANES), masks[pair]
        mine = (o, o, o, o, o, o, o, o, o, o, o)
        while tiles:
            tile = trailing_zeros(tiles)
            tiles &= tiles - 1
            at = tile * STATE
            x, y = load_row(scratch, XS + (tile & 7)), load_row(scratch, YS + (tile >> 3))
            light, behind = load_row(scratch, at + LIGHT), load_row(scratch, at + EXTRA)
            light, behind, mine = f.unblend(splat, x, y, light, behind, load_colour(scratch, at), mine)
            store_row(scratch, at + LIGHT, light)
            store_row(scratch, at + EXTRA, behind)
        store_row(sums, pair + 1, totals(mine))
