"""Sixteen floats as one Numba value, which LLVM lowers to AVX-512, AVX2 or NEON, and its arithmetic."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ..formulas.layout import LANES

INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(INT, LANES)
BITS = ir.VectorType(ir.IntType(1), LANES)
# Not all of fast-math: comparisons must stay false for NaN, and sums must keep the order they are written in.
RELAXED = ("contract", "nsz")


class Vector(types.Type):
    """Numba's name for an LLVM vector."""


floats, mask = Vector("float32x16"), Vector("boolx16")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, FLOATS if kind == floats else BITS)


def instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function that compiled code can call.

    An argument is converted to its parameter's type, a number filling every lane; `None` takes it as it comes.
    `result` is a type, or a function of the arguments' types.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def typing(typing_context: Any, *given: Any) -> Any:
            kinds = given[0] if len(given) == 1 and isinstance(given[0], types.StarArgTuple) else given
            returned = result if isinstance(result, types.Type) else result(*kinds)

            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = cgutils.unpack_tuple(builder, packed[0])
                converted = (_convert(context, builder, *each) for each in zip(values, kinds, parameters, strict=True))
                out = emit(builder, *converted)
                return _tupled(context, builder, returned, out)

            return returned(types.StarArgTuple.from_types(kinds)), generate

        typing.__name__ = emit.__name__
        return intrinsic(typing)

    return define


