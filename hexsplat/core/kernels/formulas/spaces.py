"""Where a radiance field's samples lie along a ray, and how space is squeezed into the planes' unit cube.

An affine map first takes the world to *local* coordinates. In a box those are the cube. In NDC they are a camera's,
scaled so that the near plane is z = 1 and the picture is 0 to 1. In spherical coordinates they are centred on the focus.
"""

from .primitives import Floats, Index, Value, Values, blank, fetch, magnitude, maximum, minimum, sqrt, where
from .vectors import dot, plus, scaled

BOX, NDC, SPHERICAL = range(3)

# A space is an array of floats: three rows of the affine map, then
NEAREST = 12  # depth of the first sample
BOX_LENGTH = 13  # the box's longest side in the world
STRIDE = 14  # between samples, in u
LIGHTEST = 15  # the weight above which a sample is shaded
SPACE_CROP = 16  # 12, as in a view

LAST_U = 0.999  # u = 1 is infinitely far
PI = 3.141592653589793


def angle_of(y: Value, x: Value) -> Value:
    """atan2, to 2e-6."""
    q = minimum(magnitude(x), magnitude(y)) / (maximum(magnitude(x), magnitude(y)) + 1e-30)
    s = q * q
    angle = q * (0.99997726 + s * (-0.33262347 + s * (0.19354346 + s * (-0.11643287 + s * (0.05265332 - s * 0.0117212)))))
    angle = where(magnitude(y) > magnitude(x), 0.5 * PI - angle, angle)
    angle = where(x < 0.0, PI - angle, angle)
    return where(y < 0.0, -angle, angle)


def squeeze(kind: Index, local: Values) -> Values:
    x, y, z = local
    if kind == NDC:
        nearness = 1.0 / maximum(z, 1e-6)
        x = x * nearness
        y = y * nearness
        z = 1.0 - nearness
    if kind == SPHERICAL:
        flat, radius = sqrt(x * x + y * y), sqrt(x * x + y * y + z * z)
        x = 0.5 + angle_of(y, x) * (0.5 / PI)
        y = angle_of(flat, z) * (1.0 / PI)
        z = radius / (1.0 + radius)
    return x, y, z


def slab(origin: Value, direction: Value) -> Values:
    """The depths between which one coordinate is from 0 to 1."""
    inverse = 1.0 / where(magnitude(direction) > 1e-20, direction, 1e-20)
    return minimum(-origin * inverse, (1.0 - origin) * inverse), maximum(-origin * inverse, (1.0 - origin) * inverse)


def through_cube(origin: Values, direction: Values) -> Values:
    x, y, z = slab(origin[0], direction[0]), slab(origin[1], direction[1]), slab(origin[2], direction[2])
    return maximum(maximum(x[0], y[0]), z[0]), minimum(minimum(x[1], y[1]), z[1])


def course(i: Index, kind: Index, space: Floats, origin: Values, direction: Values, speed: Value) -> Values:
    """A local ray's `centre`, `length` and range of u, for `depth_at`. `speed` is the length of its world direction.

    Even steps of u are even in a box, even in z in NDC, and about even in the cube's radius when spherical.
    """
    nearest = fetch(space, NEAREST)
    if kind == BOX:
        enter, leave = through_cube(origin, direction)
        centre = maximum(enter, nearest)
        length = fetch(space, BOX_LENGTH) / speed
        first = blank(i)
        last = (leave - centre) / length
    else:
        if kind == NDC:
            length = 1.0 / maximum(direction[2], 1e-20)
            centre = (1.0 - origin[2]) * length
            last = where(direction[2] > 1e-20, LAST_U, -1.0)
            ahead = maximum((nearest - centre) / length, 0.0)
        else:
            centre = -dot(origin, direction) / dot(direction, direction)
            last = blank(i) + LAST_U
            closest = plus(origin, scaled(direction, centre))
            length = (1.0 + sqrt(dot(closest, closest))) / sqrt(dot(direction, direction))
            ahead = (nearest - centre) / length
        first = ahead / (1.0 + magnitude(ahead))
    return centre, length, first, last


def depth_at(kind: Index, centre: Value, length: Value, u: Value) -> Value:
    if kind != BOX:
        u = u / (1.0 - minimum(magnitude(u), LAST_U))
    return centre + length * u
