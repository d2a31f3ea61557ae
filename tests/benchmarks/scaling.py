"""How a step's time and memory follow the Gaussians, the pixels, the views, the threads and the instruction set.

    python -m tests.benchmarks.scaling RUN

Each case is a process of its own, and its memory is the peak beyond that of the idle program.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import psutil
from PIL import Image
from safetensors.torch import load_file, save_file

from hexsplat.core.kernels import Kernels
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.splats.splats import Splats
from hexsplat.core.training.record import Record
from hexsplat.core.training.roster import Roster
from hexsplat.core.training.session import Session
from tests.benchmarks.subjects import forget_peak, peak_bytes, resampled, seconds_of, stepper, still_model

BASE = {"gaussians": 100_000, "side": 800, "views": 20}
PHOTOS = 20
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt", "ATEN_CPU_CAPABILITY": "avx2"}
CASES = {
    "the base": ({}, {}),
    "10× the Gaussians": ({"gaussians": 1_000_000}, {}),
    "10× the pixels": ({"side": 2530}, {}),
    "10× the views": ({"views": 200}, {}),
    "one thread": ({}, {"NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}),
    "two threads": ({}, {"NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}),
    "32 threads": ({}, {"NUMBA_NUM_THREADS": "32", "OMP_NUM_THREADS": "32"}),
    "AVX2": ({}, AVX2),
}


def views_of(run, folder, side):
    for number, view in enumerate(Roster.read(run).find(Record.read(run))[0].train[:PHOTOS]):
        camera = view.camera.scaled(side / view.camera.width)
        yield view, replace(view, path=folder / f"{side} {number}.png", camera=camera)


def one_case(run, folder, gaussians, side, views):
    """Prints seconds a step, seconds to load the photos, and megabytes."""
    kernels, record, process = Kernels("cpu"), Record.read(run), psutil.Process()
    chosen = list(islice(cycle(view for _, view in views_of(run, folder, side)), views))
    small = Splats.of_rows(load_file(folder / "128")["rows"])
    stepper(still_model(kernels, record, small), Frames(chosen[:1], 8, kernels.device))()  # loads the kernels
    forget_peak()
    idle, start = process.memory_info().rss, perf_counter()
    (frames := Frames(chosen, 1, kernels.device)).load()
    loading = perf_counter() - start
    model = still_model(kernels, record, Splats.of_rows(load_file(folder / str(gaussians))["rows"]))
    step = seconds_of(stepper(model, frames), PHOTOS)
    print(step, loading, (peak_bytes() - idle) / 1e6)


def measure(run):
    splats, base = Session.of_saved(run, "cpu").model.contents(0), None
    with tempfile.TemporaryDirectory() as scratch:
        folder, cases = Path(scratch), [BASE | changes for changes, _ in CASES.values()]
        for count in {128, *(case["gaussians"] for case in cases)}:
            save_file({"rows": resampled(splats, count).rows()}, folder / str(count))
        for side in {case["side"] for case in cases}:
            for old, new in views_of(run, folder, side):
                Image.open(old.path).resize((new.camera.width, new.camera.height)).save(new.path, compress_level=1)
        for case, (name, (_, variables)) in zip(cases, CASES.items(), strict=True):
            command = [sys.executable, "-m", __spec__.name, run, folder, *map(str, case.values())]
            figures = [float(word) for word in subprocess.check_output(command, env=os.environ | variables).split()]
            base = base or figures
            parts = zip(("s a step", "s loading", "MB"), figures, base, strict=True)
            print(
                f"{name:18}", *(f"{value:9.4g} {unit} ({value / first:5.2f}×)" for unit, value, first in parts), flush=True
            )


if __name__ == "__main__":
    if len(sys.argv) == 2:
        measure(Path(sys.argv[1]))
    else:
        one_case(*map(Path, sys.argv[1:3]), *map(int, sys.argv[3:]))
