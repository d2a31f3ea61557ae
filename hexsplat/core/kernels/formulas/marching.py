"""Volume rendering, a ray to an item. Row programs with one group.

`march` finds each ray's samples. Those with any density are *kept*, in the ray's own row of `samples`; those that weigh
enough are also *shaded*. `ends`, the running total of `counts`, packs all rays' samples into one list.
A GPU runs 8 rays in step, so every loop goes on while any has work, and every store says for whom.
"""

from .blending import still_open
from .density import FAINTEST, KIND, SOFTPLUS, VOXEL, activate, feature_at
from .primitives import (
    Bytes,
    Floats,
    Index,
    Ints,
    Mask,
    Value,
    Values,
    anywhere,
    blank,
    fetch,
    floor,
    magnitude,
    maximum,
    put,
    sqrt,
    where,
    whole,
)
from .spaces import BOX, LIGHTEST, SPACE_CROP, STRIDE, course, depth_at, squeeze, through_cube
from .vectors import affine, clamp, dot, fetch3, linear, plus, scaled

RAY = 8  # floats: the eye, the direction per unit of depth, then
RAY_TIME = 6
RAY_JITTER = 7  # where in its first stride the first sample is, from 0 to 1

SAMPLE = 7  # floats: the place in the cube, then
SAMPLE_DEPTH, SAMPLE_WEIGHT, SAMPLE_SLOPE = range(3, 6)  # the weight is negated if the sample is not shaded
SAMPLE_U = 6  # along the ray, from its first sample

KEPT, SHADED, READ, PASSED = range(4)  # columns of `counts`; PASSED is how many samples there are if none is skipped
UNSHADED = 0.5  # the colour of samples that are not shaded; a grey, so that an empty field has a gradient on any background


def gap_at(point: Values, gaps: Bytes, voxel: Values) -> Value:
    """Nodes from the nearest one to an occupied one, along the axis that is farthest. 1 outside the cube."""
    x = whole(clamp(point[0], 0.0, 1.0) * (voxel[0] - 1) + 0.5)
    y = whole(clamp(point[1], 0.0, 1.0) * (voxel[1] - 1) + 0.5)
    z = whole(clamp(point[2], 0.0, 1.0) * (voxel[2] - 1) + 0.5)
    inside = (magnitude(point[0] - 0.5) <= 0.5001) & (magnitude(point[1] - 0.5) <= 0.5001)
    return where(inside, 1.0 * fetch(gaps, (x * voxel[1] + y) * voxel[2] + z), 1.0)


def put3(array: Floats, at: Index, v: Values, active: Mask) -> None:
    put(array, at, v[0], active)
    put(array, at + 1, v[1], active)
    put(array, at + 2, v[2], active)


