"""Adam. The caller folds both bias corrections into the rate and epsilon."""

from .layout import LANES, LOGIT
from .primitives import (
    Floats,
    Index,
    Ints,
    Mask,
    Value,
    Values,
    blank_row,
    fetch,
    load,
    load_row,
    magnitude,
    maximum,
    sqrt,
    store,
    store_row,
    where,
)
from .rows import mixture
from .vectors import column_of, fetch3

BETA_1 = 0.9
BETA_2 = 0.999  # of the Gaussians; other values' come with their rate
EPSILON = 1e-15
TINY = 1e-35  # moments stay out of the denormal range, which is slow on many processors


def stepped(old: Values, gradient: Value, terms: Values, active: Mask) -> Values:
    """A value and its two moments after one step. `terms` are the rate, 1 - beta 2 and epsilon.

    A gradient that is not finite would ruin a value for good, so it changes nothing. Nor does a rate of NaN.
    """
    value, first, second = old
    mean = BETA_1 * first + (1.0 - BETA_1) * gradient
    mean = where(magnitude(mean) > TINY, mean, 0.0)
    square = maximum(second + terms[1] * (gradient * gradient - second), TINY)
    active = active & (magnitude(gradient) < 1e18 + 0.0 * terms[0])
    moved = value - terms[0] * mean / (sqrt(square) + terms[2])
    return where(active, moved, value), where(active, mean, first), where(active, square, second)


def load_state(state: Values, at: Index) -> Values:
    """`state` is the arrays of values, first and second moments."""
    return load(state[0], at), load(state[1], at), load(state[2], at)


def store_state(state: Values, at: Index, new: Values) -> None:
    store(state[0], at, new[0])
    store(state[1], at, new[1])
    store(state[2], at, new[2])


def step_at(state: Values, at: Index, gradient: Value, terms: Values, active: Mask) -> None:
    store_state(state, at, stepped(load_state(state, at), gradient, terms, active))


def descend(state: Values, at: Index, gradient: Value, rate: Value, active: Mask) -> None:
    step_at(state, at, gradient, (rate, 1.0 - BETA_2, EPSILON), active)


def descend3(state: Values, at: Index, row: int, gradient: Values, rate: Value, active: Mask) -> None:
    """All loads come first, since no compiler would move one ahead of a store, and a GPU would wait for each."""
    first, terms = at + row * LANES, (rate, 1.0 - BETA_2, EPSILON)
    x, y, z = load_state(state, first), load_state(state, first + LANES), load_state(state, first + 2 * LANES)
    store_state(state, first, stepped(x, gradient[0], terms, active))
    store_state(state, first + LANES, stepped(y, gradient[1], terms, active))
    store_state(state, first + 2 * LANES, stepped(z, gradient[2], terms, active))


def adam(i: Index, values: Floats, first: Floats, second: Floats, gradients: Floats, terms: Floats) -> None:
    """Lane program: one step on a flat array."""
    gradient = load(gradients, i)
    step_at((values, first, second), i, gradient, fetch3(terms, 0), magnitude(gradient) >= 0.0)


def table_adam(
    i: Index, table: Floats, first: Floats, second: Floats, rows: int, gradients: Floats, stepped_rows: int, rates: Floats,
    everyone: int,
) -> None:  # fmt: skip
    """Lane program: step a table's first rows by a table of gradients, at a rate for each row.

    Only the Gaussians that have a gradient are stepped, or `everyone`.
    """
    at, theirs = column_of(i, rows), column_of(i, stepped_rows)
    active = magnitude(load(gradients, theirs + LOGIT * LANES)) > -1.0 * everyone
    for row in range(stepped_rows):
        descend((table, first, second), at + row * LANES, load(gradients, theirs + row * LANES), fetch(rates, row), active)


def smooth_adam(
    i: Index, group: Index, rows: Ints, indices: Ints, weights: Floats, entries: int, values: Floats, first: Floats,
    second: Floats, gradients: Floats, terms: Floats, out: Floats,
) -> None:  # fmt: skip
    """Row program, one group: step row `rows[i]` into `out`, and clear its gradient.

    To that gradient is added terms[3] times a mixture of rows, which is the gradient of a smoothness cost.
    """
    row = fetch(rows, i)
    gradient = load_row(gradients, row) + fetch(terms, 3) * mixture(i, values, indices, weights, entries)
    old = (load_row(values, row), load_row(first, row), load_row(second, row))
    value, mean, square = stepped(old, gradient, fetch3(terms, 0), magnitude(gradient) >= 0.0)
    store_row(out, row, value)
    store_row(first, row, mean)
    store_row(second, row, square)
    store_row(gradients, row, blank_row(i))
