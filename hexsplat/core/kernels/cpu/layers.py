"""A network's linear layers, with bias and ReLU fused in. For matrices this narrow they beat PyTorch's BLAS.

Arrays are by rows, and 16 divides every side. A layer's matrix is [inputs + 1, outputs]: its last row is the bias.
"""

from typing import Any

import torch
from numba import types
from numba.core import cgutils, codegen, config
from torch import Tensor

from ..buffers import Buffers
from ..formulas.layout import LANES
from ..formulas.primitives import Floats
from .lanes import FLOATS, INT, RELAXED, floats, instruction, most, shuffle, where, zeros
from .launch import Kernel
from .memory import LONG, advance, load, store

FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
TALL = 8 if "+avx512f" in FEATURES else 4  # vectors of sums that fit in registers
BLOCK = 64  # rows that stay in the first-level cache
MOST_PARTS = 16  # of a weight gradient; their number does not depend on the threads', so neither does their sum


@instruction(types.UniTuple(floats, TALL), None, types.int64, types.int64, None, types.int64, types.int64)
def tile(builder: Any, a: Any, a_down: Any, a_along: Any, b: Any, b_down: Any, depth: Any) -> Any:
    """TALL rows and 16 columns of the product of `a` and `b`, whose strides these are."""
    sums = [cgutils.alloca_once(builder, FLOATS) for _ in range(TALL)]
    for each in sums:
        builder.store(FLOATS(None), each)
    with cgutils.for_range(builder, depth) as loop:
        row = builder.load(builder.bitcast(builder.gep(b, [builder.mul(loop.index, b_down)]), FLOATS.as_pointer()), align=4)
        column = builder.gep(a, [builder.mul(loop.index, a_along)])
        for k, each in enumerate(sums):
            factor = builder.insert_element(
                FLOATS(None), builder.load(builder.gep(column, [builder.mul(LONG(k), a_down)])), INT(0)
            )
            product = builder.fmul(shuffle(builder, factor, factor, [0] * LANES), row, flags=RELAXED)
            builder.store(builder.fadd(builder.load(each), product, flags=RELAXED), each)
    return [builder.load(each) for each in sums]


@Kernel
def layer_blocks(
    item: int, scratch: Floats, count: int, inputs: int, outputs: int, x: Floats, matrix: Floats, relu: int, out: Floats
) -> None:
    for column in range(0, outputs, LANES):
        bias = load(matrix, inputs * outputs + column)
        for row in range(item * BLOCK, min((item + 1) * BLOCK, count), TALL):
            sums = tile(advance(x, row * inputs), inputs, 1, advance(matrix, column), outputs, inputs)
            for k in range(TALL):
                store(out, (row + k) * outputs + column, most(sums[k] + bias, 0.0) if relu else sums[k] + bias)


@Kernel
def unlayer_parts(
    part: int, scratch: Floats, length: int, count: int, inputs: int, outputs: int, x: Floats, transposed: Floats,
    gradient: Floats, relu: int, d_x: Floats, d_matrices: Floats,
) -> None:  # fmt: skip
    """`length` rows of `d_x`, and those rows' own gradient at the matrix. `relu` says that `x` came out of one."""
    mine = advance(d_matrices, part * (inputs + 1) * outputs)
    for at in range(0, (inputs + 1) * outputs, LANES):
        store(mine, at, zeros(0))
    for first in range(part * length, min((part + 1) * length, count), BLOCK):
        rows = min(BLOCK, count - first)
        for column in range(0, inputs, LANES):
            for row in range(first, first + rows, TALL):
                sums = tile(advance(gradient, row * outputs), outputs, 1, advance(transposed, column), inputs, outputs)
                for k in range(TALL):
                    at = (row + k) * inputs + column
                    store(d_x, at, where(load(x, at) > 0.0, sums[k], 0.0) if relu else sums[k])
        for column in range(0, outputs, LANES):
            own = advance(gradient, first * outputs + column)
            d_bias = load(mine, inputs * outputs + column)
            for row in range(rows):
                d_bias += load(own, row * outputs)
            store(mine, inputs * outputs + column, d_bias)
            for row in range(0, inputs, TALL):
                sums = tile(advance(x, first * inputs + row), 1, inputs, own, outputs, rows)
                for k in range(TALL):
                    at = (row + k) * outputs + column
                    store(mine, at, load(mine, at) + sums[k])


def layer(x: Tensor, matrix: Tensor, relu: bool, out: Tensor) -> None:
    layer_blocks(-(-len(x) // BLOCK), *x.shape, matrix.shape[1], x, matrix, int(relu), out)


def layer_backward(
    x: Tensor, matrix: Tensor, gradient: Tensor, relu: bool, d_x: Tensor, d_matrix: Tensor, buffers: Buffers
) -> None:
    length = max(-(-len(x) // (MOST_PARTS * BLOCK)), 4) * BLOCK
    parts = buffers.get("matrix parts", -(-len(x) // length), *matrix.shape)
    transposed = matrix[:-1].T.contiguous()
    unlayer_parts(len(parts), length, *x.shape, matrix.shape[1], x, transposed, gradient, int(relu), d_x, parts)
    torch.sum(parts, 0, out=d_matrix)
