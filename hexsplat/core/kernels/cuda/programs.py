"""Grids around the formulas' lane programs and row programs."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from ..formulas import marching, source_of
from ..formulas.layout import PADDING
from .primitives import Index, Values, constant, f, launch, packed, unpacked

BLOCK = constant(PADDING)  # four warps, one element a thread


@triton.jit
def lane_indices() -> Index:
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)


def name_of_program(compiled: Any) -> str:
    """Profilers then show the formula's name."""
    return str(compiled.constants["program"].__name__)


@triton.jit(repr=name_of_program)
def over_lanes(program: tl.constexpr, arguments: Values) -> None:
    program(lane_indices(), *unpacked(arguments))


@triton.jit(repr=name_of_program)
def over_rows(program: tl.constexpr, items: tl.constexpr, arguments: Values) -> None:
    """One group of some items, eight to a warp: four channels a thread."""
    program(tl.program_id(0) * items + tl.arange(0, items)[:, None], tl.program_id(1), *unpacked(arguments))


def each_lane(name: str, count: int, *arguments: Tensor | int) -> None:
    launch(over_lanes, (count // PADDING,), 4, getattr(f, name), packed(*arguments))


def each_row(name: str, count: int, groups: int, *arguments: Tensor | int, adds: bool = False) -> None:
    warps = 1 if source_of(name).__module__ == marching.__name__ else 2  # more would meet at a barrier at every sample
    launch(over_rows, (count // (8 * warps), groups), warps, getattr(f, name), 8 * warps, packed(*arguments))
