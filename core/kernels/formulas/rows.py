"""A sparse matrix, with a fixed number of entries a row, times an [N, 16] array."""

from .primitives import Floats, Index, Ints, Value, add_row, fetch, load_row, store_row


def mixture(i: Index, source: Floats, indices: Ints, weights: Floats, entries: int) -> Value:
    first = i * entries
    mixed = fetch(weights, first) * load_row(source, fetch(indices, first))
    for k in range(1, entries):
        mixed += fetch(weights, first + k) * load_row(source, fetch(indices, first + k))
    return mixed


def mix(i: Index, group: Index, source: Floats, indices: Ints, weights: Floats, entries: int, out: Floats) -> None:
    """Row program, one group: out[i] is the weighted sum of source[indices[i]]."""
    store_row(out, i, mixture(i, source, indices, weights, entries))


def unmix(
    i: Index, group: Index, d_out: Floats, indices: Ints, weights: Floats, entries: int, d_source: Floats, length: int
) -> None:
    """Row program, a group for each entry: `mix` backward into `d_source`, which is [entries, length, 16]."""
    entry = i * entries + group
    add_row(d_source, group * length + fetch(indices, entry), fetch(weights, entry) * load_row(d_out, i))
