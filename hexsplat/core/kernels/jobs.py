"""What a back end is handed to draw a picture and to learn from it. `formulas.layout` has the layouts."""

from dataclasses import dataclass

from torch import Tensor

from ..errors import UserError
from .formulas.layout import LANES


@dataclass(frozen=True)
class Drawing:
    table: Tensor  # [blocks, rows, 16]
    harmonics: int  # how many of them to use: 1, 4, 9 or 16
    poses: Tensor | None  # [count, 16]
    view: Tensor
    screen: Tensor  # [count, 16] out: the projected Gaussians
    image: Tensor  # [3 or 5, height, width] out: red, green, blue, then alpha and the weighted sum of depths

    @property
    def count(self) -> int:
        return len(self.table) * LANES

    @property
    def rows(self) -> int:
        return self.table.shape[1]

    @property
    def projection(self) -> tuple[Tensor, int, Tensor, Tensor]:
        """The arguments `poses, moving, view, screen` of the formulas."""
        return self.screen if self.poses is None else self.poses, int(self.poses is not None), self.view, self.screen

    def checked(self, pairs: int) -> int:
        """The number of pairs of a Gaussian and a tile, which are indexed by 32 bits."""
        if pairs >= 2**31:
            _, height, width = self.image.shape
            raise UserError(f"These Gaussians cover the picture too many times over to draw at {width}×{height}.")
        return pairs


@dataclass(frozen=True)
class Lesson:
    first_moments: Tensor  # like the table
    second_moments: Tensor
    harmonics: int  # how many to step: 1, or as many as were drawn
    rates: Tensor
    everyone: bool  # also step the Gaussians that got no gradient
    statistics: Tensor  # [blocks, STATISTICS, 16]
    d_poses: Tensor  # [count, 16] out, if the drawing had poses

    def arguments(self, job: Drawing) -> tuple[Tensor | int, ...]:
        """The arguments of the formula `learn`, from the table on."""
        state = (job.table, self.first_moments, self.second_moments, job.rows, self.harmonics)
        return *state, *job.projection, self.rates, int(self.everyone), self.statistics, self.d_poses