def _tupled(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Lists, at any depth, become tuples."""
    if not isinstance(value, list):
        return value
    return context.make_tuple(builder, kind, [_tupled(context, builder, *each) for each in zip(kind, value, strict=True)])


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return cgutils.unpack_tuple(builder, value)
    if wanted is None or kind == wanted:
        return value
    if wanted != floats:
        return context.cast(builder, value, kind, wanted)
    first = builder.insert_element(FLOATS(ir.Undefined), context.cast(builder, value, kind, types.float32), INT(0))
    return shuffle(builder, first, first, [0] * LANES)


def shuffle(builder: Any, a: Any, b: Any, picks: Any) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(a, b, ir.VectorType(INT, len(picks))(picks))


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _define_operator(symbol: Any, operand: Vector, result: Vector, emit: Callable[..., Any]) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda a, b: result if operand in (a, b) else None

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    @lower_builtin(symbol, types.Number, Vector)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, value, kind, operand) for value, kind in pairs))


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _symbol in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define_operator(_symbol, floats, floats, lambda b, x, y, op=_opcode: getattr(b, op)(x, y, flags=RELAXED))
for _name, _opcode in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), floats, mask, lambda b, x, y, op=_opcode: b.fcmp_ordered(op, x, y))
_define_operator(operator.and_, mask, mask, lambda b, x, y: b.and_(x, y))


@type_callable(operator.neg)
def _type_negation(context: Any) -> Any:
    return lambda a: floats if a == floats else None


@lower_builtin(operator.neg, Vector)
def _negate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fneg(values[0])


def _llvm(name: str) -> Any:
    return instruction(floats, floats)(lambda builder, x: call(builder, f"llvm.{name}.v16f32", FLOATS, x))


sqrt, floor, magnitude = _llvm("sqrt"), _llvm("floor"), _llvm("fabs")
spread = instruction(floats, floats)(lambda builder, x: x)
first_lane = instruction(types.float32, floats)(lambda builder, x: builder.extract_element(x, INT(0)))
zeros = instruction(floats, None)(lambda builder, index: FLOATS(None))
lane_numbers = instruction(floats)(lambda builder: FLOATS([float(lane) for lane in range(LANES)]))
where = instruction(floats, mask, floats, floats)(lambda builder, test, a, b: builder.select(test, a, b))
least = instruction(floats, floats, floats)(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
most = instruction(floats, floats, floats)(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@instruction(types.boolean, mask)
def anywhere(builder: Any, test: Any) -> Any:
    return call(builder, "llvm.vector.reduce.or.v16i1", ir.IntType(1), test)


@instruction(types.float32, floats)
def total(builder: Any, x: Any) -> Any:
    for half in (8, 4, 2, 1):
        x = builder.fadd(shuffle(builder, x, x, range(half)), shuffle(builder, x, x, range(half, 2 * half)))
    return builder.extract_element(x, INT(0))


def _polynomial(builder: Any, x: Any, *coefficients: float) -> Any:
    value = FLOATS(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(builder.fmul(value, x, flags=RELAXED), FLOATS(coefficient), flags=RELAXED)
    return value


@instruction(floats, floats)
def exp2(builder: Any, x: Any) -> Any:
    """Within 3 parts in a million, and exact at whole numbers."""
    rounder = FLOATS(1.5 * 2**23)  # adding it leaves the nearest whole number in the lowest bits
    rounded = builder.fadd(x, rounder)
    fraction = builder.fsub(x, builder.fsub(rounded, rounder))
    power = _polynomial(builder, fraction, 1.0, 0.69312420, 0.24022099, 0.05590642, 0.00958285)
    exponent = builder.shl(builder.bitcast(rounded, INTS), INTS(23))
    return builder.bitcast(builder.add(builder.bitcast(power, INTS), exponent), FLOATS)


@instruction(floats, floats)
def log2(builder: Any, x: Any) -> Any:
    """Splits x into 2^n m with m within √2 of 1, then sums the series of atanh((m - 1) / (m + 1))."""
    bits = builder.bitcast(x, INTS)
    exponent = builder.ashr(builder.sub(bits, INTS(0x3F3504F3)), INTS(23))
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, INTS(23))), FLOATS)
    s = builder.fdiv(builder.fsub(m, FLOATS(1.0)), builder.fadd(m, FLOATS(1.0)))
    series = _polynomial(builder, builder.fmul(s, s), *(2.8853900817779268 / k for k in (1, 3, 5, 7)))
    return builder.fadd(builder.sitofp(exponent, FLOATS), builder.fmul(s, series))


def _evens_and_odds(builder: Any, vectors: list[Any]) -> tuple[list[Any], list[Any]]:
    pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
    evens, odds = ([shuffle(builder, a, b, range(first, 2 * LANES, 2)) for a, b in pairs] for first in (0, 1))
    return evens, odds


def transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    vectors = vectors + [FLOATS(None)] * (LANES - len(vectors))
    for _ in range(4):
        evens, odds = _evens_and_odds(builder, vectors)
        vectors = evens + odds
    return vectors


@instruction(floats, None)
def totals(builder: Any, vectors: list[Any]) -> Any:
    """Lane k is the sum over vectors[k]."""
    for _ in range(4):
        evens, odds = _evens_and_odds(builder, vectors + vectors[-1:] * (len(vectors) % 2))
        vectors = [builder.fadd(even, odd) for even, odd in zip(evens, odds, strict=True)]
    return vectors[0]


@instruction(types.UniTuple(floats, 4), None)
def swap_quarters(builder: Any, vectors: list[Any]) -> Any:
    """Four 4×4 tiles side by side become four rows of 16 pixels, and back."""
    evens, odds = ([first + 8 * (lane // 4) + lane % 4 for lane in range(LANES)] for first in (0, 4))
    for _ in range(2):
        vectors = [shuffle(builder, vectors[at], vectors[at + 1], picks) for picks in (evens, odds) for at in (0, 2)]
    return vectors


@instruction(types.UniTuple(floats, 11), floats, floats)
def slides(builder: Any, a: Any, b: Any) -> Any:
    """The 16 floats that start 0 to 10 places into `a` followed by `b`."""
    return [shuffle(builder, a, b, range(first, first + LANES)) for first in range(11)]


@instruction(types.int64, floats)
def pack_bytes(builder: Any, x: Any) -> Any:
    """The first eight lanes, whole numbers from 0 to 255, as the bytes of one integer."""
    narrow = builder.trunc(builder.fptosi(x, INTS), ir.VectorType(ir.IntType(8), LANES))
    return builder.bitcast(shuffle(builder, narrow, narrow, range(8)), ir.IntType(64))
