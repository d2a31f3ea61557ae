"""Whether it works on the device."""

import os
from contextlib import contextmanager, suppress
from time import perf_counter
from unittest.mock import patch

import pytest
import torch

from hexsplat.core.errors import UserError
from hexsplat.core.kernels import Kernels
from tests.samples import MAIN

METHODS = ("gaussians", "hexsplat", "hexplane")


def each_method_trains(bench):
    for method in METHODS:
        scene, start = bench.options.still if method == "gaussians" else bench.options.moving, perf_counter()
        with bench.trainer(scene, method=method, downscale=4, steps=500) as trainer:
            ready, before = perf_counter() - start, bench.score(trainer)
            trainer.train()
        after = bench.score(trainer)
        outcome = f"ready in {ready:.1f} s; from {before:.1f} to {after:.1f} dB in {trainer.record.train_seconds:.2f} s"
        bench.row(f"{method}: a short run", outcome if bench.toy or after > before + 3 else f"FAILED: {outcome}")


def kernels_match_twins(bench):
    choice = "loss_and_gradient and numba" if bench.toy else "not numba and not compil"
    folder = MAIN.parent / "tests/kernels"
    with patch.dict(os.environ):
        status = pytest.main(["-q", "-pno:cacheprovider", str(folder), f"--ignore={folder}/test_rehearsal.py", "-k", choice])
    bench.row("kernels against their twins", "FAILED" if status else "pass")


def change_devices(bench):
    chosen, scores = {"method": "hexsplat", "downscale": 4, "steps": bench.sizes["steps"] // 2}, []
    for devices in (("gpu",), ("gpu", "cpu", "gpu")):
        trainer = None
        for part, device in enumerate(devices, 1):
            kernels = bench.kernels() if device == "gpu" else Kernels("cpu")
            path, settings = (trainer.folder.path, {}) if trainer else (bench.options.moving, chosen)
            with bench.trainer(path, kernels, **settings) as trainer:
                while trainer.record.clock.progress < part / len(devices):
                    trainer.step()
        scores.append(f"{bench.score(trainer):.2f}")
    bench.row("PSNR on the GPU; with the middle third on the CPU", "; ".join(scores))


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
            hoard.append(torch.empty(1 << 19, device=kernels.device))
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
