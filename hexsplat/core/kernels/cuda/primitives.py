"""What the formulas' primitives mean in Triton, and the formulas bound to them as `f`."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import torch
import triton
import triton.language as tl

from .. import formulas
from ..formulas import primitives

if TYPE_CHECKING:
    from ..formulas.primitives import Bytes, Floats, Index, Ints, Longs, Mask, Value, Values
else:  # Triton evaluates annotations, and accepts only its own names in them
    Bytes = Floats = Index = Ints = Longs = Mask = Value = Values = tl.tensor

__all__ = ["Bytes", "Floats", "Index", "Ints", "Longs", "Mask", "Value", "Values"]

INTERPRETING = triton.knobs.runtime.interpret


def constant(value: float) -> Any:
    """A number that kernels may name. The compiler wants it wrapped; the interpreter cannot do arithmetic on that."""
    return value if INTERPRETING else tl.constexpr(value)


_compiling_only = ContextVar("compiling only", default=False)


def launch(kernel: Any, grid: tuple[int, ...], warps: int, *arguments: Any) -> None:
    kernel.run(*arguments, grid=grid, warmup=_compiling_only.get(), num_warps=warps, enable_fp_fusion=True)


@contextmanager
def compiling() -> Iterator[None]:
    """Within it, launches run nothing. Their kernels are compiled, on every core, by the time that it ends."""
    with ThreadPoolExecutor(os.cpu_count(), "compiler") as pool, triton.AsyncCompileMode(pool):
        before = _compiling_only.set(True)
        try:
            yield
        finally:
            _compiling_only.reset(before)


def packed(*arguments: Any) -> tuple[Any, ...]:
    """A formula's arguments, for a kernel to pass on `unpacked`.

    Triton compiles a kernel again whenever an integer in a tuple is 1 or a multiple of 16. None of these is.
    """
    return tuple(2 * each + 3 if isinstance(each, int) else each for each in arguments)


LANES = constant(formulas.layout.LANES)
WARP = constant(64 if torch.version.hip else 32)  # AMD's wavefronts are twice as wide


@triton.jit
def unpacked(arguments: Values) -> Values:
    plain: Values = ()
    for k in tl.static_range(len(arguments)):
        if arguments[k].dtype.is_ptr():
            plain += (arguments[k],)
        else:
            plain += ((arguments[k] >> 1) - 1,)
    return plain


@triton.jit
def count_below(ordered: Longs, length: Index, bound: Index, longest: Index) -> Index:
    """How many of the first `length` values are less than the bound, by bisection. No length is above `longest`."""
    found = tl.zeros(bound.shape, tl.int32)
    stride = 1
    while 2 * stride <= longest:
        stride *= 2
    while stride > 0:
        trial = found + stride
        found = tl.where(tl.load(ordered + trial - 1, trial <= length, bound) < bound, trial, found)
        stride >>= 1
    return found


@triton.jit
def sqrt(x: Value) -> Value:
    return tl.sqrt(x)


@triton.jit
def reciprocal(x: Value) -> Value:
    root = tl.rsqrt(x)  # a division would also check its operands' ranges
    return root * root


@triton.jit
def exp2(x: Value) -> Value:
    return tl.exp2(x)


@triton.jit
def log2(x: Value) -> Value:
    return tl.log2(x)


@triton.jit
def floor(x: Value) -> Value:
    return tl.floor(x)


@triton.jit
def magnitude(x: Value) -> Value:
    return tl.abs(x)


@triton.jit
def minimum(a: Value, b: Value) -> Value:
    return tl.minimum(a, b)


@triton.jit
def maximum(a: Value, b: Value) -> Value:
    return tl.maximum(a, b)


@triton.jit
def where(test: Mask, a: Value, b: Value) -> Value:
    return tl.where(test, a, b)


@triton.jit
def pick(values: Values, k: Index) -> Value:
    chosen = values[0]
    for other in tl.static_range(1, len(values)):
        chosen = tl.where(k == other, values[other], chosen)
    return chosen


@triton.jit
def anywhere(test: Mask) -> Mask:
    return tl.max(test.to(tl.int32)) > 0


@triton.jit
def whole(x: Value) -> Index:
    return x.to(tl.int32)


@triton.jit
def zeros(i: Index) -> Value:
    return tl.full(i.shape, 0.0, tl.float32)


@triton.jit
def blank_row(i: Index) -> Value:
    return tl.full((i.shape[0], LANES), 0.0, tl.float32)


@triton.jit
def total(x: Value) -> Value:
    return tl.sum(x, 1, keep_dims=True)


@triton.jit
def put(array: Floats, at: Index, value: Value, active: Mask) -> None:
    tl.store(array + at, value, active)


@triton.jit
def load(array: Floats, at: Index) -> Value:
    return tl.load(array + at)


@triton.jit
def store(array: Floats, at: Index, value: Value) -> None:
    tl.store(array + at, value)


@triton.jit
def _quarter(array: Floats, i: Index, first: int) -> Index:
    """Four neighbouring floats for each thread, which is one 16-byte access."""
    return array + i[:, None] * LANES + (first + tl.arange(0, 4))[None, :]


@triton.jit
def load_quarter(array: Floats, i: Index, first: int, active: Mask) -> Values:
    """Zeros where it is not active."""
    four = tl.load(_quarter(array, i, first), active[:, None], 0.0)
    evens, odds = tl.split(tl.reshape(four, (i.shape[0], 2, 2)))
    a, c = tl.split(evens)
    b, d = tl.split(odds)
    return a, b, c, d


@triton.jit
def _store_quarter(array: Floats, i: Index, first: int, a: Value, b: Value, c: Value, d: Value) -> None:
    tl.store(_quarter(array, i, first), tl.reshape(tl.join(tl.join(a, c), tl.join(b, d)), (i.shape[0], 4)))


@triton.jit
def load_record(array: Floats, i: Index) -> Values:
    record: Values = ()
    for first in tl.static_range(0, LANES, 4):
        record += load_quarter(array, i, first, tl.full(i.shape, 1, tl.int1))
    return record


@triton.jit
def store_record(array: Floats, i: Index, v: Values) -> None:
    _store_quarter(array, i, 0, v[0], v[1], v[2], v[3])
    _store_quarter(array, i, 4, v[4], v[5], v[6], v[7])
    _store_quarter(array, i, 8, v[8], v[9], v[10], v[11])
    _store_quarter(array, i, 12, v[12], v[13], v[14], v[len(v) - 1])


@triton.jit
def _channels(array: Floats, row: Index) -> Index:
    """`row` is [items, 1]."""
    return array + row * LANES + tl.arange(0, LANES)[None, :]


@triton.jit
def load_row(array: Floats, row: Index) -> Value:
    return tl.load(_channels(array, row))


@triton.jit
def store_row(array: Floats, row: Index, value: Value) -> None:
    tl.store(_channels(array, row), value)


@triton.jit
def add_row(array: Floats, row: Index, value: Value) -> None:
    """A list's padding would add all its zeros to one row, in turn."""
    tl.atomic_add(_channels(array, row), value, total(tl.abs(value)) != 0.0, sem="relaxed")


fetch = load
blank = zeros
unrolled = range if INTERPRETING else tl.static_range
_meanings = {name: globals()[name] for name in ("tl", *__all__, *primitives.DECLARED)}  # the interpreter wants `tl`
_meanings |= dict.fromkeys(
    ("Formula", "Projection", "Outputs", "GradientTable", "AdamState"), Values
)  # it reads annotations
f = formulas.bind(__name__, triton.jit, _meanings, constant)
