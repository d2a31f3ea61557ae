"""From Gaussians to the bins of 16×16 pixels that they reach.

A *pair* is a Gaussian and a bin that its box touches. Pairs are numbered Gaussian by Gaussian, and a thread takes one,
so a Gaussian that fills the picture holds nothing up. A bin is eight *cells* of 8×4 pixels, two across and four down.
A pair's *key* is, from the highest bits, its depth, its Gaussian's index and which cells the ellipse touches.
"""

import triton
import triton.language as tl

from .primitives import Floats, Index, Ints, Longs, Value, Values, constant, count_below, f, load_record, unpacked
from .programs import BLOCK, lane_indices, name_of_program

BIN, CELL_WIDE, CELL_HIGH, CELLS = constant(16), constant(8), constant(4), constant(8)
OWNER_BITS = constant(26)
ONE = constant(0x3F800000)  # the bits of 1.0; a key's 30 bits of depth reach from 2⁻⁶⁴ to 2⁶⁴
SPACING = constant(8)  # integers from one bin's counter to the next, so that atomic additions spread over the cache
KEYS, LONG_BINS, BUCKETS, TALLIES = map(constant, range(4))  # counters of what is given out, after the bins' own
SHORT = constant(256)  # most keys of a bin that two warps sort
PLACED, SCATTERED = constant(256), constant(256)  # bins, and pairs, that one program takes


@triton.jit
def box_of(x: Value, y: Value, wide: Value, high: Value, across: int, down: int) -> Values:
    """The first column and row of bins, and how many there are of each."""
    left, right = f.cell_range(x - wide, x + wide, BIN, across * 1.0)
    top, bottom = f.cell_range(y - high, y + high, BIN, down * 1.0)
    return left.to(tl.int32), top.to(tl.int32), (right - left).to(tl.int32), (bottom - top).to(tl.int32)


@triton.jit(do_not_specialize=["across", "down"])
def project(across: int, down: int, ends: Ints, totals: Longs, counters: Ints, projection: Values) -> None:
    """A thread to a Gaussian. `ends` runs up the pairs within each block, and `totals` gets each block's.

    It also clears the `counters`.
    """
    i = lane_indices()
    running = 0 * i
    if f.any_present(i, unpacked(projection)):
        x, y, wide, high, _depth = f.project(i, unpacked(projection))
        _left, _top, columns, rows = box_of(x, y, wide, high, across, down)
        running = tl.cumsum(columns * rows, 0)
    tl.store(ends + i, running)
    tl.store(totals + i // BLOCK, running.to(tl.int64), i % BLOCK == BLOCK - 1)
    for first in range(0, across * down + TALLIES, tl.num_programs(0) * BLOCK):
        tl.store(counters + (first + i) * SPACING, 0, first + i < across * down + TALLIES)


@triton.jit
def cells_touched(splat: Values, column: Index, row: Index) -> Index:
    """A bit for each cell of a bin."""
    x, y = splat[f.CENTRE] - column * BIN, splat[f.CENTRE + 1] - row * BIN
    cells = 0 * column
    for k in tl.static_range(BIN // CELL_HIGH):
        above = k * CELL_HIGH + 0.5 - y
        least, most = f.span(splat, above, above + (CELL_HIGH - 1))
        left, right = f.cell_range(x + least, x + most, CELL_WIDE, 2.0)
        cells |= ((1 << right.to(tl.int32)) - (1 << left.to(tl.int32))) << 2 * k
    return cells


@triton.jit(do_not_specialize=["across", "down", "blocks", "capacity"])
def list_pairs(
    across: int, down: int, ends: Ints, totals: Longs, counters: Ints, blocks: int, screen: Floats, capacity: int,
    listed: Longs,
) -> None:  # fmt: skip
    """A thread to a pair, which it finds by `totals`, now a running sum, and `ends`. If not all fit, none is listed.

    `listed` gets its key and, `capacity` further on, its bin and its rank there; or -1 if it touches no cell.
    """
    total = tl.load(totals + blocks - 1)
    if (total <= capacity) & (tl.program_id(0) * BLOCK < total):
        pair = lane_indices()
        rest = tl.minimum(pair, total - 1)
        block = count_below(totals, blocks, rest + 1, blocks)
        rest = (rest - tl.load(totals + block - 1, block > 0, 0)).to(tl.int32)
        i = block * BLOCK + count_below(ends + block * BLOCK, BLOCK, rest + 1, BLOCK - 1)
        rest -= tl.load(ends + i - 1, i % BLOCK > 0, 0)

        splat = load_record(screen, i)
        x, y, wide, high = splat[f.CENTRE], splat[f.CENTRE + 1], splat[f.REACH], splat[f.REACH + 1]
        left, top, columns, _rows = box_of(x, y, wide, high, across, down)
        column, row = left + rest % columns, top + rest // columns
        cells = cells_touched(splat, column, row)
        touching = (cells > 0) & (pair < total)
        bin_ = row * across + column
        rank = tl.atomic_add(counters + bin_ * SPACING, 1, touching, sem="relaxed")

        depth = f.clamp(splat[f.DEPTH], 1e-19, 1e19).to(tl.int32, bitcast=True) - ONE
        key = (depth.to(tl.int64) << OWNER_BITS | i) << CELLS | cells
        tl.store(listed + pair, key, touching)
        tl.store(listed + capacity + pair, tl.where(touching, rank.to(tl.int64) << 32 | bin_, -1), pair < total)


@triton.jit(do_not_specialize=["bins"])
def place_bins(counters: Ints, bins: int, starts: Ints, long_bins: Ints) -> None:
    """Give each bin a stretch of the keys, and list those that are not short, both in no particular order."""
    bin_ = tl.program_id(0) * PLACED + tl.arange(0, PLACED)
    lengths = tl.load(counters + bin_ * SPACING, bin_ < bins, 0)
    long = (lengths > SHORT).to(tl.int32)
    first_key = tl.atomic_add(counters + (bins + KEYS) * SPACING, tl.sum(lengths), sem="relaxed")
    first_long = tl.atomic_add(counters + (bins + LONG_BINS) * SPACING, tl.sum(long), sem="relaxed")
    tl.store(starts + bin_, first_key + tl.cumsum(lengths, 0) - lengths, bin_ < bins)
    tl.store(long_bins + first_long + tl.cumsum(long, 0) - 1, bin_, long > 0)


@triton.jit(do_not_specialize=["blocks", "capacity"])
def scatter_pairs(totals: Longs, blocks: int, capacity: int, listed: Longs, starts: Ints, keys: Longs) -> None:
    """A thread to a pair: move its key to its bin's stretch."""
    pair = tl.program_id(0) * SCATTERED + tl.arange(0, SCATTERED)
    total = tl.load(totals + blocks - 1)
    place = tl.load(listed + capacity + pair, pair < tl.where(total <= capacity, total, 0), -1)
    start = tl.load(starts + place.to(tl.int32), place >= 0)
    tl.store(keys + start + (place >> 32), tl.load(listed + pair, place >= 0), place >= 0)


@triton.jit(repr=name_of_program)
def project_backward(program: tl.constexpr, sums: Floats, projection: Values, outputs: Values, target: Values) -> None:
    """A thread to a Gaussian. The program is that formula, or the one that also steps."""
    i = lane_indices()
    if f.any_present(i, unpacked(projection)):
        program(i, load_record(sums, i), unpacked(projection), unpacked(outputs), unpacked(target))
