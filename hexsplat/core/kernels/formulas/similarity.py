"""L1 and SSIM between a picture x and a photo y, and their gradient at x.

Outside the picture and under a mask both are zero, and SSIM is not counted there, so a mask is the same as a crop.
"""

from math import exp

from .primitives import Floats, Mask, Value, Values, fetch, magnitude, where
from .vectors import clamp

# In the array of terms; the first and last have 3 values.
TERM_BACKGROUND, TERM_L1, TERM_SSIM, TERM_STEEPNESS, TERM_GAIN = 0, 3, 4, 5, 6
HALO = 5  # the window is 11 pixels wide, a Gaussian of deviation 1.5
W0, W1, W2, W3, W4, W5 = (exp(-k * k / 4.5) / sum(exp(-j * j / 4.5) for j in range(-5, 6)) for k in range(6))
MEAN_FLOOR = 0.01**2
VARIANCE_FLOOR = 0.03**2
AS_GOOD_AS_EQUAL = 1e-6  # what rounding leaves between equal colours; it must not count as a sign


def is_heeded(level: Value, alpha_level: Value) -> Mask:
    """Not white with no alpha, which is how `scenes.images` marks what a mask hides."""
    return level - alpha_level < 254.5


def over(level: Value, alpha_level: Value, gain: Value, background: Value) -> Value:
    """A channel of a photo with straight alpha, both from 0 to 255, over a background."""
    return background + (level * (gain * (1.0 / 255.0)) - background) * (alpha_level * (1.0 / 255.0))


def huber_slope(error: Value, terms: Floats) -> Value:
    """Within one over the steepness of zero, |error| is rounded to a parabola (Huber 1964)."""
    return where(magnitude(error) > AS_GOOD_AS_EQUAL, clamp(error * fetch(terms, TERM_STEEPNESS), -1.0, 1.0), 0.0)


def huber(error: Value, terms: Floats) -> Value:
    slope = huber_slope(error, terms)
    return slope * (error - slope * (0.5 / fetch(terms, TERM_STEEPNESS)))


def window(v: Values) -> Value:
    """The blur of 11 neighbours."""
    near = W0 * v[5] + W1 * (v[4] + v[6]) + W2 * (v[3] + v[7])
    return near + (W3 * (v[2] + v[8]) + W4 * (v[1] + v[9]) + W5 * (v[0] + v[10]))


def no_rows(o: Value) -> Values:
    return o, o, o, o, o, o, o, o, o, o


def push_row(partial: Values, v: Value) -> Values:
    """Blur down a column a row at a time: the finished value five rows up, and the ten sums still unfinished."""
    return partial[0] + W5 * v, (
        partial[1] + W4 * v,
        partial[2] + W3 * v,
        partial[3] + W2 * v,
        partial[4] + W1 * v,
        partial[5] + W0 * v,
        partial[6] + W1 * v,
        partial[7] + W2 * v,
        partial[8] + W3 * v,
        partial[9] + W4 * v,
        W5 * v,
    )


def moments(x: Value, y: Value) -> Values:
    """Four maps are enough, and the last, being small where x is near y, loses nothing to cancellation."""
    return x, y, x * x + y * y, (x - y) * (x - y)


def ssim(blurred: Values) -> Values:
    """SSIM from the blurred `moments`, and its derivatives by the first, third and fourth of them."""
    x, y, squares, errors = blurred
    gap = x - y
    brightness = x * x + y * y
    by_means = 1.0 / (brightness + MEAN_FLOOR)
    by_variances = 1.0 / (squares - brightness + VARIANCE_FLOOR)
    unlike_means = gap * gap * by_means
    unlike_detail = (errors - gap * gap) * by_variances
    means, detail = 1.0 - unlike_means, 1.0 - unlike_detail
    d_errors = -means * by_variances
    d_x = 2.0 * (detail * by_means * (x * unlike_means - gap) - d_errors * (gap - x * unlike_detail))
    return means * detail, (d_x, -d_errors * unlike_detail, d_errors)


def loss_gradient(x: Value, y: Value, blurred: Values, terms: Floats) -> Value:
    """The gradient of `huber` and 1 - SSIM at their weights, from the blurred derivatives of `ssim`."""
    error = x - y
    d_ssim = blurred[0] + 2.0 * (x * blurred[1] + error * blurred[2])
    return fetch(terms, TERM_L1) * huber_slope(error, terms) - fetch(terms, TERM_SSIM) * d_ssim
