"""What a back end provides to the formulas. These are declarations; `cpu` and `cuda` define them.

A *lane program* `f(i, ...)` handles one element per lane. On the CPU `i` is the first of 16 consecutive indices;
on the GPU it is a block of indices. Either way `load(array, i)` gives each lane its own element.

A *row program* `f(i, group, ...)` handles one item, and the lanes are 16 channels of that item. Its other
values are one number an item.
"""

import sys
from collections.abc import Callable, Iterable
from inspect import get_annotations
from typing import Any

type Value = Any  # a float per lane, or one for all
type Mask = Any  # a truth value per lane
type Index = Any
type Values = Any  # a tuple of them: a vector, a quaternion, a record
type Formula = Any


class Floats(Any):
    """The address of a contiguous tensor."""

    kind = "float32"


class Bytes(Any):
    kind = "int8"


class Ints(Any):
    kind = "int32"


class Longs(Any):
    kind = "int64"


sqrt: Callable[[Value], Value]
reciprocal: Callable[[Value], Value]  # of a positive number
exp2: Callable[[Value], Value]  # defined within ±120
log2: Callable[[Value], Value]
floor: Callable[[Value], Value]
magnitude: Callable[[Value], Value]
minimum: Callable[[Value, Value], Value]
maximum: Callable[[Value, Value], Value]
where: Callable[[Mask, Value, Value], Value]
pick: Callable[[Values, Index], Value]  # one of a tuple, by a number that is not known when compiling
anywhere: Callable[[Mask], bool]
whole: Callable[[Value], Index]  # truncates
zeros: Callable[[Index], Value]
blank: Callable[[Index], Value]  # in a row program, a zero for the item
blank_row: Callable[[Index], Value]  # and one for each of its channels
total: Callable[[Value], Value]  # over the channels
unrolled: Callable[[int, int], Iterable[int]]  # a range whose counter may index a tuple

fetch: Callable[[Any, Index], Any]  # one number, shared by the lanes
put: Callable[[Any, Index, Value, Mask], None]  # one number, where the mask holds
load: Callable[[Floats, Index], Value]
store: Callable[[Floats, Index, Value], None]
load_record: Callable[[Floats, Index], Values]  # each lane's row of an [N, 16] array, as 16 values
store_record: Callable[[Floats, Index, Values], None]  # missing trailing values are unspecified
load_row: Callable[[Floats, Index], Value]  # one row of an [N, 16] array, a channel a lane
store_row: Callable[[Floats, Index, Value], None]
add_row: Callable[[Floats, Index, Value], None]  # items may share a row; groups may not


DECLARED = frozenset(get_annotations(sys.modules[__name__]))


def __getattr__(name: str) -> None:
    if name not in DECLARED:
        raise AttributeError(name)
