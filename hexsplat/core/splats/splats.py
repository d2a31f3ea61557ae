"""A set of Gaussians as plain tensors, and as the table that the kernels read."""

from dataclasses import dataclass, field
from math import isqrt
from typing import Self

import torch
from torch import Tensor

from ..kernels.formulas.layout import HARMONICS, LANES, LOG_SCALE, LOGIT, MEAN, PADDING, QUAT
from ..memory import zeros

ABSENT = -100.0  # the logit of a table's padding


@dataclass(frozen=True)
class Splats:
    means: Tensor  # [N, 3] world units
    log_scales: Tensor  # [N, 3] exp() is one standard deviation
    quats: Tensor  # [N, 4] wxyz, any length
    logits: Tensor  # [N] sigmoid() is the opacity
    harmonics: Tensor  # [N, (degree + 1)², 3] colour is 0.5 plus their weighted sum
    _rows: Tensor | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.means)

    @property
    def degree(self) -> int:
        return isqrt(self.harmonics.shape[1]) - 1

    @classmethod
    def of_rows(cls, rows: Tensor) -> Self:
        """Views into [N, values], whose columns are in a table's order."""
        means, log_scales, quats = rows[:, MEAN:LOG_SCALE], rows[:, LOG_SCALE:QUAT], rows[:, QUAT:LOGIT]
        splats = cls(means, log_scales, quats, rows[:, LOGIT], rows[:, HARMONICS:].unflatten(1, (-1, 3)))
        object.__setattr__(splats, "_rows", rows)
        return splats

    def rows(self) -> Tensor:
        """[N, values]. If it was made by `of_rows`, and no part has been replaced, they are the very same."""
        if self._rows is not None:
            return self._rows
        return torch.cat([self.means, self.log_scales, self.quats, self.logits[:, None], self.harmonics.flatten(1)], 1)

    def table(self) -> Tensor:
        return hide_padding(table_of(self.rows()), len(self))


@dataclass(frozen=True)
class Cloud:
    """What a radiance field exports in their place."""

    means: Tensor  # [N, 3] world units
    colours: Tensor  # [N, 3] 0 to 1

    def rows(self) -> Tensor:
        return torch.cat([self.means, self.colours], 1)


def padded(count: int) -> int:
    """The fewest slots that a table of so many Gaussians has."""
    return max(-(-count // PADDING), 1) * PADDING


def table_of(rows: Tensor) -> Tensor:
    """[N, values] as [blocks, values, 16], padded with zeros."""
    count, width = rows.shape
    table = zeros((padded(count) // LANES, width, LANES), rows.device)
    whole = count // LANES
    table[:whole] = rows[: whole * LANES].unflatten(0, (whole, LANES)).mT
    table[whole : whole + 1, :, : count % LANES] = rows[whole * LANES :].T
    return table


def hide_padding(table: Tensor, count: int) -> Tensor:
    """In place, so that it is never drawn."""
    whole, rest = divmod(count, LANES)
    table[whole : whole + 1, LOGIT, rest:] = ABSENT
    table[whole + 1 :, LOGIT] = ABSENT
    return table


def rows_of(table: Tensor, count: int) -> Tensor:
    """A copy of the first `count` Gaussians as [count, values]."""
    return zeros(table.mT.shape, table.device).copy_(table.mT).flatten(0, 1)[:count]
