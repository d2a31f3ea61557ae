"""A set of Gaussians as plain tensors, and as the table that the kernels read."""

from dataclasses import dataclass, field
from math import isqrt, prod
from typing import Self

import torch
from torch import Tensor

from ..attributes import COLUMNS, DECLARED, LASTING, LIFE, LIFE_COLUMNS, LIFE_WIDTH, Attributes, Life, life_in
from ..errors import UserError
from ..kernels.formulas.layout import BIRTH, HARMONICS, LANES, LOGIT, PADDING
from ..memory import zeros
from ..settings import MOST_GAUSSIANS

ABSENT = -100.0  # the logit of a table's padding


def _shaped(name: str, columns: Tensor) -> Tensor:
    """An attribute, as a view of its columns [N, width]."""
    shape = (DECLARED | LIFE)[name]["shape"]
    return columns.unflatten(1, shape) if shape else columns[:, 0]


def _flat(part: Tensor) -> Tensor:
    return part.reshape(len(part), prod(part.shape[1:]))


@dataclass(frozen=True)
class Splats(Attributes):
    """`Attributes` has the fields, with their shapes, units and activations."""

    _rows: Tensor | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.means)

    @property
    def degree(self) -> int:
        return isqrt(self.harmonics.shape[1]) - 1

    @property
    def width(self) -> int:
        """How many values each has."""
        return HARMONICS + 3 * self.harmonics.shape[1]

    def parts(self) -> tuple[Tensor, ...]:
        return tuple(getattr(self, name) for name in DECLARED)

    def check(self) -> None:
        """Kernels check no bounds."""
        if len(self) > MOST_GAUSSIANS:
            raise UserError(f"There are {len(self):,} Gaussians; the limit is {MOST_GAUSSIANS:,}.")
        for name, part in zip(DECLARED, self.parts(), strict=True):
            allowed = {(len(self), *(k * k if side < 0 else side for side in DECLARED[name]["shape"])) for k in range(1, 5)}
            if tuple(part.shape) not in allowed:
                shapes = " or ".join(str(list(shape)) for shape in sorted(allowed))
                raise UserError(f"{name} must be {shapes}, not {list(part.shape)}.")
            if part.device != self.means.device:
                raise UserError(f"{name} is on {part.device}, but means is on {self.means.device}.")

    @classmethod
    def of_rows(cls, rows: Tensor) -> Self:
        """Views into [N, values], whose columns are in a table's order."""
        splats = cls(*(_shaped(name, rows[:, columns]) for name, columns in COLUMNS.items()))
        object.__setattr__(splats, "_rows", rows)
        return splats

    def rows(self) -> Tensor:
        """[N, values]. If it was made by `of_rows`, and no part has been replaced, they are the very same."""
        return torch.cat(list(map(_flat, self.parts())), 1) if self._rows is None else self._rows

    @classmethod
    def of_table(cls, table: Tensor, count: int) -> Self:
        """A copy, each attribute in one piece, without any lives."""
        table = table[:, : life_in(table.shape[1]) or None]
        return cls(*(_shaped(name, rows_of(table[:, columns], count)) for name, columns in COLUMNS.items()))

    def table(self, out: Tensor | None = None) -> Tensor:
        table = zeros((padded(len(self)) // LANES, self.width, LANES), self.means.device) if out is None else out
        table[len(self) // LANES :] = 0
        for part, columns in zip(self.parts(), COLUMNS.values(), strict=True):
            _fill(table[:, columns], _flat(part))
        return hide_padding(table, len(self))


@dataclass(frozen=True)
class Lives(Life):
    """`Life` has the fields."""

    @classmethod
    def lasting(cls, count: int) -> Self:
        return cls(torch.zeros(count), torch.full((count,), LASTING), torch.zeros(count, 3))

    @classmethod
    def of_rows(cls, rows: Tensor) -> Self:
        """Views into the last columns of [N, values]."""
        return cls(*(_shaped(name, rows[:, -LIFE_WIDTH:][:, columns]) for name, columns in LIFE_COLUMNS.items()))

    @classmethod
    def of_table(cls, table: Tensor, count: int) -> Self:
        return cls.of_rows(rows_of(table[:, -LIFE_WIDTH:], count))

    def rows(self) -> Tensor:
        return torch.cat([_flat(getattr(self, name)) for name in LIFE], 1)

    @property
    def brief(self) -> Tensor:
        return self.log_durations < LASTING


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


def _fill(table: Tensor, rows: Tensor) -> Tensor:
    whole, rest = divmod(len(rows), LANES)
    table[:whole] = rows[: whole * LANES].unflatten(0, (whole, LANES)).mT
    table[whole : whole + 1, :, :rest] = rows[whole * LANES :].T
    return table


def table_of(rows: Tensor) -> Tensor:
    """[N, values] as [blocks, values, 16], padded with zeros."""
    return _fill(zeros((padded(len(rows)) // LANES, rows.shape[1], LANES), rows.device), rows)


def hide_padding(table: Tensor, count: int) -> Tensor:
    """In place, so that it is never drawn."""
    whole, rest = divmod(count, LANES)
    table[whole : whole + 1, LOGIT, rest:] = ABSENT
    table[whole + 1 :, LOGIT] = ABSENT
    if life := life_in(table.shape[1]):
        table[whole + 1 :, life + BIRTH] = ABSENT
    return table


def rows_of(table: Tensor, count: int) -> Tensor:
    """A copy of the first `count` Gaussians as [count, values]."""
    return zeros(table.mT.shape, table.device).copy_(table.mT).flatten(0, 1)[:count]
