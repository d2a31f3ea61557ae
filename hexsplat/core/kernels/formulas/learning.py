"""Projection backward, fused with Adam: the gradients of a Gaussian's values never reach memory."""

from .adam import descend, descend3
from .harmonics import Y0, basis, direction_gradient
from .layout import (
    COLOUR,
    COVER,
    EYE,
    FOCAL,
    HARMONICS,
    LANES,
    LOG_SCALE,
    LOGIT,
    MEAN,
    NEAR,
    PULL,
    QUAT,
    RATE_COLOUR,
    RATE_HARMONICS,
    RATE_LOGIT,
    RATE_MEAN,
    RATE_QUAT,
    RATE_SCALE,
    REACH,
    ROTATION,
    SEEN,
    SIZE,
    STATISTICS,
    STRAIN,
    SUM_ABSOLUTE,
    SUM_COLOUR,
    SUM_OFFSET,
    SUM_PLAIN,
    SUM_SPREAD,
    SUM_WEIGHT,
)
from .poses import carry, pose_of, posed, quat_of, turn_of
from .primitives import (
    Floats,
    Index,
    Mask,
    Value,
    Values,
    anywhere,
    fetch,
    load,
    load_record,
    maximum,
    pick,
    sqrt,
    store,
    store_record,
    where,
    zeros,
)
from .projection import footprint, scales_of, screen_axis
from .vectors import (
    column_of,
    cross,
    dot,
    exp,
    fetch3,
    load3,
    minus,
    plus,
    quat_gradient,
    rotate,
    scaled,
    times,
    unrotate,
)


def screen_axis_gradient(
    view: Floats, axis: int, nearness: Value, forward: Values, d_pixel: Value, d_jacobian: Values
) -> Values:
    """The gradient at the offset, given what `screen_axis` returned."""
    _, jacobian, slope, limited = forward
    ahead, focal = fetch3(view, ROTATION + 6), fetch(view, FOCAL + axis)
    d_slope = focal * (d_pixel - where(slope == limited, nearness * dot(d_jacobian, ahead), 0.0))
    d_depth = -(d_slope * slope + dot(d_jacobian, jacobian))
    return scaled(plus(scaled(fetch3(view, ROTATION + 3 * axis), d_slope), scaled(ahead, d_depth)), nearness)


def shape_gradient(view: Floats, offset: Values, log_scales: Values, quat: Values, sums: Values) -> Values:
    """Gradients at the mean, the log scales and a small rotation; then PULL and STRAIN."""
    nearness = 1.0 / maximum(dot(fetch3(view, ROTATION + 6), offset), fetch(view, NEAR))
    across, down = screen_axis(view, 0, offset, nearness), screen_axis(view, 1, offset, nearness)
    scales = scales_of(log_scales)
    a, b, covariance, inverse = footprint(quat, scales, across[1], down[1])
    qxx, qxy, qyy = covariance[2] * inverse, -covariance[1] * inverse, covariance[0] * inverse
    dx = qxx * sums[SUM_OFFSET] + qxy * sums[SUM_OFFSET + 1]
    dy = qxy * sums[SUM_OFFSET] + qyy * sums[SUM_OFFSET + 1]

    # With Q the inverse covariance and M the spread, the gradient at the covariance is Q M Q / 2.
    mxx, mxy, myy = sums[SUM_SPREAD], sums[SUM_SPREAD + 1], sums[SUM_SPREAD + 2]
    qa, qb = plus(scaled(a, qxx), scaled(b, qxy)), plus(scaled(a, qxy), scaled(b, qyy))
    ma, mb = plus(scaled(qa, mxx), scaled(qb, mxy)), plus(scaled(qa, mxy), scaled(qb, myy))
    d_a, d_b = plus(scaled(ma, qxx), scaled(mb, qxy)), plus(scaled(ma, qxy), scaled(mb, qyy))
    d_across, d_down = rotate(quat, times(d_a, scales)), rotate(quat, times(d_b, scales))

    half_width, half_height = 0.5 * fetch(view, SIZE), 0.5 * fetch(view, SIZE + 1)
    return (
        plus(
            screen_axis_gradient(view, 0, nearness, across, dx, d_across),
            screen_axis_gradient(view, 1, nearness, down, dy, d_down),
        ),
        plus(times(d_a, a), times(d_b, b)),
        plus(cross(d_across, across[1]), cross(d_down, down[1])),
        sqrt(dx * dx * (half_width * half_width) + dy * dy * (half_height * half_height)),
        sums[SUM_ABSOLUTE] * sqrt((qxx + qyy) * (half_width * half_height)),
    )


