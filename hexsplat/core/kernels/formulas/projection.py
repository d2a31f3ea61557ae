"""From a Gaussian in the world to an ellipse on the screen, by the local affine approximation of Zwicker et al. 2001."""

from .deformation import deformation_of, deformed
from .harmonics import shade
from .layout import (
    ANTIALIASED,
    BLUR,
    CHORD,
    CROP,
    DELETED,
    EDITS,
    EYE,
    FOCAL,
    HARDNESS,
    LANES,
    LOG2_E,
    LOG_MIN_ALPHA,
    MARGIN,
    MARKS,
    MAX_REACH,
    NEAR,
    NOW,
    PRINCIPAL,
    REACH,
    ROTATION,
    SELECTED,
    SIZE,
    SLOPE,
    TINTING,
    TIP,
)
from .lives import aged, is_present
from .primitives import (
    Floats,
    Index,
    Value,
    Values,
    anywhere,
    fetch,
    floor,
    load,
    log2,
    magnitude,
    maximum,
    sqrt,
    store_record,
    where,
)
from .vectors import affine, clamp, column_of, cross, dot, exp, fetch3, minus, plus, scaled, times, unrotate

Projection = tuple[Floats, int, int, Floats, int, Floats, Floats, int, Floats, int]  # the `arguments` of a `jobs.Drawing`
THINNEST = 1e-12  # added to a footprint's determinant, which is zero for a disc seen edge on


def screen_axis(view: Floats, axis: int, offset: Values, nearness: Value) -> Values:
    """Along one screen axis: the pixel coordinate of a point `offset` from the eye, the coordinate's Jacobian as
    limited by MARGIN, the point's slope from the optical axis, and that slope as limited."""
    focal, principal, size = fetch(view, FOCAL + axis), fetch(view, PRINCIPAL + axis), fetch(view, SIZE + axis)
    sideways = fetch3(view, ROTATION + 3 * axis)
    slope = dot(sideways, offset) * nearness
    limited = clamp(slope, (-MARGIN * size - principal) / focal, ((1.0 + MARGIN) * size - principal) / focal)
    jacobian = scaled(minus(sideways, scaled(fetch3(view, ROTATION + 6), limited)), focal * nearness)
    return focal * slope + principal, jacobian, slope, limited


def footprint(quat: Values, scales: Values, across: Values, down: Values, blur: Value) -> Values:
    """The Gaussian's axes along screen x and y; the blurred covariance xx, xy, yy; one over its determinant."""
    a, b = times(unrotate(quat, across), scales), times(unrotate(quat, down), scales)
    xx = dot(a, a) + blur
    yy = dot(b, b) + blur
    area = cross(a, b)
    # xx yy - xy² would cancel to nothing for a needle.
    return a, b, (xx, dot(a, b), yy), 1.0 / (dot(area, area) + blur * (xx + yy - blur))


def scales_of(log_scales: Values) -> Values:
    return exp(log_scales[0]), exp(log_scales[1]), exp(log_scales[2])


def any_present(i: Index, projection: Projection) -> bool:
    """If none of a program's Gaussians is, they need be neither projected nor differentiated."""
    return anywhere(is_present(i, projection[0], projection[1], projection[7], fetch(projection[5], NOW)))


