"""What the formulas' primitives mean in Triton, and the formulas bound to them as `f`."""

from typing import TYPE_CHECKING, Any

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


def launch(kernel: Any, grid: tuple[int, ...], warps: int, *arguments: Any, fused: bool = True) -> None:
    kernel[grid](*arguments, num_warps=warps, enable_fp_fusion=fused)


LANES = constant(formulas.layout.LANES)


@triton.jit
def sqrt(x: Value) -> Value:
    return tl.sqrt(x)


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
def _load_quarter(array: Floats, i: Index, first: int) -> Values:
    evens, odds = tl.split(tl.reshape(tl.load(_quarter(array, i, first)), (i.shape[0], 2, 2)))
    a, c = tl.split(evens)
    b, d = tl.split(odds)
    return a, b, c, d


@triton.jit
def _store_quarter(array: Floats, i: Index, first: int, a: Value, b: Value, c: Value, d: Value) -> None:
    tl.store(_quarter(array, i, first), tl.reshape(tl.join(tl.join(a, c), tl.join(b, d)), (i.shape[0], 4)))


@triton.jit
def load_record(array: Floats, i: Index) -> Values:
    a, b = _load_quarter(array, i, 0), _load_quarter(array, i, 4)
    c, d = _load_quarter(array, i, 8), _load_quarter(array, i, 12)
    return a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3], c[0], c[1], c[2], c[3], d[0], d[1], d[2], d[3]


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
    tl.atomic_add(_channels(array, row), value, sem="relaxed")


fetch, blank, unrolled = load, zeros, range if INTERPRETING else tl.static_range
_meanings = {name: globals()[name] for name in ("tl", *__all__, *primitives.DECLARED)}  # the interpreter wants `tl`
f = formulas.bind(__name__, triton.jit, _meanings, constant)
