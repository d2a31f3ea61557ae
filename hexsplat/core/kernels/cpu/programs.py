"""Loops around the formulas' lane programs and row programs."""

from functools import cache
from typing import Any

from torch import Tensor

from ..formulas import source_of
from ..formulas.layout import LANES
from .launch import Kernel, f, parameters_of, specialised

BATCH = 1024  # elements a thread takes at a time
_program: Any = None


def _over_lanes(item: int, scratch: Any, count: int, *arguments: Any) -> None:
    for block in range(item * BATCH // LANES, min((item + 1) * BATCH, count) // LANES):
        _program(block * LANES, *arguments)


def _over_rows(item: int, scratch: Any, count: int, batch: int, groups: int, *arguments: Any) -> None:
    first = item // groups * batch
    for i in range(first, min(first + batch, count)):
        _program(i, item % groups, *arguments)


@cache
def _kernel(loop: Any, name: str, own: int, skipped: int) -> Kernel:
    annotations = [int] * own + parameters_of(source_of(name))[skipped:]
    return Kernel(specialised(loop, name, _program=getattr(f, name)), annotations, name)


def each_lane(name: str, count: int, *arguments: Tensor | int) -> None:
    _kernel(_over_lanes, name, 1, 1)(-(-count // BATCH), count, *arguments)


def each_row(name: str, count: int, groups: int, *arguments: Tensor | int, adds: bool = False) -> None:
    batch = max(count, 1) if adds else min(count // 64 + 1, BATCH)  # one thread to a group needs no atomic additions
    _kernel(_over_rows, name, 3, 2)(-(-count // batch) * groups, count, batch, groups, *arguments)
