"""Everything on a GPU, in one process: the kernels against their twins, then each figure beside its peer's.

    python -m tests.benchmarks.gpu --still SCENE [--still SCENE…] --moving SCENE [--splats FILE] [--out TABLE.md]
    python -m tests.benchmarks.gpu --rehearse cuda

The first still scene is the one that is raced to gsplat's PSNR, and the moving one is raced to standup's published
scores. A part that fails is reported and the rest go on. A rehearsal needs no GPU: it runs the same code at toy size,
in Triton's interpreter (cuda) or on the CPU's kernels (cpu), and its figures mean nothing.
"""

import gc
import os
import subprocess
import sys
import tempfile
import traceback
from argparse import ArgumentParser
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count, cycle
from pathlib import Path
from queue import Queue
from statistics import fmean
from time import perf_counter
from unittest.mock import patch

import pytest
import torch

from core.errors import UserError
from core.kernels import Kernels, Parameters
from core.kernels.formulas.layout import LANES, STATISTICS
from core.kernels.jobs import Lesson
from core.scenes import DEMO
from core.scenes.frames import Frames
from core.splats.rasterizer import rasterize
from core.splats.start import random_points, splats_at
from core.training.engine import Engine
from core.training.messages import Request
from core.training.plan import Plan, Source
from core.training.scores import psnr, score_views
from core.training.session import Session
from core.training.trainer import Trainer
from tests.benchmarks import field_step
from tests.benchmarks.peer import WHITE, Gsplat, PlainMotion, rasterization_without_cuda
from tests.benchmarks.subjects import filling_view, first_view, resampled, seconds_of, stepper, still_model
from tests.kernels.tape import graphs_or_tapes
from tests.samples import MAIN, TOY

REAL = {"repeats": 40, "steps": 5000, "peer steps": 30_000, "start": 100_000, "many": 3_000_000, "size": (1920, 1080)}
SMALL = {"repeats": 1, "steps": 2, "peer steps": 6, "start": 12, "many": 20, "size": (24, 16)}
PUBLISHED = (("hexsplat", 1, 38.11), ("hexplane", 2, 34.40))  # method, downscale and PSNR on standup


class Bench:
    def __init__(self, options, folder):
        self.options, self._runs, self.rows = options, (folder / str(number) for number in count()), []
        self.toy, self.sizes = bool(options.rehearse), SMALL if options.rehearse else REAL
        self.time = partial(seconds_of, repeats=self.sizes["repeats"], rounds=1 if self.toy else 3)
        self.device = "cpu" if self.toy else "cuda"

    def kernels(self):
        kernels = Kernels(self.device, self.options.rehearse)
        kernels.replays = self.options.rehearse != "cpu"
        return kernels

    def row(self, name, ours, theirs=None, unit="ms", factor=1e3):
        cells = [f"{factor * each:.4g} {unit}" if isinstance(each, int | float) else each or "" for each in (ours, theirs)]
        ratio = f"{theirs / ours:.2f}×" if isinstance(ours, float) and theirs else ""
        self.rows.append(f"| {name} | {' | '.join(cells)} | {ratio} |")
        print(self.rows[-1], flush=True)

    def trainer(self, path, kernels=None, **chosen):
        if self.toy and "method" in chosen:
            chosen |= TOY | {"downscale": 25, "steps": self.sizes["steps"], "max_gaussians": 20}
        plan = Plan.of(path, next(self._runs), **{"holdout": 8} | chosen)
        if self.toy:
            plan = replace(plan, scene=replace(plan.scene, train=plan.scene.train[::20], test=plan.scene.test[:1]))
        return Trainer(plan, kernels or self.kernels())

    def trained(self, path, kernels=None, **chosen):
        """With no scoring on the way, as its peer has none."""
        with self.trainer(path, kernels, **chosen) as trainer:
            while not trainer.finished:
                trainer.step()
        return trainer

    def score(self, trainer, model=None):
        frames = Frames(trainer.scene.test, trainer.record.settings.downscale, trainer.kernels.device)
        return fmean(score for score, _ in score_views(trainer.kernels, model or trainer.model, frames, WHITE))

    def race(self, scene, target, budgets, **chosen):
        """The first of the rising budgets whose run reaches the target: its seconds, or None, and its score."""
        for seconds in budgets[: 1 if self.toy else None]:
            trainer = self.trained(scene, seconds=max(seconds, 0.01), **chosen)
            if (score := self.score(trainer)) >= target:
                return trainer.record.train_seconds, score
        return None, score

    def peak(self, make):
        """Seconds of the step that `make` gives, and the bytes on the device that it and its model take."""
        gc.collect()
        if self.toy:
            return self.time(make()), 1.0
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return self.time(make()), float(torch.cuda.max_memory_allocated() - before)


def check_kernels(bench):
    choice = "loss_and_gradient" if bench.toy else "(triton or test_steps) and not compil and not rehearsal"
    with patch.dict(os.environ):
        status = pytest.main(["-q", "-p", "no:cacheprovider", str(MAIN.parent / "tests/kernels"), "-k", choice])
    bench.row("kernels against their twins", "FAILED" if status else "pass")


