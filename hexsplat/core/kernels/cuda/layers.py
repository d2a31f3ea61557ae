"""A network's linear layers, with bias and ReLU fused in: one launch each way, where cuBLAS would need two and five.

Arrays are by rows, and 16 divides every side. A layer's matrix is [inputs + 1, outputs]: its last row is the bias.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..buffers import Buffers
from .primitives import Floats, Index, Value, Values, constant, launch

TILE, DEPTH = constant(64), constant(16)  # a program's side of a product, and the terms that it adds at a time
PRECISION = tl.constexpr("ieee" if torch.version.hip else "tf32x3")  # as exact as float32; AMD has no such passes
SLABS = 128  # most programs that share the rows for one tile of a matrix's gradient


@triton.jit
def tile_of(number: Index, columns: int) -> Values:
    """The rows [TILE, 1] and columns [1, TILE] of a tile, counted along the rows."""
    across = tl.cdiv(columns, TILE)
    return number // across * TILE + tl.arange(0, TILE)[:, None], number % across * TILE + tl.arange(0, TILE)[None, :]


@triton.jit
def add_product(total: Value, left: Value, right: Value) -> Value:
    return tl.dot(left, right, total, input_precision=PRECISION)


@triton.jit
def layer_tiles(x: Floats, matrix: Floats, rows: int, inputs: int, outputs: int, relu: tl.int1, out: Floats) -> None:
    row, column = tile_of(tl.program_id(0), outputs)
    total = tl.zeros((TILE, TILE), tl.float32)
    k = tl.arange(0, DEPTH)
    for first in range(0, inputs, DEPTH):
        left = tl.load(x + row * inputs + (first + k)[None, :], row < rows, 0.0)
        total = add_product(total, left, tl.load(matrix + (first + k)[:, None] * outputs + column, column < outputs, 0.0))
    total += tl.load(matrix + inputs * outputs + column, column < outputs, 0.0)
    tl.store(out + row * outputs + column, tl.where(relu, tl.maximum(total, 0.0), total), (row < rows) & (column < outputs))


@triton.jit
def layer_tiles_backward(
    x: Floats, matrix: Floats, rows: int, inputs: int, outputs: int, relu: tl.int1, slab: int, gradient: Floats,
    d_x: Floats, d_matrix: Floats,
) -> None:  # fmt: skip
    """The first programs each add a `slab` of rows to a tile of `d_matrix`. The others each write a tile of `d_x`."""
    tiles = tl.cdiv(inputs, TILE) * tl.cdiv(outputs, TILE)
    adding = tiles * tl.cdiv(rows, slab)
    total = tl.zeros((TILE, TILE), tl.float32)
    k = tl.arange(0, DEPTH)
    if tl.program_id(0) < adding:
        row, column = tile_of(tl.program_id(0) % tiles, outputs)
        start = tl.program_id(0) // tiles * slab
        d_bias = tl.zeros((DEPTH, TILE), tl.float32)
        for first in range(start, tl.minimum(start + slab, rows), DEPTH):
            right = tl.load(gradient + (first + k)[:, None] * outputs + column, column < outputs, 0.0)
            total = add_product(total, tl.load(x + (first + k)[None, :] * inputs + row, row < inputs, 0.0), right)
            d_bias += right
        tl.atomic_add(d_matrix + row * outputs + column, total, (row < inputs) & (column < outputs), sem="relaxed")
        if tl.program_id(0) % tiles < tl.cdiv(outputs, TILE):
            tl.atomic_add(d_matrix + inputs * outputs + column, tl.sum(d_bias, 0)[None, :], column < outputs, sem="relaxed")
    else:
        row, column = tile_of(tl.program_id(0) - adding, inputs)
        for first in range(0, outputs, DEPTH):
            left = tl.load(gradient + row * outputs + (first + k)[None, :], row < rows, 0.0)
            total = add_product(total, left, tl.load(matrix + column * outputs + (first + k)[:, None], column < inputs, 0.0))
        inside = (row < rows) & (column < inputs)
        if relu:
            total = tl.where(tl.load(x + row * inputs + column, inside, 0.0) > 0.0, total, 0.0)
        tl.store(d_x + row * inputs + column, total, inside)


def _tiles(rows: int, columns: int) -> int:
    return triton.cdiv(rows, int(TILE)) * triton.cdiv(columns, int(TILE))


def layer(x: Tensor, matrix: Tensor, relu: bool, out: Tensor) -> None:
    launch(layer_tiles, (_tiles(*out.shape),), 4, x, matrix, *x.shape, matrix.shape[1], relu, out)


def layer_backward(
    x: Tensor, matrix: Tensor, gradient: Tensor, relu: bool, d_x: Tensor, d_matrix: Tensor, buffers: Buffers
) -> None:
    rows, inputs = x.shape
    outputs = matrix.shape[1]
    slab = triton.cdiv(rows, SLABS * int(TILE)) * int(TILE)
    programs = _tiles(inputs, outputs) * triton.cdiv(rows, slab) + _tiles(rows, inputs)
    launch(layer_tiles_backward, (programs,), 4, x, matrix, rows, inputs, outputs, relu, slab, gradient, d_x, d_matrix)
