"""Adam (Kingma and Ba 2015). The caller folds both bias corrections into the rate and epsilon."""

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
    value, exp_avg, exp_avg_sq = old
    mean = BETA_1 * exp_avg + (1.0 - BETA_1) * gradient
    mean = where(magnitude(mean) > TINY, mean, 0.0)
    square = maximum(exp_avg_sq + terms[1] * (gradient * gradient - exp_avg_sq), TINY)
    active = active & (magnitude(gradient) < 1e18 + 0.0 * terms[0])
    moved = value - terms[0] * mean / (sqrt(square) + terms[2])
    return where(active, moved, value), where(active, mean, exp_avg), where(active, square, exp_avg_sq)


def load_state(state: Values, at: Index) -> Values:
    """`state` is the arrays of values, exp_avg and exp_avg_sq."""
    return load(state[0], at), load(state[1], at), load(state[2], at)


def store_state(state: Values, at: Index, new: Values) -> None:
    store(state[0], at, new[0])
    store(state[1], at, new[1])
    store(state[2], at, new[2])


def step_row(target: Values, row: int, gradient: Value, active: Mask) -> None:
    """One row of some Gaussians. `target` is a table's state, their column in it, and a rate for each row."""
    state, column, rates = target
    at = column + row * LANES
    terms = (fetch(rates, row), 1.0 - BETA_2, EPSILON)
    store_state(state, at, stepped(load_state(state, at), gradient, terms, active))


def step_3_rows(target: Values, row: int, gradient: Values, active: Mask) -> None:
    """All loads come first, since no compiler would move one ahead of a store, and a GPU would wait for each."""
    state, column, rates = target
    at = column + row * LANES
    terms = (fetch(rates, row), 1.0 - BETA_2, EPSILON)
    x, y, z = load_state(state, at), load_state(state, at + LANES), load_state(state, at + 2 * LANES)
    store_state(state, at, stepped(x, gradient[0], terms, active))
    store_state(state, at + LANES, stepped(y, gradient[1], terms, active))
    store_state(state, at + 2 * LANES, stepped(z, gradient[2], terms, active))


def adam(i: Index, values: Floats, exp_avg: Floats, exp_avg_sq: Floats, gradients: Floats, terms: Floats) -> None:
    """Lane program: one step on a flat array."""
    state = (values, exp_avg, exp_avg_sq)
    gradient = load(gradients, i)
    store_state(state, i, stepped(load_state(state, i), gradient, fetch3(terms, 0), magnitude(gradient) >= 0.0))


def table_adam(
    i: Index, table: Floats, rows: int, exp_avg: Floats, exp_avg_sq: Floats, rates: Floats, dense: int, d_table: Floats,
    d_rows: int,
) -> None:  # fmt: skip
    """Lane program: step a table's first rows by a table of their gradients.

    Unless it is `dense`, only the Gaussians that have a gradient are stepped (Mallick et al. 2024).
    """
    target = ((table, exp_avg, exp_avg_sq), column_of(i, rows), rates)
    column = column_of(i, d_rows)
    active = magnitude(load(d_table, column + LOGIT * LANES)) > -1.0 * dense
    for row in range(d_rows):
        step_row(target, row, load(d_table, column + row * LANES), active)


def smooth_adam(
    i: Index, group: Index, rows: Ints, indices: Ints, weights: Floats, entries: int, values: Floats, exp_avg: Floats,
    exp_avg_sq: Floats, gradients: Floats, terms: Floats, out: Floats,
) -> None:  # fmt: skip
    """Row program, one group: step row `rows[i]` into `out`, and clear its gradient.

    To that gradient is added terms[3] times a mixture of rows, which is the gradient of a smoothness cost.
    """
    row = fetch(rows, i)
    gradient = load_row(gradients, row) + fetch(terms, 3) * mixture(i, values, indices, weights, entries)
    old = (load_row(values, row), load_row(exp_avg, row), load_row(exp_avg_sq, row))
    value, mean, square = stepped(old, gradient, fetch3(terms, 0), magnitude(gradient) >= 0.0)
    store_row(out, row, value)
    store_row(exp_avg, row, mean)
    store_row(exp_avg_sq, row, square)
    store_row(gradients, row, blank_row(i))
