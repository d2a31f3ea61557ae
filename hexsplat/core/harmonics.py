"""Real spherical harmonics to degree 3, in the order and signs of Inria's PLY files. Kernels and arrays both use it."""

from typing import Any

type Values = Any

Y1 = 0.4886025119029199
Y2_XY = 1.0925484305920792
Y2_ZZ = 0.31539156525252005
Y2_XX = 0.5462742152960396
Y3_XXX = 0.5900435899266435
Y3_XYZ = 2.890611442640554
Y3_XZZ = 0.4570457994644658
Y3_ZZZ = 0.3731763325901154
Y3_XXZ = 1.445305721320277


def basis(direction: Values) -> Values:
    """Harmonics 1 to 15 of a unit vector."""
    x, y, z = direction
    xx, yy, zz = x * x, y * y, z * z
    return (
        -Y1 * y,
        Y1 * z,
        -Y1 * x,
        Y2_XY * x * y,
        -Y2_XY * y * z,
        Y2_ZZ * (3.0 * zz - 1.0),
        -Y2_XY * x * z,
        Y2_XX * (xx - yy),
        -Y3_XXX * y * (3.0 * xx - yy),
        Y3_XYZ * x * y * z,
        -Y3_XZZ * y * (5.0 * zz - 1.0),
        Y3_ZZZ * z * (5.0 * zz - 3.0),
        -Y3_XZZ * x * (5.0 * zz - 1.0),
        Y3_XXZ * z * (xx - yy),
        -Y3_XXX * x * (xx - 3.0 * yy),
    )
