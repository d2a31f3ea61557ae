"""Adam. The caller folds both bias corrections into the rate."""

from .layout import LANES
from .primitives import Floats, Index, Mask, Value, Values, fetch, load, magnitude, maximum, sqrt, store, where

BETA_1 = 0.9
BETA_2 = 0.999
EPSILON = 1e-15
TINY = 1e-35  # moments stay out of the denormal range, which is slow on many processors


def descend(state: Values, at: Index, gradient: Value, rate: Value, active: Mask) -> None:
    """One step of the active lanes. `state` is the values and their first and second moments."""
    value, first, second = load(state[0], at), load(state[1], at), load(state[2], at)
    mean = BETA_1 * first + (1.0 - BETA_1) * gradient
    mean = where(magnitude(mean) > TINY, mean, 0.0)
    square = maximum(BETA_2 * second + (1.0 - BETA_2) * gradient * gradient, TINY)
    active = active & (magnitude(gradient) < 1e18)  # false for NaN too: one bad gradient would ruin a value for good
    store(state[0], at, where(active, value - rate * mean / (sqrt(square) + EPSILON), value))
    store(state[1], at, where(active, mean, first))
    store(state[2], at, where(active, square, second))


def descend3(state: Values, at: Index, row: int, gradient: Values, rate: Value, active: Mask) -> None:
    descend(state, at + row * LANES, gradient[0], rate, active)
    descend(state, at + (row + 1) * LANES, gradient[1], rate, active)
    descend(state, at + (row + 2) * LANES, gradient[2], rate, active)


def adam(i: Index, values: Floats, first: Floats, second: Floats, gradients: Floats, rate: Floats) -> None:
    """Lane program: one step on a flat array."""
    gradient = load(gradients, i)
    descend((values, first, second), i, gradient, fetch(rate, 0), magnitude(gradient) >= 0.0)