def march(
    i: Index, group: Index, rays: Floats, count: int, space: Floats, capacity: int, samples: Floats, gaps: Bytes,
    shape: Ints, cells: Floats, pairs: Ints, basis: Floats, counts: Ints, planes: Floats,
) -> None:  # fmt: skip
    """Skip empty space, stop once it is opaque, and write alpha and depth to rows 3 and 4 of `planes` [5, rays]."""
    kind = fetch(shape, KIND)
    softplus = fetch(shape, SOFTPLUS)
    voxel = fetch3(shape, VOXEL)
    stride = fetch(space, STRIDE)
    heading = fetch3(rays, i * RAY + 3)
    time = fetch(rays, i * RAY + RAY_TIME)
    eye = fetch3(rays, i * RAY)
    origin = affine(space, 0, eye)
    direction = linear(space, 0, heading)
    enter, leave = through_cube(affine(space, SPACE_CROP, eye), linear(space, SPACE_CROP, heading))
    centre, length, first, last = course(i, kind, space, origin, direction, sqrt(dot(heading, heading)))
    first += stride * fetch(rays, i * RAY + RAY_JITTER)
    end = clamp(floor((last - first) / stride) + 1.0, 0.0, 1.0 * capacity)
    # Only in a box does a ray cross the voxel at an even pace, so only there can it leap a gap.
    pace = maximum(magnitude(direction[0]) * (voxel[0] - 1), magnitude(direction[1]) * (voxel[1] - 1))
    pace = maximum(pace, magnitude(direction[2]) * (voxel[2] - 1))
    strides_a_node = where(kind == BOX, 1.0 / (pace * length * stride), 0.0)

    k = blank(i)
    transmittance = blank(i) + 1.0
    depths = blank(i)
    kept = 0 * i
    shaded = 0 * i
    read = 0 * i
    active = k < end
    while anywhere(active):
        depth = depth_at(kind, centre, length, first + k * stride)
        point = squeeze(kind, plus(origin, scaled(direction, depth)))
        gap = gap_at(point, gaps, voxel)
        reading = active & (gap == 0.0) & (depth >= enter) & (depth <= leave)
        if anywhere(reading):
            feature = feature_at(i, point, time, shape, cells, pairs, basis)
            keeping = reading & (feature > FAINTEST * softplus)
            read += where(reading, 1, 0)
            if anywhere(keeping):
                alpha, slope = activate(feature, softplus, stride)
                weight = where(keeping, alpha * transmittance, 0.0)
                at = (i * capacity + kept) * SAMPLE
                shading = weight > fetch(space, LIGHTEST)
                put3(samples, at, point, keeping)
                put3(samples, at + SAMPLE_DEPTH, (depth, where(shading, weight, -weight), slope), keeping)
                put(samples, at + SAMPLE_U, k * stride, keeping)
                transmittance = transmittance - weight
                depths = depths + weight * depth
                kept += where(keeping, 1, 0)
                shaded += where(shading, 1, 0)
        k += 1.0
        if anywhere(gap > 1.0):
            k += floor(maximum(gap - 1.0, 0.0) * strides_a_node)
        active = active & (k < end) & still_open(transmittance)
    put3(counts, 4 * i, (kept, shaded, read), i >= 0)
    put(counts, 4 * i + PASSED, whole(end), i >= 0)
    put(planes, 3 * count + i, 1.0 - transmittance, i >= 0)
    put(planes, 4 * count + i, depths, i >= 0)


def own_range(i: Index, counts: Ints, ends: Ints, column: int) -> Values:
    """Where a ray's samples of one kind start in the packed list, and how many there are."""
    length = fetch(counts, 4 * i + column)
    return fetch(ends, 4 * i + column) - length, length


def pack(
    i: Index, group: Index, rays: Floats, capacity: int, samples: Floats, counts: Ints, ends: Ints, points: Floats,
    weights: Floats, headings: Floats,
) -> None:  # fmt: skip
    """List the shaded samples: points [N, 4] with time, weights [N], and the rays' unit directions [N, 3]."""
    heading = fetch3(rays, i * RAY + 3)
    time = fetch(rays, i * RAY + RAY_TIME)
    heading = scaled(heading, 1.0 / sqrt(dot(heading, heading)))
    to, length = own_range(i, counts, ends, SHADED)
    at = i * capacity * SAMPLE
    end = to + length
    while anywhere(to < end):
        weight = fetch(samples, at + SAMPLE_WEIGHT)
        shading = (to < end) & (weight > 0.0)
        put3(points, 4 * to, fetch3(samples, at), shading)
        put(points, 4 * to + 3, time, shading)
        put(weights, to, weight, shading)
        put3(headings, 3 * to, heading, shading)
        to = to + where(shading, 1, 0)
        at = at + SAMPLE


