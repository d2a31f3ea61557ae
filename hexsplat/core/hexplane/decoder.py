"""The small networks that turn plane features into deformations or colours."""

from itertools import pairwise

from torch import Tensor

from ..kernels import Kernels
from ..kernels.formulas.layout import LANES, PADDING


class Decoder:
    """Linear layers with ReLU between. The values are the caller's flat array, so that one Adam kernel steps them all.

    Widths are rounded up to multiples of 16. Weights beyond the true widths start at zero and get no gradient.
    """

    def __init__(self, kernels: Kernels, name: str, widths: list[int]) -> None:
        """`name` tells its working memory from that of other decoders."""
        self._kernels = kernels
        self._name = name
        self._widths = widths
        self._shapes = [
            (inputs + 1, outputs) for inputs, outputs in pairwise(-(-width // LANES) * LANES for width in widths)
        ]
        self._sizes = [rows * columns for rows, columns in self._shapes]
        self.size = -(-sum(self._sizes) // PADDING) * PADDING

    def _matrices(self, flat: Tensor) -> list[Tensor]:
        return [
            part.view(shape) for part, shape in zip(flat[: sum(self._sizes)].split(self._sizes), self._shapes, strict=True)
        ]

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of each layer's weights [inputs, outputs] and bias, at their true widths."""
        sides = zip(self._matrices(flat), pairwise(self._widths), strict=True)
        return [(matrix[:inputs, :outputs], matrix[-1, :outputs]) for matrix, (inputs, outputs) in sides]

    def forward(self, flat: Tensor, x: Tensor) -> Tensor:
        """16 divides the number of rows. The result, and the way back, last until the next call."""
        kernels = self._kernels
        self._last = []
        for number, matrix in enumerate(self._matrices(flat), 1):
            self._last.append((x, matrix))
            out = kernels.buffers.get(f"{self._name} {number}", len(x), matrix.shape[1])
            kernels.backend.layer(x, matrix, number < len(self._shapes), out)
            x = out
        return x

    def backward(self, gradient: Tensor, d_flat: Tensor) -> Tensor:
        """Fill `d_flat` from the gradient at the output, and return the gradient at the input."""
        kernels = self._kernels
        d_matrices = self._matrices(d_flat[: self.size].zero_())
        for number, (x, matrix) in reversed(list(enumerate(self._last))):
            d_x = kernels.buffers.get(f"d_{self._name} {number}", *x.shape)
            kernels.backend.layer_backward(x, matrix, gradient, number > 0, d_x, d_matrices[number], kernels.buffers)
            gradient = d_x
        return gradient
