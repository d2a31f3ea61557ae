"""L1 + SSIM and its gradient in one pass over patches that stay in the second-level cache."""

import torch
from torch import Tensor

from ..buffers import Buffers
from ..formulas.layout import LANES
from ..formulas.primitives import Floats, Ints
from ..formulas.similarity import AS_GOOD_AS_EQUAL, HALO, TERM_BACKGROUND, TERM_GAIN
from .lanes import anywhere, lane_numbers, magnitude, slides, totals, where, zeros
from .launch import Kernel, f, inlined
from .memory import advance, byte_of, load, load_where, store, store_row, store_where

WIDE, HIGH = 96, 80  # pixels in a patch; each of the two blurs needs HALO more on every side
PITCH = WIDE + 3 * LANES  # an odd number of cache lines, so that a column spreads over the cache's sets
MAP = PITCH * (HIGH + 4 * HALO)  # scratch is seven maps: four to blur, the picture, the photo, and 1 where they count
PICTURE, PHOTO, HEEDED = 4 * MAP, 5 * MAP, 6 * MAP


@inlined
def blur(values: Floats, vectors: int, rows: int) -> None:
    """In place, moving the result HALO up and left: one walk down each column of vectors."""
    for column in range(0, vectors * LANES, LANES):
        partial = f.no_rows(zeros(0))
        for row in range(rows + 2 * HALO):
            at = row * PITCH + column
            done, partial = f.push_row(partial, f.window(slides(load(values, at), load(values, at + LANES))))
            if row >= 2 * HALO:
                store(values, at - 2 * HALO * PITCH, done)


@Kernel
def compare_patches(
    item: int, scratch: Floats, image: Floats, photo: Ints, width: int, height: int, terms: Floats, d_image: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    """One channel of one patch. Its row of `sums` gets the totals of `huber`, 1 - SSIM and error²."""
    across = (width + WIDE - 1) // WIDE
    channel = item % 3
    left = item // 3 % across * WIDE
    top = item // 3 // across * HIGH
    columns, rows = min(WIDE, width - left), min(HIGH, height - top)
    vectors = (columns + LANES - 1) // LANES
    plane = channel * height * width

    worst = zeros(0)
    for row in range(rows + 4 * HALO):
        y = top + row - 2 * HALO
        for column in range(0, (vectors + 2) * LANES, LANES):
            x = left + column - 2 * HALO
            inside = (lane_numbers() >= -x) & (lane_numbers() < (width - x if 0 <= y < height else 0))
            packed = load_where(photo, y * width + x, inside)
            level, alpha = byte_of(packed, channel), byte_of(packed, 3)
            heeded = inside & f.is_heeded(level, alpha)
            drawn = load_where(image, plane + y * width + x, heeded)
            wanted = where(heeded, f.over(level, alpha, terms[TERM_GAIN + channel], terms[TERM_BACKGROUND + channel]), 0.0)
            store(scratch, PICTURE + row * PITCH + column, drawn)
            store(scratch, PHOTO + row * PITCH + column, wanted)
            store(scratch, HEEDED + row * PITCH + column, where(heeded, 1.0, 0.0))
            worst = f.maximum(worst, magnitude(drawn - wanted))

    if not anywhere(worst > AS_GOOD_AS_EQUAL):  # most of the picture, around an object
        for y in range(top, top + rows):
            for x in range(left, left + columns, LANES):
                store_where(d_image, plane + y * width + x, 0.0, lane_numbers() < width - x)
        store_row(sums, item, 0.0)
        return

    for row in range(rows + 4 * HALO):
        for at in range(row * PITCH, row * PITCH + (vectors + 2) * LANES, LANES):
            moments = f.moments(load(scratch, PICTURE + at), load(scratch, PHOTO + at))
            for k in range(4):
                store(scratch, k * MAP + at, moments[k])
    for k in range(4):
        blur(advance(scratch, k * MAP), vectors + 1, rows + 2 * HALO)

    absolute = unlike = squared = zeros(0)
    for row in range(rows + 2 * HALO):
        y = top + row - HALO
        for column in range(0, (vectors + 1) * LANES, LANES):
            at = row * PITCH + column
            xs = lane_numbers() + (column - HALO)
            similarity, slopes = f.ssim(
                (load(scratch, at), load(scratch, MAP + at), load(scratch, 2 * MAP + at), load(scratch, 3 * MAP + at))
            )
            heeded = load(scratch, HEEDED + at + HALO * (PITCH + 1)) > 0.0
            unlike += where(heeded & (xs >= 0) & (xs < columns * (top <= y < top + rows)), 1.0 - similarity, 0.0)
            for k in range(3):
                store(scratch, k * MAP + at, where(heeded, slopes[k], 0.0))
    for k in range(3):
        blur(advance(scratch, k * MAP), vectors, rows)

    for row in range(rows):
        for column in range(0, columns, LANES):
            at = row * PITCH + column
            centred = (row + 2 * HALO) * PITCH + column + 2 * HALO
            drawn, wanted = load(scratch, PICTURE + centred), load(scratch, PHOTO + centred)
            blurred = (load(scratch, at), load(scratch, MAP + at), load(scratch, 2 * MAP + at))
            gradient = f.loss_gradient(drawn, wanted, blurred, terms) * load(scratch, HEEDED + centred)
            store_where(d_image, plane + (top + row) * width + left + column, gradient, lane_numbers() < columns - column)
            error = drawn - wanted  # zero outside the picture
            absolute += f.huber(error, terms)
            squared += error * error
    store_row(sums, item, totals((absolute, unlike, squared)))


def compare(image: Tensor, photo: Tensor, terms: Tensor, d_image: Tensor, buffers: Buffers) -> Tensor:
    height, width = photo.shape
    items = 3 * -(-width // WIDE) * -(-height // HIGH)
    sums = buffers.get("loss sums", items, LANES)
    compare_patches(items, image, photo, width, height, terms, d_image, sums)
    return torch.sum(sums[:, :3], 0)
