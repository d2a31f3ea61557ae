"""Moving a Gaussian by a deformation: a rigid motion about a pivot, and changes of size, opacity and colour."""

from .layout import FADE, GROW, HARMONICS, LANES, LOG_SCALE, LOGIT, MEAN, PIVOT, QUAT, SHIFT, TINT, TURN
from .primitives import Floats, Index, Values, fetch, load, load_record, sqrt, store, store_record, zeros
from .vectors import (
    column_of,
    compose,
    cross,
    dot,
    load3,
    minus,
    plus,
    quat_gradient,
    rotate,
    scaled,
    store3,
    unit_quat,
)


def deformation_of(deformations: Floats, i: Index, moving: int) -> Values:
    o = zeros(i)
    deformation = (o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o)
    if moving:
        deformation = load_record(deformations, i)
    return deformation


def turn_of(deformation: Values) -> Values:
    return unit_quat((1.0 + deformation[TURN], deformation[TURN + 1], deformation[TURN + 2], deformation[TURN + 3]))


def pivot_of(deformation: Values) -> Values:
    return deformation[PIVOT], deformation[PIVOT + 1], deformation[PIVOT + 2]


def carry(deformation: Values, point: Values) -> Values:
    """Where the deformation takes a point, and the arm from the shifted pivot to there."""
    turn, _ = turn_of(deformation)
    arm = rotate(turn, minus(point, pivot_of(deformation)))
    return plus(plus(pivot_of(deformation), arm), (deformation[SHIFT], deformation[SHIFT + 1], deformation[SHIFT + 2])), arm


def quat_of(table: Floats, at: Index) -> Values:
    axis = load3(table, at, QUAT + 1)
    return unit_quat((load(table, at + QUAT * LANES), axis[0], axis[1], axis[2]))


def deformed(table: Floats, at: Index, deformation: Values) -> Values:
    """A Gaussian's mean, log scales, unit quaternion, logit and first harmonic under the deformation."""
    mean, _ = carry(deformation, load3(table, at, MEAN))
    turn, _ = turn_of(deformation)
    quat, _ = quat_of(table, at)
    return (
        mean,
        plus(load3(table, at, LOG_SCALE), (deformation[GROW], deformation[GROW], deformation[GROW])),
        compose(turn, quat),
        load(table, at + LOGIT * LANES) + deformation[FADE],
        plus(load3(table, at, HARMONICS), (deformation[TINT], deformation[TINT + 1], deformation[TINT + 2])),
    )


def bake(i: Index, table: Floats, rows: int, deformations: Floats) -> None:
    """Lane program: apply the deformations to a table in place."""
    at = column_of(i, rows)
    mean, log_scales, quat, logit, first = deformed(table, at, load_record(deformations, i))
    store3(table, at, MEAN, mean)
    store3(table, at, LOG_SCALE, log_scales)
    store(table, at + QUAT * LANES, quat[0])
    store3(table, at, QUAT + 1, (quat[1], quat[2], quat[3]))
    store(table, at + LOGIT * LANES, logit)
    store3(table, at, HARMONICS, first)


def rigidity(i: Index, deformations: Floats, others: Floats, terms: Floats) -> None:
    """Lane program: replace two deformations by the gradient of weight * sqrt(slack² + miss²), `terms` being those two.

    The miss is how far apart the two deformations take the other's pivot. The cost grows only linearly with it, so that
    parts which merely touched can come apart.
    """
    deformation, other = load_record(deformations, i), load_record(others, i)
    expected, arm = carry(deformation, pivot_of(other))
    actual, _ = carry(other, pivot_of(other))
    miss = minus(expected, actual)
    force = scaled(miss, fetch(terms, 0) / sqrt(fetch(terms, 1) * fetch(terms, 1) + dot(miss, miss)))
    turn, factor = turn_of(deformation)
    d_turn = quat_gradient(turn, factor, cross(arm, force))
    o = zeros(i)
    store_record(
        deformations,
        i,
        (force[0], force[1], force[2], d_turn[0], d_turn[1], d_turn[2], d_turn[3], o, o, o, o, o, o, o, o, o),
    )
    store_record(others, i, (-force[0], -force[1], -force[2], o, o, o, o, o, o, o, o, o, o, o, o, o))
