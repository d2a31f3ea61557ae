"""Grids around the formulas' lane programs and row programs."""

import triton
import triton.language as tl
from torch import Tensor

from ..formulas.layout import PADDING
from .primitives import LANES, Index, Values, constant, f, launch

BLOCK = constant(PADDING)  # four warps, one element a thread


@triton.jit
def lane_indices() -> Index:
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def over_lanes(program: tl.constexpr, arguments: Values) -> None:
    program(lane_indices(), *arguments)


@triton.jit
def over_rows(program: tl.constexpr, arguments: Values) -> None:
    """One group of 16 items on two warps: four channels a thread."""
    program(tl.program_id(0) * LANES + tl.arange(0, LANES)[:, None], tl.program_id(1), *arguments)


def each_lane(name: str, count: int, *arguments: Tensor | int) -> None:
    launch(over_lanes, (count // PADDING,), 4, getattr(f, name), arguments)


def each_row(name: str, count: int, groups: int, *arguments: Tensor | int, adds: bool = False) -> None:
    launch(over_rows, (count // int(LANES), groups), 2, getattr(f, name), arguments)
