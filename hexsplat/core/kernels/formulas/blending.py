"""One projected Gaussian over some pixels, front to back in both directions of differentiation."""

from .layout import CENTRE, COLOUR, FALLOFF, LOG_MAX_ALPHA, LOG_MIN_ALPHA, LOG_OPACITY, MIN_LIGHT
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


def still_open(light: Value) -> Mask:
    return light > MIN_LIGHT


def alpha_at(splat: Values, x: Value, y: Value, light: Value) -> Value:
    dx, dy = x - splat[CENTRE], y - splat[CENTRE + 1]
    power = (splat[FALLOFF] * dx + splat[FALLOFF + 1] * dy) * dx + (splat[FALLOFF + 2] * dy * dy + splat[LOG_OPACITY])
    return where((power >= LOG_MIN_ALPHA) & still_open(light), exp2(minimum(power, LOG_MAX_ALPHA)), 0.0)


def blend(splat: Values, x: Value, y: Value, light: Value, colour: Values) -> Values:
    """The light let through and the colour gathered after this Gaussian, and its weight."""
    weight = alpha_at(splat, x, y, light) * light
    return light - weight, plus(colour, scaled(colour_of(splat), weight)), weight


def unblend(splat: Values, x: Value, y: Value, light: Value, behind: Value, d_colour: Values, sums: Values) -> Values:
    """`light`, `behind` and `sums` after this Gaussian.

    `behind` starts as the finished colour, background included, dotted with its gradient, and loses each Gaussian's
    share in turn. As in the paper's code, the gradient passes through the cap at MAX_ALPHA.
    """
    alpha = alpha_at(splat, x, y, light)
    weight = alpha * light
    own = dot(colour_of(splat), d_colour) * weight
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
    return light - weight, behind, sums
