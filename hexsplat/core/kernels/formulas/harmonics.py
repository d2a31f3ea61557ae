"""Colour from spherical harmonics, and its gradient at the direction."""

from ...constants import Y0
from ...harmonics import Y1, Y2_XX, Y2_XY, Y2_ZZ, Y3_XXX, Y3_XXZ, Y3_XYZ, Y3_XZZ, Y3_ZZZ, basis
from .layout import HARMONICS
from .primitives import Floats, Index, Value, Values, unrolled
from .vectors import dot, load3, plus, scaled


def shade(table: Floats, at: Index, count: int, first: Values, direction: Values) -> Values:
    """The colour, not yet clamped, that the first `count` harmonics give along `direction`."""
    colour = (0.5 + Y0 * first[0], 0.5 + Y0 * first[1], 0.5 + Y0 * first[2])
    values = basis(direction)
    for band in unrolled(1, 4):
        if band * band < count:
            for k in unrolled(band * band, (band + 1) * (band + 1)):
                colour = plus(colour, scaled(load3(table, at, HARMONICS + 3 * k), values[k - 1]))
    return colour


def basis_gradient(table: Floats, at: Index, k: int, d_colour: Values) -> Value:
    return dot(load3(table, at, HARMONICS + 3 * k), d_colour)


def direction_gradient(table: Floats, at: Index, count: int, direction: Values, d_colour: Values) -> Values:
    """The gradient of `shade` at the direction, right in its tangent plane. Needs `count` above 1."""
    x, y, z = direction
    dy = -Y1 * basis_gradient(table, at, 1, d_colour)
    dz = Y1 * basis_gradient(table, at, 2, d_colour)
    dx = -Y1 * basis_gradient(table, at, 3, d_colour)
    if count > 4:
        g4 = Y2_XY * basis_gradient(table, at, 4, d_colour)
        g5 = -Y2_XY * basis_gradient(table, at, 5, d_colour)
        g6 = 6.0 * Y2_ZZ * basis_gradient(table, at, 6, d_colour)
        g7 = -Y2_XY * basis_gradient(table, at, 7, d_colour)
        g8 = 2.0 * Y2_XX * basis_gradient(table, at, 8, d_colour)
        dx += g4 * y + g7 * z + g8 * x
        dy += g4 * x + g5 * z - g8 * y
        dz += g5 * y + g6 * z + g7 * x
    if count > 9:
        g9 = -3.0 * Y3_XXX * basis_gradient(table, at, 9, d_colour)
        g10 = Y3_XYZ * basis_gradient(table, at, 10, d_colour)
        g11 = -Y3_XZZ * basis_gradient(table, at, 11, d_colour)
        g12 = 3.0 * Y3_ZZZ * basis_gradient(table, at, 12, d_colour)
        g13 = -Y3_XZZ * basis_gradient(table, at, 13, d_colour)
        g14 = Y3_XXZ * basis_gradient(table, at, 14, d_colour)
        g15 = -3.0 * Y3_XXX * basis_gradient(table, at, 15, d_colour)
        saddle = x * x - y * y
        ring = 5.0 * z * z - 1.0
        xy = x * y
        dx += 2.0 * g9 * xy + g10 * y * z + g13 * ring + 2.0 * g14 * x * z + g15 * saddle
        dy += g9 * saddle + g10 * x * z + g11 * ring - 2.0 * g14 * y * z - 2.0 * g15 * xy
        dz += g10 * xy + 10.0 * z * (g11 * y + g13 * x) + g12 * ring + g14 * saddle
    return dx, dy, dz
