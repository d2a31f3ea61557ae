"""Blending, forward and backward. A program is one warp, and a *group* of its threads takes one cell of 8×4 pixels.

Each thread of a group loads another Gaussian of the cell's list, a batch ahead, and the group passes them round by
shuffles, so nothing waits for memory. Every value is one number a thread, and a thread's pixels are a tuple.

A long list would hold up the backward pass, so the forward pass cuts it into *buckets* (Mallick et al. 2024): it leaves a
checkpoint of the cell's transmittance and colour, from which another group can start.
"""

import triton
import triton.language as tl

from .binning import BIN, BUCKETS, CELL_HIGH, CELL_WIDE, CELLS, SPACING
from .primitives import LANES, WARP, Floats, Index, Ints, Mask, Value, Values, constant, f, load_quarter, zeros

PIXELS = constant(32)  # of a cell
FORWARD, BACKWARD = constant(16), constant(8)  # threads in a group
BUCKET = constant(64)  # entries of a list between two checkpoints
SECOND_SUMS = constant(3)  # beyond the first eight, without that of depth
UNROLLED = constant(4)


@triton.jit
def pixels_of(cell: Index, width: int, height: int, group: tl.constexpr) -> Values:
    """For each of a thread's pixels: centre x and y, place in the cell, place in the picture, and whether it is in it."""
    bin_ = cell // CELLS
    across = tl.cdiv(width, BIN)
    mine = tl.arange(0, WARP) % group
    column = bin_ % across * BIN + cell % 2 * CELL_WIDE + mine % CELL_WIDE
    pixels: Values = ()
    for first in tl.static_range(0, PIXELS, group):
        row = bin_ // across * BIN + cell % CELLS // 2 * CELL_HIGH + (first + mine) // CELL_WIDE
        pixels += ((column + 0.5, row + 0.5, first + mine, row * width + column, (column < width) & (row < height)),)
    return pixels


