"""Everything on the CPU, in Y: steps by stage, PSNR against time, frames, the chores, memory, and how they scale.

    python -m tests.benchmarks.speed [--still SCENE] [--moving SCENE] [--splats FILE] [--seconds S]

Each method trains for S seconds, and the rest is measured on what comes of that. The scenes default to the demo.
"""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections import Counter
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np

from hexsplat.core.kernels import Kernels
from hexsplat.core.kernels.cpu.launch import Kernel
from hexsplat.core.scenes import DEMO
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.training.history import MEMORY, SECONDS, STEP
from hexsplat.core.training.messages import Request
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import evaluate, export
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.benchmarks import scaling, yardstick
from tests.benchmarks.subjects import filling_view, first_view, resampled, seconds_of, stepper, still_model
from tests.samples import MAIN

COUNTS, SIZES = (100_000, 1_000_000, 3_000_000), ((1280, 720), (1920, 1080))


class Report:
    def __init__(self):
        self.unit = yardstick.measure() / 1e3
        print(f"Y is {1e3 * self.unit:.1f} ms")

    def __call__(self, name, seconds):
        print(f"{name:58}{seconds / self.unit:10.2f} Y{1e3 * seconds:11.1f} ms", flush=True)

    def once(self, name, work):
        start, result = perf_counter(), work()
        self(name, perf_counter() - start)
        return result

    def stages(self, name, step, repeats=60):
        spent, run = Counter(), Kernel.__call__

        def timed(kernel, *arguments):
            start = perf_counter()
            run(kernel, *arguments)
            spent[kernel._name] += (perf_counter() - start) / repeats

        self(name, seconds_of(step, repeats))
        with patch.object(Kernel, "__call__", timed):
            start = perf_counter()
            for _ in range(repeats):
                step()
        spent["Python and PyTorch"] = (perf_counter() - start) / repeats - spent.total()
        for stage, seconds in spent.items():
            self(f"    {stage}", seconds)


def method(report, scene, run, **chosen):
    """Trains it, and times its step and its chores."""
    print(f"\n{chosen['method']} on {scene.name}")
    with Trainer(plan := Plan.of(scene, run, **chosen), kernels := Kernels("cpu")) as trainer:
        trainer.train()
        history = np.array(trainer.history.training)
        for step, score in trainer.history.scores[10::10]:
            report(f"{score:.2f} dB on the watched views after", np.interp(step, history[:, STEP], history[:, SECONDS]))
        print(f"{trainer.summary()}; at most {history[:, MEMORY].max():.0f} MB")
        report.once("saving", trainer.save)
    frames = Frames(plan.scene.train, 1, kernels.device)
    report.once(f"loading {len(frames)} photos", frames.load)
    session = report.once("opening the run", lambda: Session.of_saved(run, "cpu"))
    if plan.scene.test:
        report.once(f"evaluating {len(plan.scene.test)} views", lambda: evaluate(session))
    report.once("exporting a PLY", lambda: list(export(session, run / "out.ply")))
    times, camera = cycle(np.linspace(0, 1, 7)), frames.cameras[0]
    scrub = seconds_of(lambda: frame(session, Request(camera, next(times))), 1 if session.model.by_rays else 21)
    report(f"frame at {camera.width}×{camera.height}, scrubbing", scrub)
    report.stages("step", stepper(session.model, frames))
    action = "update mask" if session.model.by_rays else "densify"
    report.once(action, lambda: session.model.actions()[action](trainer.record.clock))
    return frames


def frame(session, request):
    return session.renderer.frame(request, session.renderer.picture(request, request.camera))


def by_count(report, run, frames):
    session = Session.of_saved(run, "cpu")
    for count in COUNTS:
        held = replace(session.record.settings, max_gaussians=count)  # so that every round is of this count
        print(f"\n{count:,} Gaussians")
        model = still_model(session.kernels, session.record, resampled(session.model.contents(0), count))
        for size in SIZES:
            camera = first_view(model.extent, *size)
            report(f"frame at {size[0]}×{size[1]}", seconds_of(lambda: model.draw(camera, 0, (1, 1, 1)).pixels(), 5))  # noqa: B023
        if count == COUNTS[0]:
            report.stages(f"step at {frames.cameras[0].width}×{frames.cameras[0].height}", stepper(model, frames))
        report("densify", seconds_of(lambda: model.densify(session.record.clock, held), 1))  # noqa: B023


def measure(options, folder):
    report, seconds = Report(), options.seconds
    frames = method(report, options.still, folder / "still", method="gaussians", seconds=seconds)
    for name in ("hexsplat", "hexplane"):
        method(report, options.moving, folder / name, method=name, seconds=seconds)
    by_count(report, folder / "still", frames)

    print()
    session = Session.of_saved(options.splats or folder / "still", "cpu")
    request = Request((filling_view if options.splats else first_view)(session.model.extent, *SIZES[0]), 0)
    report(f"frame of {session.source.path.name} at 1280×720", seconds_of(lambda: frame(session, request), 20))
    command = [sys.executable, MAIN, "train", options.moving, "--steps", "1", "--device", "cpu", "--out", folder / "start"]
    report.once(
        "hexsplat train --steps 1, from launch to exit", lambda: subprocess.run(command, capture_output=True, check=True)
    )
    print()
    scaling.measure(folder / "still")
    Report()


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    for flag, default in (("--still", DEMO), ("--moving", DEMO), ("--splats", None)):
        parser.add_argument(flag, type=Path, default=default)
    parser.add_argument("--seconds", type=float, default=30)
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))
