"""Kernels that go through the bins: sorting and blending, forward and backward.

A bin is 8×8 tiles and a tile is 4×4 pixels, one vector. Each pair gets a 64-bit mask of exactly the tiles that its
ellipse touches and that are not yet opaque, and only those are blended. While a thread works on a bin, its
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
STATE = 5  # forward: red, green, blue, transmittance, depth. Backward: the colour's gradient, transmittance, behind.
TRANSMITTANCE, EXTRA = 3, 4
XS = SIDE * SIDE * STATE  # scratch rows
YS = XS + SIDE
HISTOGRAM = YS + SIDE
D_ALPHA, D_DEPTH = HISTOGRAM, HISTOGRAM + SIDE * SIDE  # backward, a row for each tile in its place
BATCH = 32  # pairs between two looks at which tiles have gone dark
AHEAD = 12  # how far ahead records are asked for

# The order to take the bins in; each one's first pair; each pair's Gaussian, and its mask; then, bin by bin and front to
# back, the pairs that had a tile, and how many those are.
Lists = tuple[Ints, Ints, Ints, Longs, Ints, Ints]
Canvas = tuple[Floats, Floats, int, int]  # the projected Gaussians, the image, its width and its height


@inlined
def sort_by_depth(keys: Longs, spare: Longs, count: int, histogram: Ints) -> Longs:
    """A stable radix sort on only those bits in which this bin's depths differ. Returns the array it ends in."""
    low = 1 << 31
    high = 0
    for k in range(count):
        low = min(low, keys[k] >> 32)
        high = max(high, keys[k] >> 32)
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
        transmittance, colour, weight = f.blend(splat, x, y, load_row(scratch, at + TRANSMITTANCE), load_colour(scratch, at))
        f.store3(scratch, at * LANES, 0, colour)
        store_row(scratch, at + TRANSMITTANCE, transmittance)
        if with_depth:
            add_row(scratch, at + EXTRA, weight * splat[DEPTH])


