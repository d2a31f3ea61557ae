"""Sparse matrices, with a fixed number of entries a row, times an [N, 16] array or a table."""

from .layout import LANES
from .primitives import Floats, Index, Ints, Value, add_row, fetch, load_row, maximum, put, store_row
from .vectors import column_of


def mixture(i: Index, source: Floats, indices: Ints, weights: Floats, entries: int) -> Value:
    first = i * entries
    mixed = fetch(weights, first) * load_row(source, fetch(indices, first))
    for k in range(1, entries):
        mixed += fetch(weights, first + k) * load_row(source, fetch(indices, first + k))
    return mixed


def mix(i: Index, group: Index, source: Floats, indices: Ints, weights: Floats, entries: int, out: Floats) -> None:
    """Row program, one group: out[i] is the weighted sum of source[indices[i]]."""
    store_row(out, i, mixture(i, source, indices, weights, entries))


def mix_backward(
    i: Index, group: Index, d_out: Floats, indices: Ints, weights: Floats, entries: int, d_source: Floats, length: int
) -> None:
    """Row program, a group for each entry: `mix` backward into `d_source`, which is [entries, length, 16]."""
    entry = i * entries + group
    add_row(d_source, group * length + fetch(indices, entry), fetch(weights, entry) * load_row(d_out, i))


def gather(i: Index, group: Index, table: Floats, rows: int, sources: Ints, out: Floats) -> None:
    """Row program, one group: Gaussian i of the table `out` is Gaussian sources[i], unless that is negative."""
    source = fetch(sources, i)
    at, to = column_of(maximum(source, 0), rows), column_of(i, rows)
    for row in range(rows):
        put(out, to + row * LANES, fetch(table, at + row * LANES), source >= 0)
