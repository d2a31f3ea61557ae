"""Whole runs: what they score, and how soon."""

import subprocess
import sys
from time import perf_counter

from hexsplat.core.splats.start import random_points, splats_at
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from tests.benchmarks.gpu.peers import Gsplat
from tests.benchmarks.subjects import still_model
from tests.samples import MAIN

COMMANDS = ([], ["--method", "hexplane", "--downscale", "2"])  # on standup, to 42 dB and to the HexPlane paper's 34.40
LEADS = (40, 28, 20, 14, 10, 7, 5)  # over gsplat's time, tried in turn


def default_runs(bench):
    trainers = [bench.default_run("gaussians"), bench.default_run("hexsplat")]
    for trainer in trainers + [bench.trained(path) for path in bench.options.also]:
        record, steps = trainer.record, trainer.model.steps
        graphs = f"{getattr(steps, 'recordings', 0)} graphs, replayed {getattr(steps, 'replays', 0):,} times"
        outcome = f"{bench.score(trainer):.2f} dB in {record.train_seconds:.1f} s; {record.gaussians:,} Gaussians; {graphs}"
        bench.row(f"{trainer.scene.folder.name}: {record.step:,} steps", outcome)


def by_the_wall_clock(bench):
    """From launch to exit."""
    for flags in COMMANDS:
        flags = [*flags, *["--steps", "1", "--downscale", "25"] * bench.toy]
        out, start = next(bench.runs), perf_counter()
        command = [sys.executable, MAIN, "train", bench.options.moving, "--out", out, "--device", bench.device, *flags]
        subprocess.run(command, check=True)
        seconds, result = perf_counter() - start, evaluate(Session.of_saved(out, bench.device))
        outcome = f"{result['psnr']:.2f} dB in {seconds:.1f} s, of which {result['train_seconds']:.1f} are steps"
        bench.row(f"`{' '.join(['train', bench.options.moving.name, *flags])}`", outcome)


def race_gsplat(bench):
    trainer = bench.default_run("gaussians")
    record, points = trainer.record, (trainer.scene.points, trainer.scene.colours)
    if not len(points[0]):
        points = random_points(record.extent, bench.sizes["start"], record.clock.random("start"))
    peer = Gsplat(trainer.kernels, record.extent, splats_at(*points, 3, record.extent.scale), packed=False)
    start = perf_counter()
    peer.train(trainer._frames, bench.sizes["peer steps"])
    theirs, splats = perf_counter() - start, peer.splats()
    target = bench.score(trainer, still_model(trainer.kernels, record, splats))
    for lead in LEADS[: 1 if bench.toy else None]:
        ours = bench.trained(bench.options.still, method="gaussians", seconds=max(theirs / lead, 0.01))
        if (score := bench.score(ours)) >= target:
            break
    name = f"time to gsplat's {target:.2f} dB, with its {len(splats):,} Gaussians; ours reach {score:.2f}"
    bench.row(name, ours.record.train_seconds + 1e-9 if score >= target else "not reached", {"gsplat": theirs}, "s", 1)
