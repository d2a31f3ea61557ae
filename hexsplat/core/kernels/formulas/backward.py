"""The backward pass of projection: from what blending summed for each Gaussian to the gradients of its attributes.

`differentiate` hands each gradient on as it is found. `project_backward` writes it down; `project_backward_and_step` gives
it straight to Adam, so that it never reaches memory (as in Faster-GS, Hahlbohm et al. 2026).
"""

from .adam import step_3_rows, step_row
from .deformation import carry, deformation_of, deformed, quat_of, turn_of
from .harmonics import Y0, basis, direction_gradient
from .layout import (
    ABSOLUTE_GRADIENT,
    ANTIALIASED,
    BIRTH,
    BLUR,
    COLOUR,
    CONTRIBUTION,
    EYE,
    FOCAL,
    GRADIENT,
    HARMONICS,
    LANES,
    LOG_DURATION,
    LOG_SCALE,
    LOGIT,
    MEAN,
    NEAR,
    NOW,
    QUAT,
    REACH,
    ROTATION,
    SEEN,
    SIZE,
    STATISTICS,
    SUM_ABSOLUTE,
    SUM_COLOUR,
    SUM_DEPTH,
    SUM_OFFSET,
    SUM_PLAIN,
    SUM_SPREAD,
    SUM_WEIGHT,
    VELOCITY,
)
from .lives import aged, is_brief, is_lasting, life_gradient
from .primitives import (
    Floats,
    Formula,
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
from .projection import THINNEST, Projection, footprint, scales_of, screen_axis
from .vectors import column_of, cross, dot, exp, fetch3, load3, minus, plus, quat_gradient, rotate, scaled, times, unrotate

# `jobs` has the meaning of each part.
Outputs = tuple[int, Floats, Floats, Floats, int]
GradientTable = tuple[Floats, int, Floats]
AdamState = tuple[Floats, Floats, Floats, int]


def screen_axis_gradient(
    view: Floats, axis: int, offset: Values, nearness: Value, forward: Values, d_pixel: Value, d_jacobian: Values
) -> Values:
    """Given what `screen_axis` returned: the gradients at the offset, at that axis of the camera, and at its forward one."""
    _, jacobian, slope, limited = forward
    ahead = fetch3(view, ROTATION + 6)
    focal = fetch(view, FOCAL + axis)
    d_slope = focal * (d_pixel - where(slope == limited, nearness * dot(d_jacobian, ahead), 0.0))
    d_depth = -(d_slope * slope + dot(d_jacobian, jacobian))
    return (
        scaled(plus(scaled(fetch3(view, ROTATION + 3 * axis), d_slope), scaled(ahead, d_depth)), nearness),
        scaled(plus(scaled(offset, d_slope), scaled(d_jacobian, focal)), nearness),
        scaled(minus(scaled(offset, d_depth), scaled(d_jacobian, focal * limited)), nearness),
    )


def footprint_gradient(view: Floats, a: Values, b: Values, conic: Values, inverse: Value, sums: Values) -> Values:
    """At the Gaussian's axes along screen x and y, as `footprint` gives them."""
    qxx, qxy, qyy = conic
    mxx, mxy, myy = sums[SUM_SPREAD], sums[SUM_SPREAD + 1], sums[SUM_SPREAD + 2]
    # With Q the conic and M the spread, the gradient at the covariance is Q M Q / 2.
    qa, qb = plus(scaled(a, qxx), scaled(b, qxy)), plus(scaled(a, qxy), scaled(b, qyy))
    ma, mb = plus(scaled(qa, mxx), scaled(qb, mxy)), plus(scaled(qa, mxy), scaled(qb, myy))
    d_a, d_b = plus(scaled(ma, qxx), scaled(mb, qxy)), plus(scaled(ma, qxy), scaled(mb, qyy))
    if fetch(view, ANTIALIASED) > 0.0:  # ln(alpha) has gained half the log of the sharp determinant over the blurred
        area = cross(a, b)
        by_area = sums[SUM_PLAIN] * (1.0 / (dot(area, area) + THINNEST) - inverse)
        by_length = sums[SUM_PLAIN] * inverse * fetch(view, BLUR)
        d_a = plus(d_a, minus(scaled(cross(b, area), by_area), scaled(a, by_length)))
        d_b = plus(d_b, minus(scaled(cross(area, a), by_area), scaled(b, by_length)))
    return d_a, d_b


def shape_gradient(view: Floats, offset: Values, log_scales: Values, quat: Values, sums: Values) -> Values:
    """Gradients at the mean, the log scales, a small rotation and the camera's three axes; then the two view-space ones."""
    ahead = fetch3(view, ROTATION + 6)
    nearness = 1.0 / maximum(dot(ahead, offset), fetch(view, NEAR))
    across, down = screen_axis(view, 0, offset, nearness), screen_axis(view, 1, offset, nearness)
    scales = scales_of(log_scales)
    a, b, covariance, inverse = footprint(quat, scales, across[1], down[1], fetch(view, BLUR))
    conic = (covariance[2] * inverse, -covariance[1] * inverse, covariance[0] * inverse)

    d_x = conic[0] * sums[SUM_OFFSET] + conic[1] * sums[SUM_OFFSET + 1]
    d_y = conic[1] * sums[SUM_OFFSET] + conic[2] * sums[SUM_OFFSET + 1]
    d_a, d_b = footprint_gradient(view, a, b, conic, inverse, sums)
    d_across, d_down = rotate(quat, times(d_a, scales)), rotate(quat, times(d_b, scales))
    by_x = screen_axis_gradient(view, 0, offset, nearness, across, d_x, d_across)
    by_y = screen_axis_gradient(view, 1, offset, nearness, down, d_y, d_down)

    d_mean = plus(plus(by_x[0], by_y[0]), scaled(ahead, sums[SUM_DEPTH]))
    d_scales = plus(times(d_a, a), times(d_b, b))
    torque = plus(cross(d_across, across[1]), cross(d_down, down[1]))
    d_axes = (by_x[1], by_y[1], plus(plus(by_x[2], by_y[2]), scaled(offset, sums[SUM_DEPTH])))
    half_width, half_height = 0.5 * fetch(view, SIZE), 0.5 * fetch(view, SIZE + 1)
    gradient = sqrt(d_x * d_x * (half_width * half_width) + d_y * d_y * (half_height * half_height))
    absolute_gradient = sums[SUM_ABSOLUTE] * sqrt((conic[0] + conic[2]) * (half_width * half_height))
    return d_mean, d_scales, torque, d_axes, gradient, absolute_gradient


def tally(statistics: Floats, i: Index, row: int, amount: Value) -> None:
    at = column_of(i, STATISTICS) + row * LANES
    store(statistics, at, load(statistics, at) + amount)


def kept(mask: Mask, v: Values) -> Values:
    return where(mask, v[0], 0.0), where(mask, v[1], 0.0), where(mask, v[2], 0.0)


def differentiate(
    i: Index, sums: Values, projection: Projection, outputs: Outputs, skip: Value, dense: int, target: Values,
    take_row: Formula, take_3_rows: Formula,
) -> None:  # fmt: skip
    """Give `target` the gradients of the Gaussians that were blended, or of all if it is `dense`, and write the outputs.

    `skip` is 0, or NaN if the Gaussians and their statistics are to stay as they are.
    """
    table, rows, _drawn, deformations, moving, view, screen, life, _marks, _marked = projection
    harmonics, statistics, d_deformations, d_views, wants_view = outputs
    at = column_of(i, rows)
    splat = load_record(screen, i)
    drift, log_presence = aged(i, table, at, life, fetch(view, NOW))
    tally(statistics, i, SEEN, where(splat[REACH] > skip, exp(log_presence), 0.0))
    blended = sums[SUM_WEIGHT] > skip
    active = sums[SUM_WEIGHT] > skip - dense
    o = zeros(i)
    d_deformation = (o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o)
    if anywhere(active):
        deformation = deformation_of(deformations, i, moving)
        mean, log_scales, quat, logit, _first = deformed(table, at, deformation)
        _mean, arm = carry(deformation, load3(table, at, MEAN))
        offset = minus(plus(mean, drift), fetch3(view, EYE))
        d_mean, d_scales, torque, d_axes, gradient, absolute_gradient = shape_gradient(view, offset, log_scales, quat, sums)
        d_logit = sums[SUM_PLAIN] / (1.0 + exp(logit))
        d_colour = (
            where(splat[COLOUR] > 0.0, sums[SUM_COLOUR], 0.0),
            where(splat[COLOUR + 1] > 0.0, sums[SUM_COLOUR + 1], 0.0),
            where(splat[COLOUR + 2] > 0.0, sums[SUM_COLOUR + 2], 0.0),
        )
        d_first = scaled(d_colour, Y0)
        if harmonics > 1:
            nearness = 1.0 / sqrt(dot(offset, offset))
            direction = scaled(offset, nearness)
            d_direction = direction_gradient(table, at, harmonics, direction, d_colour)
            d_mean = plus(d_mean, scaled(minus(d_direction, scaled(direction, dot(direction, d_direction))), nearness))
        d_mean, d_scales, torque = kept(blended, d_mean), kept(blended, d_scales), kept(blended, torque)
        if wants_view:
            right, down, ahead = kept(blended, d_axes[0]), kept(blended, d_axes[1]), kept(blended, d_axes[2])
            store_record(d_views, i, right + down + ahead + scaled(d_mean, -1.0) + (o, o, o, o))
        lasting = active
        if life:  # a brief Gaussian is seen too seldom to learn how its colour depends on the view
            lasting = active & is_lasting(table, at, life)
        if (harmonics > 1) & anywhere(lasting):
            values = basis(scaled(offset, 1.0 / sqrt(dot(offset, offset))))
            for k in range(1, harmonics):  # unrolled, it would take Triton a minute to compile
                take_3_rows(target, HARMONICS + 3 * k, scaled(d_colour, pick(values, k - 1)), lasting)

        turn, turn_factor = turn_of(deformation)
        rest, rest_factor = quat_of(table, at)
        d_quat = quat_gradient(rest, rest_factor, unrotate(turn, torque))
        take_3_rows(target, MEAN, unrotate(turn, d_mean), active)
        take_3_rows(target, LOG_SCALE, d_scales, active)
        take_row(target, QUAT, d_quat[0], active)
        take_3_rows(target, QUAT + 1, (d_quat[1], d_quat[2], d_quat[3]), active)
        take_row(target, LOGIT, d_logit, active)
        take_3_rows(target, HARMONICS, d_first, active)
        if life:
            brief = active & is_brief(table, at, life)
            if anywhere(brief):
                d_birth, d_duration, d_velocity = life_gradient(table, at, life, fetch(view, NOW), d_mean, sums[SUM_PLAIN])
                take_row(target, life + BIRTH, d_birth, brief)
                take_row(target, life + LOG_DURATION, d_duration, brief)
                take_3_rows(target, life + VELOCITY, d_velocity, brief)

        tally(statistics, i, GRADIENT, where(blended, gradient, 0.0))
        tally(statistics, i, ABSOLUTE_GRADIENT, where(blended, absolute_gradient, 0.0))
        contribution_at = column_of(i, STATISTICS) + CONTRIBUTION * LANES
        contribution = sums[SUM_WEIGHT] / (fetch(view, SIZE) * fetch(view, SIZE + 1))
        store(statistics, contribution_at, maximum(load(statistics, contribution_at), contribution))

        d_turn = quat_gradient(turn, turn_factor, plus(torque, cross(arm, d_mean)))
        d_grow = d_scales[0] + d_scales[1] + d_scales[2]
        d_deformation = (
            d_mean[0], d_mean[1], d_mean[2], d_turn[0], d_turn[1], d_turn[2], d_turn[3], d_grow,
            d_logit, d_first[0], d_first[1], d_first[2], o, o, o, o,
        )  # fmt: skip
    if moving:
        store_record(d_deformations, i, d_deformation)


def write_row(target: Values, row: int, gradient: Value, active: Mask) -> None:
    d_table, column = target
    store(d_table, column + row * LANES, where(active, gradient, 0.0))


def write_3_rows(target: Values, row: int, gradient: Values, active: Mask) -> None:
    write_row(target, row, gradient[0], active)
    write_row(target, row + 1, gradient[1], active)
    write_row(target, row + 2, gradient[2], active)


def project_backward(i: Index, sums: Values, projection: Projection, outputs: Outputs, gradients: GradientTable) -> None:
    d_table, d_rows, skip = gradients
    target = (d_table, column_of(i, d_rows))
    differentiate(i, sums, projection, outputs, fetch(skip, 0), 0, target, write_row, write_3_rows)


def project_backward_and_step(i: Index, sums: Values, projection: Projection, outputs: Outputs, state: AdamState) -> None:
    exp_avg, exp_avg_sq, rates, dense = state
    target = ((projection[0], exp_avg, exp_avg_sq), column_of(i, projection[1]), rates)
    differentiate(i, sums, projection, outputs, 0.0 * fetch(rates, 0), dense, target, step_row, step_3_rows)
