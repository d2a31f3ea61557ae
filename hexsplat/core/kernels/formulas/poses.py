"""Moving a Gaussian by a pose."""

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


def pose_of(poses: Floats, i: Index, moving: int) -> Values:
    o = zeros(i)
    pose = (o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o)
    if moving:
        pose = load_record(poses, i)
    return pose


def turn_of(pose: Values) -> Values:
    return unit_quat((1.0 + pose[TURN], pose[TURN + 1], pose[TURN + 2], pose[TURN + 3]))


def pivot_of(pose: Values) -> Values:
    return pose[PIVOT], pose[PIVOT + 1], pose[PIVOT + 2]


def carry(pose: Values, point: Values) -> Values:
    """Where the pose takes a point, and the arm from the shifted pivot to there."""
    turn, _ = turn_of(pose)
    arm = rotate(turn, minus(point, pivot_of(pose)))
    return plus(plus(pivot_of(pose), arm), (pose[SHIFT], pose[SHIFT + 1], pose[SHIFT + 2])), arm


def quat_of(table: Floats, at: Index) -> Values:
    axis = load3(table, at, QUAT + 1)
    return unit_quat((load(table, at + QUAT * LANES), axis[0], axis[1], axis[2]))


def posed(table: Floats, at: Index, pose: Values) -> Values:
    """A Gaussian's mean, log scales, unit quaternion, logit and first harmonic under the pose."""
    mean, _ = carry(pose, load3(table, at, MEAN))
    turn, _ = turn_of(pose)
    quat, _ = quat_of(table, at)
    return (
        mean,
        plus(load3(table, at, LOG_SCALE), (pose[GROW], pose[GROW], pose[GROW])),
        compose(turn, quat),
        load(table, at + LOGIT * LANES) + pose[FADE],
        plus(load3(table, at, HARMONICS), (pose[TINT], pose[TINT + 1], pose[TINT + 2])),
    )


def bake(i: Index, table: Floats, rows: int, poses: Floats) -> None:
    """Lane program: apply the poses to a table in place."""
    at = column_of(i, rows)
    mean, log_scales, quat, logit, first = posed(table, at, load_record(poses, i))
    store3(table, at, MEAN, mean)
    store3(table, at, LOG_SCALE, log_scales)
    store(table, at + QUAT * LANES, quat[0])
    store3(table, at, QUAT + 1, (quat[1], quat[2], quat[3]))
    store(table, at + LOGIT * LANES, logit)
    store3(table, at, HARMONICS, first)


def rigidity(i: Index, poses: Floats, others: Floats, terms: Floats) -> None:
    """Lane program: replace two poses by the gradient of weight * sqrt(slack² + miss²), `terms` being those two.

    The miss is how far apart the two poses take the other's pivot. The cost grows only linearly with it, so that
    parts which merely touched can come apart.
    """
    pose, other = load_record(poses, i), load_record(others, i)
    expected, arm = carry(pose, pivot_of(other))
    actual, _ = carry(other, pivot_of(other))
    miss = minus(expected, actual)
    force = scaled(miss, fetch(terms, 0) / sqrt(fetch(terms, 1) * fetch(terms, 1) + dot(miss, miss)))
    turn, factor = turn_of(pose)
    d_turn = quat_gradient(turn, factor, cross(arm, force))
    o = zeros(i)
    store_record(
        poses, i, (force[0], force[1], force[2], d_turn[0], d_turn[1], d_turn[2], d_turn[3], o, o, o, o, o, o, o, o, o)
    )
    store_record(others, i, (-force[0], -force[1], -force[2], o, o, o, o, o, o, o, o, o, o, o, o, o))
