"""Positional encoding of rows of 32 values: the values, then sine and cosine of 1, 2, 4… times them."""

from .primitives import Floats, Index, floor, load_row, store_row
from .spaces import PI


def encode(i: Index, half: Index, values: Floats, frequencies: int, out: Floats) -> None:
    """Row program, a group for each half of the row. `frequencies` is at least 1."""
    value = load_row(values, 2 * i + half)
    at = 2 * i * (1 + 2 * frequencies) + half
    store_row(out, at, value)
    x = 0.5 * value - PI * floor(value * (0.5 / PI) + 0.5)  # half the angle, within ±π/2
    s = x * x
    sine = x * (1.0 + s * (-0.16666657 + s * (0.0083330251 + s * (-0.00019807414 + s * 2.6018870e-6))))
    cosine = 1.0 + s * (-0.49999999 + s * (0.041666639 + s * (-0.0013888378 + s * (2.4760496e-5 - s * 2.6051616e-7))))
    for k in range(frequencies):
        sine, cosine = 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine
        store_row(out, at + 4 * k + 2, sine)
        store_row(out, at + 4 * k + 4, cosine)


def encode_backward(i: Index, half: Index, encoded: Floats, frequencies: int, d_encoded: Floats, d_values: Floats) -> None:
    at = 2 * i * (1 + 2 * frequencies) + half
    gradient = load_row(d_encoded, at)
    for k in range(frequencies):
        sine, cosine = at + 4 * k + 2, at + 4 * k + 4
        turned = load_row(d_encoded, sine) * load_row(encoded, cosine) - load_row(d_encoded, cosine) * load_row(
            encoded, sine
        )
        gradient += turned * (1.0 * (1 << k))
    store_row(d_values, 2 * i + half, gradient)
