"""L1 + SSIM and its gradient in two passes, one for each blur.

A program takes one channel of a strip, a thread to a column, and walks down it. Each row is blurred sideways from
neighbouring loads, which the first-level cache serves, and then pushed into running sums that blur it downward.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..buffers import Buffers
from .primitives import Floats, Index, Ints, Mask, Values, constant, f, launch, zeros

WIDE, HIGH = constant(64), constant(24)


@triton.jit
def within(x: Index, y: Index, width: int, height: int) -> Mask:
    return (x >= 0) & (x < tl.where((y >= 0) & (y < height), width, 0))


@triton.jit
def pixel_pair(image: Floats, photo: Ints, terms: Floats, x: Index, y: Index, width: int, height: int) -> Values:
    """This program's channel of the picture and of the photo, and whether they count."""
    channel = tl.program_id(2)
    inside = within(x, y, width, height)
    packed = tl.load(photo + y * width + x, inside, 0xFFFFFF)
    level = (packed >> 8 * channel & 255).to(tl.float32)
    alpha = (packed >> 24 & 255).to(tl.float32)
    gain = tl.load(terms + f.TERM_GAIN + channel)
    background = tl.load(terms + f.TERM_BACKGROUND + channel)
    drawn = tl.load(image + (channel * height + y) * width + x, inside, 0.0)
    heeded = f.is_heeded(level, alpha)
    return tl.where(heeded, drawn, 0.0), tl.where(heeded, f.over(level, alpha, gain, background), 0.0), heeded


@triton.jit
def blurred_row(neighbours: Values, k: tl.constexpr, partial: Values) -> Values:
    """`push_row` of map k, given the maps at 11 neighbours."""
    row: Values = ()
    for j in tl.static_range(2 * f.HALO + 1):
        row += (neighbours[j][k],)
    return f.push_row(partial, f.window(row))


@triton.jit(do_not_specialize=["width", "height"])
def measure_strips(image: Floats, photo: Ints, terms: Floats, width: int, height: int, slopes: Floats, sums: Floats) -> None:
    """Write SSIM's three derivative maps [3, 3, H, W], and this strip's totals of `huber`, 1 - SSIM and error²."""
    x = tl.program_id(0) * WIDE + tl.arange(0, WIDE)
    top = tl.program_id(1) * HIGH
    absolute, unlike, squared = zeros(x), zeros(x), zeros(x)
    p0 = f.no_rows(zeros(x))
    p1 = f.no_rows(zeros(x))
    p2 = f.no_rows(zeros(x))
    p3 = f.no_rows(zeros(x))
    for y in range(top - f.HALO, tl.minimum(top + HIGH, height) + f.HALO):
        neighbours: Values = ()
        for j in tl.static_range(2 * f.HALO + 1):
            pair = pixel_pair(image, photo, terms, x + (j - f.HALO), y, width, height)
            neighbours += (f.moments(pair[0], pair[1]),)
        b0, p0 = blurred_row(neighbours, 0, p0)
        b1, p1 = blurred_row(neighbours, 1, p1)
        b2, p2 = blurred_row(neighbours, 2, p2)
        b3, p3 = blurred_row(neighbours, 3, p3)
        if y - f.HALO >= top:
            similarity, derivatives = f.ssim((b0, b1, b2, b3))
            drawn, wanted, heeded = pixel_pair(image, photo, terms, x, y - f.HALO, width, height)
            for k in tl.static_range(3):
                at = ((3 * k + tl.program_id(2)) * height + y - f.HALO) * width + x
                tl.store(slopes + at, tl.where(heeded, derivatives[k], 0.0), x < width)
            absolute += f.huber(drawn - wanted, terms)
            unlike += tl.where(heeded, 1.0 - similarity, 0.0)
            squared += (drawn - wanted) * (drawn - wanted)
    mine = sums + 3 * ((tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)) * 3 + tl.program_id(2))
    tl.store(mine, tl.sum(absolute))
    tl.store(mine + 1, tl.sum(unlike))
    tl.store(mine + 2, tl.sum(squared))


@triton.jit(do_not_specialize=["width", "height"])
def differentiate_strips(
    image: Floats, photo: Ints, terms: Floats, width: int, height: int, slopes: Floats, d_image: Floats
) -> None:
    x = tl.program_id(0) * WIDE + tl.arange(0, WIDE)
    top = tl.program_id(1) * HIGH
    size = width * height
    p0, p1, p2 = f.no_rows(zeros(x)), f.no_rows(zeros(x)), f.no_rows(zeros(x))
    for y in range(top - f.HALO, tl.minimum(top + HIGH, height) + f.HALO):
        neighbours: Values = ()
        for j in tl.static_range(2 * f.HALO + 1):
            at = slopes + tl.program_id(2) * size + y * width + x + (j - f.HALO)
            inside = within(x + (j - f.HALO), y, width, height)
            neighbours += (
                (tl.load(at, inside, 0.0), tl.load(at + 3 * size, inside, 0.0), tl.load(at + 6 * size, inside, 0.0)),
            )
        b0, p0 = blurred_row(neighbours, 0, p0)
        b1, p1 = blurred_row(neighbours, 1, p1)
        b2, p2 = blurred_row(neighbours, 2, p2)
        if y - f.HALO >= top:
            drawn, wanted, heeded = pixel_pair(image, photo, terms, x, y - f.HALO, width, height)
            gradient = f.loss_gradient(drawn, wanted, (b0, b1, b2), terms)
            tl.store(
                d_image + tl.program_id(2) * size + (y - f.HALO) * width + x, tl.where(heeded, gradient, 0.0), x < width
            )


def compare(image: Tensor, photo: Tensor, terms: Tensor, d_image: Tensor, buffers: Buffers) -> Tensor:
    height, width = photo.shape
    grid = (-(-width // int(WIDE)), -(-height // int(HIGH)), 3)
    sums = buffers.get("loss sums", 3 * grid[0] * grid[1], 3)
    shared = (image, photo, terms, width, height, buffers.get("slopes", 3, 3, height, width))
    launch(measure_strips, grid, 2, *shared, sums)
    launch(differentiate_strips, grid, 2, *shared, d_image)
    return torch.sum(sums, 0)