@inlined
def write_bin(scratch: Floats, view: Floats, image: Floats, planes: int, size: Any, left: int, top: int) -> None:
    width, height = size
    for at in range(0, XS, STATE):
        transmittance = load_row(scratch, at + TRANSMITTANCE)
        f.store3(
            scratch, at * LANES, 0, f.plus(load_colour(scratch, at), f.scaled(f.fetch3(view, BACKGROUND), transmittance))
        )
        store_row(scratch, at + TRANSMITTANCE, 1.0 - transmittance)
    for plane in range(planes):
        for tile in range(0, SIDE * SIDE, 4):
            x = left + (tile & 7) * TILE
            y = top + (tile >> 3) * TILE
            at = tile * STATE + plane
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
    item: int, scratch: Floats, lists: Lists, canvas: Canvas, planes: int, view: Floats, keys: Longs, spare: Longs
) -> None:
    """Sort and blend one bin, and fill in its `lists`."""
    schedule, starts, owners, masks, blended, lengths = lists
    screen, image, width, height = canvas
    bin_ = schedule[item]
    left, top = enter_bin(scratch, bin_, width)
    for row in range(XS):
        store_row(scratch, row, 0.0)
    for row in range(TRANSMITTANCE, XS, STATE):
        store_row(scratch, row, 1.0)
    start = starts[bin_]
    count = starts[bin_ + 1] - starts[bin_]
    for pair in range(start, start + count):
        masks[pair] = 0
    histogram = as_ints(advance(scratch, HISTOGRAM * LANES))
    ordered = sort_by_depth(advance(keys, start), advance(spare, start), count, histogram)

    columns = min((width - left + TILE - 1) // TILE, SIDE)
    rows = min((height - top + TILE - 1) // TILE, SIDE)
    lit = ((1 << columns) - 1) * (0x0101010101010101 >> 8 * (SIDE - rows))
    end = start
    for batch in range(0, count, BATCH):
        # Masks first, with no branch to mispredict, so that many pairs are in flight at once.
        first = end
        touched = 0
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
            lit ^= (1 - anywhere(f.still_open(load_row(scratch, tile * STATE + TRANSMITTANCE)))) << tile
        if not lit:
            break
    lengths[bin_] = end - start
    write_bin(scratch, view, image, planes, (width, height), left, top)


@inlined
def read_tiles(image: Floats, plane: int, width: int, height: int, x: int, y: int) -> Any:
    at = (plane * height + y) * width + x
    columns = width - x
    return swap_quarters(
        (
            load_where(image, at, lane_numbers() < columns * (y < height)),
            load_where(image, at + width, lane_numbers() < columns * (y + 1 < height)),
            load_where(image, at + 2 * width, lane_numbers() < columns * (y + 2 < height)),
            load_where(image, at + 3 * width, lane_numbers() < columns * (y + 3 < height)),
        )
    )


@inlined
def blend_pair_backward(scratch: Floats, splat: Any, tiles: int, with_depth: bool) -> Any:
    """The pair's sums, one to a lane."""
    o = zeros(0)
    sums = (o, o, o, o, o, o, o, o, o, o, o)
    d_depth = o
    while tiles:
        tile = trailing_zeros(tiles)
        tiles &= tiles - 1
        at = tile * STATE
        x, y = load_row(scratch, XS + (tile & 7)), load_row(scratch, YS + (tile >> 3))
        d_weight = spread(-0.0)
        if with_depth:
            d_weight = f.weight_gradient(splat, load_row(scratch, D_ALPHA + tile), load_row(scratch, D_DEPTH + tile))
        transmittance, behind = load_row(scratch, at + TRANSMITTANCE), load_row(scratch, at + EXTRA)
        transmittance, behind, sums, weight = f.blend_backward(
            splat, x, y, transmittance, behind, load_colour(scratch, at), d_weight, sums
        )
        store_row(scratch, at + TRANSMITTANCE, transmittance)
        store_row(scratch, at + EXTRA, behind)
        if with_depth:
            d_depth += weight * load_row(scratch, D_DEPTH + tile)
    return totals((*sums, d_depth))


@Kernel
def blend_bins_backward(
    item: int, scratch: Floats, lists: Lists, canvas: Canvas, planes: int, d_image: Floats, sums: Floats
) -> None:
    """Go through one bin's blended pairs again, writing pair p's sums to row p + 1 of `sums`. `d_image` has the `planes`."""
    schedule, starts, owners, masks, blended, lengths = lists
    screen, image, width, height = canvas
    bin_ = schedule[item]
    if lengths[bin_] == 0:
        return
    left, top = enter_bin(scratch, bin_, width)
    for at in range(0, XS, STATE):
        store_row(scratch, at + TRANSMITTANCE, 1.0)
        store_row(scratch, at + EXTRA, 0.0)
    for plane in range(planes):
        first, stride = (plane, STATE) if plane < 3 else (D_ALPHA if plane == 3 else D_DEPTH, 1)
        for tile in range(0, SIDE * SIDE, 4):
            column, row = left + (tile & 7) * TILE, top + (tile >> 3) * TILE
            values = read_tiles(image, plane, width, height, column, row)
            gradients = read_tiles(d_image, plane, width, height, column, row)
            for k in range(4):
                store_row(scratch, first + (tile + k) * stride, gradients[k])
                add_row(scratch, (tile + k) * STATE + EXTRA, values[k] * gradients[k])

    end = starts[bin_] + lengths[bin_]
    for k in range(starts[bin_], end):
        coming = blended[min(k + AHEAD, end - 1)]
        prefetch(screen, owners[coming] * LANES)
        prefetch(sums, (coming + 1) * LANES)
        pair = blended[k]
        splat = f.fetch_splat(screen, owners[pair] * LANES)
        if planes > 3:
            store_row(sums, pair + 1, blend_pair_backward(scratch, splat, masks[pair], True))
        else:
            store_row(sums, pair + 1, blend_pair_backward(scratch, splat, masks[pair], False))
