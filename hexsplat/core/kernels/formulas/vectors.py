"""Scalars, 3-vectors and wxyz quaternions."""

from .layout import LANES, LOG2_E
from .primitives import Floats, Index, Value, Values, exp2, fetch, load, maximum, minimum, sqrt, store


def clamp(x: Value, low: Value, high: Value) -> Value:
    return minimum(maximum(x, low), high)


def exp(x: Value) -> Value:
    return exp2(clamp(x * LOG2_E, -100.0, 100.0))


def dot(a: Values, b: Values) -> Value:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Values, b: Values) -> Values:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def plus(a: Values, b: Values) -> Values:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def minus(a: Values, b: Values) -> Values:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def times(a: Values, b: Values) -> Values:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def scaled(a: Values, k: Value) -> Values:
    return a[0] * k, a[1] * k, a[2] * k


def unit_quat(q: Values) -> Values:
    """The unit quaternion, and the factor that made it so."""
    k = 1.0 / sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3] + 1e-30)
    return (q[0] * k, q[1] * k, q[2] * k, q[3] * k), k


def compose(p: Values, q: Values) -> Values:
    """The Hamilton product: turn by `q`, then by `p`."""
    u = (p[1], p[2], p[3])
    v = (q[1], q[2], q[3])
    axis = plus(plus(scaled(v, p[0]), scaled(u, q[0])), cross(u, v))
    return p[0] * q[0] - dot(u, v), axis[0], axis[1], axis[2]


def rotate(q: Values, v: Values) -> Values:
    axis = (q[1], q[2], q[3])
    twice = scaled(cross(axis, v), 2.0)
    return plus(plus(v, scaled(twice, q[0])), cross(axis, twice))


def unrotate(q: Values, v: Values) -> Values:
    return rotate((-q[0], q[1], q[2], q[3]), v)


def quat_gradient(unit: Values, factor: Value, torque: Values) -> Values:
    """The gradient at the argument of `unit_quat`, from that at a small further rotation vector."""
    t = scaled(torque, 2.0 * factor)
    return compose((factor * 0.0, t[0], t[1], t[2]), unit)


def fetch3(array: Floats, at: Index) -> Values:
    return fetch(array, at), fetch(array, at + 1), fetch(array, at + 2)


def linear(array: Floats, at: int, v: Values) -> Values:
    """The first three columns of the 3×4 matrix that starts at `at`, times a vector."""
    return dot(fetch3(array, at), v), dot(fetch3(array, at + 4), v), dot(fetch3(array, at + 8), v)


def affine(array: Floats, at: int, p: Values) -> Values:
    return plus(linear(array, at, p), (fetch(array, at + 3), fetch(array, at + 7), fetch(array, at + 11)))


def column_of(i: Index, rows: int) -> Index:
    """Where Gaussian i's first row is in a table."""
    return i // LANES * (rows * LANES) + i % LANES


def load3(table: Floats, at: Index, row: int) -> Values:
    first = at + row * LANES
    return load(table, first), load(table, first + LANES), load(table, first + 2 * LANES)


def store3(table: Floats, at: Index, row: int, v: Values) -> None:
    first = at + row * LANES
    store(table, first, v[0])
    store(table, first + LANES, v[1])
    store(table, first + 2 * LANES, v[2])