def learn_harmonics(
    state: Values, at: Index, count: int, offset: Values, d_colour: Values, rate: Value, active: Mask
) -> Values:
    """Step harmonics 1 to count - 1, and return the gradient that reaches the mean through the view direction."""
    nearness = 1.0 / sqrt(dot(offset, offset))
    direction = scaled(offset, nearness)
    d_direction = direction_gradient(state[0], at, count, direction, d_colour)
    values = basis(direction)
    for k in range(1, count):  # unrolled, it would take Triton a minute to compile
        descend3(state, at, HARMONICS + 3 * k, scaled(d_colour, pick(values, k - 1)), rate, active)
    return scaled(minus(d_direction, scaled(direction, dot(direction, d_direction))), nearness)


def tally(statistics: Floats, i: Index, row: int, amount: Value) -> None:
    at = column_of(i, STATISTICS) + row * LANES
    store(statistics, at, load(statistics, at) + amount)


def kept(mask: Mask, v: Values) -> Values:
    return where(mask, v[0], 0.0), where(mask, v[1], 0.0), where(mask, v[2], 0.0)


def learn(
    i: Index,
    sums: Values,
    state: Values,
    rows: int,
    harmonics: int,
    poses: Floats,
    moving: int,
    view: Floats,
    screen: Floats,
    rates: Floats,
    everyone: int,
    statistics: Floats,
    d_poses: Floats,
) -> None:
    """Step the Gaussians that were blended (or `everyone`), note their statistics, write their poses' gradients.

    Rates of NaN leave the Gaussians and the statistics as they are.
    """
    at = column_of(i, rows)
    splat = load_record(screen, i)
    gate = 0.0 * fetch(rates, RATE_MEAN)
    tally(statistics, i, SEEN, where(splat[REACH] > gate, 1.0, 0.0))
    blended = sums[SUM_WEIGHT] > gate
    active = sums[SUM_WEIGHT] > gate - everyone
    o = zeros(i)
    d_pose = (o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o)
    if anywhere(active):
        pose = pose_of(poses, i, moving)
        mean, log_scales, quat, logit, _first = posed(state[0], at, pose)
        _mean, arm = carry(pose, load3(state[0], at, MEAN))
        offset = minus(mean, fetch3(view, EYE))
        d_mean, d_scales, torque, pull, strain = shape_gradient(view, offset, log_scales, quat, sums)
        d_logit = sums[SUM_PLAIN] / (1.0 + exp(logit))
        d_colour = (
            where(splat[COLOUR] > 0.0, sums[SUM_COLOUR], 0.0),
            where(splat[COLOUR + 1] > 0.0, sums[SUM_COLOUR + 1], 0.0),
            where(splat[COLOUR + 2] > 0.0, sums[SUM_COLOUR + 2], 0.0),
        )
        if harmonics > 1:
            rate = fetch(rates, RATE_HARMONICS)
            d_mean = plus(d_mean, learn_harmonics(state, at, harmonics, offset, d_colour, rate, active))
        d_mean, d_scales, torque = kept(blended, d_mean), kept(blended, d_scales), kept(blended, torque)
        d_first = scaled(d_colour, Y0)

        turn, turn_factor = turn_of(pose)
        rest, rest_factor = quat_of(state[0], at)
        d_quat = quat_gradient(rest, rest_factor, unrotate(turn, torque))
        descend3(state, at, MEAN, unrotate(turn, d_mean), fetch(rates, RATE_MEAN), active)
        descend3(state, at, LOG_SCALE, d_scales, fetch(rates, RATE_SCALE), active)
        descend(state, at + QUAT * LANES, d_quat[0], fetch(rates, RATE_QUAT), active)
        descend3(state, at, QUAT + 1, (d_quat[1], d_quat[2], d_quat[3]), fetch(rates, RATE_QUAT), active)
        descend(state, at + LOGIT * LANES, d_logit, fetch(rates, RATE_LOGIT), active)
        descend3(state, at, HARMONICS, d_first, fetch(rates, RATE_COLOUR), active)

        tally(statistics, i, PULL, where(blended, pull, 0.0))
        tally(statistics, i, STRAIN, where(blended, strain, 0.0))
        cover_at = column_of(i, STATISTICS) + COVER * LANES
        cover = sums[SUM_WEIGHT] / (fetch(view, SIZE) * fetch(view, SIZE + 1))
        store(statistics, cover_at, maximum(load(statistics, cover_at), cover))

        d_turn = quat_gradient(turn, turn_factor, plus(torque, cross(arm, d_mean)))
        d_grow = d_scales[0] + d_scales[1] + d_scales[2]
        d_pose = (
            d_mean[0], d_mean[1], d_mean[2], d_turn[0], d_turn[1], d_turn[2], d_turn[3], d_grow,
            d_logit, d_first[0], d_first[1], d_first[2], o, o, o, o,
        )  # fmt: skip
    if moving:
        store_record(d_poses, i, d_pose)
