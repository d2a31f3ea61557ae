"""Compiling kernels with Numba, and running them on every core.

A kernel is `body(item, scratch, *arguments)`, called once for each item. Threads take the next item as they come free,
so no result may depend on who ran what; in return results are the same to the bit on any number of threads.
"""

import hashlib
import inspect
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from types import FunctionType
from typing import Any, get_args

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import overload, register_jitable
from torch import Tensor

from .. import formulas
from . import lanes, memory
from .lanes import instruction
from .memory import LONG

SCRATCH = 1 << 17  # floats of working memory for each thread
OPTIONS = {"error_model": "numpy", "_nrt": False}

# PyTorch's threads are OpenMP's; a second pool would fight them for the cores.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]

# Numba's cache does not notice a change in a callee's file.
_sources = sorted(path for folder in ("cpu", "formulas") for path in Path(__file__).parents[1].glob(f"{folder}/*.py"))
_sources += (Path(__file__).parents[2] / name for name in ("attributes.py", "harmonics.py"))
_EDITION = hashlib.sha256(b"".join(map(Path.read_bytes, _sources))).hexdigest()[:12]


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call this function."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def _on_lanes_or_numbers(on_lanes: Any, on_numbers: Any) -> Any:
    def either(*values: Any) -> None: ...

    @overload(either, strict=False, jit_options={"forceinline": True, **OPTIONS})
    def choose(*values: Any) -> Any:
        kinds = values[0] if isinstance(values[0], types.BaseTuple) else values
        chosen = on_lanes if any(isinstance(kind, lanes.Vector) for kind in kinds) else on_numbers
        return lambda *values: chosen(*values)

    return either


@inlined
def _put(array: Any, at: int, value: float, active: bool) -> None:
    if active:
        array[at] = value


f = formulas.bind(
    __name__,
    inlined,
    {
        **{name: vars(lanes)[name] for name in vars(lanes).keys() & formulas.primitives.DECLARED},
        **{name: vars(memory)[name] for name in vars(memory).keys() & formulas.primitives.DECLARED},
        "minimum": _on_lanes_or_numbers(lanes.least, min),
        "maximum": _on_lanes_or_numbers(lanes.most, max),
        "sqrt": _on_lanes_or_numbers(lanes.sqrt, np.sqrt),
        "exp2": _on_lanes_or_numbers(lanes.exp2, inlined(lambda x: lanes.first_lane(lanes.exp2(x)))),
        "log2": _on_lanes_or_numbers(lanes.log2, inlined(lambda x: lanes.first_lane(lanes.log2(x)))),
        "floor": _on_lanes_or_numbers(lanes.floor, np.floor),
        "magnitude": _on_lanes_or_numbers(lanes.magnitude, abs),
        "anywhere": _on_lanes_or_numbers(lanes.anywhere, bool),
        "where": _on_lanes_or_numbers(lanes.where, inlined(lambda test, a, b: a if test else b)),
        "reciprocal": inlined(lambda x: 1.0 / x),
        "pick": inlined(lambda values, k: values[k]),
        "blank": inlined(lambda i: 0.0),
        "blank_row": lanes.zeros,
        "put": _put,
        "whole": int,
        "unrolled": range,
    },
)


def specialised[Function: Callable[..., Any]](template: Function, name: str, **names: Any) -> Function:
    """A copy of `template` that sees `names` as globals. Numba could not cache a closure."""
    copy: Any = FunctionType(template.__code__, {**template.__globals__, **names})
    copy.__qualname__ = f"{name}_{_EDITION}"
    return copy


@instruction(types.int64, types.int64)
def _take_ticket(builder: Any, counter: Any) -> Any:
    return builder.atomic_rmw("add", builder.inttoptr(counter, LONG.as_pointer()), LONG(1), "monotonic")


@instruction(types.void, types.int64, types.int64, types.int64, types.int64)
def _call_address(builder: Any, address: Any, *arguments: Any) -> None:
    builder.call(builder.inttoptr(address, ir.FunctionType(ir.VoidType(), [LONG] * 3).as_pointer()), arguments)


def _share_out(address: int, items: int, words: Any, scratch: int, threads: int) -> None:
    """The only parallel loop, since Numba takes seconds to compile each. words[0] counts the items taken."""
    counter = words.ctypes.data
    for thread in numba.prange(threads):
        item = _take_ticket(counter)
        while item < items:
            _call_address(address, item, scratch + thread * SCRATCH * 4, counter + 8)
            item = _take_ticket(counter)


_run = numba.njit(parallel=True, nogil=True, cache=True)(specialised(_share_out, "share_out"))
_body: Any = None
_unpack: Any = None


def _entry(item: int, scratch: Any, words: Any) -> None:
    _body(item, scratch, *_unpack(words))


class _PerThread(threading.local):
    scratch = torch.empty(0)


_mine = _PerThread()


def _leaves(annotations: Sequence[Any]) -> list[Any]:
    return [leaf for each in annotations for leaf in get_args(each) or [each]]


def _numba_type(annotation: Any) -> Any:
    if parts := get_args(annotation):
        return types.Tuple(list(map(_numba_type, parts)))
    return types.int64 if annotation is int else types.CPointer(getattr(types, annotation.kind))


class Kernel:
    """Called as `kernel(items, *arguments)`. They are integers, tensors and tuples of those, as the annotations say."""

    def __init__(self, body: Callable[..., None], annotations: Sequence[Any] | None = None, name: str = "") -> None:
        self._body = body
        self._name = name or body.__name__
        self._annotations = annotations or parameters_of(body)[2:]
        self._dtypes = [None if leaf is int else getattr(torch, leaf.kind) for leaf in _leaves(self._annotations)]

    @cached_property
    def compiled(self) -> Any:
        @instruction(types.Tuple(list(map(_numba_type, self._annotations))), None)
        def unpack(builder: Any, words: Any) -> Any:
            places = count()

            def value(annotation: Any) -> Any:
                if parts := get_args(annotation):
                    return list(map(value, parts))
                word = builder.load(builder.gep(words, [LONG(next(places))]))
                if annotation is int:
                    return word
                element = ir.FloatType() if annotation.kind == "float32" else ir.IntType(int(annotation.kind[3:]))
                return builder.inttoptr(word, element.as_pointer())

            return list(map(value, self._annotations))

        entry = specialised(_entry, self._name, _body=inlined(self._body), _unpack=unpack)
        signature = types.void(types.int64, types.CPointer(types.float32), types.CPointer(types.int64))
        return numba.cfunc(signature, cache=True, **OPTIONS)(entry)

    def __call__(self, items: int, *arguments: Tensor | int | tuple[Tensor | int, ...]) -> None:
        words = [0]
        leaves = (leaf for each in arguments for leaf in (each if isinstance(each, tuple) else (each,)))
        for leaf, dtype in zip(leaves, self._dtypes, strict=True):
            if isinstance(leaf, Tensor):
                if leaf.dtype != dtype or not leaf.is_contiguous():
                    raise TypeError(f"{self._name} needs argument {len(words)} as a contiguous {dtype} tensor")
                words.append(leaf.data_ptr())
            else:
                words.append(leaf)
        threads = thread_count()
        if len(_mine.scratch) < threads * SCRATCH:
            _mine.scratch = torch.zeros(threads * SCRATCH)
        _run(self.compiled.address, items, np.array(words, np.int64), _mine.scratch.data_ptr(), threads)


def parameters_of(function: Callable[..., Any]) -> list[Any]:
    return [parameter.annotation for parameter in inspect.signature(function).parameters.values()]


def thread_count() -> int:
    return numba.get_num_threads()
