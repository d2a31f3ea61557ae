"""What the parts of the GPU benchmark share: their sizes, their trained models and their table."""

import gc
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import fmean

import torch

from hexsplat.core.kernels import Kernels
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.scores import score_view
from hexsplat.core.training.trainer import Trainer
from tests.benchmarks.gpu.peers import WHITE
from tests.benchmarks.subjects import seconds_of
from tests.samples import TOY

REAL = {"repeats": 100, "steps": 5000, "peer steps": 30_000, "start": 100_000, "many": 3_000_000, "size": (1920, 1080)}
SMALL = {"repeats": 1, "steps": 2, "peer steps": 6, "start": 12, "many": 20, "size": (24, 16)}


class Bench:
    def __init__(self, options, folder):
        self.options, self.runs, self._trained = options, (folder / str(number) for number in count()), {}
        self.toy = bool(options.rehearse)
        self.sizes = SMALL if self.toy else REAL
        self.time = partial(seconds_of, repeats=self.sizes["repeats"], rounds=1 if self.toy else 3)
        self.device = "cpu" if self.toy else "cuda"
        card = "A rehearsal" if self.toy else torch.cuda.get_device_name()
        self.rows = [f"| {card} | hexsplat | Peers, and each over hexsplat |", "|---|---|---|"]

    def kernels(self):
        kernels = Kernels(self.device, self.options.rehearse)
        kernels.replays = self.options.rehearse != "cpu"
        return kernels

    def row(self, name, ours, theirs=None, unit="ms", factor=1e3):
        """`ours` is a number or a text, and `theirs` a number for each peer's name."""

        def cell(value):
            return value if isinstance(value, str) else f"{factor * value:.4g} {unit}"

        ratios = {peer: "" if isinstance(ours, str) else f" ({each / ours:.2f}×)" for peer, each in (theirs or {}).items()}
        peers = "; ".join(f"{peer} {cell(theirs[peer])}{ratio}" for peer, ratio in ratios.items())
        self.rows.append(f"| {name} | {cell(ours)} | {peers} |")
        print(self.rows[-1], flush=True)

    def trainer(self, path, kernels=None, **chosen):
        if self.toy and "method" in chosen:
            chosen |= TOY | {"downscale": 25, "steps": self.sizes["steps"], "max_gaussians": 20}
        plan = Plan.of(path, next(self.runs), **{"holdout": 8} | chosen)
        if self.toy:
            plan = replace(plan, scene=replace(plan.scene, train=plan.scene.train[::20], test=plan.scene.test[:1]))
        return Trainer(plan, kernels or self.kernels())

    def trained(self, path, **chosen):
        """Once for all parts. There is no scoring on the way, as its peer has none."""
        if (key := (path, *chosen.items())) not in self._trained:
            with self.trainer(path, **chosen) as trainer:
                while not trainer.finished:
                    trainer.step()
            self._trained[key] = trainer
        return self._trained[key]

    def default_run(self, method):
        scene = self.options.still if method == "gaussians" else self.options.moving
        shorter = {"downscale": 2, "steps": self.sizes["steps"]} if method == "hexplane" else {}
        return self.trained(scene, method=method, **shorter)

    def score(self, trainer, model=None):
        frames = Frames(trainer.scene.test, trainer.record.settings.downscale, trainer.kernels.device)
        return fmean(score_view(trainer.kernels, model or trainer.model, frames, k, WHITE)[0] for k in frames.readable())

    def peak(self, make):
        """Seconds of the step that `make` gives, and the bytes on the device that it and its model take."""
        gc.collect()
        if self.toy:
            return self.time(make()), 1.0
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return self.time(make()), float(torch.cuda.max_memory_allocated() - before)