def read_registers(bench):
    architecture = "90" if bench.toy else "".join(map(str, torch.cuda.get_device_capability()))
    command = [sys.executable, "-m", "tests.kernels.compile_for_gpu", architecture]
    for name, registers, stack in sorted(
        {tuple(line.split()) for line in subprocess.check_output(command, text=True).splitlines()}
    ):
        bench.row(f"`{name}` on sm_{architecture}", f"{registers} registers, {stack} bytes spilled")


def compare_renders(bench, name, extent, splats, camera):
    kernels = bench.kernels()
    state, d_image = (
        Parameters(splats.table().to(kernels.device)),
        torch.randn(3, camera.height, camera.width, device=kernels.device),
    )
    statistics, rates = state.values.new_zeros(len(state.values), STATISTICS, LANES), kernels.floats([0] * 6)
    lesson = Lesson(state.first, state.second, (splats.degree + 1) ** 2, rates, False, statistics, statistics)
    ours = partial(rasterize, kernels, state.values, camera, WHITE, extent.near(camera))
    peers = [Gsplat(kernels, extent, splats, packed) for packed in (False, True)]

    def backward(peer):
        peer.render(camera)[0].backward(d_image)
        peer.parameters.zero_grad()

    with torch.no_grad():
        error = (ours()[0][:3].clamp(0, 1) - peers[0].render(camera)[0].clamp(0, 1)).square().mean().item()
        bench.row(f"{name}: our picture against gsplat's", f"{psnr(error):.1f} dB")
        bench.row(f"{name}: render", bench.time(ours), min(bench.time(partial(peer.render, camera)) for peer in peers))
    theirs = min(bench.time(partial(backward, peer)) for peer in peers)
    bench.row(
        f"{name}: render and backward (ours includes Adam)", bench.time(lambda: ours()[1].learn(d_image, lesson)), theirs
    )


def compare_steps(bench, name, trainer, splats):
    """Returns whether gsplat is faster packed."""
    frames, record = trainer._frames, trainer.record

    def theirs(packed):
        peer, views = Gsplat(bench.kernels(), record.extent, splats, packed), cycle(range(len(frames)))
        return lambda: peer.step(*frames.shot(next(views)))

    ours = bench.peak(lambda: stepper(still_model(bench.kernels(), record, splats), frames))
    unpacked, packed = (bench.peak(partial(theirs, packed)) for packed in (False, True))
    bench.row(f"{name}: step", ours[0], min(unpacked[0], packed[0]))
    bench.row(f"{name}: peak memory", ours[1], min(unpacked[1], packed[1]), "MB", 1e-6)
    return packed < unpacked


def still_scenes(bench):
    for number, scene in enumerate(bench.options.still):
        trainer = bench.trained(scene, method="gaussians")
        splats, extent, frames = trainer.model.contents(0), trainer.record.extent, trainer._frames
        name = f"{scene.name}, {len(splats):,} Gaussians"
        bench.row(
            f"{name}: {trainer.record.step:,} steps", f"{trainer.record.train_seconds:.1f} s, {bench.score(trainer):.2f} dB"
        )
        bench.row(f"{name}: steps replayed as graphs", str(getattr(trainer.model.steps, "replays", 0)))
        compare_renders(bench, name, extent, splats, frames.cameras[0])
        packed = compare_steps(bench, name, trainer, splats)
        if number == 0:
            many = resampled(splats, bench.sizes["many"])
            compare_renders(bench, f"{len(many):,} Gaussians", extent, many, first_view(extent, *bench.sizes["size"]))
            race_gsplat(bench, scene, trainer, packed)


def race_gsplat(bench, scene, trainer, packed):
    record, points = trainer.record, (trainer.scene.points, trainer.scene.colours)
    if not len(points[0]):
        points = random_points(record.extent, bench.sizes["start"], record.clock.random("start"))
    peer = Gsplat(trainer.kernels, record.extent, splats_at(*points, 3, record.extent.scale), packed)
    start = perf_counter()
    peer.train(trainer._frames, bench.sizes["peer steps"])
    theirs, target = perf_counter() - start, bench.score(trainer, still_model(trainer.kernels, record, peer.splats()))
    ours, score = bench.race(scene, target, [theirs / lead for lead in (40, 20, 10, 5, 2.5)], method="gaussians")
    bench.row(f"{scene.name}: time to gsplat's {target:.2f} dB", ours or f"only {score:.2f} dB", theirs, "s", 1)


def splat_file(bench):
    if bench.options.splats:
        model = Session.of_saved(bench.options.splats, "cpu").model
        camera = filling_view(model.extent, *bench.sizes["size"])
        compare_renders(bench, bench.options.splats.name, model.extent, model.contents(0), camera)


