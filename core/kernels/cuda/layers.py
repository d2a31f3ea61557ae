"""A network's linear layers, by cuBLAS. A layer's matrix is [inputs + 1, outputs]: its last row is the bias."""

import torch
from torch import Tensor

from ..buffers import Buffers


def layer(x: Tensor, matrix: Tensor, relu: bool, out: Tensor) -> None:
    torch.addmm(matrix[-1], x, matrix[:-1], out=out)
    if relu:
        out.relu_()


def unlayer(
    x: Tensor, matrix: Tensor, gradient: Tensor, relu: bool, d_x: Tensor, d_matrix: Tensor, buffers: Buffers
) -> None:
    torch.mm(x.T, gradient, out=d_matrix[:-1])
    torch.sum(gradient, 0, out=d_matrix[-1])
    torch.mm(gradient, matrix[:-1].T, out=d_x)
    if relu:
        d_x.mul_(x > 0)