def composite(
    i: Index, group: Index, count: int, counts: Ints, ends: Ints, weights: Floats, colours: Floats, background: Floats,
    planes: Floats,
) -> None:  # fmt: skip
    """Write rows 0 to 2 of `planes`, from colours [N + 1, 3] and a background [rays, 3]."""
    at, length = own_range(i, counts, ends, SHADED)
    alpha = fetch(planes, 3 * count + i)
    end = at + length
    colour = plus(scaled(fetch3(background, 3 * i), 1.0 - alpha), (UNSHADED * alpha, UNSHADED * alpha, UNSHADED * alpha))
    while anywhere(at < end):
        weight = where(at < end, fetch(weights, at), 0.0)
        colour = plus(colour, scaled(plus(fetch3(colours, 3 * at), (-UNSHADED, -UNSHADED, -UNSHADED)), weight))
        at += where(at < end, 1, 0)
    put(planes, i, colour[0], i >= 0)
    put(planes, count + i, colour[1], i >= 0)
    put(planes, 2 * count + i, colour[2], i >= 0)


def distortion_of(i: Index, capacity: int, samples: Floats, length: Index) -> Values:
    """Over a ray's samples: the sum of w u, and the sum over all pairs of w w' |u - u'| (Barron et al. 2022)."""
    weights = blank(i)
    moments = blank(i)
    spread = blank(i)
    k = 0 * i
    while anywhere(k < length):
        at = (i * capacity + k) * SAMPLE
        weight = where(k < length, magnitude(fetch(samples, at + SAMPLE_WEIGHT)), 0.0)
        u = where(k < length, fetch(samples, at + SAMPLE_U), 0.0)
        spread += 2.0 * weight * (u * weights - moments)
        weights = weights + weight
        moments = moments + weight * u
        k = k + 1
    return moments, spread


def composite_backward(
    i: Index, group: Index, rays: Floats, capacity: int, samples: Floats, counts: Ints, ends: Ints, count: int,
    colours: Floats, planes: Floats, gradients: Floats, d_distortion: Floats, d_colours: Floats, points: Floats,
    d_features: Floats,
) -> None:  # fmt: skip
    """From the gradients [rays, 4] at colour and depth, and one at `distortion_of`: the gradient at each shaded colour, and
    the packed list of the kept samples with the gradient at their density's feature. `behind` is as in `blend_backward`."""
    d_colour = fetch3(gradients, 4 * i)
    d_depth = fetch(gradients, 4 * i + 3)
    time = fetch(rays, i * RAY + RAY_TIME)
    finished = (fetch(planes, i), fetch(planes, count + i), fetch(planes, 2 * count + i))
    transmittance = blank(i) + 1.0
    behind = blank(i) + dot(finished, d_colour) + fetch(planes, 4 * count + i) * d_depth
    grey = UNSHADED * (d_colour[0] + d_colour[1] + d_colour[2])
    shade, _ = own_range(i, counts, ends, SHADED)
    to, length = own_range(i, counts, ends, KEPT)
    at = i * capacity * SAMPLE
    end = to + length
    compact = 2.0 * fetch(d_distortion, 0)
    moments, spread = distortion_of(i, capacity, samples, where(compact > 0.0, length, 0))
    # Weights and moments before a sample less those after it.
    weights = blank(i) - fetch(planes, 3 * count + i)
    moments = -moments
    behind = behind + compact * spread
    while anywhere(to < end):
        depth, weight, slope = fetch3(samples, at + SAMPLE_DEPTH)
        shading = (to < end) & (weight > 0.0)
        worth = where(shading, dot(fetch3(colours, 3 * shade), d_colour), grey) + depth * d_depth
        u = fetch(samples, at + SAMPLE_U)
        worth += compact * (u * weights - moments)
        weights = weights + 2.0 * magnitude(weight)
        moments = moments + 2.0 * magnitude(weight) * u
        transmittance = transmittance - magnitude(weight)
        behind = behind - magnitude(weight) * worth
        put3(d_colours, 3 * shade, scaled(d_colour, weight), shading)
        put3(points, 4 * to, fetch3(samples, at), to < end)
        put(points, 4 * to + 3, time, to < end)
        put(d_features, to, (transmittance * worth - behind) * slope, to < end)
        shade = shade + where(shading, 1, 0)
        to = to + 1
        at = at + SAMPLE
