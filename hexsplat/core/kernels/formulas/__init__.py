"""Mathematics written once, in the subset of Python that both Numba and Triton compile.

Nothing here runs as it stands: `bind` gives the names in `primitives` a back end's meaning.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from ... import harmonics as spherical_harmonics
from . import (
    adam,
    backward,
    blending,
    deformation,
    density,
    harmonics,
    layout,
    lives,
    marching,
    planes,
    projection,
    rows,
    similarity,
    spaces,
    vectors,
    waves,
)

MODULES = (
    layout, vectors, adam, harmonics, deformation, projection, backward, blending, similarity, rows, planes, spaces, density,
    marching, waves, lives, spherical_harmonics,
)  # fmt: skip


def bind(
    name: str,
    compile_: Callable[[Any], Any],
    primitives: Mapping[str, Any],
    constant: Callable[[Any], Any] = lambda value: value,
) -> Any:
    """A module holding every formula, passed through `compile_`, and every constant, through `constant`."""
    bound = ModuleType(name)
    scope = vars(bound)
    scope.update(primitives)
    constants: dict[str, float] = {}
    for module in MODULES:
        for key, value in vars(module).items():
            if key.isupper() and isinstance(value, int | float):
                if constants.setdefault(key, value) != value:
                    raise ImportError(f"two constants are called {key}")
                scope[key] = constant(value)
            elif inspect.isfunction(value) and value.__module__ == module.__name__:
                if key in scope:
                    raise ImportError(f"two formulas are called {key}")
                function = FunctionType(value.__code__, scope)
                function.__annotations__ = {}
                scope[key] = compile_(function)
    return bound


@cache
def source_of(name: str) -> Callable[..., Any]:
    """The unbound formula, whose annotations say what its arguments are."""
    return next(vars(module)[name] for module in MODULES if name in vars(module))
