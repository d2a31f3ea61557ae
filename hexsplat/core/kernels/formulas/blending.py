"""One projected Gaussian over some pixels, front to back in both directions of differentiation."""

from .layout import CENTRE, COLOUR, CONIC, DEPTH, LOG_MAX_ALPHA, LOG_MIN_ALPHA, LOG_OPACITY, MIN_TRANSMITTANCE
from .primitives import Floats, Index, Mask, Value, Values, exp2, fetch, magnitude, minimum, reciprocal, where
from .vectors import dot, plus, scaled


def fetch_splat(screen: Floats, at: Index) -> Values:
    """The record that starts at float `at`, for all lanes. Values that go unused are never loaded."""
    return (
        fetch(screen, at), fetch(screen, at + 1), fetch(screen, at + 2), fetch(screen, at + 3),
        fetch(screen, at + 4), fetch(screen, at + 5), fetch(screen, at + 6), fetch(screen, at + 7),
        fetch(screen, at + 8), fetch(screen, at + 9), fetch(screen, at + 10), fetch(screen, at + 11),
        fetch(screen, at + 12), fetch(screen, at + 13), fetch(screen, at + 14),
    )  # fmt: skip


def colour_of(splat: Values) -> Values:
    return splat[COLOUR], splat[COLOUR + 1], splat[COLOUR + 2]


def still_open(transmittance: Value) -> Mask:
    return transmittance > MIN_TRANSMITTANCE


def alpha_at(splat: Values, x: Value, y: Value, transmittance: Value) -> Value:
    dx, dy = x - splat[CENTRE], y - splat[CENTRE + 1]
    power = (splat[CONIC] * dx + splat[CONIC + 1] * dy) * dx + (splat[CONIC + 2] * dy * dy + splat[LOG_OPACITY])
    return where((power >= LOG_MIN_ALPHA) & still_open(transmittance), exp2(minimum(power, LOG_MAX_ALPHA)), 0.0)


def blend(splat: Values, x: Value, y: Value, transmittance: Value, colour: Values) -> Values:
    """The transmittance and the colour gathered after this Gaussian, and its weight."""
    weight = alpha_at(splat, x, y, transmittance) * transmittance
    return transmittance - weight, plus(colour, scaled(colour_of(splat), weight)), weight


def weight_gradient(splat: Values, d_alpha: Value, d_depth: Value) -> Value:
    """What the gradients at a pixel's alpha and weighted sum of depths add to that at a Gaussian's blend weight."""
    return d_alpha + splat[DEPTH] * d_depth


def blend_backward(
    splat: Values, x: Value, y: Value, transmittance: Value, behind: Value, d_colour: Values, d_weight: Value, sums: Values
) -> Values:
    """`transmittance`, `behind` and the first eleven `sums` after this Gaussian, and its weight.

    `behind` starts as the finished pixel, background included, dotted with its gradient, and loses each Gaussian's share in
    turn. `d_weight` is from `weight_gradient`, or -0.0, whose addition compiles to nothing. As in the paper's code, the
    gradient passes through the cap at MAX_ALPHA.
    """
    alpha = alpha_at(splat, x, y, transmittance)
    weight = alpha * transmittance
    own = (dot(colour_of(splat), d_colour) + d_weight) * weight
    behind = behind - own
    g = own - behind * (alpha * reciprocal(1.0 - alpha))
    dx, dy = x - splat[CENTRE], y - splat[CENTRE + 1]
    gx, gy = g * dx, g * dy
    sums = (
        sums[0] + gx,
        sums[1] + gy,
        sums[2] + gx * dx,
        sums[3] + gx * dy,
        sums[4] + gy * dy,
        sums[5] + g,
        sums[6] + weight * d_colour[0],
        sums[7] + weight * d_colour[1],
        sums[8] + weight * d_colour[2],
        sums[9] + magnitude(g),
        sums[10] + weight,
    )
    return transmittance - weight, behind, sums, weight