@triton.jit
def list_of(cell: Index, counters: Ints, starts: Ints, lists: Ints) -> Ints:
    return lists + CELLS * tl.load(starts + cell // CELLS) + cell % CELLS * tl.load(counters + cell // CELLS * SPACING)


@triton.jit
def owners_from(entries: Ints, first: Index, end: Index, group: tl.constexpr) -> Index:
    """A batch of a list; -1 beyond its end."""
    at = first + tl.arange(0, WARP) % group
    return tl.load(entries + at, at < end, -1)


@triton.jit
def load_splats(screen: Floats, owners: Index) -> Values:
    """As much of their records as blending reads."""
    there = owners >= 0
    return (
        load_quarter(screen, owners, 0, there)
        + load_quarter(screen, owners, 4, there)
        + load_quarter(screen, owners, 8, there)
    )


@triton.jit
def passed_round(splats: Values, owners: Index, thread: Index) -> Values:
    """The Gaussian that a thread holds, for all of its group. Where it holds none, one that is clear."""
    splat: Values = ()
    for k in tl.static_range(f.DEPTH + 1):
        held = tl.where(owners >= 0, splats[k], -100.0) if k == f.LOG_OPACITY else splats[k]
        splat += (tl.gather(held, thread, 0),)
    return splat


@triton.jit
def partner(values: Value, bit: tl.constexpr) -> Value:
    return tl.gather(values, tl.arange(0, WARP) ^ bit, 0)


@triton.jit
def most_transmittance(states: Values) -> Value:
    most = states[0][0]
    for k in tl.static_range(1, len(states)):
        most = tl.maximum(most, states[k][0])
    return most


@triton.jit
def blend_pixels(splat: Values, pixels: Values, states: Values) -> Values:
    """A pixel's state is its transmittance, red, green, blue and weighted sum of depths."""
    after: Values = ()
    for k in tl.static_range(len(pixels)):
        transmittance, red, green, blue, depth = states[k]
        transmittance, colour, weight = f.blend(splat, pixels[k][0], pixels[k][1], transmittance, (red, green, blue))
        after += ((transmittance, colour[0], colour[1], colour[2], depth + weight * splat[f.DEPTH]),)
    return after


@triton.jit(do_not_specialize=["width", "height", "bins", "capacity"])
def blend_cells(
    counters: Ints, starts: Ints, lists: Ints, lengths: Ints, screen: Floats, width: int, height: int, bins: int,
    image: Floats, capacity: int, buckets: Ints, checkpoints: Floats, last_buckets: Ints, planes: tl.constexpr,
    kept: tl.constexpr, view: Floats,
) -> None:  # fmt: skip
    """If a state's first `kept` values are wanted, a cell's buckets after the first go into `buckets` [capacity, 2], as
    the cell and the entry that they start at, and `checkpoints` [capacity, kept, 32]. The last that there is capacity for
    runs to the list's end."""
    lane = tl.arange(0, WARP)
    cell = (tl.program_id(0) * WARP + lane) // FORWARD
    first_thread = lane // FORWARD * FORWARD
    pixels = pixels_of(cell, width, height, FORWARD)
    o = zeros(lane)
    states: Values = ()
    for k in tl.static_range(len(pixels)):
        states += ((tl.where(pixels[k][4], 1.0, 0.0), o, o, o, o),)
    entries = list_of(cell, counters, starts, lists)
    length = tl.load(lengths + cell)
    owners = owners_from(entries, 0, length, FORWARD)
    coming = owners_from(entries, FORWARD, length, FORWARD)
    splats = load_splats(screen, owners)
    first = 0
    end = tl.max(length)
    last_bucket = 0 * cell
    while first < end:
        following = load_splats(screen, coming)
        later = owners_from(entries, first + 2 * FORWARD, length, FORWARD)
        for turn in range(0, tl.minimum(end - first, FORWARD), UNROLLED):
            for k in tl.static_range(UNROLLED):
                states = blend_pixels(passed_round(splats, owners, first_thread + turn + k), pixels, states)
        splats = following
        owners = coming
        coming = later
        first += FORWARD
        going_on = f.still_open(most_transmittance(states)) & (first < length)
        end = tl.max(tl.where(going_on, length, 0))
        if (kept > 0) & (first % BUCKET == 0):
            for power in tl.static_range(5):
                if 1 << power < FORWARD:
                    going_on |= partner(going_on.to(tl.int32), 1 << power) > 0
            taken = counters + (bins + BUCKETS) * SPACING + 0 * lane
            bucket = tl.gather(tl.atomic_add(taken, 1, going_on & (lane == first_thread), sem="relaxed"), first_thread, 0)
            going_on &= bucket < capacity
            last_bucket = tl.where(going_on, first, last_bucket)
            tl.store(
                buckets + 2 * bucket + lane - first_thread,
                tl.where(lane == first_thread, cell, first),
                going_on & (lane < first_thread + 2),
            )
            for k in tl.static_range(len(pixels)):
                for plane in tl.static_range(kept):
                    tl.store(checkpoints + (kept * bucket + plane) * PIXELS + pixels[k][2], states[k][plane], going_on)
    tl.store(last_buckets + cell, last_bucket, lane == first_thread)
    for k in tl.static_range(len(pixels)):
        transmittance, red, green, blue, depth = states[k]
        colour = f.plus((red, green, blue), f.scaled(f.fetch3(view, f.BACKGROUND), transmittance))
        results = (colour[0], colour[1], colour[2], 1.0 - transmittance, depth)
        for plane in tl.static_range(planes):
            tl.store(image + plane * width * height + pixels[k][3], results[plane], pixels[k][4])


@triton.jit
def load_planes(image: Floats, at: Index, size: Index, inside: Mask, planes: tl.constexpr) -> Values:
    values: Values = ()
    for plane in tl.static_range(planes):
        values += (tl.load(image + plane * size + at, inside, 0.0),)
    return values


@triton.jit
def folded(values: Values, bit: tl.constexpr) -> Values:
    """Half as many values, each summed over two threads: one thread keeps the even ones, and the other the odd."""
    odd = tl.arange(0, WARP) & bit != 0
    halved: Values = ()
    for k in tl.static_range(0, len(values) - 1, 2):
        halved += (tl.where(odd, values[k + 1], values[k]) + partner(tl.where(odd, values[k], values[k + 1]), bit),)
    if len(values) % 2:
        halved += (values[len(values) - 1] + partner(values[len(values) - 1], bit),)
    return halved


@triton.jit
def blend_pixels_backward(splat: Values, pixels: Values, states: Values) -> Values:
    """A pixel's state is `transmittance` and `behind` of the formula, and the gradient at its three or five planes.

    Also gives the group's sums: thread k of its eight has sum k, and then sum 8 + k.
    """
    o = tl.full(splat[0].shape, -0.0, tl.float32)  # adding this zero compiles to nothing
    sums = (o, o, o, o, o, o, o, o, o, o, o)
    d_depth = o
    after: Values = ()
    for k in tl.static_range(len(pixels)):
        transmittance, behind, d_pixel = states[k]
        d_weight = o
        if len(d_pixel) > 3:
            d_weight = f.weight_gradient(splat, d_pixel[3], d_pixel[4])
        transmittance, behind, sums, weight = f.blend_backward(
            splat, pixels[k][0], pixels[k][1], transmittance, behind, d_pixel, d_weight, sums
        )
        if len(d_pixel) > 3:
            d_depth += weight * d_pixel[4]
        after += ((transmittance, behind, d_pixel),)
    if len(states[0][2]) > 3:
        sums += (d_depth,)  # type: ignore[assignment]
    return after, folded(folded(folded(sums, 1), 2), 4)


@triton.jit(do_not_specialize=["width", "height", "bins", "capacity"])
def blend_cells_backward(
    counters: Ints, starts: Ints, lists: Ints, lengths: Ints, screen: Floats, width: int, height: int, bins: int,
    image: Floats, capacity: int, buckets: Ints, checkpoints: Floats, last_buckets: Ints, planes: tl.constexpr,
    kept: tl.constexpr, d_image: Floats, sums: Floats,
) -> None:  # fmt: skip
    """A group to a bucket: every cell's first, then those in `buckets`. It adds to each Gaussian's row of `sums`."""
    lane = tl.arange(0, WARP)
    job = (tl.program_id(0) * WARP + lane) // BACKWARD
    mine = lane % BACKWARD
    bucket = job - CELLS * bins
    resumed = (bucket >= 0) & (bucket < tl.minimum(tl.load(counters + (bins + BUCKETS) * SPACING), capacity))
    cell = tl.load(buckets + 2 * bucket, resumed, tl.minimum(job, CELLS * bins - 1))
    first = tl.load(buckets + 2 * bucket + 1, resumed, 0)
    length = tl.load(lengths + cell, resumed | (bucket < 0), 0)
    length = tl.where(first < tl.load(last_buckets + cell), tl.minimum(length, first + BUCKET), length) - first
    done = 0
    end = tl.max(length)
    if end > 0:
        entries = list_of(cell, counters, starts, lists) + first
        owners = owners_from(entries, 0, length, BACKWARD)
        coming = owners_from(entries, BACKWARD, length, BACKWARD)
        splats = load_splats(screen, owners)
        pixels = pixels_of(cell, width, height, BACKWARD)
        states: Values = ()
        for k in tl.static_range(len(pixels)):
            _x, _y, place, at, inside = pixels[k]
            checkpoint = kept * PIXELS * bucket + place
            transmittance = tl.load(checkpoints + checkpoint, resumed, tl.where(inside, 1.0, 0.0))
            in_front = load_planes(checkpoints + PIXELS, checkpoint, PIXELS, resumed, kept - 1)
            finished = load_planes(image, at, width * height, inside, planes)
            d_pixel = load_planes(d_image, at, width * height, inside, planes)
            behind = f.dot(f.minus(finished, in_front), d_pixel)
            if planes > 3:
                behind += (finished[3] - (1.0 - transmittance)) * d_pixel[3] + (finished[4] - in_front[3]) * d_pixel[4]
            states += ((transmittance, behind, d_pixel),)
        while done < end:
            following = load_splats(screen, coming)
            later = owners_from(entries, done + 2 * BACKWARD, length, BACKWARD)
            for turn in range(0, tl.minimum(end - done, BACKWARD), 2):
                for k in tl.static_range(2):
                    thread = lane - mine + turn + k
                    states, totals = blend_pixels_backward(passed_round(splats, owners, thread), pixels, states)
                    owner = tl.gather(owners, thread, 0)
                    row = sums + owner * LANES + mine
                    tl.atomic_add(row, totals[0], (totals[0] != 0.0) & (owner >= 0), sem="relaxed")
                    tl.atomic_add(
                        row + 8,
                        totals[1],
                        (totals[1] != 0.0) & (owner >= 0) & (mine < SECOND_SUMS + planes // 5),
                        sem="relaxed",
                    )
            splats = following
            owners = coming
            coming = later
            done += BACKWARD
            end = tl.max(tl.where(f.still_open(most_transmittance(states)), length, 0))
