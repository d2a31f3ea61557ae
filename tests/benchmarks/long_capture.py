"""A Neural 3D Video folder of 18 cameras × 300 frames at 1352×1014, trained under a cache budget of 2 GB.

    python -m tests.benchmarks.long_capture FOLDER [METHOD]

The scene, a papered room with balls flying in it, is drawn into FOLDER unless it is there. It needs 36 GB of disk for
the store. The method trains briefly for its peak memory. Then two copies of that model take steps in turns, one from the
store and one from every 31st view, which fits in the same budget.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from hexsplat.core.camera import Camera
from hexsplat.core.constants import Y0
from hexsplat.core.formats.pictures import sequence
from hexsplat.core.formats.ply_tables import write_cloud
from hexsplat.core.kernels import Kernels
from hexsplat.core.scenes.cache import Budget
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.schedule import Clock
from hexsplat.core.splats.rasterizer import Picture, rasterize
from hexsplat.core.splats.start import splats_at
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.runs import Run
from hexsplat.core.training.trainer import Trainer
from tests.benchmarks.subjects import forget_peak, peak_bytes

CAMERAS, LENGTH, SIZE = 18, 300, (1352, 1014)
STEPS, TURNS, TURN = 600, 4, 40


def draw(folder):
    kernels, random, rows = Kernels("cpu"), np.random.default_rng(0), []
    wall = np.column_stack([random.uniform(-7, 7, (12_000, 2)), np.full(12_000, 3.0)])
    balls = np.repeat(random.uniform(-1.5, 1.5, (8, 3)), 300, 0)
    points = np.vstack([wall, balls + random.normal(0, 0.12, balls.shape)])
    splats = splats_at(points, random.random((len(points), 3)), 0, 5.0)
    splats.logits.fill_(2)
    folder.mkdir(parents=True)
    for number in range(CAMERAS + 1):  # the first is the test camera
        eye = (0.4 * ((number + 9) % 19 % 7 - 3), 0.5 * ((number + 9) % 19 // 7 - 1), -5)
        camera = Camera.looking_at(eye, (0, 0, 0), (0, -1, 0), 0.8, *SIZE)
        right, down, forward = camera.axes
        rows.append([*np.column_stack([down, right, -forward, eye, (SIZE[1], SIZE[0], camera.fx)]).ravel(), 3, 9])
        with sequence(folder / f"cam{number:02}.mp4", 30) as add:
            for time in np.linspace(0, 1, LENGTH):
                moved = splats.means.clone()
                moved[len(wall) :] += moved.new_tensor(0.5 * np.sin(6 * time + 9 * balls))
                image, _ = rasterize(kernels, replace(splats, means=moved).table(), camera, (0, 0, 0), 0.1)
                add(Picture(image).pixels())
    np.save(folder / "poses_bounds.npy", rows)
    write_cloud(folder / "points3D.ply", points, 0.5 + Y0 * splats.harmonics[:, 0].numpy())


def measure(scene, method, folder):
    start = perf_counter()
    with Trainer(Plan.of(scene, folder, method=method, cache_gb=2, steps=STEPS), Kernels("cpu")) as trainer:
        trainer.step()
        frames = trainer._frames
        print(f"{method}: first step after {perf_counter() - start:.0f} s, {1 - frames._wanting.mean():.0%} decoded")
        frames._filler.shutdown()
        print(f"all decoded after {perf_counter() - start:.0f} s")
        trainer.train()
    print(f"{trainer.summary()}; peak memory {peak_bytes() / 1e9:.2f} GB")

    streamed = Frames(frames.views, 1, frames.device, budget=Budget.of(frames.device, trainer.record.settings))
    held = Frames(frames.views[:: LENGTH // 10 + 1], 1, frames.device)
    models = [Run.read(folder).model(trainer.kernels) for _ in range(2)]
    for each in (streamed, held):
        each.load()
    for progress in (0.05, 0.25, 0.9) if method != "hexplane" else (0.9,):
        spent = np.zeros((TURNS + 1, 2))
        for turn, k in np.ndindex(spent.shape):
            each = (streamed, held)[k]
            start = perf_counter()
            for step in range(turn * TURN, (turn + 1) * TURN):
                models[k].learn(each, Clock(round(progress * 15_000) + step, progress + step / 15_000, 0))
            spent[turn, k] = (perf_counter() - start) / TURN
        ours, theirs = 1e3 * spent[1:].mean(0)
        print(f"{progress:.0%} through a run: {ours:.1f} ms a step, {theirs:.1f} ms if it fits: {theirs / ours:.0%}")


if __name__ == "__main__":
    if not (path := Path(sys.argv[1])).exists():
        draw(path)
    with tempfile.TemporaryDirectory() as scratch:
        forget_peak()
        measure(path, sys.argv[2] if sys.argv[2:] else "hexsplat", Path(scratch))
