"""Reading pairs of feature planes. All planes lie in one [cells, 16] array, each by rows.

A pair is ten integers: for each of its two planes the first cell, the width, the height, and which of a point's four
coordinates runs along the width and along the height. Coordinates go from 0 to 1, corners aligned.
"""

from .primitives import Floats, Index, Ints, Value, Values, add_row, fetch, load_row, minimum, store_row, whole
from .vectors import clamp

PLANE_FIELDS = 5


def between(coordinate: Value, cells: Index) -> Values:
    position = clamp(coordinate, 0.0, 1.0) * (cells - 1)
    before = minimum(whole(position), cells - 2)
    return before, position - before


def place_of(width: Index, across: Values, down: Values, first: Index) -> Values:
    """The first cells of the two rows around a point, and how far along and down it is."""
    upper = first + down[0] * width + across[0]
    return upper, upper + width, across[1], down[1]


def corners(points: Floats, i: Index, pairs: Ints, plane: Index) -> Values:
    at = plane * PLANE_FIELDS
    width = fetch(pairs, at + 1)
    across = between(fetch(points, 4 * i + fetch(pairs, at + 3)), width)
    down = between(fetch(points, 4 * i + fetch(pairs, at + 4)), fetch(pairs, at + 2))
    return place_of(width, across, down, fetch(pairs, at))


def bilinear(cells: Floats, place: Values) -> Value:
    upper, lower, along, down = place
    top, bottom = load_row(cells, upper), load_row(cells, lower)
    top += (load_row(cells, upper + 1) - top) * along
    bottom += (load_row(cells, lower + 1) - bottom) * along
    return top + (bottom - top) * down


def bilinear_backward(d_cells: Floats, place: Values, gradient: Value) -> None:
    upper, lower, along, down = place
    bottom = gradient * down
    top = gradient - bottom
    add_row(d_cells, upper, top - top * along)
    add_row(d_cells, upper + 1, top * along)
    add_row(d_cells, lower, bottom - bottom * along)
    add_row(d_cells, lower + 1, bottom * along)


def fuse(one: Value, other: Value, adding: Index) -> Value:
    value = one * other
    if adding:
        value = one + other
    return value


def pair_value(i: Index, pair: Index, points: Floats, cells: Floats, pairs: Ints, adding: Index) -> Value:
    one, other = corners(points, i, pairs, 2 * pair), corners(points, i, pairs, 2 * pair + 1)
    return fuse(bilinear(cells, one), bilinear(cells, other), adding)


def pair_backward(
    i: Index, pair: Index, points: Floats, cells: Floats, pairs: Ints, adding: Index, gradient: Value, d_cells: Floats
) -> Value:
    """Add the gradient of `pair_value` to `d_cells`, and return the value."""
    here, there = corners(points, i, pairs, 2 * pair), corners(points, i, pairs, 2 * pair + 1)
    one, other = bilinear(cells, here), bilinear(cells, there)
    d_one, d_other = gradient * other, gradient * one
    if adding:
        d_one, d_other = gradient, gradient
    bilinear_backward(d_cells, here, d_one)
    bilinear_backward(d_cells, there, d_other)
    return fuse(one, other, adding)


def read_pairs(
    i: Index, pair: Index, points: Floats, cells: Floats, pairs: Ints, count: int, adding: int, out: Floats
) -> None:
    """Row program, a group for each pair: its two readings fused, into `out` [points, count, 16]."""
    store_row(out, i * count + pair, pair_value(i, pair, points, cells, pairs, adding))


def read_pairs_backward(
    i: Index,
    pair: Index,
    points: Floats,
    cells: Floats,
    pairs: Ints,
    count: int,
    adding: int,
    d_out: Floats,
    d_cells: Floats,
) -> None:
    """Row program, a group for each pair: add the gradient of `read_pairs` to `d_cells`."""
    pair_backward(i, pair, points, cells, pairs, adding, load_row(d_out, i * count + pair), d_cells)
