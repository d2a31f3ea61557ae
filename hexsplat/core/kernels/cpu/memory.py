"""Loads and stores through raw pointers. Nothing checks bounds: the Python side sizes every array."""

from typing import Any

from llvmlite import ir
from numba import types

from ..formulas.layout import LANES
from .lanes import FLOATS, INT, INTS, call, floats, instruction, mask, transposed

LONG = ir.IntType(64)


def _vector(builder: Any, array: Any, at: Any, kind: Any = FLOATS) -> Any:
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


def _row(builder: Any, array: Any, row: Any, more: int = 0) -> Any:
    return _vector(builder, array, builder.mul(builder.add(row, LONG(more)), LONG(LANES)))


@instruction(lambda array, at: array, None, types.int64)
def advance(builder: Any, array: Any, at: Any) -> Any:
    return builder.gep(array, [at])


@instruction(types.CPointer(types.int32), None)
def as_ints(builder: Any, array: Any) -> Any:
    return builder.bitcast(array, INT.as_pointer())


@instruction(lambda array, at: array.dtype, None, types.int64)
def fetch(builder: Any, array: Any, at: Any) -> Any:
    return builder.load(builder.gep(array, [at]))


@instruction(types.void, None, types.int64)
def prefetch(builder: Any, array: Any, at: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), _vector(builder, array, at), INT(0), INT(3), INT(1))


@instruction(floats, None, types.int64)
def load(builder: Any, array: Any, at: Any) -> Any:
    return builder.load(_vector(builder, array, at), align=4)


@instruction(types.void, None, types.int64, floats)
def store(builder: Any, array: Any, at: Any, value: Any) -> None:
    builder.store(value, _vector(builder, array, at), align=4)


@instruction(floats, None, types.int64, mask)
def load_where(builder: Any, array: Any, at: Any, inside: Any) -> Any:
    """Lanes that are not `inside` are zero, and their memory is not touched."""
    return call(builder, "llvm.masked.load.v16f32.p0", FLOATS, _vector(builder, array, at), INT(4), inside, FLOATS(None))


@instruction(types.void, None, types.int64, floats, mask)
def store_where(builder: Any, array: Any, at: Any, value: Any, inside: Any) -> None:
    call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), value, _vector(builder, array, at), INT(4), inside)


@instruction(floats, floats, types.int32)
def byte_of(builder: Any, packed: Any, which: Any) -> Any:
    """One byte, from 0 to 255, of each lane's 32 bits."""
    shift = builder.insert_element(INTS(ir.Undefined), builder.mul(which, INT(8)), INT(0))
    shifted = builder.lshr(builder.bitcast(packed, INTS), builder.shuffle_vector(shift, shift, INTS(None)))
    return builder.sitofp(builder.and_(shifted, INTS(255)), FLOATS)


@instruction(floats, None, types.int64)
def load_row(builder: Any, array: Any, row: Any) -> Any:
    return builder.load(_row(builder, array, row), align=4)


@instruction(types.void, None, types.int64, floats)
def store_row(builder: Any, array: Any, row: Any, value: Any) -> None:
    builder.store(value, _row(builder, array, row), align=4)


@instruction(types.void, None, types.int64, floats)
def add_row(builder: Any, array: Any, row: Any, value: Any) -> None:
    address = _row(builder, array, row)
    builder.store(builder.fadd(builder.load(address, align=4), value), address, align=4)


@instruction(types.UniTuple(floats, LANES), None, types.int64)
def load_record(builder: Any, array: Any, first: Any) -> Any:
    return transposed(builder, [builder.load(_row(builder, array, first, lane), align=4) for lane in range(LANES)])


@instruction(types.void, None, types.int64, None)
def store_record(builder: Any, array: Any, first: Any, values: list[Any]) -> None:
    for lane, record in enumerate(transposed(builder, values)):
        builder.store(record, _row(builder, array, first, lane), align=4)
