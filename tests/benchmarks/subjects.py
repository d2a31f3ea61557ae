"""What the benchmarks time, and how."""

from dataclasses import replace
from itertools import count
from math import log, tan
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import torch

from hexsplat.core.camera import Camera
from hexsplat.core.methods.gaussians import Gaussians
from hexsplat.core.schedule import Clock
from hexsplat.core.splats import density
from hexsplat.core.splats.splats import Splats


def seconds_of(work, repeats=10, rounds=3):
    """The mean time of a call, in the median of some rounds. A GPU is waited for only at the end of each."""
    times = []
    for length in (min(repeats, 8), *[repeats] * rounds):
        start = perf_counter()
        for _ in range(length):
            work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append((perf_counter() - start) / length)
    return median(times[1:])


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")


def peak_bytes():
    """Of this process, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def resampled(splats, number):
    """The same surfaces in that many Gaussians, each scaled to keep the area that they cover."""
    random, rows = np.random.default_rng(0), splats.rows()
    rows = rows[np.resize(random.permutation(len(rows)), number)]
    if number > len(splats):
        rows = density.split(rows, random)
        Splats.of_rows(rows).log_scales.add_(log(density.SPLIT_SHRINK))
    Splats.of_rows(rows).log_scales.add_(0.5 * log(len(splats) / number))
    return Splats.of_rows(rows[density.spatial_order(rows[:, :3])])


def stepper(model, frames):
    """Takes steps as they are late in a run: at full size and degree, and with no densifying."""
    steps = count(10_000)
    return lambda: model.step(frames, Clock(next(steps), 0.9, 0))


def still_model(kernels, record, splats):
    return Gaussians.of(kernels, record.extent, replace(record.settings, method="gaussians"), splats)


def first_view(extent, width, height):
    return Camera.looking_at(extent.eye, extent.focus, extent.up, extent.fov, width, height)


def filling_view(extent, width, height):
    """From the front, with the whole height of the bounds just in view."""
    low, high = np.array(extent.low), np.array(extent.high)
    distance = 1.1 * (high - low)[1] / 2 / tan(extent.fov / 2) + (high - low)[2] / 4
    return Camera.looking_at((low + high) / 2 - (0, 0, distance), (low + high) / 2, extent.up, extent.fov, width, height)
