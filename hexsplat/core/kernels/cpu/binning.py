"""Kernels that go through the Gaussians: projection into bins, and its backward pass.

The picture is cut into bins of 32×32 pixels, and the Gaussians into chunks. A *pair* is a Gaussian and a bin that its
box touches. Pairs lie bin by bin, then in the Gaussians' own order, so a chunk finds its pairs again by walking the same
boxes from the same cursors. Each pair has its own gradient, which is why no two threads ever add to one place.
"""

from typing import Any

from ..formulas.backward import AdamState, GradientTable, Outputs
from ..formulas.layout import LANES
from ..formulas.primitives import Floats, Ints, Longs
from ..formulas.projection import Projection
from .lanes import zeros
from .launch import Kernel, f, inlined
from .memory import advance, as_ints, load_record, load_row, store, store_row

BIN = 32
BOX_ROWS = 5  # `boxes` is a table of first column, end column, first row, end row and depth

# Gaussians in a chunk and in all, bins across and down, `boxes`, and for each block whether any of it is present.
Walk = tuple[int, int, int, int, Floats, Ints]
Pairs = tuple[Ints, Longs, Floats]  # each chunk's cursors, each pair's mask, and its sums; row p + 1 is pair p's


@inlined
def box_of(boxes: Floats, i: int) -> Any:
    at = (i >> 4) * (BOX_ROWS * LANES) + (i & 15)
    return int(boxes[at]), int(boxes[at + LANES]), int(boxes[at + 2 * LANES]), int(boxes[at + 3 * LANES])


@Kernel
def project_and_count(chunk: int, scratch: Floats, walk: Walk, counts: Ints, projection: Projection) -> None:
    """Project one chunk, and count its pairs in each bin into its row of `counts`."""
    length, count, across, down, boxes, present = walk
    mine = advance(counts, chunk * across * down)
    for bin_ in range(across * down):
        mine[bin_] = 0
    for first in range(chunk * length, min((chunk + 1) * length, count), LANES):
        present[first // LANES] = f.any_present(first, projection)
        if present[first // LANES]:
            x, y, wide, high, depth = f.project(first, projection)
            left, right = f.cell_range(x - wide, x + wide, BIN, across)
            top, bottom = f.cell_range(y - high, y + high, BIN, down)
            f.store3(boxes, first * BOX_ROWS, 0, (left, right, top))
            store(boxes, first * BOX_ROWS + 3 * LANES, bottom)
            store(boxes, first * BOX_ROWS + 4 * LANES, depth)
    for first in range(chunk * length, min((chunk + 1) * length, count), LANES):
        for i in range(first, first + LANES * present[first // LANES]):
            x0, x1, y0, y1 = box_of(boxes, i)
            for row in range(y0, y1):
                for bin_ in range(row * across + x0, row * across + x1):
                    mine[bin_] += 1


@Kernel
def list_pairs(chunk: int, scratch: Floats, walk: Walk, cursors: Ints, owners: Ints, keys: Longs) -> None:
    """Write one chunk's pairs. A key is the depth's bits, which order as it does, above the pair's own index."""
    length, count, across, down, boxes, present = walk
    mine = advance(cursors, chunk * across * down)
    for first in range(chunk * length, min((chunk + 1) * length, count), LANES):
        for i in range(first, first + LANES * present[first // LANES]):
            x0, x1, y0, y1 = box_of(boxes, i)
            depth = as_ints(boxes)[((i >> 4) * BOX_ROWS + 4) * LANES + (i & 15)]
            for row in range(y0, y1):
                for bin_ in range(row * across + x0, row * across + x1):
                    pair = mine[bin_]
                    mine[bin_] = pair + 1
                    owners[pair] = i
                    keys[pair] = depth << 32 | pair


@inlined
def summed_pairs(chunk: int, first: int, scratch: Floats, walk: Walk, pairs: Pairs) -> Any:
    """Of the next 16 Gaussians of a chunk. Row 0 of the sums is zero."""
    across, down, boxes = walk[2:5]
    cursors, masks, sums = pairs
    mine = advance(cursors, chunk * across * down)
    for lane in range(LANES):
        x0, x1, y0, y1 = box_of(boxes, first + lane)
        total = zeros(0)
        for row in range(y0, y1):
            for bin_ in range(row * across + x0, row * across + x1):
                pair = mine[bin_]
                mine[bin_] = pair + 1
                total += load_row(sums, (pair + 1) * (masks[pair] != 0))
        store_row(scratch, lane, total)
    return load_record(scratch, 0)


@Kernel
def project_backward(
    chunk: int, scratch: Floats, walk: Walk, pairs: Pairs, projection: Projection, outputs: Outputs, target: GradientTable
) -> None:
    length, count = walk[:2]
    for first in range(chunk * length, min((chunk + 1) * length, count), LANES):
        if walk[5][first // LANES]:
            f.project_backward(first, summed_pairs(chunk, first, scratch, walk, pairs), projection, outputs, target)


@Kernel
def project_backward_and_step(
    chunk: int, scratch: Floats, walk: Walk, pairs: Pairs, projection: Projection, outputs: Outputs, target: AdamState
) -> None:
    length, count = walk[:2]
    for first in range(chunk * length, min((chunk + 1) * length, count), LANES):
        if walk[5][first // LANES]:
            f.project_backward_and_step(first, summed_pairs(chunk, first, scratch, walk, pairs), projection, outputs, target)