def moving_scene(bench):
    scene, steps = bench.options.moving, bench.sizes["steps"]
    trainer = bench.trained(scene, method="hexplane", downscale=2, steps=steps)
    bench.row("hexplane step, against plain PyTorch", *field_step.compare(trainer, -(-bench.sizes["repeats"] // 4)))

    trainer = bench.trained(scene, method="hexsplat", steps=steps)
    frames, peers = trainer._frames, [PlainMotion(trainer.model, packed) for packed in (False, True)]
    views, camera = cycle(range(len(frames))), frames.cameras[0]
    error = (trainer.model.draw(camera, 0.5, WHITE).colour - peers[0].render(camera, 0.5)[0]).square().mean().item()
    bench.row("hexsplat: our picture against plain PyTorch and gsplat", f"{psnr(error):.1f} dB")
    theirs = min(bench.time(lambda peer=peer: peer.step(*frames.shot(k := next(views)), frames.times[k])) for peer in peers)
    bench.row("hexsplat step, against plain PyTorch and gsplat", bench.time(stepper(trainer.model, frames)), theirs)
    scrub(bench, trainer)

    for method, downscale, target in PUBLISHED:
        seconds, score = bench.race(scene, target, (5, 15, 60), method=method, downscale=downscale)
        bench.row(f"{method}: time to {target} dB", seconds or f"only {score:.2f} dB", None, "s", 1)


def scrub(bench, trainer):
    frames, camera = Queue(), first_view(trainer.record.extent, *bench.sizes["size"])
    engine = Engine(Source(trainer.folder.path, chosen={"steps": 10**7}, device=bench.device), frames.put)
    try:
        engine.train(True)
        for length in (bench.sizes["repeats"], 10 * bench.sizes["repeats"]):
            start, first, whole = perf_counter(), engine.call(lambda session: session.record.step).result(600), 0
            for number in range(length):
                engine.request(Request(camera, number / length, playing=True))
                whole += frames.get(timeout=600).pixels.shape[1] == camera.width
        seconds, steps = perf_counter() - start, engine.status.record.step - first
    finally:
        engine.close()
    bench.row(
        "engine: full-size frames in host memory, scrubbing",
        f"{whole / seconds:.0f} a second, with {steps / seconds:.0f} steps",
    )


def change_devices(bench):
    chosen, scores = {"method": "hexsplat", "downscale": 4, "steps": bench.sizes["steps"]}, []
    for devices in (("gpu",), ("cpu",), ("gpu", "cpu", "gpu")):
        trainer = None
        for part, device in enumerate(devices, 1):
            kernels = bench.kernels() if device == "gpu" else Kernels("cpu")
            trainer = (
                bench.trainer(trainer.folder.path, kernels)
                if trainer
                else bench.trainer(bench.options.moving, kernels, **chosen)
            )
            with trainer:
                while trainer.record.clock.progress < part / len(devices):
                    trainer.step()
        scores.append(f"{bench.score(trainer):.2f}")
    bench.row("PSNR on the GPU; on the CPU; on each in turn", "; ".join(scores))


@contextmanager
def no_memory(bench, kernels):
    kernels.buffers.clear()
    if bench.toy:
        with patch.object(kernels.buffers, "get", side_effect=torch.OutOfMemoryError):
            yield
        return
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-9)
    hoard = []
    with suppress(torch.OutOfMemoryError):  # what is free within the blocks that PyTorch holds
        while True:
            hoard.append(torch.empty(1 << 18, device=kernels.device))
    try:
        yield
    finally:
        hoard.clear()
        torch.cuda.set_per_process_memory_fraction(1.0)


def run_out_of_memory(bench):
    with bench.trainer(bench.options.moving, method="hexsplat", quarter_size_until=0, half_size_until=0) as trainer:
        trainer.step()
        with no_memory(bench, trainer.kernels), pytest.raises(UserError, match="Memory ran out"):
            trainer.step()
        trainer.step()
    bench.row("running out of device memory", f"paused, then saved at step {trainer.record.step}")


def main(arguments=None):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--still", type=Path, action="append")
    for flag, default in (("--moving", DEMO), ("--splats", None), ("--out", None)):
        parser.add_argument(flag, type=Path, default=default)
    parser.add_argument("--rehearse", choices=("cuda", "cpu"))
    options, failures = parser.parse_args(arguments), 0
    options.still = options.still or [DEMO]
    parts = [still_scenes, splat_file, moving_scene, change_devices, run_out_of_memory]
    if options.rehearse != "cpu":
        parts = [read_registers, check_kernels, *parts]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(options, Path(folder))
        if bench.toy:
            stack.enter_context(patch("gsplat.rasterization", rasterization_without_cuda))
            stack.enter_context(graphs_or_tapes(torch.device("cpu")))
        card = "A rehearsal" if bench.toy else torch.cuda.get_device_name()
        bench.rows = [f"| {card} | hexsplat | Peer | Peer over hexsplat |", "|---|---|---|---|"]
        for part in parts:
            try:
                part(bench)
            except Exception as error:
                traceback.print_exc()
                bench.row(part.__name__, f"FAILED: {type(error).__name__}")
            failures = sum("FAILED" in row for row in bench.rows)
            if options.out:
                options.out.write_text("\n".join(bench.rows) + "\n", "utf-8")
            if options.rehearse == "cuda":
                os.environ["TRITON_INTERPRET"] = "1"  # only now, since reading the registers needs the compiler
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