def project(i: Index, projection: Projection) -> Values:
    """Write each Gaussian's record to `screen`, and return its centre, reach and depth."""
    table, rows, harmonics, deformations, moving, view, screen, life, marks, marked = projection
    at = column_of(i, rows)
    mean, log_scales, quat, logit, first = deformed(table, at, deformation_of(deformations, i, moving))
    drift, log_presence = aged(i, table, at, life, fetch(view, NOW))
    mean = plus(mean, drift)
    offset = minus(mean, fetch3(view, EYE))
    depth = dot(fetch3(view, ROTATION + 6), offset)
    nearness = 1.0 / maximum(depth, fetch(view, NEAR))
    x, across, _, _ = screen_axis(view, 0, offset, nearness)
    y, down, _, _ = screen_axis(view, 1, offset, nearness)
    a, b, covariance, inverse = footprint(quat, scales_of(log_scales), across, down, fetch(view, BLUR))
    xx, xy, yy = covariance

    log_opacity = fetch(view, HARDNESS) + LOG2_E * log_presence - log2(1.0 + exp(-logit))
    if fetch(view, ANTIALIASED) > 0.0:  # the blur is to spread a footprint, and not to add to it (Yu et al. 2024)
        area = cross(a, b)
        log_opacity += 0.5 * log2((dot(area, area) + THINNEST) * inverse)
    # The box ends where alpha does, which depends on the opacity (Speedy-Splat, Hanson et al. 2025).
    level = maximum(log_opacity - LOG_MIN_ALPHA, 0.0) * (2.0 / LOG2_E)
    wide, high = sqrt(level * xx), sqrt(level * yy)
    half_width, half_height = 0.5 * fetch(view, SIZE), 0.5 * fetch(view, SIZE + 1)
    # Each test is false for NaN, so a broken Gaussian is never drawn.
    visible = (depth > fetch(view, NEAR)) & (level > 0.0) & (wide + high < MAX_REACH)
    visible = visible & (magnitude(x - half_width) < half_width + wide)
    visible = visible & (magnitude(y - half_height) < half_height + high)
    boxed = affine(view, CROP, mean)
    visible = visible & (
        maximum(maximum(magnitude(boxed[0] - 0.5), magnitude(boxed[1] - 0.5)), magnitude(boxed[2] - 0.5)) <= 0.5
    )
    if marked:
        deleted = load(marks, column_of(i, MARKS) + DELETED * LANES)
        visible = visible & ((deleted - 0.5) * (deleted - 0.5 - fetch(view, EDITS)) > 0.0)  # never, or since undone
    x, y = where(visible, x, 0.0), where(visible, y, 0.0)
    wide, high = where(visible, wide, -MAX_REACH), where(visible, high, -MAX_REACH)

    colour = first
    if anywhere(visible):
        colour = shade(table, at, harmonics, first, scaled(offset, 1.0 / sqrt(dot(offset, offset))))
    if marked:
        tint = fetch(view, TINTING) * load(marks, column_of(i, MARKS) + SELECTED * LANES)
        colour = plus(scaled(colour, 1.0 - tint), (tint, 0.75 * tint, 0.0 * tint))
    k = LOG2_E * inverse
    store_record(
        screen,
        i,
        (
            x,
            y,
            -0.5 * k * yy,
            k * xy,
            -0.5 * k * xx,
            log_opacity,
            maximum(colour[0], 0.0),
            maximum(colour[1], 0.0),
            maximum(colour[2], 0.0),
            depth,
            wide,
            high,
            xy / yy,
            sqrt(level / (yy * inverse)),
            xy / xx * wide,
        ),
    )
    return x, y, wide, high, depth


def span(splat: Values, top: Value, bottom: Value) -> Values:
    """The least and greatest dx of a projected Gaussian where top <= dy <= bottom; reversed if it misses.

    With it only the tiles that the ellipse touches are blended, as by Speedy-Splat's AccuTile.
    """
    high = splat[REACH + 1]
    flat = 1.0 / (high * high)
    left_at, right_at = clamp(-splat[TIP], top, bottom), clamp(splat[TIP], top, bottom)
    left = splat[SLOPE] * left_at - splat[CHORD] * sqrt(maximum(1.0 - left_at * left_at * flat, 0.0))
    right = splat[SLOPE] * right_at + splat[CHORD] * sqrt(maximum(1.0 - right_at * right_at * flat, 0.0))
    return left, where((top <= high) & (bottom >= -high), right, -MAX_REACH)


def cell_range(low: Value, high: Value, size: Value, cells: Value) -> Values:
    """First and one past last of the cells, `size` pixels each, with a pixel centre from `low` to `high`."""
    first = clamp(floor(-floor(0.5 - low) * (1.0 / size)), 0.0, cells)
    return first, clamp(floor((high - 0.5) * (1.0 / size)) + 1.0, first, cells)
