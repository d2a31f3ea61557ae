"""A radiance field's density: a weighted sum, by its `basis`, of the features of one HexPlane.

Its pairs come 16 channels at a time: XY·ZT, XZ·YT and YZ·XT of the first 16, then of the next, as far as each rank goes.
"""

from .planes import PLANE_FIELDS, between, bilinear, fuse, pair_backward, pair_value, place_of
from .primitives import (
    Floats,
    Index,
    Ints,
    Value,
    Values,
    add_row,
    blank,
    blank_row,
    fetch,
    load_row,
    log2,
    magnitude,
    maximum,
    put,
    total,
    unrolled,
    where,
)
from .vectors import exp, fetch3

# A field's shape is an array of integers.
KIND = 0  # of its space
GRID = 1  # 4, nodes along x, y, z and time
CHUNKS = 5  # 3, each pair's rank over 16, rounded up
ADDING = 8  # a pair's two readings are added, not multiplied
MULTIPLIED = 9  # the three pairs are multiplied, not concatenated or added
SOFTPLUS = 10  # or else ReLU
VOXEL = 11  # 3, nodes of the emptiness voxel

SOFTPLUS_SHIFT = 10.0
FAINTEST = -3.0  # a feature below this would stop 0.02% of the light across the whole scene, and has as little gradient
THICKNESS = 75.0  # optical depth of density 1 over one unit of u: the paper's 25 in a box 3 wide
COPIES = 32  # of the basis's gradient, so that a GPU's threads do not all add to one row


def feature_at(i: Index, point: Values, time: Value, shape: Ints, cells: Floats, pairs: Ints, basis: Floats) -> Value:
    """The density before its activation. Every chunk of a plane has the same corners, so they are found once."""
    grid, chunks = fetch3(shape, GRID), fetch3(shape, CHUNKS)
    x, y, z = between(point[0], grid[0]), between(point[1], grid[1]), between(point[2], grid[2])
    t = between(time, fetch(shape, GRID + 3))
    spaces = (place_of(grid[0], x, y, 0), place_of(grid[0], x, z, 0), place_of(grid[1], y, z, 0))
    times = (place_of(grid[2], z, t, 0), place_of(grid[1], y, t, 0), place_of(grid[0], x, t, 0))
    feature = blank_row(i)
    pair = 0 * chunks[0]
    for chunk in range(maximum(maximum(chunks[0], chunks[1]), chunks[2])):
        product = load_row(basis, 0 * i + pair)
        for k in unrolled(0, 3):
            if chunk < chunks[k]:
                one = bilinear(cells, shifted(spaces[k], fetch(pairs, 2 * pair * PLANE_FIELDS)))
                other = bilinear(cells, shifted(times[k], fetch(pairs, (2 * pair + 1) * PLANE_FIELDS)))
                value = fuse(one, other, fetch(shape, ADDING))
                if fetch(shape, MULTIPLIED):
                    product *= value
                else:
                    feature += load_row(basis, 0 * i + pair) * value
                pair += 1
        if fetch(shape, MULTIPLIED):
            feature += product
    return total(feature)


def shifted(place: Values, first: Index) -> Values:
    return place[0] + first, place[1] + first, place[2], place[3]


def activate(feature: Value, softplus: Index, stride: Value) -> Values:
    """The alpha of one stride, and the derivative of its optical depth by the feature."""
    density = maximum(feature, 0.0)
    slope = where(feature > 0.0, 1.0, 0.0)
    if softplus:
        over = feature - SOFTPLUS_SHIFT
        small = exp(-magnitude(over))
        # Series, where adding to 1 would round the answer away.
        density = maximum(over, 0.0) + where(
            small < 0.01, small - 0.5 * small * small, 0.6931471805599453 * log2(1.0 + small)
        )
        slope = where(over > 0.0, 1.0, small) / (1.0 + small)
    depth = density * (THICKNESS * stride)
    return where(depth < 0.01, depth - 0.5 * depth * depth, 1.0 - exp(-depth)), slope * (THICKNESS * stride)


def densest(
    i: Index, group: Index, points: Floats, times: Floats, count: int, shape: Ints, cells: Floats, pairs: Ints,
    basis: Floats, stride: Floats, out: Floats,
) -> None:  # fmt: skip
    """Row program, one group: the greatest alpha over `count` times at points [N, 3]."""
    point = fetch3(points, 3 * i)
    most = blank(i) - 1e9
    for k in range(count):
        most = maximum(most, feature_at(i, point, fetch(times, k), shape, cells, pairs, basis))
    put(out, i, activate(most, fetch(shape, SOFTPLUS), fetch(stride, 0))[0], i >= 0)


def density_backward(
    i: Index, pair: Index, points: Floats, d_features: Floats, shape: Ints, cells: Floats, pairs: Ints, basis: Floats,
    d_cells: Floats, d_basis: Floats,
) -> None:  # fmt: skip
    """Row program, a group for each pair: `feature_at` backward, into `d_cells` and `d_basis` [pairs, COPIES, 16]."""
    adding = fetch(shape, ADDING)
    gradient = blank_row(i) + fetch(d_features, i)
    if fetch(shape, MULTIPLIED):
        for k in unrolled(1, 3):
            gradient *= pair_value(i, pair - pair % 3 + (pair + k) % 3, points, cells, pairs, adding)
    value = pair_backward(i, pair, points, cells, pairs, adding, gradient * load_row(basis, 0 * i + pair), d_cells)
    add_row(d_basis, pair * COPIES + i % COPIES, gradient * value)
