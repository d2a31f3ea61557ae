"""The ray tracer that drew hexsplat/assets/demo. It shares nothing with the product.

    python -m tests.draw_demo hexsplat/assets/demo

A robot waves on a hexagonal plinth while a ball bounces round it. Every solid but the plinth is a capsule.
"""

import json
import sys
from math import cos, pi, sin, sqrt, tan
from pathlib import Path

import numba
import numpy as np
from PIL import Image

SIZE, SAMPLES, ANGLE, DISTANCE = 400, 3, 0.62, 4.6
INSTANTS, HELD_OUT = 100, 12
APOTHEM, TOP, BOTTOM = 1.02, -0.62, -0.8
PLAIN, STRIPED, BALL = range(3)
ORANGE, CREAM, SLATE, CYAN, RED = (
    (0.95, 0.3, 0.04),
    (0.9, 0.84, 0.7),
    (0.05, 0.07, 0.11),
    (0.1, 0.9, 1.0),
    (0.85, 0.04, 0.08),
)


def solids(time):
    """Rows of two ends, radius, colour, pattern and the pattern's phase."""
    beat, rows = 2 * pi * time, []
    bob, twist, lean = 0.04 * sin(2 * beat), 0.45 * sin(beat), 0.12 * sin(beat + 1)

    def add(a, b, radius, colour, pattern=PLAIN, phase=0.0):
        rows.append([*a, *b, radius, *colour, pattern, phase])

    def body(x, y, z):
        x += lean * (z + 0.2)
        return np.array([x * cos(twist) - y * sin(twist), x * sin(twist) + y * cos(twist), z + bob])

    add(body(0, 0, -0.02), body(0, 0, 0.16), 0.24, ORANGE, STRIPED)
    add(body(-0.09, 0, 0.6), body(0.09, 0, 0.6), 0.21, CREAM)
    add(body(-0.09, -0.11, 0.6), body(0.09, -0.11, 0.6), 0.125, SLATE)
    add(body(0, 0, 0.8), body(0, 0, 0.96), 0.016, SLATE)
    add(body(0, 0, 0.98), body(0, 0, 0.981), 0.05, RED)
    for side, raised, bend in ((1, 1.75 + 0.3 * sin(beat), 0.75 + 0.55 * sin(2 * beat)), (-1, 0.75 + 0.35 * cos(beat), 0.3)):
        add(body(0.08 * side, -0.21, 0.59), body(0.08 * side, -0.21, 0.62), 0.036, CYAN)
        add(body(0.27 * side, 0, 0.6), body(0.29 * side, 0, 0.6), 0.06, ORANGE)
        shoulder = np.array([0.25 * side, 0, 0.22])
        elbow = shoulder + 0.24 * np.array([side * sin(raised), 0, -cos(raised)])
        hand = elbow + 0.23 * np.array([side * sin(raised + bend), -0.2, -cos(raised + bend)])
        add(body(*shoulder), body(*elbow), 0.058, SLATE)
        add(body(*elbow), body(*hand), 0.052, CREAM)
        add(body(*hand), body(*hand + 1e-3), 0.085, ORANGE)
        add(body(0.11 * side, 0, -0.2), (0.15 * side, 0, TOP + 0.1), 0.062, SLATE)
        add((0.15 * side, 0.02, TOP + 0.07), (0.17 * side, -0.11, TOP + 0.07), 0.085, CREAM)
    round_ = 2.6 * time - 2.9
    ball = np.array([0.76 * cos(round_), 0.76 * sin(round_), TOP + 0.17 + 0.3 * abs(sin(beat))])
    add(ball, ball + 1e-3, 0.17, RED, BALL, round_)
    return np.array(rows)


@numba.njit(fastmath=True, inline="always")
def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit(fastmath=True, inline="always")
def along(a, b, k):
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@numba.njit(fastmath=True, inline="always")
def unit(a):
    return along((0.0, 0.0, 0.0), a, 1 / sqrt(dot(a, a)))


@numba.njit(fastmath=True)
def hit(rows, origin, ray):
    """Distance, solid (-1 for the plinth, -2 for nothing) and normal."""
    nearest, leave, normal = 0.0, 1e9, (0.0, 0.0, 1.0)
    root = sqrt(3) / 2
    for axis in ((0.0, 0.0, 1.0), (1.0, 0.0, 0.0), (0.5, root, 0.0), (-0.5, root, 0.0)):
        low, high = (BOTTOM, TOP) if axis[2] else (-APOTHEM, APOTHEM)
        speed = dot(ray, axis) + 1e-12
        one, other = (low - dot(origin, axis)) / speed, (high - dot(origin, axis)) / speed
        if min(one, other) > nearest:
            nearest, normal = min(one, other), along((0.0, 0.0, 0.0), axis, -np.sign(speed))
        leave = min(leave, max(one, other))
    nearest, solid = (nearest, -1) if 0 < nearest < leave else (1e9, -2)
    for k in range(len(rows)):
        a, radius = (rows[k, 0], rows[k, 1], rows[k, 2]), rows[k, 6]
        spine, offset = along((rows[k, 3], rows[k, 4], rows[k, 5]), a, -1.0), along(origin, a, -1.0)
        length, sr, so = dot(spine, spine), dot(spine, ray), dot(spine, offset)
        qa, qb = length - sr * sr + 1e-18, length * dot(ray, offset) - so * sr
        room = qb * qb - qa * (length * (dot(offset, offset) - radius * radius) - so * so)
        if room > 0:
            # The ray meets the endless cylinder, so it meets the sphere about the nearest point of the spine, or nothing.
            offset = along(offset, spine, -min(max((so + sr * (-qb - sqrt(room)) / qa) / length, 0.0), 1.0))
            room = dot(offset, ray) ** 2 - dot(offset, offset) + radius * radius
            distance = -dot(offset, ray) - sqrt(abs(room))
            if room > 0 and 0 < distance < nearest:
                nearest, solid, normal = distance, k, unit(along(offset, ray, distance))
    return nearest, solid, normal


