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


def corners(points: Floats, i: Index, pairs: Ints, plane: Index) -> Values:
    """The first cells of the two rows around point i, and how far along and down it is."""
    at = plane * PLANE_FIELDS
    width = fetch(pairs, at + 1)
    column, along = between(fetch(points, 4 * i + fetch(pairs, at + 3)), width)
    row, down = between(fetch(points, 4 * i + fetch(pairs, at + 4)), fetch(pairs, at + 2))
    upper = fetch(pairs, at) + row * width + column
    return upper, upper + width, along, down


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


def read_pairs(i: Index, pair: Index, points: Floats, cells: Floats, pairs: Ints, count: int, out: Floats) -> None:
    """Row program, a group for each pair: the product of its two readings, into `out` [points, count, 16]."""
    one, other = corners(points, i, pairs, 2 * pair), corners(points, i, pairs, 2 * pair + 1)
    store_row(out, i * count + pair, bilinear(cells, one) * bilinear(cells, other))


def read_pairs_backward(
    i: Index, pair: Index, points: Floats, cells: Floats, pairs: Ints, count: int, d_out: Floats, d_cells: Floats
) -> None:
    """Row program, a group for each pair: add the gradient of `read_pairs` to `d_cells`."""
    one, other = corners(points, i, pairs, 2 * pair), corners(points, i, pairs, 2 * pair + 1)
    gradient = load_row(d_out, i * count + pair)
    d_one, d_other = gradient * bilinear(cells, other), gradient * bilinear(cells, one)
    bilinear_backward(d_cells, one, d_one)
    bilinear_backward(d_cells, other, d_other)
