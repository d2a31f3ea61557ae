"""Gaussians that can be trained: their table, with its Adam moments and density statistics, kept in step."""

from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from ..attributes import DECLARED, LIFE, life_in
from ..kernels import Kernels, Parameters
from ..kernels.formulas.layout import DELETED, LANES, MARKS, STATISTICS
from .splats import Lives, Splats, hide_padding, padded, rows_of, table_of


def state_of(splats: Splats, part: str = "values", lives: Lives | None = None) -> dict[str, Tensor]:
    """As a run stores them: by attribute. The values alone are enough to start from."""
    held = dict(zip(DECLARED, splats.parts(), strict=True))
    if lives:
        held |= {name: getattr(lives, name).contiguous() for name in LIFE}
    return {f"gaussians.{name}.{part}": each for name, each in held.items()}


def splats_in(state: dict[str, Tensor], part: str = "values") -> Splats:
    means = state[f"gaussians.means.{part}"]

    def stored(name: str) -> Tensor:
        key = f"gaussians.{name}.{part}"
        default = DECLARED[name]["default"]
        if key in state or default is None:
            return state[key]
        return means.new_full((len(means), *DECLARED[name]["shape"]), default * (part == "values"))

    return Splats(*map(stored, DECLARED))


class GaussianTable:
    """Moments and statistics take no memory until they are used."""

    def __init__(self, kernels: Kernels, parameters: Parameters, count: int, statistics: Tensor | None = None) -> None:
        hide_padding(parameters.values, count)
        self.kernels = kernels
        self.parameters = parameters
        self.count = count
        self.marks: Tensor | None = None  # until it is first edited
        if statistics is not None:
            self.statistics = statistics

    @classmethod
    def of_state(cls, kernels: Kernels, state: dict[str, Tensor]) -> Self:
        def table(part: str) -> Tensor | None:
            if part != "values" and f"gaussians.means.{part}" not in state:
                return None
            splats = splats_in(state, part)
            splats.check()
            made = splats.table() if part == "values" else table_of(splats.rows())
            if f"gaussians.births.{part}" in state:
                lives = Lives(*(state[f"gaussians.{name}.{part}"] for name in LIFE))
                made = torch.cat([made, table_of(lives.rows())], 1)
            return made.to(kernels.device)

        values, exp_avg, exp_avg_sq = map(table, Parameters.PARTS)
        assert values is not None
        parameters = Parameters(values, exp_avg, exp_avg_sq)
        statistics = table_of(state["gaussians.statistics"].to(kernels.device)) if "gaussians.statistics" in state else None
        made = cls(kernels, parameters, len(state["gaussians.means.values"]), statistics)
        if "edits.deleted" in state:
            made.mark(DELETED, state["edits.deleted"])
        return made

    def state(self) -> dict[str, Tensor]:
        state = {"gaussians.statistics": rows_of(self.statistics, self.count)}
        if self.marks is not None:
            state["edits.deleted"] = self.marked(DELETED).int()
        for part in Parameters.PARTS:
            table = getattr(self.parameters, part)
            lives = Lives.of_table(table, self.count) if self.life else None
            state |= state_of(Splats.of_table(table, self.count), part, lives)
        return state

    @property
    def values(self) -> Tensor:
        return self.parameters.values

    @property
    def life(self) -> int:
        """The first row of the lives, or 0."""
        return life_in(self.values.shape[1])

    def lives(self) -> Lives | None:
        """A copy."""
        return Lives.of_table(self.values, self.count) if self.life else None

    def marked(self, row: int) -> Tensor:
        """[count] a copy of one row of the marks."""
        return self.values.new_zeros(self.count) if self.marks is None else self.marks[:, row].flatten()[: self.count]

    def mark(self, row: int, values: Tensor) -> None:
        if self.marks is None:
            self.marks = self.values.new_zeros(len(self.values), MARKS, LANES)
        self.marks[:, row] = torch.nn.functional.pad(values.to(self.marks), (0, self.slots - self.count)).view(-1, LANES)

    @cached_property
    def statistics(self) -> Tensor:
        return self.values.new_zeros(len(self.values), STATISTICS, LANES)

    @property
    def slots(self) -> int:
        """The count with the padding: the length of an array of deformations."""
        return len(self.values) * LANES

    def gathered(self, sources: Tensor, moments: Tensor | None = None, slots: int = 0) -> Self:
        """A new table of the Gaussians at these indices, with the moments of those, where -1 gives zeros."""
        moments = sources if moments is None else moments
        slots = slots or padded(len(sources))
        parameters = Parameters(
            self.kernels.gathered(self.values, sources, slots),
            self.kernels.gathered(self.parameters.exp_avg, moments, slots),
            self.kernels.gathered(self.parameters.exp_avg_sq, moments, slots),
        )
        made = type(self)(self.kernels, parameters, len(sources), self.kernels.gathered(self.statistics, sources, slots))
        made.marks = None if self.marks is None else self.kernels.gathered(self.marks, sources, slots)
        return made