@numba.njit(fastmath=True)
def honeycomb(x, y):
    """The plinth's top: hexagonal tiles in three shades, with dark seams."""
    row = round(y / 0.2944)
    best, shade = 9.0, 0
    for r in range(row - 1, row + 2):
        column = round(x / 0.34 - r / 2)
        dx, dy = abs(x - 0.34 * (column + r / 2)), abs(y - 0.2944 * r)
        reach = max(dx, 0.5 * dx + 0.866 * dy)
        if reach < best:
            best, shade = reach, (column - r) % 3
    return (0.02, 0.05, 0.09) if best > 0.158 else ((0.04, 0.33, 0.5), (0.08, 0.5, 0.62), (0.3, 0.68, 0.72))[shade]


@numba.njit(fastmath=True)
def paint(rows, solid, point, normal):
    if solid == -1:
        return (
            honeycomb(point[0], point[1]) if normal[2] > 0.5 else (0.9, 0.6, 0.1) if abs(point[2] + 0.71) < 0.02 else SLATE
        )
    row = rows[solid]
    if row[10] == STRIPED and abs(point[2] - (row[2] + row[5]) / 2) % 0.14 < 0.03:
        return CREAM
    if row[10] == BALL:
        slice_ = int((np.arctan2(normal[1], normal[0]) - row[11] + 4 * pi) / (pi / 3)) % 6
        return CREAM if slice_ % 2 or abs(normal[2]) > 0.95 else (RED, (0.95, 0.7, 0.03), (0.05, 0.2, 0.8))[slice_ // 2]
    return row[7], row[8], row[9]


@numba.njit(fastmath=True, parallel=True)
def trace(rows, pose):
    """[SIZE, SIZE, 4] with straight alpha. Each of a pixel's samples has the sun in a slightly different place."""
    image, eye, spread = np.zeros((SIZE, SIZE, 4)), (pose[0, 3], pose[1, 3], pose[2, 3]), 2 * tan(ANGLE / 2) / SIZE
    for y in numba.prange(SIZE):
        for x in range(SIZE):
            for sample in range(SAMPLES * SAMPLES):
                u, v = (sample % SAMPLES + 0.5) / SAMPLES, (sample // SAMPLES + 0.5) / SAMPLES
                ray = along(
                    (-pose[0, 2], -pose[1, 2], -pose[2, 2]),
                    (pose[0, 0], pose[1, 0], pose[2, 0]),
                    (x + u - SIZE / 2) * spread,
                )
                ray = unit(along(ray, (pose[0, 1], pose[1, 1], pose[2, 1]), (SIZE / 2 - y - v) * spread))
                distance, solid, normal = hit(rows, eye, ray)
                if solid > -2:
                    point, sun = along(eye, ray, distance), unit((0.35 + 0.1 * u, -0.6 + 0.1 * v, 1.0))
                    lit = max(dot(normal, sun), 0.0) * (hit(rows, along(point, normal, 1e-4), sun)[1] == -2)
                    gloss = 0.25 * lit * (solid >= 0) * max(dot(normal, unit(along(sun, ray, -1.0))), 0.0) ** 30
                    colour = paint(rows, solid, point, normal)
                    for k in range(3):
                        image[y, x, k] += min(colour[k] * (0.42 + 0.2 * normal[2] + 0.5 * lit) + gloss, 1.0) ** (1 / 2.2)
                    image[y, x, 3] += 1
            image[y, x, :3] /= max(image[y, x, 3], 1)
            image[y, x, 3] /= SAMPLES * SAMPLES
    return image


def pose_at(azimuth, elevation):
    back = np.array([cos(elevation) * sin(azimuth), -cos(elevation) * cos(azimuth), sin(elevation)])
    right = np.array([cos(azimuth), sin(azimuth), 0])
    return np.vstack([np.column_stack([right, np.cross(back, right), back, DISTANCE * back]), [0, 0, 0, 1]]).round(7)


def main(folder):
    random = np.random.default_rng(0)
    for split, count in (("train", INSTANTS), ("val", HELD_OUT), ("test", HELD_OUT)):
        (folder / split).mkdir(parents=True, exist_ok=True)
        frames = []
        for k in range(count):
            time = k / (count - 1) if split == "train" else (k + random.random()) / count
            first = split == "train" and k == 0  # a window's first view is the one that looks down by about this much
            pose = pose_at(0.3, 0.3576) if first else pose_at(2.39996 * k + random.random(), random.uniform(0.05, 1.1))
            name = f"{split}/{k:03}.webp"
            Image.fromarray((255 * trace(solids(time), pose)).round().astype(np.uint8)).save(folder / name, quality=93)
            frames.append(json.dumps({"file_path": name, "time": round(time, 6), "transform_matrix": pose.tolist()}))
        text = f'{{"camera_angle_x": {ANGLE}, "frames": [\n' + ",\n".join(frames) + "\n]}\n"
        (folder / f"transforms_{split}.json").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
