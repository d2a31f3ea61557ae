"""What a back end is handed to draw a picture and to differentiate it. `formulas.layout` has the layouts.

The formulas get each as one tuple, of its `arguments`.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from ..attributes import life_in
from ..errors import UserError
from .formulas.layout import LANES

type Arguments = tuple[Tensor | int, ...]


@dataclass(frozen=True)
class Drawing:
    table: Tensor  # [blocks, rows, 16]
    harmonics: int  # how many of them to use: 1, 4, 9 or 16
    deformations: Tensor | None  # [count, 16] for a table without lives
    view: Tensor
    screen: Tensor  # [count, 16] out: the projected Gaussians
    image: Tensor  # [3 or 5, height, width] out: red, green, blue, then alpha and the weighted sum of depths
    differentiable: bool  # a backward pass may follow
    marks: Tensor | None = None  # [blocks, MARKS, 16]

    @property
    def count(self) -> int:
        return len(self.table) * LANES

    @property
    def arguments(self) -> Arguments:
        moving = self.deformations is not None
        deformations = self.screen if self.deformations is None else self.deformations
        rows = self.table.shape[1]
        marks = (self.screen, 0) if self.marks is None else (self.marks, 1)
        return self.table, rows, self.harmonics, deformations, int(moving), self.view, self.screen, life_in(rows), *marks

    def checked(self, pairs: int) -> int:
        """The number of pairs of a Gaussian and a tile, which are indexed by 32 bits."""
        if pairs >= 2**31:
            _, height, width = self.image.shape
            raise UserError(f"These Gaussians cover the picture too many times over to draw at {width}×{height}.")
        return pairs


@dataclass(frozen=True)
class Outputs:
    """Of a backward pass, besides the gradients of the table."""

    harmonics: int  # how many to differentiate: 1, or as many as were drawn
    statistics: Tensor  # [blocks, STATISTICS, 16] added to
    d_deformations: Tensor | None = None  # [count, 16] if the drawing had deformations
    d_views: Tensor | None = None  # [count, 16] zero at first: each Gaussian's share of the gradient at ROTATION and EYE

    @property
    def arguments(self) -> Arguments:
        d_deformations, d_views = (self.statistics if each is None else each for each in (self.d_deformations, self.d_views))
        return self.harmonics, self.statistics, d_deformations, d_views, int(self.d_views is not None)


@dataclass(frozen=True)
class GradientTable:
    """Gradients are written here."""

    formula: ClassVar = "project_backward"
    d_table: Tensor  # [blocks, rows as far as any is differentiated, 16] zero at first
    skip: Tensor  # [1] as `Kernels.check_loss` gives it

    @property
    def arguments(self) -> Arguments:
        return self.d_table, self.d_table.shape[1], self.skip


@dataclass(frozen=True)
class AdamState:
    """Gradients step the drawing's table at once."""

    formula: ClassVar = "project_backward_and_step"
    exp_avg: Tensor  # like the table
    exp_avg_sq: Tensor
    rates: Tensor  # [rows] NaN changes nothing
    dense: bool  # also step the Gaussians that got no gradient

    @property
    def arguments(self) -> Arguments:
        return self.exp_avg, self.exp_avg_sq, self.rates, int(self.dense)
